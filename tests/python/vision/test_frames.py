"""What `Frame` takes: arrays, Pillow images and PyAV frames, without a copy where they allow it."""

import gc
import weakref

import av
import numpy as np
import pytest
import tercel
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from tercel import Frame

from support.arrays import noise

as_bytes = tercel.Preprocess(dtype=np.uint8, layout="nhwc")


@pytest.mark.parametrize(
    ("view", "format"),
    [
        (lambda a: a, "rgb"),
        (lambda a: a[3:20, 5:30], "rgb"),
        (lambda a: a[::-1], "rgb"),
        (lambda a: a[::3], "rgb"),
        (lambda a: a[..., ::-1], "bgr"),
        (lambda a: a.reshape(3, 23, 37).transpose(1, 2, 0), "planar_rgb"),
    ],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_views_of_an_array_are_not_copied(view, format, dtype):
    array = view(noise(23, 37, 3, dtype=dtype))
    frame = Frame(array)
    assert frame.format == format + ("_f32" if dtype == np.float32 else "")
    assert (frame.height, frame.width) == array.shape[:2]
    assert all(np.shares_memory(plane, array) for plane in frame.planes)
    assert_array_equal(as_bytes(frame)[0], array)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[:, ::2],
        lambda a: a[:, ::-1],
        lambda a: a.transpose(1, 0, 2),
        lambda a: a.astype(np.float64),
        lambda a: a.astype(">f4"),
        lambda a: np.broadcast_to(a[:1], a.shape),
        lambda a: np.dstack([a, a])[..., :3],
    ],
)
def test_other_arrays_are_copied_and_are_no_targets(view):
    array = view(noise(23, 37, 3))
    assert_array_equal(as_bytes(array)[0], array)
    with pytest.raises(tercel.Error, match="read-only, or its pixels had to be copied"):
        as_bytes.restore(as_bytes(array), array)


def test_channel_orders_and_grey():
    rgba = noise(9, 11, 4)
    assert_array_equal(as_bytes(Frame(rgba, "rgba"))[0], rgba[..., :3])
    assert_array_equal(as_bytes(Frame(rgba.astype(np.float32), "rgba"))[0], rgba[..., :3])
    assert_array_equal(as_bytes(Frame(rgba, "bgra"))[0], rgba[..., 2::-1])
    assert_array_equal(as_bytes(Frame(rgba[..., :3], "bgr"))[0], rgba[..., 2::-1])
    assert_array_equal(as_bytes(Frame(np.moveaxis(rgba[..., :3], 2, 0), "planar_bgr"))[0], rgba[..., 2::-1])
    for grey in (rgba[..., 0], rgba[..., :1]):
        assert_array_equal(as_bytes(grey)[0], rgba[..., [0, 0, 0]])


def test_yuv_as_planes_or_stacked_as_in_opencv():
    y, u, v = noise(6, 8), noise(3, 4), noise(3, 4)[::-1]
    uv = np.dstack([u, v])
    expected = as_bytes(Frame.i420(y, u, v))
    yuyv = np.dstack([y, uv.reshape(3, 8).repeat(2, 0)])
    for frame in (
        Frame.nv12(y, uv),
        Frame.nv12(y, uv.reshape(3, 8)),
        Frame(np.vstack([y, uv.reshape(3, 8)]), "nv12"),
        Frame(np.concatenate([y, u, v], axis=None).reshape(9, 8), "i420"),
        Frame((y, u.repeat(2, 0), v.repeat(2, 0)), "i422"),
        Frame(yuyv, "yuyv"),
        Frame(yuyv.reshape(6, 16), "yuyv"),
        Frame((y.astype(np.uint16) << 8, uv.astype(np.uint16) << 8), "p010"),
    ):
        assert_array_equal(as_bytes(frame), expected, frame.format)
        assert_array_equal(as_bytes(Frame(frame.planes, frame.format)), expected)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1", "CMYK", "YCbCr"])
def test_pillow_images(mode):
    image = Image.fromarray(noise(9, 11, 3)).convert(mode)
    assert_array_equal(as_bytes(image)[0], image.convert("RGB"))


def test_sixteen_bit_grey_keeps_its_precision():
    grey = np.random.default_rng(0).integers(1 << 16, size=(9, 11), dtype=np.uint16)
    assert_allclose(tercel.Preprocess()(Image.fromarray(grey))[0, 0], grey / 65535, atol=1e-6)


@pytest.mark.parametrize(
    "name",
    "rgb24 bgr24 rgba bgra gbrp nv12 yuv420p yuvj420p yuv422p yuv444p yuyv422 p010le yuv420p10le argb yuv410p".split(),  # noqa: SIM905
)
@pytest.mark.parametrize("size", [(50, 36), (51, 37)])
def test_pyav_frames(name, size):
    color = (200, 90, 40)
    source = av.VideoFrame.from_ndarray(np.full((size[1], size[0], 3), color, np.uint8), "rgb24").reformat(format=name)
    frame = Frame(source)
    assert (frame.width, frame.height) == size
    if name not in ("argb", "yuv410p"):
        assert {plane.ctypes.data for plane in frame.planes} == {plane.buffer_ptr for plane in source.planes}
    assert np.abs(as_bytes(frame).astype(int) - color).max() <= 3


def test_pyav_tags_count_unless_overridden():
    source = av.VideoFrame(8, 8, "yuv420p")
    assert (Frame(source).matrix, Frame(source).range) == ("bt601", "limited")
    source.colorspace, source.color_range = 1, 2
    assert (Frame(source).matrix, Frame(source).range) == ("bt709", "full")
    assert Frame(Frame(source), matrix="bt2020").matrix == "bt2020"


def test_smpte_240m_is_taken_for_bt709_as_the_command_takes_it():
    source = av.VideoFrame(8, 8, "yuv420p")
    source.colorspace = 7
    assert Frame(source).matrix == "bt709"


def test_a_bottom_up_pyav_frame():
    rgb = noise(9, 16, 3)
    source = av.VideoFrame.from_ndarray(rgb, "rgb24")
    graph = av.filter.Graph()
    inlet = graph.add_buffer(width=16, height=9, format="rgb24", time_base=av.time_base)
    graph.link_nodes(inlet, graph.add("vflip"), graph.add("buffersink")).configure()
    graph.push(source)
    flipped = graph.pull()
    assert flipped.planes[0].line_size < 0
    assert_array_equal(as_bytes(flipped)[0], rgb[::-1])


def test_a_frame_and_its_planes_keep_their_source_alive():
    array = noise(9, 11, 3)
    alive = weakref.ref(array)
    plane = Frame(array).region(1, 1, 2, 2).frame.planes[0]
    del array
    gc.collect()
    assert alive() is not None
    del plane
    assert alive() is None


def test_a_copy_shares_nothing():
    array = noise(9, 11, 3)
    copy = Frame(array[::-1]).copy()
    assert not np.shares_memory(copy.planes[0], array)
    assert_array_equal(copy.planes[0], array[::-1])


def test_planes_are_writable_only_if_the_source_is():
    array = noise(9, 11, 3)
    assert Frame(array).planes[0].flags.writeable
    array.flags.writeable = False
    assert not Frame(array).planes[0].flags.writeable


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Frame(noise(3, 8, 9)), r"1, 3 or 4 channels last; got the shape \(3, 8, 9\)"),
        (lambda: Frame(noise(8)), "height x width"),
        (lambda: Frame(noise(0, 8, 3)), "sides are from 1 to 65536, got 8x0"),
        (lambda: Frame(noise(1, 65537)), "sides are from 1 to 65536"),
        (lambda: Frame(noise(8, 8, 3, dtype=np.int64)), "are uint8, got int64"),
        (lambda: Frame(noise(8, 8, 3), "rgba"), r"has the shape \(8, 8, 4\), got \(8, 8, 3\)"),
        (lambda: Frame(noise(8, 9), "rgb"), "has the shape"),
        (lambda: Frame(noise(8, 8, 3), "hsv"), "format is one of .*, not 'hsv'"),
        (lambda: Frame(noise(8, 8), "nv12"), "3/2 of its even height"),
        (lambda: Frame((noise(8, 8),), "i420"), "i420 has 3 plane"),
        (lambda: Frame.nv12(noise(9, 9), noise(4, 4, 2)), r"plane 1 of a 9x9 nv12 frame has the shape \(5, 5, 2\)"),
        (lambda: Frame.nv12(noise(8, 8), noise(4, 4, 2), matrix="709"), "matrix is one of 'bt601', .* not '709'"),
        (lambda: Frame.nv12(noise(8, 8), noise(4, 4, 2), range="tv"), "range is one of"),
        (lambda: Frame(Image.new("RGB", (4, 4)), "bgr"), "says that it is rgb, not bgr"),
    ],
)
def test_what_is_no_frame_is_refused(make, message):
    with pytest.raises(tercel.Error, match=message):
        make()


def test_bytes_are_a_files_content_and_not_its_name():
    with pytest.raises(tercel.Error, match="<bytes>: not a picture"):
        Frame(b"cat.jpg")
