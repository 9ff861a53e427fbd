"""What a task's `video` makes of described frames, of bytes and pipes, and of pictures."""

import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pillow_heif
import pytest
import tercel
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from support import clips
from support.arrays import noise
from support.picture_files import linear_profile, tiff
from support.toy_tasks import COLORS, NEGATIVE, quartered

pytestmark = pytest.mark.usefixtures("folder")
levels = tercel.Preprocess(divisor=1, layout="nhwc")
every_way = pytest.mark.parametrize("reading", [{}, {"fps": 1000}], ids=["whole", "sampled"])


def only_frame(source, **reading):
    """It must give the same result again, and so must a drawing on it."""
    classify = tercel.Classifier(COLORS)
    (result,) = classify.video(source, **reading)
    assert classify(result.frame) == result.value
    assert_array_equal(levels(tercel.draw(result.frame, [])), levels(result.frame))
    return result.frame


def lossless(**attributes):
    def prepare(stream):
        stream.codec_context.options = {"qp": "0"}
        for name, value in attributes.items():
            setattr(stream.codec_context, name, value)

    return prepare


@every_way
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("pixels", ["yuv420p", "yuv422p10le"])
def test_frames_are_turned_and_mirrored(reading, degrees, mirrored, pixels):
    stored = np.zeros((48, 64, 3), "u1")
    stored[:16, :32], stored[16:, 32:] = (200, 40, 40), (40, 40, 200)

    def turn(stream):
        lossless(sample_aspect_ratio=Fraction(4, 3))(stream)
        stream.set_display_rotation(degrees, hflip=mirrored)

    clips.write("v.mp4", [stored], pixels=pixels, prepare=turn)
    shown, middles = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1], np.s_[4::8, 4::8]
    frame = only_frame("v.mp4", **reading)
    assert_allclose(frame.to_ndarray(format="rgb24")[middles], shown[middles], atol=4)
    assert_array_equal(levels(clips.frames("v.mp4")[0]), levels(frame))
    for each in frame, tercel.Filter(NEGATIVE)(frame):
        assert tercel.Frame(each).pixel_aspect == pytest.approx(3 / 4 if degrees % 180 else 4 / 3)


@every_way
@pytest.mark.parametrize(("order", "level"), [("tff", 60), ("bff", 180)])
def test_an_interlaced_frame_is_its_first_field(reading, order, level):
    planes = np.full((72, 64), 128, "u1")
    planes[:48:2], planes[1:48:2] = 60, 180

    graph = av.filter.Graph()
    inlet = graph.add_buffer(width=64, height=48, format="yuv420p", time_base=clips.MILLISECONDS)
    graph.link_nodes(inlet, graph.add("setfield", order), graph.add("buffersink")).configure()
    graph.push(av.VideoFrame.from_ndarray(planes, "yuv420p"))

    def interlace(stream):
        stream.codec_context.options = {"qp": "1", "flags": "+ildct"}

    clips.write("v.mp4", [graph.pull()], prepare=interlace)
    frame = only_frame("v.mp4", **reading)
    assert not frame.interlaced_frame
    assert_allclose(frame.to_ndarray()[:48], level, atol=1)


@pytest.mark.parametrize(("code", "transfer"), [(16, "pq"), (18, "hlg")])
def test_hdr_is_described_and_a_filters_result_is_not_hdr(code, transfer):
    tags = lossless(colorspace=9, color_primaries=9, color_trc=code)
    clips.write("v.mp4", [np.full((16, 16, 3), (140, 120, 110), "u1")], pixels="yuv420p10le", prepare=tags)
    frame = tercel.Frame(video_frame := only_frame("v.mp4"))
    assert (frame.format, frame.matrix, frame.primaries, frame.transfer) == ("i010", "bt2020", "bt2020", transfer)
    negative = tercel.Filter(NEGATIVE)(video_frame)
    assert (negative.color_primaries, negative.color_trc) == (1, 1)
    assert_allclose(levels(negative), 255 - levels(frame), atol=1)


@pytest.mark.parametrize("pixels", ["gray16le", "gray12le", "gbrp12le", "yuv444p12le", "yuv420p12le"])
def test_deep_frames_keep_their_precision(pixels):
    ramp = np.tile(np.linspace(0, 65535, 1024).astype(np.uint16), (4, 1))
    source = av.VideoFrame.from_ndarray(np.dstack([ramp] * 3), "rgb48le")
    clips.write("v.mkv", [source], codec="ffv1", pixels=pixels)
    seen = levels(only_frame("v.mkv"))[0, 0, :, 1]
    assert_allclose(seen, ramp[0] / 257, atol=1.1)  # swscale made the file, and is off by up to a level.
    assert len(np.unique(seen)) > 1000


@every_way
@pytest.mark.parametrize(
    ("codec", "pixels"), [("ffv1", "bgra"), ("ffv1", "yuva420p"), ("ffv1", "yuva444p10le"), ("libvpx-vp9", "yuva420p")]
)
def test_a_frame_with_alpha(reading, codec, pixels):
    rgba = np.zeros((16, 16, 4), "u1")
    rgba[8:] = 200, 40, 40, 255
    clips.write("v.mkv", [av.VideoFrame.from_ndarray(rgba, "rgba")], codec=codec, pixels=pixels)
    assert_allclose(levels(only_frame("v.mkv", **reading))[0, [0, 15], 0], [[255] * 3, [200, 40, 40]], atol=3)


@pytest.mark.parametrize("full", [False, True])
def test_a_format_that_is_converted_keeps_its_matrix_and_range(full):
    planar = av.VideoFrame.from_ndarray(np.full((3, 8, 8), [[[120]], [[90]], [[180]]], "u1"), "yuv444p")
    planar.colorspace, planar.color_range = 1, 1 + full
    for format in "uyvy422", "yuv411p", "nv21", "yuva444p":
        assert_allclose(levels(planar.reformat(format=format)), levels(planar), atol=1, err_msg=format)


@every_way
@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.mjpeg"])
def test_bytes_and_open_files(reading, name):
    codec = {"codec": "mjpeg", "pixels": "yuvj420p"} if name == "v.mjpeg" else {}
    clips.write(name, clips.greys(5), **codec)
    classify = tercel.Classifier(COLORS)
    with open(name, "rb") as file:
        for source, shown in (Path(name).read_bytes(), "<bytes>"), (file, name), (file, name):
            results = list(classify.video(source, **reading))
            assert [(each.source, each.time) for each in results] == [(shown, n / 25) for n in range(5)]
            assert_allclose([each.value[0].score * 255 for each in results], np.arange(5) * 8, atol=2)


def test_bytes_that_are_cut_off_or_lead_to_a_file():
    clips.write("v.mkv", list(noise(20, 48, 64, 3)))
    classify, data = tercel.Classifier(COLORS), Path("v.mkv").read_bytes()
    with pytest.raises(tercel.Error, match="<bytes>: the file is cut off"):
        list(classify.video(data[: len(data) // 2]))
    with pytest.raises(tercel.Error, match="<bytes>: "):
        list(classify.video(b"ffconcat version 1.0\nfile v.mkv\n"))


@every_way
def test_a_picture_has_one_result(reading):
    large = np.kron(quartered(), np.ones((3, 2, 1), "u1"))
    pillow_heif.from_pillow(Image.fromarray(large)).save("tiles.heic", tile_size=64)
    Image.fromarray(large).save("two.mpo", save_all=True, append_images=[Image.fromarray(255 - large)])
    Path("tiles.tif").write_bytes(tiff(large, 2, tile=32))
    Path("floats.tif").write_bytes(tiff(np.float32(large / 255), 2))
    Path("deep.pgm").write_bytes(b"P5 2 1 4095\n\x08\x00\x0f\xff")
    for name in os.listdir():
        for source in name, Path(name).read_bytes():
            assert_array_equal(levels(only_frame(source, **reading)), levels(name), name)
    with pytest.raises(tercel.Error, match=r"<bytes>: .*cut off"):
        list(tercel.Classifier(COLORS).video(Path("two.mpo").read_bytes()[:900], **reading))


@every_way
def test_each_piped_jpeg_is_answered_before_the_next_is_sent(reading, stack):
    os.mkfifo("pipe")
    waiting = stack.enter_context(ThreadPoolExecutor(1))
    video = tercel.Classifier(COLORS).video("pipe", **reading)
    with open(os.open("pipe", os.O_RDWR), "wb", buffering=0) as pipe:
        for number, pixels in enumerate(clips.greys(4)):
            Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG")
            pipe.write(jpeg.getvalue())
            result = waiting.submit(next, video).result(60)
            assert (result.index, round(result.value[0].score * 255)) == (number, 8 * number)
    assert list(video) == []


def test_a_bad_jpeg_in_a_run_is_one_lost_frame():
    Image.fromarray(noise(48, 64, 3)).save(file := io.BytesIO(), "JPEG")
    jpeg = file.getvalue()
    results = tercel.Classifier(COLORS).video(jpeg + jpeg[:1200] + jpeg + jpeg)
    assert [(each.index, each.time, each.damaged) for each in results] == [
        (0, 0, False),
        (2, 0.08, True),
        (3, 0.12, False),
    ]
    assert [each.index for each in tercel.Classifier(COLORS).video(jpeg[:1200] + jpeg)] == [1]


@every_way
def test_a_bare_stream_is_timed_by_its_rate(reading):
    with av.open("v.h264", "w") as file:
        video = file.add_stream("libx264", rate=50, width=64, height=48, options={"g": "1"})
        for frame in *map(av.VideoFrame.from_ndarray, clips.greys(3)), None:
            file.mux(video.encode(frame))
    assert [each.time for each in tercel.Classifier(COLORS).video("v.h264", **reading)] == pytest.approx(
        [0, 0.02, 0.04]
    )


def test_a_frame_whose_side_data_has_metadata_is_freed_once_and_at_once():
    Image.fromarray(quartered()).save("p.png", icc_profile=linear_profile())
    program = """if True:
        import av, gc, sys, tercel
        for _ in range(20):
            (frame,) = av.open("p.png").decode()
            holders = sys.getrefcount(frame)
            tercel.Frame(frame).copy()
            assert sys.getrefcount(frame) == holders
            del frame
            gc.collect()"""
    subprocess.run([sys.executable, "-c", program], check=True)
