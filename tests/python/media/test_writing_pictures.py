"""A written picture keeps all that its format can hold."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from PIL.ExifTags import Base as Tag

from support.picture_cases import ALPHA, GREY, NOISE, RGBA, SMOOTH, WORDS, exif, from_linear, saved
from support.picture_files import linear_profile, png

pytestmark = pytest.mark.usefixtures("furnished_folder")


@pytest.fixture
def negate(cli):
    def run(content, name, *flags):
        Path("in").write_bytes(content)
        assert cli("filter", "negative.onnx", "in", name, *flags).stderr == ""
        return name

    return run


@pytest.mark.parametrize(
    ("name", "error"),
    [("o.png", 0), ("o.bmp", 0), ("o.tif", 0), ("o.ppm", 0), ("o.jp2", 0), ("o.JPG", 2), ("o.webp", 2), ("o.avif", 2)],
)
def test_the_extension_chooses_the_format(negate, name, error):
    written = Image.open(negate(png(SMOOTH), name))
    assert written.format == Image.registered_extensions()[Path(name).suffix.lower()]
    assert np.abs(255 - np.int32(written) - SMOOTH).mean() <= error


@pytest.mark.parametrize("name", ["o.heic", "o.jxl", "o.avif", "o.jp2"])
@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_what_is_written_is_read_back(negate, seen, name, deep, channels):
    pixels = np.dstack([SMOOTH, SMOOTH[::-1, :, 0]])[..., :channels]
    content = png(pixels * np.uint16(257) if deep else pixels)
    written, exact = (seen(negate(content, each, "--quality=95"), pixels.shape) for each in (name, "o.png"))
    assert np.abs(written - exact).mean() < 2


@pytest.mark.parametrize("name", ["o.png", "o.tif", "o.webp", "o.jp2"])
def test_alpha_is_kept(negate, name):
    assert_array_equal(Image.open(negate(png(RGBA), name)).getchannel("A"), ALPHA[..., 0])


@pytest.mark.parametrize("name", ["o.jpg", "o.bmp", "o.ppm"])
def test_a_format_without_alpha_shows_white_through_it(negate, name):
    assert_array_equal(Image.open(negate(png(np.dstack([NOISE, 0 * ALPHA])), name)), 255)


@pytest.mark.parametrize(("name", "channels"), [("o.png", 1), ("o.png", 3), ("o.tif", 3), ("o.ppm", 3), ("o.pgm", 1)])
def test_16_bits_are_kept(negate, name, channels):
    written = cv2.imread(negate(png(WORDS[..., :channels]), name), cv2.IMREAD_UNCHANGED)
    assert_allclose(np.atleast_3d(written)[..., ::-1], 65535 - WORDS[..., :channels], atol=1)


@pytest.mark.parametrize(("name", "mode"), [("o.png", "L"), ("o.jpg", "L"), ("o.pgm", "L"), ("o.ppm", "RGB")])
def test_grey_stays_grey_if_it_can(negate, name, mode):
    assert Image.open(negate(png(GREY), name)).mode == mode


def test_a_bitmap(negate):
    black_and_white = np.where(GREY > 127, 255, 0).astype("u1")
    assert_array_equal(Image.open(negate(png(black_and_white), "o.pbm")), black_and_white[..., 0] == 0)


@pytest.mark.parametrize("name", ["o.png", "o.jpg", "o.webp"])
def test_it_is_upright_and_in_srgb_and_says_nothing_of_its_source(negate, name):
    grey = np.full_like(SMOOTH, 128)
    written = Image.open(negate(saved(grey, "JPEG", exif=exif(6), icc_profile=linear_profile()), name))
    assert_allclose(written, 255 - from_linear(grey / 255).swapaxes(0, 1), atol=2)
    tags = written.getexif()
    assert (tags.get(Tag.Make), tags.get(Tag.Orientation, 1), written.info.get("icc_profile")) == (None, 1, None)


@pytest.mark.parametrize("suffix", ["jpg", "webp", "avif", "heic", "jxl"])
def test_quality(negate, suffix):
    low, high = (negate(png(NOISE), f"{quality}.{suffix}", f"--quality={quality}") for quality in (20, 95))
    assert os.path.getsize(high) > 1.5 * os.path.getsize(low)


@pytest.mark.parametrize("name", ["o.webp", "o.jpg"])
def test_a_picture_that_the_format_cannot_hold_leaves_no_file(cli, name):
    Path("wide.png").write_bytes(png(np.zeros((2, 65520, 3), "u1")))
    result = cli("classify", "means.onnx", "wide.png", "--draw", name, status=1)
    assert result.stderr.startswith(f"tercel: {name}: cannot encode")
    assert not Path(name).exists()


@pytest.mark.parametrize(("setting", "levels"), [("0,4095", [62, 249]), ("stretch", [0, 255])])
def test_a_drawing_has_the_range_that_the_model_was_given(cli, setting, levels):
    Path("deep.png").write_bytes(png(np.kron([[1001], [4001]], np.ones((200, 400))).astype("u2")[..., None]))
    cli("classify", "means.onnx", "deep.png", f"--sample-range={setting}", "--draw=o.png")
    assert np.asarray(Image.open("o.png"))[[199, 200], -1, 0].tolist() == levels


def test_a_folder_gets_a_png_for_a_format_that_is_only_read(cli):
    Path("p.pfm").write_bytes(b"Pf\n2 1\n-1.0\n" + np.float32([0, 1]).tobytes())
    cli("classify", "means.onnx", "p.pfm", "--draw=out/")
    assert os.listdir("out") == ["p.pfm.png"]
