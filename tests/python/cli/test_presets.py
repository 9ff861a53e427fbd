"""`--preset`, and finding the right one with `tercel inspect --try`."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from support.cli_media import HALVES, lines
from support.text_models import model
from support.toy_tasks import NEGATIVE

COLOURS = {"brick_red": (200, 60, 40), "Grass": (60, 150, 80), "n00000002": (40, 60, 200), "3": (20, 20, 20)}
LABELS = "n00000000 red, brick red\ngrass\nn00000002 blue\nblack\n"


def nearest_colour(scale, sharpness=4):
    """A classifier that was trained on pixels as `scale` gives them. Its classes are `COLOURS`."""
    centres = np.array([scale(np.array(colour, float)) for colour in COLOURS.values()])
    graph = f"""(float[1,3,8,8] x) => (float[1,4] y)
        <float[1,4,3] centres = {{{",".join(f"{value:f}" for value in centres.ravel())}}},
         float sharpness = {{{-sharpness / centres.var():f}}}, int64[3] shape = {{1,1,3}}> {{
        mean = GlobalAveragePool(x) row = Reshape(mean, shape) apart = Sub(row, centres)
        distance = ReduceSumSquare<axes=[2], keepdims=0>(apart) near = Mul(distance, sharpness) y = Exp(near) }}"""
    return model(graph, {"tercel.activation": "none"})


SCALINGS = {
    "0..1": lambda rgb: rgb / 255,
    "-1..1": lambda rgb: rgb / 127.5 - 1,
    "bytes-bgr": lambda rgb: rgb[::-1],
    "caffe": lambda rgb: rgb[::-1] - [104, 117, 124],
}


@pytest.fixture(autouse=True)
def _a_model_and_pictures(folder):
    for name, colour in COLOURS.items():
        Path("pictures/val", name).mkdir(parents=True)
        Image.new("RGB", (30, 20), colour).save(f"pictures/val/{name}/a.png")
    Path("labels.txt").write_text(LABELS)
    Path("models").mkdir()
    Path("models/m.onnx").write_bytes(nearest_colour(SCALINGS["caffe"]))


def ranking(result):
    return [line.split() for line in result.stdout.split("presets on ")[1].splitlines() if line.startswith("  ")]


def try_presets(cli, *flags, status=0):
    return cli("inspect", "models/m.onnx", "--try", "pictures", "--labels", "labels.txt", *flags, status=status)


@pytest.mark.parametrize("preset", SCALINGS)
def test_the_advice_leads_to_the_right_answers(cli, preset):
    Path("models/m.onnx").write_bytes(nearest_colour(SCALINGS[preset]))
    refusal = cli("classify", "models/m.onnx", "pictures", status=1)
    assert re.fullmatch("tercel: models/m.onnx: .* --preset .* --try FOLDER.*\n", refusal.stderr)
    assert "--preset" in cli("inspect", "models/m.onnx").stdout
    assert ranking(try_presets(cli))[0][:2] == [preset, "100%"]
    assert not Path("models/m.tercel.json").exists()

    told = cli("classify", "models/m.onnx", "pictures", "--preset", preset, "--json", "--labels=labels.txt")
    assert ([line["classes"][0]["class"] for line in lines(told)], told.stderr) == ([3, 1, 0, 2], "")
    try_presets(cli, "--save")
    assert cli("classify", "models/m.onnx", "pictures", "--json").stdout == told.stdout


def test_without_classes_one_sure_answer_for_all_counts_for_nothing(cli):
    Path("plain").mkdir()
    for number, picture in enumerate(sorted(Path("pictures").rglob("*.png"))):
        picture.rename(f"plain/{number}.png")
    logits = onnx.load("models/m.onnx")
    logits.graph.node[-1].op_type = "Softmax"
    onnx.save(logits, "models/m.onnx")
    ranks = dict(ranking(cli("inspect", "models/m.onnx", "--try", "plain")))
    assert float(ranks["0..1"]) < 0.01 < 0.7 < float(ranks["caffe"])


def test_saving_keeps_the_rest_of_the_file(cli):
    Path("models/m.tercel.json").write_text('{"top": 2, "mean": 9, "channel_order": "rgb", "crop_fraction": 0.5}')
    try_presets(cli, "--save", "--crop-fraction=0.9")
    expected = {"top": 2, "preset": "caffe", "crop-fraction": "0.9", "labels": "../labels.txt"}
    assert json.loads(Path("models/m.tercel.json").read_text()) == expected


def test_saving_loses_no_comment(cli):
    Path("models/m.tercel.json").write_text('{"top": 2} // enough')
    assert 'add "preset": "caffe" yourself' in try_presets(cli, "--save", status=1).stderr
    assert Path("models/m.tercel.json").read_text() == '{"top": 2} // enough'


def test_a_winner_by_chance_is_not_saved(cli):
    blind = "(float[1,3,8,8] x) => (float[1,4] y) { y = Constant<value=float[1,4] {1,0,0,0}>() }"
    Path("models/m.onnx").write_bytes(model(blind))
    assert "no preset does better than chance" in try_presets(cli, "--save", status=1).stderr
    assert not Path("models/m.tercel.json").exists()


def test_a_narrow_lead_on_few_pictures_is_not_saved(cli):
    Path("models/m.onnx").write_bytes(nearest_colour(lambda rgb: (rgb / 255 - [0.485, 0.456, 0.406]) / 0.226, 1))
    assert [row[0] for row in ranking(try_presets(cli))[:1]] == ["imagenet"]
    assert "the first two are close" in try_presets(cli, "--save", status=1).stderr
    for picture in list(Path("pictures").rglob("*.png")):
        for copy in range(7):
            picture.with_stem(str(copy)).write_bytes(picture.read_bytes())
    assert "saved the preset imagenet" in try_presets(cli, "--save").stdout


def test_months_are_no_classes(cli):
    for month, name in enumerate(COLOURS):
        Path("pictures/val", name).rename(f"pictures/{month:02}")
    assert "named after classes" in try_presets(cli, "--save", status=1).stderr


def test_a_filter_is_not_tried(cli):
    Path("negative.onnx").write_bytes(NEGATIVE)
    assert "needs a classifier or a detector" in cli("inspect", "negative.onnx", "--try=pictures", status=1).stderr


def test_a_models_own_scaling_is_kept_if_it_is_the_best(cli):
    Path("models/m.onnx").write_bytes(nearest_colour(lambda rgb: rgb[::-1] / 255))
    Path("models/m.tercel.json").write_text('{"preset": "0..1", "channel-order": "bgr"}')
    assert ranking(try_presets(cli, "--save"))[0][:3] == ["(its", "own)", "100%"]
    assert "bgr" in Path("models/m.tercel.json").read_text()


def test_pictures_that_are_left_out_are_reported(cli):
    Path("pictures/val/Grass/b.png").write_bytes(b"no picture")
    Image.new("RGB", (8, 8)).save("pictures/loose.png")
    result = try_presets(cli, status=1)
    assert re.fullmatch("tercel: pictures: left out 1 .*\ntercel: pictures/val/Grass/b.png: .*\n", result.stderr)
    assert "presets on 4 pictures" in result.stdout


def test_detectors_are_ranked_too(cli):
    # Its score is the mean of what it is given.
    Path("halves.onnx").write_bytes(HALVES)
    Path("white/left").mkdir(parents=True)
    Image.new("RGB", (30, 20), (200, 200, 200)).save("white/left/a.png")
    ranks = ranking(cli("inspect", "halves.onnx", "--try", "white"))
    assert ["0..1", "100%", "0.784"] in ranks
    assert ["-1..1", "100%", "0.569"] in ranks


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--save"], 2, "--save requires --try"),
        (["--try", "pictures", "--mean=1"], 2, "leave out --mean"),
        (["--try", "labels.txt"], 1, "labels.txt: expected a folder"),
        (["--try", "models"], 1, "models: the folder holds no pictures"),
    ],
)
def test_wrong_calls(cli, flags, status, message):
    assert message in cli("inspect", "models/m.onnx", *flags, status=status).stderr
