"""Video and folders, as classify, detect and filter read them."""

import os
import re
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from support import clips
from support.cli_media import colours_seen, files, lines, noise

pytestmark = pytest.mark.usefixtures("furnished_folder")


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
