"""What the model is given, and how its answers are printed and drawn."""

import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from support import clips
from support.cli_media import FITTED, lines, noise
from support.text_models import model
from support.toy_tasks import fixed_rows

pytestmark = pytest.mark.usefixtures("furnished_folder")


# Detections


def test_detections_as_json_and_as_text(cli):
    assert lines(cli("detect", "halves.onnx", "white.png", "--json"))[0]["detections"] == [
        {"class": 0, "label": "left", "score": pytest.approx(1), "box": [20, 60, 60, 90]},
        {"class": 1, "label": "right", "score": pytest.approx(0.5), "box": [100, 60, 140, 90]},
    ]
    assert cli("detect", "halves.onnx", "white.png").stdout.splitlines() == [
        "white.png",
        "  1.000  left  (20,60)-(60,90)",
        "  0.500  right  (100,60)-(140,90)",
    ]


@pytest.mark.parametrize(
    ("flag", "kept"), [("--score=0.6", "left"), ("--classes=right", "right"), ("--classes=0", "left")]
)
def test_choosing_detections(cli, flag, kept):
    (line,) = lines(cli("detect", "halves.onnx", flag, "white.png", "--json"))
    assert [found["label"] for found in line["detections"]] == [kept]


def test_a_frame_that_was_cut_says_so(cli):
    assert "truncated" not in lines(cli("detect", "halves.onnx", "white.png", "--json", "--max-detections=2"))[0]
    assert lines(cli("detect", "halves.onnx", "white.png", "--json", "--max-detections=1"))[0]["truncated"] is True
    text = cli("detect", "halves.onnx", "white.png", "--max-detections=1").stdout
    assert text.startswith("white.png  truncated by --max-detections\n")


def test_a_frame_that_was_cut_says_so_even_if_no_object_is_tracked(cli):
    weak = [[0, 0, 16, 16, 0.4, 0], [16, 16, 32, 32, 0.3, 0]]
    (line,) = lines(detect_rows(cli, weak, "--decoder=end-to-end", "--track", "--score=0.5", "--max-detections=1"))
    assert (line["detections"], line["truncated"]) == ([], True)


def detect_rows(cli, rows, *flags, status=0):
    """Runs a model of 32x32 that always gives these rows on a picture twice as large."""
    Path("rows.onnx").write_bytes(fixed_rows((1, *np.shape(rows)), rows, 32, metadata=FITTED))
    Image.new("RGB", (64, 64)).save("black.png")
    return cli("detect", "rows.onnx", "black.png", "--json", *flags, status=status)


def test_an_ambiguous_layout_is_refused_with_the_choices(cli):
    result = detect_rows(cli, [[0, 0, 1, 1, 0.9, 0]] * 300, status=1)
    assert re.fullmatch("tercel: rows.onnx: .* set the decoder to .*end-to-end.* rt-detr.*\n", result.stderr)
    assert not result.stdout


@pytest.mark.parametrize(("iou", "count"), [(0.4, 1), (0.6, 2)])
def test_overlap(cli, iou, count):
    rows = [[0, 0, 16, 16, 0.9, 0], [0, 0, 16, 8, 0.8, 0]]
    (line,) = lines(detect_rows(cli, rows, "--decoder=end-to-end", "--nms=same-class", f"--iou={iou}"))
    assert len(line["detections"]) == count


def test_keypoints_as_json(cli):
    row = [0, 0, 16, 16, 0.9, 0, 1, 2, 0.75, 3, 4, 0.25]
    (line,) = lines(detect_rows(cli, [row], "--decoder=end-to-end-pose", "--keypoints=2x3"))
    assert line["detections"][0]["keypoints"] == [[2, 4, 0.75], [6, 8, 0.25]]


def test_an_oriented_box_as_json(cli):
    (line,) = lines(detect_rows(cli, [[16, 12, 8, 4, 0.9, 0, 0.5]], "--decoder=end-to-end-obb"))
    assert line["detections"][0]["oriented"] == {"center": [32, 24], "size": [16, 8], "angle": 0.5}


def test_a_mask_as_json(cli):
    # Its one object covers the picture, and its mask is where the picture is bright.
    bright = """(float[1,3,8,8] x) => (float[1,1,7] y, float[1,1,8,8] prototypes)
        <float[1,1,7] row = {0, 0, 8, 8, 0.9, 0, 1}, float half = {0.5}>
        { y = Identity(row) grey = ReduceMean<axes=[1]>(x) prototypes = Sub(grey, half) }"""
    Path("bright.onnx").write_bytes(model(bright, FITTED | {"tercel.decoder": "end-to-end"}))
    lit = noise(1, 8, 8)[0][..., 0] > 127
    lit[0, 0] = True
    Image.fromarray(lit).save("in.png")
    mask = lines(cli("detect", "bright.onnx", "in.png", "--json"))[0]["detections"][0]["mask"]
    assert mask["region"] == [0, 0, 8, 8]
    assert_array_equal(np.repeat(np.arange(len(mask["runs"])) % 2, mask["runs"]), lit.ravel())


def test_drawing_classes(cli):
    cli("classify", "means.onnx", "white.png", "--top=1", "--draw=out.png")
    drawn = np.asarray(Image.open("out.png"))
    assert (drawn[:30] != 255).any()
    assert (drawn[60:] == 255).all()


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_drawing_on_a_picture(cli, mode):
    Image.new(mode, (160, 120), "white").save("in.png")
    cli("detect", "halves.onnx", "in.png", "--classes=left", "--draw=out.png")
    drawn = np.asarray(Image.open("out.png"))
    assert np.ptp(drawn[75, 19:22], axis=-1).any()  # The box's side, in colour.
    assert (drawn[70:80, 30:50] == 255).all()
    assert (drawn[100:] == 255).all()


def test_a_box_shows_on_a_transparent_background(cli):
    Image.new("RGBA", (160, 120), (255, 255, 255, 0)).save("in.png")
    for name in ["in.png", "white.png"]:
        cli("detect", "halves.onnx", name, "--draw=out/")
    assert_array_equal(Image.open("out/in.png").convert("RGBA"), Image.open("out/white.png").convert("RGBA"))


def test_drawing_on_a_video_keeps_every_frame_and_spoils_none(cli):
    clips.write("v.mp4", [np.full((120, 160, 3), 200, "u1")] * 30)
    plain = cli("detect", "halves.onnx", "v.mp4", "--every=4", "--json")
    assert cli("detect", "halves.onnx", "v.mp4", "--every=4", "--json", "--draw=out.mp4").stdout == plain.stdout
    change = np.abs(clips.pixels("out.mp4") - 200).max(-1)
    assert len(change) == 30
    assert (change[:, 75, 19:22].max(1) > 40).all()
    assert change[:, 104:].max() < 5


# What the model is given


def test_dumping_the_input(cli):
    Image.fromarray(noise(1, 8, 8)[0]).save("in.png")
    cli("detect", "halves.onnx", "in.png", "white.png", "--dump-input=seen.npy", "--divisor=1", "--channel-order=bgr")
    assert_array_equal(np.load("seen.npy"), np.float32(noise(1, 8, 8))[..., ::-1].transpose(0, 3, 1, 2), strict=True)


def test_flags_override_a_file_beside_the_model_which_overrides_metadata(cli):
    Path("halves.tercel.json").write_text('{"divisor": 1, "mean": 55, "std": 2, "labels": ["a", "b"]}')
    (line,) = lines(cli("detect", "halves.onnx", "white.png", "--std=200", "--dump-input=seen.npy", "--json"))
    assert_allclose(np.load("seen.npy"), 1)
    assert [found["label"] for found in line["detections"]] == ["a", "b"]


def test_inspect_shows_the_settings_and_their_sources(cli):
    shown = cli("inspect", "halves.onnx", "--mean=0.5").stdout.split("settings for detect\n")[1]
    assert re.search(r"fit +stretch +\(metadata tercel.fit\)", shown)
    assert re.search(r"mean +0.5 +\(flag\)", shown)
    assert re.search(r"labels +2: 'left' 'right' ", shown)


# Real models


def test_cars_in_a_real_video(cli, shared):
    models, video = shared / "models", shared / "media" / "highway.mp4"
    flags = ["--labels", models / "coco_labels.txt", "--classes=car", "--every=19", "--json", "--draw=out.mp4"]
    found = lines(cli("detect", models / "fastestdet.onnx", video, *flags))
    assert [line["timestamp"] for line in found] == [0, 0.76]
    boxes = sorted(car["box"] for car in found[0]["detections"])
    assert_allclose(boxes, [[826, 408, 933, 499], [1008, 401, 1191, 498]], atol=3)
    assert (clips.times("out.mp4"), clips.audio("out.mp4")) == (clips.times(video), clips.audio(video))


def test_enlarging_a_real_picture(cli, shared):
    picture = shared / "media" / "coffee.png"
    cli("filter", shared / "models" / "espcn_x3.onnx", picture, "out.png")
    large = Image.open("out.png")
    assert large.size == (1800, 1200)
    # The model itself, on a tile that straddles those of the command.
    luma = np.float32(Image.open(picture).convert("L").crop((100, 100, 324, 324)))[None, None] / 255
    (expected,) = onnxruntime.InferenceSession(shared / "models" / "espcn_x3.onnx").run(None, {"input": luma})
    error = np.float32(large.convert("L").crop((300, 300, 972, 972))) - 255 * expected[0, 0].clip(0, 1)
    assert np.abs(error[24:-24, 24:-24]).mean() < 1
