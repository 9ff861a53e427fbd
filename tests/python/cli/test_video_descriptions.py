"""What a video says of its pixels is obeyed, and what is written says the truth of its own."""

from fractions import Fraction

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from support import clips
from support.cli_media import colours_seen, lines
from support.picture_files import linear_profile

pytestmark = pytest.mark.usefixtures("furnished_folder")

BT709, BT2020, PQ, HLG = 1, 9, 16, 18


def seen(cli, name):
    """The first frame as a model gets it, from 0 to 255."""
    cli("filter", "negative.onnx", name, "out.mkv", "--dump-input=seen.npy")
    return np.load("seen.npy")[0].transpose(1, 2, 0) * 255


def flat_yuv(pixels, samples, width=64, height=48):
    frame = av.VideoFrame(width, height, pixels)
    for plane, sample in zip(frame.planes, samples, strict=True):
        plane.update(np.full(plane.buffer_size // 2, sample, "<u2").tobytes())
    return frame


def tags_of(path):
    with av.open(path) as file:
        video = file.streams.video[0].codec_context
        return video.format.name, video.color_primaries, video.color_trc


@pytest.mark.parametrize(("first", "level"), [("tff", 200), ("bff", 50)])
def test_the_first_field_is_shown_and_the_copy_is_progressive(cli, first, level):
    combed = np.full((64, 64, 3), 50, "u1")
    combed[::2] = 200
    frame = av.VideoFrame.from_ndarray(combed, "rgb24").reformat(format="yuv420p")
    graph = av.filter.Graph()
    source = graph.add_buffer(width=64, height=64, format="yuv420p", time_base=clips.MILLISECONDS)
    graph.link_nodes(source, graph.add("setfield", first), graph.add("buffersink")).configure()
    graph.push(frame)
    clips.write("v.mp4", [graph.pull()], prepare=lambda video: setattr(video, "options", {"flags": "+ildct"}))
    assert_allclose(seen(cli, "v.mp4"), level, atol=3)
    assert not clips.frames("out.mkv")[0].interlaced_frame


@pytest.mark.parametrize(
    ("pixels", "bits"), [("yuv420p10le", 10), ("yuv422p10le", 10), ("yuv444p10le", 10), ("yuv420p12le", 12)]
)
def test_deep_video_keeps_levels_between_those_of_a_byte(cli, pixels, bits):
    scale = 2 ** (bits - 8)
    clips.write("v.mkv", [flat_yuv(pixels, [100.5 * scale, 128 * scale, 128 * scale])], codec="ffv1", pixels=pixels)
    assert_allclose(seen(cli, "v.mkv"), (100.5 - 16) * 255 / 219, atol=0.1)
    assert tags_of("out.mkv")[0].endswith("10le")


def test_deep_grey_stays_deep_through_a_lossless_codec(cli):
    levels = np.arange(64 * 48, dtype="u2").reshape(48, 64) * 21
    clips.write("v.mkv", [av.VideoFrame.from_ndarray(levels, "gray16le")], codec="ffv1", pixels="gray16le")
    cli("filter", "negative.onnx", "v.mkv", "out.mkv", "--codec=ffv1")
    assert_allclose(clips.frames("out.mkv")[0].to_ndarray(format="gray16le"), 65535 - levels, atol=2)


def half_clear():
    """Dark red, of which the right half is transparent."""
    picture = np.full((48, 64, 4), (100, 0, 0, 255), "u1")
    picture[:, 32:, 3] = 0
    return picture


@pytest.mark.parametrize(
    ("codec", "pixels"), [("ffv1", "bgra"), ("ffv1", "yuva420p"), ("ffv1", "yuva444p10le"), ("libvpx-vp9", "yuva420p")]
)
def test_alpha_shows_the_background_and_is_kept_where_it_can_be(cli, codec, pixels):
    clips.write("v.mkv", [av.VideoFrame.from_ndarray(half_clear(), "rgba")], codec=codec, pixels=pixels)
    assert_allclose(colours_seen(cli, "v.mkv"), [[177.5, 127.5, 127.5]], atol=2)

    cli("filter", "negative.onnx", "v.mkv", "clear.mov", "--codec=png")
    assert_allclose(clips.frames("clear.mov")[0].to_ndarray(format="rgba")[..., 3], half_clear()[..., 3], atol=1)
    cli("filter", "negative.onnx", "v.mkv", "clear.webm")
    assert_allclose(colours_seen(cli, "clear.webm", "--background=0,0,0"), [[77.5, 127.5, 127.5]], atol=3)
    cli("filter", "negative.onnx", "v.mkv", "flat.mp4")
    assert_allclose(clips.pixels("flat.mp4")[0, 0, [8, 56]], [[155, 255, 255], [255, 255, 255]], atol=4)


def test_a_filtered_picture_keeps_its_alpha_and_depth(cli):
    Image.fromarray(half_clear()).save("clear.png")
    cli("filter", "negative.onnx", "clear.png", "out.png")
    assert (np.asarray(Image.open("out.png"))[..., 3] == half_clear()[..., 3]).all()

    levels = np.arange(64 * 48, dtype="u2").reshape(48, 64) * 21
    Image.fromarray(levels).save("deep.png")
    cli("filter", "negative.onnx", "deep.png", "out.png")
    assert_allclose(np.asarray(Image.open("out.png")), 65535 - levels, atol=2)


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_hdr_stays_hdr_only_where_its_pixels_do(cli, transfer):
    def tag(stream):
        video = stream.codec_context
        video.colorspace, video.color_primaries, video.color_trc, video.color_range = BT2020, BT2020, transfer, 1

    frame = flat_yuv("yuv420p10le", [400, 480, 560], 320, 240)
    clips.write("v.mkv", [frame], codec="ffv1", pixels="yuv420p10le", prepare=tag)
    clips.write("untagged.mkv", [flat_yuv("yuv420p10le", [400, 480, 560])], codec="ffv1", pixels="yuv420p10le")
    colour = colours_seen(cli, "v.mkv")
    assert np.abs(colour - colours_seen(cli, "untagged.mkv")).max() > 10

    cli("filter", "negative.onnx", "v.mkv", "filtered.mp4")
    assert tags_of("filtered.mp4")[1:] == (BT709, BT709)
    assert_allclose(colours_seen(cli, "filtered.mp4"), 255 - colour, atol=2)

    draw = ["detect", "halves.onnx", "v.mkv", "--score=0.01", "--draw"]
    cli(*draw, "drawn.mp4")
    assert tags_of("drawn.mp4") == ("yuv420p10le", BT2020, transfer)
    assert_allclose(seen(cli, "drawn.mp4")[0, 0], colour[0], atol=2)
    cli(*draw, "shallow.mp4", "--codec-option=pixel_format=yuv420p")
    assert tags_of("shallow.mp4") == ("yuv420p", BT709, BT709)
    cli(*draw, "untagged.avi", "--codec=mjpeg")
    for name in "shallow.mp4", "untagged.avi":
        assert_allclose(seen(cli, name)[0, 0], colour[0], atol=3)


@pytest.mark.parametrize(("degrees", "aspect"), [(0, Fraction(2)), (90, Fraction(1, 2))])
def test_wide_pixels_keep_their_shape(cli, degrees, aspect):
    def widen(stream):
        stream.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(degrees)

    clips.write("v.mp4", [np.full((64, 32, 3), 255, "u1")], prepare=widen)
    assert_allclose(colours_seen(cli, "v.mp4", "--fit=letterbox"), 255, atol=2)  # It is square, so there is no border.
    cli("detect", "halves.onnx", "v.mp4", "--draw=out.mp4")
    with av.open("out.mp4") as file:
        assert file.streams.video[0].sample_aspect_ratio == aspect


def test_the_profile_of_a_frame_is_applied(cli):
    Image.new("RGB", (64, 48), (55, 55, 55)).save("p.png", icc_profile=linear_profile())
    with av.open("p.png") as picture, av.open("v.mov", "w") as video:
        packet = next(picture.demux())
        packet.stream = video.add_stream_from_template(picture.streams.video[0])
        video.mux(packet)
    assert_allclose(colours_seen(cli, "v.mov"), 128, atol=1.5)


@pytest.fixture
def objects_in(cli, shared):
    def detect(path):
        return lines(cli("detect", shared / "models/fastestdet.onnx", shared / path, "--json"))[0]["detections"]

    return detect


@pytest.mark.parametrize(
    ("name", "original"),
    [
        ("mirror.mov", "street_480x270.png"),
        ("hlg.mp4", "coffee.png"),
    ],
)
def test_real_clips_give_the_objects_of_their_originals(objects_in, name, original):
    found, expected = objects_in(f"field/video/{name}"), objects_in(f"media/{original}")
    assert [each["class"] for each in found] == [each["class"] for each in expected]
    assert_allclose([each["box"] for each in found], [each["box"] for each in expected], atol=6)


@pytest.mark.parametrize("name", ["hlg.mp4", "pq.mp4"])
def test_real_hdr_has_the_colours_of_its_original(cli, shared, name):
    original = np.asarray(Image.open(shared / "media/coffee.png").convert("RGB"))
    # 4:2:0 alone accounts for two levels.
    assert np.abs(seen(cli, shared / "field/video" / name) - original).mean() < 4


def test_a_real_interlaced_clip(objects_in):
    (person,) = objects_in("field/video/fields.mp4")
    assert (person["class"], person["score"]) == (0, pytest.approx(0.91, abs=0.02))
