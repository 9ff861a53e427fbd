"""The pictures and video that classify, detect and filter write."""

import os
import re
import shutil
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from support import clips
from support.cli_media import files, noise
from support.programs import disk_full_at

pytestmark = pytest.mark.usefixtures("furnished_folder")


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


@pytest.mark.parametrize("suffix", ["mp4", "webm"])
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


@pytest.mark.parametrize("suffix", [".png", ".mp4"])
def test_a_replaced_file_keeps_its_permissions_and_links(cli, suffix):
    clips.write("v.mkv", noise(1), codec="ffv1")
    Path("elsewhere").mkdir()
    (earlier := Path(f"elsewhere/private{suffix}")).touch(0o600)
    (link := Path(f"link{suffix}")).symlink_to(earlier)
    cli("filter", "negative.onnx", "v.mkv", link)
    assert link.is_symlink()
    assert earlier.stat().st_size > 0
    assert earlier.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("count", "name"), [(1, "out.png"), (2, "out.mp4"), (200, "out.mp4"), (200, "out.mkv")])
def test_a_full_disk_leaves_nothing(cli, count, name):
    clips.write("v.mkv", noise(count), codec="ffv1")
    before = files()
    result = cli("filter", "negative.onnx", "v.mkv", name, status=1, preexec_fn=disk_full_at(2000))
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
