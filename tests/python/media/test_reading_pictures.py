"""The command gives a model what a person sees in a picture, or refuses the file."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from support.cli_media import lines
from support.picture_cases import NOISE, READABLE, REFUSED, SMOOTH, WHOLE, exif, saved, upright

pytestmark = pytest.mark.usefixtures("furnished_folder")


@pytest.mark.parametrize("name", READABLE)
def test_a_model_sees_what_a_person_does(seen, name):
    case = READABLE[name]
    Path("picture").write_bytes(content := case.make())
    expected = case.expected(content)
    assert_allclose(seen("picture", expected.shape, *case.flags), expected, atol=case.error)


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(cli, name):
    make, cause = REFUSED[name]
    Path("in.dat").write_bytes(make())
    result = cli("classify", "means.onnx", "in.dat", "white.png", "--json", status=1)
    assert re.fullmatch(f"tercel: .*({cause}).*\n", result.stderr)
    assert "in.dat" in result.stderr
    assert [line["source"] for line in lines(result)] == ["white.png"]


@pytest.mark.parametrize("name", WHOLE)
def test_a_picture_cut_anywhere_is_refused(cli, name):
    whole = WHOLE[name]()
    cuts = range(20, len(whole) - 16, len(whole) // 60)
    for cut in cuts:
        Path(str(cut)).write_bytes(whole[:cut])
    result = cli("classify", "means.onnx", *cuts, status=1)
    assert result.stdout == ""
    assert re.fullmatch("".join(f"tercel: {cut}: the .* picture is .*cut off.*\n" for cut in cuts), result.stderr)


@pytest.mark.parametrize("tile_size", [(200, 200), (32, 32)])
def test_a_jpeg_2000_with_an_offset_is_refused(cli, tile_size):
    Path("p.jp2").write_bytes(saved(NOISE, "JPEG2000", offset=(20, 10), tile_size=tile_size))
    assert "p.jp2: this kind of JPEG 2000 picture" in cli("classify", "means.onnx", "p.jp2", status=1).stderr


def test_a_jpeg_2000_with_subsampled_luma_is_refused(cli):
    content = bytearray(saved(NOISE[..., 0], "JPEG2000", no_jp2=True))
    content[8:16] = content[24:32] = np.array([2 * NOISE.shape[1], 2 * NOISE.shape[0]], ">u4").tobytes()
    content[43:45] = 2, 2
    Path("p.j2k").write_bytes(content)
    assert "is subsampled" in cli("classify", "means.onnx", "p.j2k", status=1).stderr


def test_files_that_fail_side_by_side_each_get_their_own_cause(cli):
    kinds = ["webp", "avif", "jpeg 2000", "ppm", "tiff"]
    for kind in kinds:
        Path(kind).write_bytes(WHOLE[kind]()[:-200])
    Path("good").write_bytes(WHOLE["webp"]())
    alone = [cli("classify", "means.onnx", kind, status=1).stderr for kind in kinds]
    assert len({line.split(": ")[-1] for line in alone}) == len(kinds)
    result = cli("classify", "means.onnx", *[*kinds, "good"] * 40, "--json", "--threads=4", status=1)
    assert (result.stderr, len(lines(result))) == ("".join(alone) * 40, 40)


@pytest.mark.parametrize(
    "content",
    [
        b'<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"/>',
        saved(NOISE, "PDF", "P"),
        b"2 2\n1 2\n3 4\n",
        b"\xb6\xa6\xf2\x08" + np.array([8, 8, 1, 8], "<i4").tobytes() + bytes(200),
    ],
    ids=["svg", "pdf", "matrix", "vips"],
)
def test_other_loaders_of_libvips_are_out_of_reach(cli, content):
    Path("p.webp").write_bytes(content)
    assert cli("classify", "means.onnx", "p.webp", status=1).stdout == ""


def test_a_name_has_no_options_in_it(seen):
    Path("p.webp").write_bytes(saved(SMOOTH, "WEBP"))
    Path("p.webp[scale=2]").write_bytes(saved(NOISE, "WEBP", lossless=True))
    assert_allclose(seen("p.webp[scale=2]", NOISE.shape), NOISE)


def test_no_temporary_file_is_needed(cli):
    Path("p.webp").write_bytes(saved(NOISE, "WEBP"))
    cli("classify", "means.onnx", "p.webp", env=os.environ | {"TMPDIR": "/nonexistent", "VIPS_DISC_THRESHOLD": "1"})


@pytest.mark.parametrize("name", ["png", "heic", "tiff", "bmp"])
def test_a_picture_from_a_pipe(cli, name):
    Path("picture").write_bytes(WHOLE[name]())
    with subprocess.Popen(["cat", "picture"], stdout=subprocess.PIPE) as cat:
        piped = cli("classify", "means.onnx", "/dev/stdin", "--json", stdin=cat.stdout)
    assert lines(piped)[0]["classes"] == lines(cli("classify", "means.onnx", "picture", "--json"))[0]["classes"]


@pytest.mark.parametrize(("name", "is_needed"), [("jpeg", False), ("png", False), ("tiff", False), ("webp", True)])
def test_libvips_is_loaded_only_if_it_is_needed(cli, name, is_needed):
    Path("picture").write_bytes(WHOLE[name]())
    result = cli("classify", "means.onnx", "picture", "--draw=o.png", env=os.environ | {"LD_DEBUG": "files"})
    assert ("libvips" in result.stderr) == is_needed


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_large_jpeg_shrinks_as_it_loads_without_a_visible_change(seen, orientation):
    stored = np.asarray(Image.fromarray(NOISE[:9, :12]).resize((1601, 1203), Image.Resampling.BICUBIC))
    Path("p.jpg").write_bytes(saved(stored, "JPEG", quality=95, exif=exif(orientation)))
    whole = Image.fromarray(upright(np.asarray(Image.open("p.jpg")), orientation))
    errors = np.abs(seen("p.jpg", (48, 48)) - whole.resize((48, 48), Image.Resampling.BILINEAR))
    assert errors.mean() < 1.5
    # A picture that is drawn is read whole, and the two would not differ if neither had shrunk.
    assert (
        np.abs(seen("p.jpg", (48, 48), "--draw=o.png") - whole.resize((48, 48), Image.Resampling.BILINEAR)).max() <= 1
    )
    assert errors.max() > 1
    assert Image.open("o.png").size == whole.size
