"""`VideoWriter`."""

import os
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import tercel
from numpy.testing import assert_allclose, assert_array_equal

from support import clips
from support.arrays import noise
from support.toy_tasks import COLORS, NEGATIVE, QUARTERS

pytestmark = pytest.mark.usefixtures("folder")
levels = tercel.Preprocess(divisor=1, layout="nhwc")


def rewrite(source, target, **options):
    with tercel.VideoWriter(target, **options) as out:
        for result in tercel.Classifier(COLORS).video(source):
            out.write(result.frame)


def write(path, pictures, **options):
    with tercel.VideoWriter(path, **options) as out:
        for picture in pictures:
            out.write(picture)


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.webm", "out.mov", "out.ts"])
def test_a_filtered_video_keeps_its_times(name):
    clips.write("v.mkv", clips.greys(4), times=(times := [1000, 1040, 1100, 1500]))
    with tercel.VideoWriter(name) as out:
        for result in tercel.Filter(NEGATIVE).video("v.mkv"):
            out.write(result.value)
            assert os.listdir() == ["v.mkv"]
    assert clips.times(name) == times
    assert_allclose(clips.pixels(name), 255 - np.stack(clips.greys(4)), atol=4)


def test_an_annotated_video():
    clips.write("v.mp4", clips.greys(3, 128, 96))
    drawings = [tercel.draw(each.frame, each.value) for each in tercel.Detector(QUARTERS).video("v.mp4")]
    write("out.mp4", drawings, quality=100)
    assert np.abs(levels(drawings) - levels(clips.frames("v.mp4"))).mean() > 5
    assert np.abs(levels(drawings) - levels(clips.frames("out.mp4"))).mean() < 1


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv"])
@pytest.mark.parametrize(("pixels", "tags"), [("yuv420p", (1, 1, 1, 2)), ("yuv420p10le", (9, 9, 18, 1))])
def test_color_tags_depth_and_the_pixels_shape_are_kept(name, pixels, tags):
    names = "colorspace", "color_primaries", "color_trc", "color_range"

    def tag(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        for attribute, value in zip(names, tags, strict=True):
            setattr(stream.codec_context, attribute, value)

    clips.write("v.mp4", [np.full((32, 32, 3), (150, 110, 90), "u1")], pixels=pixels, prepare=tag)
    rewrite("v.mp4", name)
    (result,) = tercel.Classifier(COLORS).video(name)
    assert tuple(getattr(result.frame, attribute) for attribute in names) == tags
    assert tercel.Frame(result.frame).pixel_aspect == pytest.approx(4 / 3, rel=0.01)
    assert_allclose(levels(result.frame), levels(clips.frames("v.mp4")), atol=2)


@pytest.mark.parametrize("name", ["out.mp4", "out.avi", "out.mpg", "out.mjpeg", "out.y4m"])
def test_pictures_of_any_kind_and_size_follow_one_another(name):
    color = np.full((48, 64, 3), (200, 60, 30), "u1")
    yuv = tercel.Frame(color).converted("nv12", "bt709", "full")
    clear = np.dstack([color, np.zeros((48, 64), "u1")])
    clear[0, 0, 3] = 1
    write(name, [color, np.float32(color), color[:21, :33], color * np.uint16(257), yuv, clear], fps=25)
    assert np.diff(clips.times(name)).tolist() == [40] * 5
    assert_allclose(levels(clips.frames(name)), [color] * 5 + [np.full_like(color, 255)], atol=4)


def test_a_lossless_codec_keeps_alpha_and_sixteen_bits():
    words = np.random.default_rng(0).integers(1 << 16, size=(9, 11), dtype=np.uint16)
    for pixels, format in (noise(9, 11, 4), "rgba"), (words, "gray16le"):
        write("out.mkv", [pixels], codec="ffv1")
        assert_array_equal(clips.frames("out.mkv")[0].to_ndarray(format=format), pixels)


def test_time_goes_on_when_a_clock_starts_again():
    with tercel.VideoWriter("out.mkv", fps=10) as out:
        for time in 5, 5.5, 0, 0.2, None:
            out.write(clips.greys(1)[0], time)
    assert clips.times("out.mkv") == [5000, 5500, 5600, 5800, 5900]


@pytest.mark.parametrize("name", ["out.mp4", "out.avi"])
def test_quality(name):
    def size(**options):
        write(name, noise(3, 64, 64, 3), codec="mpeg4" if name == "out.avi" else None, **options)
        return os.path.getsize(name)

    assert size(quality=20) < size() < size(quality=100)


def test_sound_is_copied_or_else_converted():
    clips.write("v.mp4", clips.greys(25), audio="aac")
    rewrite("v.mp4", "out.mp4", audio="v.mp4")
    assert clips.audio("out.mp4") == clips.audio("v.mp4")
    rewrite("v.mp4", "out.webm", audio="v.mp4")
    with av.open("out.webm") as file:
        sound = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
        rate = file.streams.audio[0].codec_context.sample_rate
    assert len(sound) / rate == pytest.approx(1, abs=0.1)
    assert np.abs(np.fft.rfft(sound)).argmax() * rate / len(sound) == pytest.approx(clips.PITCH, abs=2)


def test_a_failure_leaves_the_earlier_file():
    Path("out.mp4").write_text("earlier")
    with pytest.raises(ZeroDivisionError):
        write("out.mp4", (clips.greys(1)[0] * (1 // left) for left in (1, 1, 0)))
    with pytest.raises(tercel.Error, match=r"out\.mp4: no frame was written"):
        write("out.mp4", [])
    assert (os.listdir(), Path("out.mp4").read_text()) == (["out.mp4"], "earlier")


def test_a_source_is_never_overwritten():
    clips.write("v.mp4", clips.greys(2))
    before = Path("v.mp4").read_bytes()
    os.symlink("v.mp4", "link.mp4")
    with open("v.mp4", "rb") as file:
        for attempt in (
            lambda: rewrite("v.mp4", "v.mp4"),
            lambda: rewrite(["v.mp4", "v.mp4"], "link.mp4"),
            lambda: rewrite(file, "v.mp4"),
            lambda: write("v.mp4", clips.greys(1), audio="v.mp4"),
        ):
            with pytest.raises(tercel.Error, match="would be overwritten"):
                attempt()
    assert Path("v.mp4").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.m3u8", {}, "out.m3u8: a video's name ends in"),
        ("absent/out.mp4", {}, "absent/out.mp4: cannot write"),
        ("out.mp4", {"audio": "absent.mp4"}, "absent.mp4: No such file"),
        ("out.mp4", {"codec": "aac"}, "no video encoder 'aac'"),
        ("out.webm", {"codec": "libx264"}, "out.webm: .*does not support"),
        ("out.mp4", {"options": {"prest": "slow"}}, "no option 'prest'"),
        ("out.mp4", {"quality": 0}, "quality cannot be 0"),
        ("out.mp4", {"fps": 0}, "fps cannot be 0"),
    ],
)
def test_what_cannot_be_written_is_refused(name, options, message):
    with pytest.raises(tercel.Error, match=message):
        write(name, clips.greys(1), **options)
    assert os.listdir() == []


def test_surround_sound_from_bytes_keeps_its_channels():
    with av.open("sound.mka", "w") as file:
        sound = file.add_stream("ac3", rate=48000, layout="5.1(side)")
        silence = av.AudioFrame.from_ndarray(np.zeros((6, 4800), "f4"), format="fltp", layout="5.1(side)")
        silence.sample_rate, silence.pts = 48000, 0
        file.mux(sound.encode(silence) + sound.encode())
    write("out.webm", clips.greys(3), audio=Path("sound.mka").read_bytes())
    with av.open("out.webm") as file:
        assert next(file.decode(audio=0)).layout.nb_channels == 6


def test_photos_of_a_wide_gamut_and_of_srgb_follow_one_another():
    color = np.full((48, 64, 3), (180, 90, 60), "u1")
    photos = [tercel.Frame(color, primaries="display-p3"), color]
    write("out.mp4", photos)
    assert_allclose(levels(clips.frames("out.mp4")), levels(photos), atol=3)
