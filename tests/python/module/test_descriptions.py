"""What a frame says of its pixels: alpha, depth, orientation and the rest."""

import copy
import pickle

import av
import numpy as np
import pytest
import tercel
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from tercel import Frame, Preprocess

from support.arrays import noise
from support.text_models import model
from support.toy_tasks import NEGATIVE

levels = Preprocess(divisor=1, layout="nhwc")
UNCHANGED = model(
    "(float[1,3,H,W] x) => (float[1,3,H,W] y) { y = Identity(x) }",
    {"tercel.channel-order": "rgb", "tercel.divisor": "255", "tercel.output-divisor": "255"},
)
RGBA = noise(8, 12, 4)
WORDS = np.random.default_rng(0).integers(1 << 16, size=(8, 12, 4), dtype=np.uint16)


def over(rgba, ground=255, white=255):
    colors, alpha = rgba[..., :3] * (255 / white), rgba[..., 3:] / white
    return colors * alpha + ground * (1 - alpha)


@pytest.mark.parametrize(
    "picture",
    [
        RGBA,
        np.float32(RGBA),
        RGBA / [1, 1, 1, 255],
        RGBA * np.uint16(257),
        Image.fromarray(RGBA),
        av.VideoFrame.from_ndarray(RGBA, "rgba"),
        av.VideoFrame.from_ndarray(RGBA, "rgba").reformat(format="argb"),
        Frame(np.ascontiguousarray(RGBA[..., [2, 1, 0, 3]]), "bgra", alpha="straight"),
        Frame(RGBA[..., [2, 1, 0, 3]] * np.uint16(257), "bgra", alpha="straight"),
    ],
)
def test_transparent_pixels_lie_over_a_ground(picture):
    assert_allclose(levels(picture)[0], over(RGBA), atol=0.51)
    ground = (10, 20, 200)
    seen = Preprocess(divisor=1, layout="nhwc", background=ground)(picture)[0]
    assert_allclose(seen, over(RGBA, np.array(ground)), atol=0.51)


def test_a_fourth_channel_that_is_padding():
    padded = RGBA * np.uint8([1, 1, 1, 0])
    video_frame = av.VideoFrame.from_ndarray(RGBA, "rgba").reformat(format="rgb0")
    for picture in padded, np.float32(padded), Frame(RGBA, "rgba"), Frame(RGBA, alpha="ignored"), video_frame:
        assert_array_equal(levels(picture)[0], RGBA[..., :3])
    assert_array_equal(levels(Frame(padded, alpha="straight")), 255)


@pytest.mark.parametrize("mode", ["P", "L", "RGB", "I;16"])
def test_a_palette_or_a_color_key_is_transparency(tmp_path, mode):
    image = Image.new(mode, (4, 4))
    image.save(tmp_path / "a.png", transparency=(0, 0, 0) if mode == "RGB" else 0)
    with Image.open(tmp_path / "a.png") as opened:
        for picture in tmp_path / "a.png", opened.copy():
            assert_allclose(levels(picture), 255, atol=1e-3)


def test_sixteen_bit_arrays_are_shared_and_keep_their_precision():
    rgb = np.ascontiguousarray(WORDS[..., :3])
    assert (Frame(rgb).format, Frame(rgb[..., 0]).format, Frame(WORDS).format) == ("rgb16", "grey16", "rgba16")
    assert np.shares_memory(Frame(rgb).planes[0], rgb)
    for picture in rgb, rgb.astype(">u2"), Frame(rgb[..., ::-1], "bgr"), Frame(WORDS, "rgba"):
        assert_allclose(levels(picture)[0], rgb / 257, atol=1e-3)


def test_samples_that_fill_little_of_their_range():
    counts = np.uint16([[7800, 7901], [8055, 8310]])
    with pytest.raises(tercel.Error, match="from 7800 to 8310"):
        levels(counts)
    expected = (counts - 7800) / 2
    assert_allclose(levels(Frame(counts, sample_range=(7800, 8310)))[0, ..., 0], expected, atol=0.01)
    for setting in "stretch", (7800, 8310):
        prepare = pickle.loads(pickle.dumps(Preprocess(divisor=1, sample_range=setting)))
        assert prepare.sample_range == setting
        assert_allclose(prepare(counts)[0, 0], expected, atol=0.01)


def test_an_orientation_by_name_or_by_exifs_number():
    rgb = noise(8, 12, 3)
    for orientation in "turn-right", 6:
        frame = Frame(rgb, orientation=orientation, pixel_aspect=2)
        assert_array_equal(frame.planes[0], np.rot90(rgb, -1))
        assert frame.pixel_aspect == 0.5
        with pytest.raises(tercel.Error, match="had to be copied"):
            tercel.draw(frame, [], in_place=True)


def test_a_copy_keeps_the_description():
    said = {
        "alpha": "straight",
        "primaries": "bt2020",
        "transfer": "hlg",
        "pixel_aspect": 1.5,
        "sample_range": (9, 900),
    }
    frame = Frame(WORDS, **said)
    for other in frame, frame.copy(), copy.deepcopy(frame), pickle.loads(pickle.dumps(frame)), Frame(frame):
        assert {name: getattr(other, name) for name in said} == said
        assert_array_equal(levels(other), levels(frame))


def test_a_conversion_is_what_a_model_sees():
    assert_allclose(Frame(WORDS).converted("rgb").planes[0], over(WORDS, white=65535), atol=0.51)
    assert Frame(RGBA).converted("i420", "bt709").matrix == "bt709"


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: Frame(RGBA, alpha="yes"), tercel.Error),
        (lambda: Frame(RGBA, pixel_aspect=0), tercel.Error),
        (lambda: Frame(RGBA, alhpa="straight"), TypeError),
        (lambda: Frame(WORDS, sample_range=4095), TypeError),
        (lambda: Frame(RGBA, profile="sRGB"), TypeError),
        (lambda: Preprocess(sample_range="auto"), tercel.Error),
    ],
)
def test_a_wrong_description_is_refused(make, error):
    with pytest.raises(error):
        make()


def test_a_filter_and_draw_keep_alpha_and_depth():
    same, negative = tercel.Filter(UNCHANGED), tercel.Filter(NEGATIVE)
    rgba = RGBA | np.uint8([0, 0, 0, 16])  # What cannot be seen is not kept.
    for picture in rgba, np.float32(rgba), Image.fromarray(rgba):
        assert_allclose(np.asarray(same(picture)), rgba, atol=0.1)
        assert_array_equal(tercel.draw(picture, []), rgba)
    assert_array_equal(same(rgba, out=np.zeros_like(rgba)), rgba)
    assert_array_equal(same(av.VideoFrame.from_ndarray(rgba, "rgba")).to_ndarray(), rgba)
    assert_array_equal(negative(WORDS)[..., 3], WORDS[..., 3])
    assert_array_equal(negative(WORDS[..., :3]), 65535 - WORDS[..., :3])
    grey = Image.fromarray(np.ascontiguousarray(WORDS[..., 0]))
    assert_array_equal(negative(grey), 65535 - WORDS[..., 0])
    assert_array_equal(tercel.draw(grey, []), grey)
