"""What classify, detect and filter share: video and folders in, pictures and video out, signals and the terminal."""

import fcntl
import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import time
from fractions import Fraction
from pathlib import Path

import av
import clips
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from text_models import model
from toy_tasks import fixed_rows

RECIPE = {"tercel.channel-order": "rgb", "tercel.divisor": "255", "tercel.output-divisor": "255"}
FITTED = RECIPE | {"tercel.fit": "stretch", "tercel.resample": "linear"}

# Its three classes score the mean red, green and blue, from 0 to 1.
MEANS = model("(float[1,3,8,8] x) => (float[1,3,1,1] y) { y = GlobalAveragePool(x) }", FITTED)
NEGATIVE = model("(float[1,3,H,W] x) => (float[1,3,H,W] y) <float one = {1}> { y = Sub(one, x) }", RECIPE)

# In SSD's layout: a "left" and a "right" object, whose scores are the picture's brightness and half of that.
HALVES = model(
    """(float[1,3,8,8] x) => (float[1,1,2,7] y) <
        float[1,1,2,7] rows = {0, 0, 0, 0.125, 0.5, 0.375, 0.75,  0, 1, 0, 0.625, 0.5, 0.875, 0.75},
        float[1,1,2,7] scores = {0, 0, 1, 0, 0, 0, 0,  0, 0, 0.5, 0, 0, 0, 0}
    > { brightness = ReduceMean(x) scaled = Mul(scores, brightness) y = Add(rows, scaled) }""",
    FITTED | {"tercel.labels": "left\nright", "tercel.decoder": "ssd", "tercel.score": "0.25"},
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in {"means": MEANS, "negative": NEGATIVE, "halves": HALVES}.items():
        Path(f"{name}.onnx").write_bytes(content)
    Image.new("RGB", (160, 120), "white").save("white.png")
    return tmp_path


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def colours_seen(cli, *arguments, status=0):
    result = cli("classify", "means.onnx", *arguments, "--json", "--raw", status=status)
    by_class = [sorted(line["classes"], key=lambda entry: entry["class"]) for line in lines(result)]
    return np.array([[255 * entry["score"] for entry in entries] for entries in by_class])


def noise(count=1, width=64, height=48):
    return list(np.random.default_rng(1).integers(0, 256, (count, height, width, 3), "u1"))


def files():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


# Reading video


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("v.mp4", "libx264", "yuv420p"),
        ("v.ts", "libx264", "yuv420p10le"),
        ("v.mov", "libx264", "yuv422p10le"),
        ("v.h264", "libx264", "yuv444p"),
        ("v.webm", "libvpx-vp9", "yuv420p"),
        ("v.mjpeg", "mjpeg", "yuvj422p"),
        ("v.mkv", "ffv1", "gray"),
        ("v.nut", "rawvideo", "yuyv422"),
        ("v.nut", "rawvideo", "nv12"),
        ("v.nut", "rawvideo", "gbrp"),
    ],
)
def test_every_frame_comes_in_order(cli, name, codec, pixels):
    clips.write(name, clips.greys(12), codec=codec, pixels=pixels)
    assert_allclose(colours_seen(cli, name), [[8 * number] * 3 for number in range(12)], atol=3.5)


@pytest.mark.parametrize(
    ("tag", "kr", "kb"), [(2, 0.299, 0.114), (6, 0.299, 0.114), (1, 0.2126, 0.0722), (9, 0.2627, 0.0593)]
)
@pytest.mark.parametrize("full", [False, True])
def test_colour_tags_are_obeyed_and_kept(cli, tag, kr, kb, full):
    def tag_stream(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = tag, 1 + full
        stream.options = {"qp": "0"}

    planes = np.full((3, 16, 16), np.reshape([120, 90, 180], (3, 1, 1)), "u1")
    clips.write("v.mkv", [av.VideoFrame.from_ndarray(planes, "yuv444p")], pixels="yuv444p", prepare=tag_stream)
    y, u, v = np.array([120, -38, 52]) if full else 255 * np.array([104 / 219, -38 / 224, 52 / 224])
    red, blue = y + 2 * (1 - kr) * v, y + 2 * (1 - kb) * u
    colour = np.array([[red, (y - kr * red - kb * blue) / (1 - kr - kb), blue]])
    assert_allclose(colours_seen(cli, "v.mkv"), colour, atol=1)
    cli("filter", "negative.onnx", "v.mkv", "out.mkv", "--quality=100")
    assert_allclose(colours_seen(cli, "out.mkv"), 255 - colour, atol=2.5)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("pixels", ["yuv420p", "yuv422p", "yuv420p10le"])
def test_display_rotation(cli, degrees, mirrored, pixels):
    def turn(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)
        stream.options = {"qp": "0"}

    stored = np.zeros((48, 64, 3), "u1")
    stored[:16, :32], stored[16:, 32:] = (200, 40, 40), (40, 40, 200)
    clips.write("v.mp4", [stored], pixels=pixels, prepare=turn)
    cli("filter", "negative.onnx", "v.mp4", "out.mp4", "--dump-input=seen.npy")
    shown = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    middles = np.s_[4::8, 4::8]  # Chroma blurs the edges.
    assert_allclose(np.load("seen.npy")[0].transpose(1, 2, 0)[middles] * 255, shown[middles], atol=4)
    assert clips.frames("out.mp4")[0].rotation == 0
    assert_allclose(clips.pixels("out.mp4")[0][middles], 255 - shown[middles], atol=12)


def test_each_frame_gives_a_line_even_if_empty(cli):
    times = [1000, 1040, 1100, 1500]
    clips.write("v.mkv", clips.greys(32)[::10], times=times)
    found = lines(cli("detect", "halves.onnx", "v.mkv", "white.png", "--json"))
    assert [(line["source"], line["index"], line["timestamp"], len(line["detections"])) for line in found] == [
        ("v.mkv", 0, 1.0, 0),
        ("v.mkv", 1, 1.04, 1),
        ("v.mkv", 2, 1.1, 2),
        ("v.mkv", 3, 1.5, 2),
        ("white.png", 0, 0, 2),
    ]


def test_every(cli):
    clips.write("v.mp4", clips.greys(10))
    assert re.findall(".*frame.*", cli("classify", "means.onnx", "v.mp4", "--every=4").stdout) == [
        "v.mp4  frame 0  0.000 s",
        "v.mp4  frame 4  0.160 s",
        "v.mp4  frame 8  0.320 s",
    ]
    assert_allclose(colours_seen(cli, "v.mp4", "--every=4")[:, 0], [0, 32, 64], atol=3)


def test_a_change_of_size_within_a_video(cli):
    clips.write("a.ts", clips.greys(5))
    clips.write("b.ts", clips.greys(10, 32, 32)[5:])
    Path("v.ts").write_bytes(Path("a.ts").read_bytes() + Path("b.ts").read_bytes())
    cli("filter", "negative.onnx", "v.ts", "out.mp4")
    assert_allclose(clips.pixels("out.mp4"), 255 - np.stack(clips.greys(10)), atol=5)


@pytest.mark.parametrize("name", ["white.png", "v.mkv"])
def test_a_pipe(cli, name):
    clips.write("v.mkv", clips.greys(3))
    with subprocess.Popen(["cat", name], stdout=subprocess.PIPE) as cat:
        piped = cli("classify", "means.onnx", "/dev/stdin", stdin=cat.stdout)
    assert piped.stdout.replace("/dev/stdin", name) == cli("classify", "means.onnx", name).stdout


@pytest.mark.parametrize(
    ("name", "options"), [("v.mp4", {}), ("v.mp4", {"movflags": "faststart"}), ("v.mkv", {}), ("v.flv", {})], ids=str
)
def test_a_video_that_is_cut_off(cli, name, options):
    clips.write(name, noise(20), options=options)
    os.truncate(name, os.path.getsize(name) * 2 // 3)
    before = files()
    result = cli("filter", "negative.onnx", name, "out.mp4", status=1)
    assert re.fullmatch(f"tercel: {name}: .*cut off.*\n", result.stderr)
    assert files() == before


def test_damaged_frames_are_reported_and_the_rest_go_on(cli):
    clips.write("v.mov", noise(10), codec="png", pixels="rgb24")
    parts = Path("v.mov").read_bytes().split(b"\x89PNG")
    Path("v.mov").write_bytes(b"\x89PNG".join(parts[:5]) + b"lost" + b"\x89PNG".join(parts[5:]))
    result = cli("filter", "negative.onnx", "v.mov", "out.mkv", status=1)
    assert result.stderr == "tercel: v.mov: the video is damaged, in 1 of its frames\n"
    assert clips.times("out.mkv") == [0, 40, 80, 120, 200, 240, 280, 320, 360]


def test_a_playlist_opens_no_other_file(cli):
    clips.write("v.mp4", clips.greys(2))
    Path("list.mp4").write_text("ffconcat version 1.0\nfile v.mp4\n")
    assert "list.mp4: not a picture or a video" in cli("classify", "means.onnx", "list.mp4", status=1).stderr


# Folders


def test_a_folder_goes_on_past_a_bad_file(cli):
    Path("in/deeper").mkdir(parents=True)
    for name in ["10.png", "9.PNG", "deeper/1.png", "._9.png", "notes.txt"]:
        shutil.copy("white.png", f"in/{name}")
    Path("in/2.png").write_bytes(Path("white.png").read_bytes()[:60])
    clips.write("in/v.mp4", clips.greys(1))
    Path("in/loop").symlink_to(".")

    for _ in range(2):  # The second run must not take the first one's results for inputs.
        result = cli("detect", "halves.onnx", "in", "--json", "--draw", "in/out", status=1)
        names = ["9.PNG", "10.png", "deeper/1.png", "v.mp4"]
        assert [line["source"] for line in lines(result)] == [f"in/{name}" for name in names]
        assert result.stderr == "tercel: in/2.png: the PNG picture is cut off\n"
        assert {name for name in files() if name.startswith("in/out")} == {f"in/out/{name}" for name in names}


def test_a_folder_knows_the_rarer_extensions(cli):
    def count_frames(stream):
        stream.codec_context.time_base = Fraction(1, 25)

    Path("in").mkdir()
    for name, mode in {"a.jpe": "RGB", "b.pbm": "1", "c.pnm": "RGB"}.items():
        Image.new(mode, (64, 48), "white").save(f"in/{name}")
    clips.write("in/d.asf", clips.greys(1), codec="wmv2")
    clips.write("in/e.vob", clips.greys(3), codec="mpeg2video", prepare=count_frames)
    cli("filter", "negative.onnx", "in", "out")
    assert sorted(os.listdir("out")) == sorted(os.listdir("in"))
    assert_allclose(colours_seen(cli, "out", "--every=9"), [[0] * 3] * 3 + [[255] * 3] * 2, atol=4)


def test_an_empty_folder(cli):
    Path("in").mkdir()
    result = cli("classify", "means.onnx", "in", "white.png", "--json", status=1)
    assert (result.stderr, len(lines(result))) == ("tercel: in: the folder holds no pictures or videos\n", 1)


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


# Writing


@pytest.mark.parametrize(("name", "error"), [("o.png", 0), ("o.bmp", 0), ("o.tif", 0), ("o.JPG", 3), ("o.webp", 3)])
def test_picture_formats(cli, name, error):
    picture = Image.fromarray(noise(1, 3, 2)[0]).resize((75, 51), Image.Resampling.BICUBIC)
    picture.save("in.png")
    cli("filter", "negative.onnx", "in.png", name)
    assert Image.open(name).format == Image.registered_extensions()[Path(name).suffix.lower()]
    assert np.abs(255 - np.int32(Image.open(name).convert("RGB")) - picture).mean() <= error


def test_an_output_may_have_the_longest_name(cli):
    name = ".png".rjust(os.pathconf(".", "PC_NAME_MAX"), "n")
    cli("filter", "negative.onnx", "white.png", name)
    assert Image.open(name).size == (160, 120)


@pytest.mark.parametrize("name", ["o.png", "o.bmp", "o.tif", "o.ppm", "o.webp"])
def test_a_jpeg_keeps_its_colours_in_any_format(cli, name):
    Image.new("RGB", (32, 32), (230, 40, 20)).save("in.jpg", quality=100)
    cli("filter", "negative.onnx", "in.jpg", name)
    assert_allclose(np.asarray(Image.open(name).convert("RGB"))[16, 16], [25, 215, 235], atol=4)


@pytest.mark.parametrize("name", ["o.mp4", "o.mov", "o.mkv", "12:30 %d.mp4"])
def test_video_keeps_audio_and_timestamps(cli, name):
    times = [0, 40, 50, 300, 333, 900]
    clips.write("v.mp4", clips.greys(6), times=times, audio="aac")
    cli("filter", "negative.onnx", "v.mp4", name)
    written = Path(name).absolute()
    # Matroska has no negative times, so all of it may start later.
    delay = clips.times(written)[0]
    assert delay == 0 or name == "o.mkv"
    assert clips.times(written) == [time + delay for time in times]
    (audio_times, audio), (expected_times, expected) = (
        zip(*clips.audio(path), strict=True) for path in (written, "v.mp4")
    )
    assert audio == expected
    assert_allclose(np.subtract(audio_times, delay), expected_times, atol=1)
    assert_allclose(clips.pixels(written), 255 - np.stack(clips.greys(6)), atol=5)


@pytest.mark.parametrize(
    ("name", "flags", "codec"),
    [
        ("o.mp4", [], "h264"),
        ("o.ts", [], "h264"),
        ("o.avi", [], "h264"),
        ("o.webm", [], "vp9"),
        ("o.gif", [], "gif"),
        ("o.mp4", ["--codec=hevc"], "hevc"),
        ("o.mp4", ["--codec=mpeg4"], "mpeg4"),
        ("o.mkv", ["--codec=ffv1"], "ffv1"),
    ],
    ids=str,
)
@pytest.mark.parametrize("size", [(64, 48), (65, 49)], ids=str)
def test_containers_and_codecs(cli, name, flags, codec, size):
    clips.write("v.mkv", clips.greys(5, *size), codec="ffv1", audio="aac")
    assert cli("filter", "negative.onnx", "v.mkv", name, "--no-audio", *flags).stderr == ""
    with av.open(name) as file:
        assert [stream.codec_context.name for stream in file.streams] == [codec]
    assert_allclose(clips.pixels(name).mean((1, 2, 3)), 255 - 8 * np.arange(5), atol=5)
    assert np.diff(clips.times(name)).tolist() == [40] * 4


@pytest.mark.parametrize(
    ("codec", "name", "written"),
    [("aac", "o.webm", "opus"), ("pcm_s16le", "o.mp4", "aac"), ("pcm_s16le", "o.ts", "aac"), ("flac", "o.mp4", "flac")],
)
def test_audio_is_converted_only_if_it_must_be(cli, codec, name, written):
    clips.write("v.mkv", clips.greys(25), audio=codec)
    cli("filter", "negative.onnx", "v.mkv", name)
    with av.open(name) as file:
        assert file.streams.audio[0].codec_context.name == written
        sound = list(file.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in sound])
    rate = sound[0].sample_rate
    assert len(samples) / rate == pytest.approx(1, abs=0.07)
    assert np.abs(np.fft.rfft(samples, rate)).argmax() == clips.PITCH
    assert sound[0].time * 1000 == pytest.approx(clips.times(name)[0], abs=50)


def test_the_shape_of_pixels_is_kept(cli):
    clips.write("v.mp4", clips.greys(1), prepare=lambda video: setattr(video, "sample_aspect_ratio", Fraction(4, 3)))
    cli("filter", "negative.onnx", "v.mp4", "out.mp4")
    with av.open("out.mp4") as file:
        assert file.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


@pytest.mark.parametrize("suffix", ["mp4", "webm", "jpg", "webp"])
def test_quality(cli, suffix):
    clips.write("v.mkv", noise(), codec="ffv1")
    for quality in (20, 95):
        cli("filter", "negative.onnx", "v.mkv", f"{quality}.{suffix}", f"--quality={quality}")
    assert os.path.getsize(f"95.{suffix}") > 1.5 * os.path.getsize(f"20.{suffix}")


def test_codec_options_override_the_defaults(cli):
    clips.write("v.mkv", noise(2), codec="ffv1")
    cli("classify", "means.onnx", "--codec-option", "preset=slow", "v.mkv", "--draw=o.mp4", "--codec-option=crf=33")
    assert re.search(b"cabac=1 .* crf=33", Path("o.mp4").read_bytes())  # x264 notes its settings in the stream.


@pytest.mark.parametrize(
    ("option", "pixels", "width"),
    [
        ("pixel_format=yuv420p", "yuv420p", 64),
        ("pixel_format=yuv444p10le", "yuv444p10le", 64),
        ("video_size=32x24", "yuv422p", 32),
        ("video_size=128x96", "yuv422p", 128),
    ],
)
def test_frames_are_converted_to_what_codec_options_ask(cli, option, pixels, width):
    picture = np.full((48, 64, 3), (200, 50, 20), "u1")
    picture[:, 32:] = (20, 50, 200)
    clips.write("v.mkv", [picture] * 2, codec="ffv1", pixels="yuv422p")
    cli("filter", "negative.onnx", "v.mkv", "o.mp4", "--codec-option", option)
    with av.open("o.mp4") as file:
        frame = next(file.decode(video=0))
    assert (frame.format.name, frame.width) == (pixels, width)
    assert_allclose(frame.to_ndarray(format="rgb24")[-4, [4, -4]], 255 - picture[0, [0, -1]], atol=8)


def test_a_bit_rate_takes_the_place_of_the_quality(cli):
    clips.write("v.mkv", noise(2), codec="ffv1")
    cli("filter", "negative.onnx", "v.mkv", "o.mp4", "--codec-option=b=100k")
    assert re.search(b"rc=abr .* bitrate=100 ", Path("o.mp4").read_bytes())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["v.mp4", "old.webm", "--codec=h264"], "Only VP8"),
        (["v.mp4", "old.mp4", "--codec-option=haste=1"], "no option 'haste'"),
        (["v.mp4", "old.png"], "cannot hold a video"),
        (["white.png", "old.mp4"], r"\.png"),
    ],
    ids=str,
)
def test_a_refused_output_leaves_the_old_file_alone(cli, arguments, message):
    clips.write("v.mp4", clips.greys(3), audio="aac")
    Path(arguments[1]).write_text("old")
    before = files()
    result = cli("filter", "negative.onnx", *arguments, status=1)
    assert re.fullmatch(f"tercel: {arguments[1]}: .*{message}.*\n", result.stderr)
    assert (files(), Path(arguments[1]).read_text()) == (before, "old")


@pytest.mark.parametrize(("count", "name"), [(1, "out.png"), (2, "out.mp4"), (200, "out.mp4"), (200, "out.mkv")])
def test_a_full_disk_leaves_nothing(cli, count, name):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    clips.write("v.mkv", noise(count), codec="ffv1")
    before = files()
    result = cli("filter", "negative.onnx", "v.mkv", name, status=1, preexec_fn=limit_file_size)
    assert re.fullmatch(f"tercel: {name}: cannot write: .*\n", result.stderr)
    assert files() == before


@pytest.mark.parametrize(
    "call",
    [
        "filter negative.onnx white.png white.png",
        "filter negative.onnx white.png new/../white.png",
        "filter negative.onnx white.png soft.png",
        "filter negative.onnx soft.png hard.png",
        "filter negative.onnx . .",
        "detect halves.onnx white.png --draw .",
        "detect halves.onnx white.png --dump-input white.png",
        "detect halves.onnx white.png --dump-input halves.onnx",
    ],
)
def test_an_output_that_is_an_input_is_refused(cli, call):
    Path("soft.png").symlink_to("white.png")
    Path("hard.png").hardlink_to("white.png")
    before = {name: Path(name).read_bytes() for name in files()}
    assert "the output is also an input" in cli(*call.split(), status=2).stderr
    assert {name: Path(name).read_bytes() for name in files()} == before


def test_two_outputs_with_one_name_are_refused(cli):
    Path("other").mkdir()
    shutil.copy("white.png", "other")
    assert "two outputs" in cli("detect", "halves.onnx", "white.png", "other", "--draw=out", status=2).stderr


# Signals and the terminal

FIRST_LINES = 50


@pytest.fixture
def running(cli_path):
    """A detection that has printed its first lines and cannot end yet: its lines are far more than a pipe holds."""
    clips.write("v.mp4", [np.full((16, 16, 3), 255, "u1")] * 1500, audio="aac")
    command = [cli_path, "detect", "halves.onnx", "v.mp4", "--json", "--draw=out.mp4"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
        for index in range(FIRST_LINES):
            assert json.loads(process.stdout.readline())["index"] == index
        yield process
        process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_a_valid_video(running, number):
    running.send_signal(number)
    rest, errors = running.communicate(timeout=60)
    assert (running.returncode, errors) == (-number, b"")
    assert len(clips.frames("out.mp4")) == FIRST_LINES + len(rest.splitlines()) < 1500
    assert clips.audio("out.mp4")


def test_a_closed_pipe_is_an_interruption(running):
    running.stdout.close()
    assert (running.wait(60), running.stderr.read()) == (-signal.SIGPIPE, b"")
    assert 0 < len(clips.frames("out.mp4")) < 1500


def test_a_second_interruption_ends_a_stuck_run_and_leaves_nothing(cli_path):
    unread, full = os.pipe()
    os.write(full, bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
    clips.write("v.mp4", clips.greys(2))
    before = files()
    with subprocess.Popen([cli_path, "detect", "halves.onnx", "v.mp4", "--draw=out.mp4"], stdout=full) as process:
        while process.poll() is None:
            if files() != before:
                process.send_signal(signal.SIGINT)
            time.sleep(0.05)
    os.close(unread), os.close(full)
    assert (process.returncode, files()) == (-signal.SIGINT, before)


def test_the_progress_bar_is_for_terminals(cli, cli_path):
    clips.write("v.mp4", clips.greys(5))
    assert cli("filter", "negative.onnx", "v.mp4", "out.mp4").stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([cli_path, "filter", "negative.onnx", "v.mp4", "out.mp4"], stderr=terminal, check=True)
    shown = os.read(screen, 4096).decode()
    os.close(screen), os.close(terminal)
    assert re.match(r"\r +0% \[\.+\] frame 1, ", shown)
    assert shown.endswith("\r\x1b[K")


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


@pytest.mark.parametrize("command", [["detect", "white.png"], ["filter", "white.png", "out.png"]], ids=str)
def test_guesses_are_announced(cli, command):
    Path("bare.onnx").write_bytes(
        (HALVES if command[0] == "detect" else NEGATIVE).replace(b"tercel.div", b"nobody.div")
    )
    assert re.fullmatch(
        "tercel: bare.onnx .* guessing .*--divisor .*\n", cli(command[0], "bare.onnx", *command[1:]).stderr
    )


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
