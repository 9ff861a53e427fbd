"""How pixels are scaled is stated or proven, and never guessed."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import tercel
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from support.text_models import flatten, model

ORANGE = np.full((4, 4, 3), (200, 100, 0), "u1")
PIXEL = flatten([1, 3, 1, 1])
RGB = ORANGE[0, 0].astype("f8")
PRESETS = {
    "imagenet": (RGB / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
    "0..1": RGB / 255,
    "-1..1": RGB / 127.5 - 1,
    "bytes-rgb": RGB,
    "bytes-bgr": RGB[::-1],
    "caffe": RGB[::-1] - [103.939, 116.779, 123.68],
    "clip": (RGB / 255 - [0.48145466, 0.4578275, 0.40821073]) / [0.26862954, 0.26130258, 0.27577711],
}


def seen(source, **settings):
    return tercel.Classifier(source, **settings).recipe.preprocess(ORANGE).ravel()


def offered(source, **settings):
    with pytest.raises(tercel.Error, match="does not say how its pixels are scaled") as refusal:
        tercel.Classifier(source, **settings)
    return re.split(", | or ", re.search(r"in code\) to (.*?)(\. |, and|$)", str(refusal.value))[1])


def means(shape, dtype="float"):
    return model(f"({dtype}[{shape}] x) => (float[1,?,1,1] y) {{ wide = Cast<to=1>(x) y = GlobalAveragePool(wide) }}")


@pytest.mark.parametrize("preset", PRESETS)
def test_presets(preset):
    assert_allclose(seen(PIXEL, preset=preset), PRESETS[preset], atol=1e-5)


@pytest.mark.parametrize(
    ("source", "presets"),
    [
        (PIXEL, list(PRESETS)),
        (means("1,1,2,2"), ["0..1", "-1..1", "bytes-rgb"]),
        (means("1,3,2,2", "uint8"), ["bytes-rgb", "bytes-bgr"]),
    ],
    ids=["colour", "grey", "u8"],
)
def test_a_refusal_names_presets_that_work(source, presets):
    assert offered(source) == offered(source, fit="stretch", top=1) == presets
    assert len({seen(source, preset=preset).tobytes() for preset in presets}) == len(presets)


def test_a_refusal_mentions_a_size_that_is_open():
    with pytest.raises(tercel.Error, match="and --size unless it is 224x224, and --fit unless it is crop"):
        tercel.Classifier(means("1,3,H,W"))


def test_the_order_of_channels_settles_only_bytes():
    assert offered(PIXEL, channel_order="bgr")
    assert seen(means("1,3,1,1", "uint8"), channel_order="bgr").tolist() == [0, 100, 200]
    assert seen(means("1,1,1,1", "uint8")).tolist() == [118]
    with pytest.raises(tercel.Error, match="takes bytes, so the preset is bytes-rgb or bytes-bgr, not caffe"):
        seen(means("1,3,1,1", "uint8"), preset="caffe")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"divisor": 100}, [2, 1, 0]),
        ({"mean": 1}, RGB / 255 - 1),
        ({"std": 2}, RGB / 510),
        ({"mean": (123, 117, 104)}, [77, -17, -104]),
        ({"std": 50}, [4, 2, 0]),
        ({"mean": 100, "divisor": 2}, [0, -50, -100]),
        ({"preset": "0..1", "channel_order": "bgr"}, RGB[::-1] / 255),
        ({"preset": "bytes-bgr", "mean": 100}, [-100, 0, 100]),
    ],
    ids=str,
)
def test_a_part_of_the_scaling_states_it(settings, expected):
    assert_allclose(seen(PIXEL, **settings), expected, atol=1e-5)


@pytest.mark.usefixtures("folder")
def test_a_preset_outranks_all_that_later_sources_say():
    Path("m.onnx").write_bytes(flatten([1, 3, 1, 1], metadata={"tercel.preset": "clip", "tercel.std": "2"}))
    assert_allclose(seen("m.onnx"), (RGB / 255 - [0.48145466, 0.4578275, 0.40821073]) / 2, atol=1e-5)
    Path("m.tercel.json").write_text(json.dumps({"preset": "bytes-bgr", "mean": 100}))
    assert seen("m.onnx").tolist() == [-100, 0, 100]
    assert_allclose(seen("m.onnx", preset="0..1"), RGB / 255, atol=1e-5)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("settings", "expected"),
    [({"mean": 100}, RGB - 100), ({"divisor": 1}, RGB), ({"std": 50}, RGB / 50), ({"mean": 0}, RGB / 255 / 0.25)],
    ids=str,
)
def test_levels_are_not_mixed_with_an_exporters_fractions(settings, expected):
    Path("m.onnx").write_bytes(PIXEL)
    Path("config.json").write_text(json.dumps({"pretrained_cfg": {"mean": [0.5] * 3, "std": [0.25] * 3}}))
    assert_allclose(seen("m.onnx", **settings), expected, atol=1e-5)


def test_an_unknown_preset_is_refused_with_the_choices():
    with pytest.raises(tercel.Error, match=r"expected imagenet, 0\.\.1, .* or clip, got 'keras'"):
        seen(PIXEL, preset="keras")


def test_a_taggers_probabilities_are_left_alone():
    tags = tercel.Classifier(flatten([1, 3, 2, 2]), preset="0..1", top=12)(ORANGE)
    assert_allclose([each.score for each in tags], RGB.repeat(4) / 255, atol=1e-6)


def test_a_classifier_reads_the_output_that_is_named():
    both = model("(float[1,3,1,1] x) => (float[1,3,1,1] y, float[1,3,1,1] z) { y = Identity(x) z = Neg(x) }")
    assert [tercel.Classifier(both, divisor=1, output=name)(ORANGE)[0].class_id for name in (None, "z")] == [0, 2]
    with pytest.raises(tercel.Error, match="there is no output 'w'; set output to 'y' or 'z'"):
        tercel.Classifier(both, divisor=1, output="w")


# Filters

PICTURE = np.random.default_rng(1).integers(0, 256, (24, 24, 3), "u1")
RANGES = {"0..1": (0, 1), "-1..1": (-1, 1), "bytes": (0, 255)}


def filtering(body, outputs="float[?,?,?,?] y", metadata=None, **constants):
    values = " ".join(f"{name} = Constant<value_float={value:.9f}>()" for name, value in constants.items())
    return model(f"(float[1,3,H,W] x) => ({outputs}) {{ {values} {body} }}", metadata)


def upscaler(takes, gives):
    """It repeats pixels, in 256 levels of its range as a trained one would, so that it fails under other scalings."""
    (low, high), (out_low, out_high) = RANGES[takes], RANGES[gives]
    body = """above = Sub(x, low) levels = Mul(above, to_levels) whole = Round(levels) kept = Clip(whole, zero, top)
        scales = Constant<value_floats=[1.0,1.0,2.0,2.0]>() large = Resize<mode="nearest">(kept, , scales)
        scaled = Mul(large, back) y = Add(scaled, out_low)"""
    back = (out_high - out_low) / 255
    return filtering(body, low=low, to_levels=255 / (high - low), zero=0, top=255, back=back, out_low=out_low)


@pytest.mark.parametrize(
    ("takes", "gives"),
    [("0..1", "0..1"), ("0..1", "bytes"), ("bytes", "bytes"), ("bytes", "0..1"), ("-1..1", "0..1")],
)
def test_an_upscalers_scaling_is_proven(takes, gives):
    preset = takes.replace("bytes", "bytes-rgb")
    proven, stated = tercel.Filter(upscaler(takes, gives)), tercel.Filter(upscaler(takes, gives), preset=preset)
    assert proven.recipe.settings["preset"] == (preset, "test picture")
    for run in proven, stated, pickle.loads(pickle.dumps(proven)):
        assert_array_equal(run(PICTURE), PICTURE.repeat(2, 0).repeat(2, 1))


def test_a_denoiser_is_not_scaled_so_that_it_does_nothing():
    # It takes away details of up to a tenth of white, which given bytes would be a tenth of a level.
    body = """lit = Relu(x) smooth = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(lit) detail = Sub(lit, smooth)
        noise = Clip(detail, least, most) y = Sub(lit, noise)"""
    assert tercel.Filter(filtering(body, least=-0.1, most=0.1)).recipe.settings["preset"][0] == "0..1"


@pytest.mark.parametrize(
    "source",
    [
        filtering("y = Sub(one, x)", one=1),
        filtering("smooth = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x) rise = Sub(x, smooth) y = Abs(rise)"),
        filtering("lift = Sigmoid(x) y = Add(x, lift)"),  # Given bytes, it would add one level.
    ],
    ids=["negative", "edges", "brightening"],
)
def test_a_filter_that_gives_no_likeness_needs_a_preset(source):
    with pytest.raises(tercel.Error, match="a test picture does not show it; set --preset"):
        tercel.Filter(source)
    assert tercel.Filter(source, preset="0..1")(PICTURE).shape == PICTURE.shape


@pytest.mark.parametrize(
    ("preset", "factor", "colour", "divisor"), [("bytes-rgb", 1 / 255, "black", 255), ("0..1", 255, "white", 1)]
)
def test_a_blank_result_is_refused_with_advice_that_works(preset, factor, colour, divisor):
    negative = filtering("dark = Sub(top, x) y = Mul(dark, factor)", top=divisor, factor=factor)
    with pytest.raises(tercel.Error, match=f"comes out {colour}; .* set output-divisor to {divisor} "):
        tercel.Filter(negative, preset=preset)
    assert_array_equal(tercel.Filter(negative, preset=preset, output_divisor=divisor)(PICTURE), 255 - PICTURE)


def test_a_result_that_is_no_picture_is_refused():
    with pytest.raises(tercel.Error, match="comes out black"):
        tercel.Filter(filtering("y = Sub(x, top)", top=255), preset="bytes-rgb")
    body = """smooth = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x) detail = Sub(x, smooth)
        y = Clip(detail, least, most)"""
    with pytest.raises(tercel.Error, match="gives a picture's noise"):
        tercel.Filter(filtering(body, least=-0.05, most=0.05), preset="0..1")


def test_a_mask_model_is_no_filter():
    body = "y = ReduceMax<axes=[1]>(x)"
    with pytest.raises(tercel.Error, match="output 'y' has one channel for a colour picture, so it is a mask"):
        tercel.Filter(filtering(body), preset="0..1")
    drawing = tercel.Filter(filtering(body, metadata={"tercel.task": "filter"}), preset="0..1")
    assert_array_equal(pickle.loads(pickle.dumps(drawing))(PICTURE)[..., 0], PICTURE.max(-1))


def test_of_several_pictures_one_must_be_named():
    both = filtering("light = Sqrt(x) y = Identity(x)", outputs="float[?,?,?,?] light, float[?,?,?,?] y")
    with pytest.raises(tercel.Error, match="gives several pictures; set output to 'light' or 'y'"):
        tercel.Filter(both)
    assert_array_equal(tercel.Filter(both, output="y")(PICTURE), PICTURE)


@pytest.mark.parametrize(
    ("name", "divisors"),
    [
        ("espcn_x3.onnx", ["255", None]),
        ("single-image-super-resolution-1032.xml", ["1", "255"]),
        ("text-image-super-resolution-0001.xml", ["1", "255"]),
    ],
)
def test_real_upscalers_need_no_settings(shared, name, divisors):
    enlarge = tercel.Filter(shared / "models" / name)
    assert [enlarge.recipe.settings.get(key, [None])[0] for key in ("divisor", "output-divisor")] == divisors
    page = np.asarray(Image.open(shared / "media/page.png"))  # Without its profile, which lightens it.
    assert abs(np.mean(enlarge(page)) - np.mean(page)) < 10
