"""Pictures that come through a pipe, one or many."""

import io
import json
import os
import select
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from support import clips
from support.cli_media import colours_seen, lines, noise

pytestmark = pytest.mark.usefixtures("furnished_folder")


def encoded(level, kind="JPEG", size=(64, 48), **options):
    Image.new("RGB", size, (level,) * 3).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def levels_in(found):
    return [round(255 * line["classes"][0]["score"]) for line in found]


@pytest.fixture
def piped(cli):
    def run(content, *arguments, status=0):
        Path("content").write_bytes(content)
        with subprocess.Popen(["cat", "content"], stdout=subprocess.PIPE) as cat:
            return cli("classify", "means.onnx", "/dev/stdin", "--raw", *arguments, stdin=cat.stdout, status=status)

    return run


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "PPM"])
def test_an_answer_does_not_wait_for_the_next_picture(cli_path, kind):
    call = [cli_path, "classify", "means.onnx", "/dev/stdin", "--json", "--raw"]
    with subprocess.Popen(call, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for index, (level, size) in enumerate([(40, (64, 48)), (80, (64, 48)), (120, (32, 32)), (160, (96, 64))]):
            content = encoded(level, kind, size)
            process.stdin.write(content[:-1])
            process.stdin.write(content[-1:])
            assert select.select([process.stdout], [], [], 60)[0]
            line = json.loads(process.stdout.readline())
            assert (line["index"], levels_in([line])) == (index, [level])
        assert process.communicate(timeout=60)[0] == b""
    assert process.returncode == 0


def with_segment(jpeg, marker, content):
    return jpeg[:2] + bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2, "big") + content + jpeg[2:]


def photo():
    """It lies on its side, and has a thumbnail."""
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(noise()[0]).save(file := io.BytesIO(), "JPEG", progressive=True, restart_marker_blocks=2)
    return with_segment(file.getvalue(), 0xE1, exif.tobytes() + encoded(0, size=(8, 8)))


def bare_preview():
    jpeg = encoded(0, size=(16, 16))
    return jpeg[:2] + jpeg[jpeg.index(b"\xff\xdb") :]


ONE_PICTURE = {
    "thumbnail.jpg": photo,
    "views.mpo": lambda: encoded(200, "MPO", save_all=True, append_images=[Image.new("RGB", (64, 48))] * 2),
    "trailer.jpg": lambda: photo() + b"maker's \xff\xd8\xff\xd9 notes" + bare_preview() + b"\xff\xd8 more notes",
    "preview.jpg": lambda: photo() + bytes(100) + bare_preview(),
    "no_end.jpg": lambda: encoded(200)[:-2],
    "trailer.png": lambda: encoded(200, "PNG") + b"notes",
    "comment.ppm": lambda: encoded(200, "PPM").replace(b"\n", b"\n# 1 2 3\n", 1),
    "other.avif": lambda: encoded(200, "AVIF"),
    "other.tif": lambda: encoded(200, "TIFF"),
    "other.bmp": lambda: encoded(200, "BMP"),
}


@pytest.mark.parametrize("name", ONE_PICTURE)
def test_one_picture_gives_what_its_file_gives(cli, piped, name):
    Path(name).write_bytes(content := ONE_PICTURE[name]())
    expected = cli("classify", "means.onnx", name, "--raw", "--dump-input=file.npy").stdout
    assert expected.count(name) == 1
    assert piped(content, "--dump-input=pipe.npy").stdout.replace("/dev/stdin", name) == expected
    assert (np.load("pipe.npy") == np.load("file.npy")).all()


@pytest.mark.parametrize("name", [name for name in ONE_PICTURE if not name.startswith("other")])
def test_what_is_appended_to_a_picture_hides_no_later_one(piped, name):
    found = lines(piped(ONE_PICTURE[name]() + encoded(40) + b"\r\n" + encoded(80), "--json"))
    assert levels_in(found)[1:] == [40, 80]


def test_a_photo_that_has_lost_its_other_views_hides_no_later_one(piped):
    views = ONE_PICTURE["views.mpo"]()
    first = views[: views.index(b"\xff\xd9") + 2]
    assert len(lines(piped(first + views + first + photo(), "--json"))) == 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_trailer_hides_no_smaller_picture(piped, kind):
    content = photo() + b"notes" + b"".join(encoded(level, kind, (16, 16)) for level in (40, 80))
    assert levels_in(lines(piped(content, "--json")))[1:] == [40, 80]


def test_a_picture_of_another_kind_is_no_trailer(piped):
    assert levels_in(lines(piped(encoded(40) + encoded(80, "BMP") + encoded(120), "--json"))) == [40, 80, 120]


def test_a_photo_with_a_preview_is_one_picture_under_any_name(cli):
    Path("upload").write_bytes(photo() + encoded(0, size=(16, 16)) + b"notes" + encoded(0, size=(8, 8)))
    assert len(lines(cli("classify", "means.onnx", "upload", "--json"))) == 1


def test_a_bad_picture_costs_only_itself(piped):
    result = piped(encoded(40) + b"\xff\xd8\xff\xd9" + encoded(80), "--json", status=1)
    assert [line["index"] for line in lines(result)] == [0, 2]
    assert result.stderr == "tercel: /dev/stdin: the video is damaged, in 1 of its frames\n"


def test_piped_pictures_are_sampled_and_recorded_as_video(piped):
    content = b"".join(encoded(8 * number) for number in range(11))
    assert levels_in(lines(piped(content, "--json", "--fps=5"))) == [0, 40, 80]
    assert levels_in(lines(piped(content, "--json", "--every=4", "--draw=out.mp4"))) == [0, 32, 64]
    assert clips.times("out.mp4") == list(range(0, 440, 40))


@pytest.mark.parametrize(("name", "levels"), [("v.mjpeg", [40, 80]), ("capture", [40, 80]), ("p.jpg", [40])])
def test_the_name_of_a_file_says_whether_a_second_jpeg_is_a_frame(cli, name, levels):
    Path(name).write_bytes(encoded(40) + encoded(80))
    assert_allclose(colours_seen(cli, name)[:, 0], levels, atol=1)


def test_an_mp4_whose_index_a_pipe_cannot_reach(piped):
    clips.write("v.mp4", [np.random.default_rng(seed).integers(0, 256, (240, 320, 3), "u1") for seed in range(9)])
    assert "index at the end" in piped(Path("v.mp4").read_bytes(), status=1).stderr


def test_an_animated_gif_is_a_video(cli):
    later = [Image.new("RGB", (64, 48), "white")]
    Path("v.gif").write_bytes(encoded(0, "GIF", save_all=True, append_images=later, duration=100))
    assert_allclose(colours_seen(cli, "v.gif")[:, 0], [0, 255], atol=1)


def test_many_pictures_keep_their_order_whichever_is_decoded_first(cli):
    os.mkdir("in")
    for number in range(60):
        Path(f"in/{number}.png").write_bytes(encoded(number, "PNG", (900, 900) if number % 7 == 0 else (8, 8)))
    assert_allclose(colours_seen(cli, "in", "--threads=4")[:, 0], range(60), atol=0.01)


def test_a_real_camera(piped, shared):
    assert len(lines(piped((shared / "field/video/camera.mjpeg").read_bytes(), "--json"))) == 6
