"""The ie_* API: resizing, color formats, YUV blobs and regions."""

import numpy as np
import pytest

from support import ie_api as ie
from support.arrays import noise
from support.ie_api import Blob, code_of, get, read, tercel_only
from support.ir_text import negate


def request_for(shape, precision=ie.U8, resize=ie.NO_RESIZE, color=ie.RAW, layout=ie.NCHW, **settings):
    network = read(negate(shape))
    assert (network.get("input_resize_algorithm", "data"), network.get("color_format", "data")) == (
        ie.NO_RESIZE,
        ie.RAW,
    )
    network.set(input_precision=precision, input_resize_algorithm=resize, color_format=color, input_layout=layout)
    assert (network.get("input_resize_algorithm", "data"), network.get("color_format", "data")) == (resize, color)
    return network.request(ENFORCE_BF16="NO", **settings)


def linear(source, target):
    """Each of these three gives the weights along one axis, as a matrix."""
    places = np.clip((np.arange(target) + 0.5) * source / target - 0.5, 0, source - 1)
    return np.maximum(1 - np.abs(places[:, None] - np.arange(source)), 0)


def overlap(source, target):
    edges, pixels = np.arange(target + 1)[:, None] * source / target, np.arange(source)
    return np.maximum(np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels), 0) * target / source


def two_taps(source, target):
    weights = np.zeros((target, source))
    for place in range(target):
        first = place * source // target
        share = max(place + 1 - (first + 1) * target / source, 0)
        weights[place, first] += 1 - share
        weights[place, min(first + 1, source - 1)] += share
    return weights


def resized(x, shape, rule=linear):
    return rule(x.shape[2], shape[2]) @ x.astype("f8") @ rule(x.shape[3], shape[3]).T


def assert_seen(result, exact, is_whole):
    assert np.abs(-result - exact).max() <= (1 if is_whole else 0.01)
    assert np.array_equal(result, np.rint(result)) == is_whole


def yuv_blob(color, y, u, v):
    planes = [y, np.concatenate([u, v], 1)] if color == ie.NV12 else [y, u, v]
    function = "blob_make_memory_nv12" if color == ie.NV12 else "blob_make_memory_i420"
    return get(Blob, function, *(Blob.of(plane, ie.NHWC) for plane in planes))


def yuv_noise(batch, height, width):
    u, v = noise(2, batch, 1, height // 2, width // 2)
    return noise(batch, 1, height, width), u, v


def yuv_to_bgr(y, u, v):
    luma = 1220542 * np.maximum(y.astype(int) - 16, 0) + 2**19
    u, v = (plane.astype(int).repeat(2, 2).repeat(2, 3) - 128 for plane in (u, v))
    channels = [luma + 2116026 * u, luma - 409993 * u - 852492 * v, luma + 1673527 * v]
    return np.clip(np.concatenate(channels, 1) >> 20, 0, 255)


@pytest.mark.parametrize("channels", [1, 3, 5])
@pytest.mark.parametrize("precision", [ie.U8, ie.U16, ie.FP32])
@pytest.mark.parametrize(("resize", "rule"), [(ie.BILINEAR, linear), (ie.AREA, overlap)])
def test_resizing_sources_of_any_size_and_layout(resize, rule, precision, channels):
    if ie.REFERENCE and (precision, channels) == (ie.U16, 5):
        pytest.skip("OpenVINO crashes")
    shape = (2, channels, 16, 24)
    request = request_for(shape, precision, resize, layout=ie.NHWC if channels == 3 else ie.NCHW)
    for size, layout in ((37, 53), ie.NCHW), ((45, 31), ie.NHWC), ((9, 17), ie.NCHW):
        x = noise(2, channels, *size, dtype=ie.DTYPES[precision])
        assert_seen(request.run(Blob.of(x, layout)), resized(x, shape, rule), precision != ie.FP32)


def test_area_when_one_axis_grows_and_one_shrinks():
    x, shape = noise(1, 3, 7, 41, dtype="f4"), (1, 3, 16, 24)
    assert_seen(request_for(shape, ie.FP32, ie.AREA).run(Blob.of(x)), resized(x, shape, two_taps), False)


def test_halves_round_up():
    x = np.tile(np.uint8([0, 1, 2, 3]), (1, 1, 4, 8))
    assert (-request_for((1, 1, 4, 16), resize=ie.BILINEAR).run(Blob.of(x)))[0, 0, 0].tolist() == [1, 3] * 8


def test_the_source_is_read_at_each_run():
    request = request_for((1, 3, 8, 8), resize=ie.BILINEAR)
    assert request["data"].shape() == (1, 3, 8, 8)
    assert np.all(request.run(7) == -7)
    source = Blob.of(noise(1, 3, 20, 20))
    request["data"] = source
    assert request["data"].address() == source.address()
    for value in 1, 2:
        assert np.all(request.run(value) == -value)


@tercel_only
def test_a_source_with_as_many_elements_as_the_input():
    request, x = request_for((1, 3, 4, 9), resize=ie.BILINEAR), noise(1, 3, 6, 6)
    for source in Blob.of(x), None:
        assert_seen(request.run(source), resized(x, (1, 3, 4, 9)), True)


def test_sources_that_do_not_suit():
    request = request_for((1, 3, 8, 8), resize=ie.BILINEAR)
    assert request.set("data", Blob.make(ie.NCHW, (1, 3, 9, 9), ie.FP32)) == -4
    assert request.set("data", Blob.make(ie.CHW, (3, 8, 8), ie.U8)) == -1
    for shape in (2, 3, 9, 9), (1, 1, 9, 9):
        assert (request.set("data", Blob.make(ie.NCHW, shape, ie.U8)), request.infer()) == (0, -1)
    for precision in ie.FP16, ie.I8, ie.I16, ie.I32:
        assert code_of(
            request_for((1, 3, 8, 8), precision, ie.BILINEAR).run, Blob.make(ie.NCHW, (1, 3, 9, 9), precision)
        )


@pytest.mark.parametrize("layout", [ie.NCHW, ie.NHWC])
@pytest.mark.parametrize("precision", [ie.U8, ie.FP32])
@pytest.mark.parametrize("color", [ie.RAW, ie.BGR, ie.RGB])
def test_the_network_gets_bgr(color, precision, layout):
    x = noise(1, 3, 4, 6, dtype=ie.DTYPES[precision])
    result = request_for(x.shape, precision, color=color, layout=layout).run(Blob.of(x, layout))
    assert np.array_equal(-result, x[:, ::-1] if color == ie.RGB else x)


@pytest.mark.parametrize("precision", [ie.U8, ie.FP32])
@pytest.mark.parametrize("color", [ie.BGRX, ie.RGBX])
def test_a_fourth_channel_is_dropped(color, precision):
    x, request = noise(1, 4, 4, 6, dtype=ie.DTYPES[precision]), request_for((1, 3, 4, 6), precision, color=color)
    assert np.array_equal(-request.run(Blob.of(x, ie.NHWC)), x[:, 2::-1] if color == ie.RGBX else x[:, :3])
    assert code_of(request.run, Blob.of(x, ie.NCHW)) != 0


@pytest.mark.parametrize("color", [ie.NV12, ie.I420])
@pytest.mark.parametrize("batch", [1, pytest.param(2, marks=tercel_only)])
def test_yuv(color, batch):
    planes = yuv_noise(batch, 128, 192)
    blob, bgr = yuv_blob(color, *planes), yuv_to_bgr(*planes)
    assert np.array_equal(-request_for(bgr.shape, color=color).run(blob), bgr)
    request = request_for((batch, 3, 50, 70), resize=ie.BILINEAR, color=color)
    assert_seen(request.run(blob), resized(bgr, (batch, 3, 50, 70)), True)

    assert (blob.address(), blob.shape(), blob.number("byte_size")) == (None, (), 0)
    assert blob.number("size") == (2 if color == ie.NV12 else 3)
    assert request_for(bgr.shape, ie.FP32, color=color).set("data", blob) == -4
    assert request_for(bgr.shape).set("data", blob) == -2
    assert (request.set("data", Blob.of(noise(batch, 3, 8, 8))), request.infer()) == (0, -1)


def test_planes_that_make_no_yuv_blob():
    def plane(channels, side, layout=ie.NHWC, precision=ie.U8):
        return Blob.make(layout, (1, channels, side, side), precision)

    wrong = [plane(2, 4), plane(1, 2), plane(2, 2, ie.NCHW), plane(2, 2, precision=ie.FP32)]
    for y, uv in [(plane(1, 4), uv) for uv in wrong] + [
        (plane(1, 4, ie.NCHW), plane(2, 2)),
        (plane(3, 4), plane(2, 2)),
    ]:
        assert code_of(get, Blob, "blob_make_memory_nv12", y, uv) == -1
    assert code_of(get, Blob, "blob_make_memory_i420", plane(1, 4), plane(1, 2), plane(2, 2)) == -1

    y, uv = plane(1, 4), plane(2, 2)
    compound = get(Blob, "blob_make_memory_nv12", y, uv)
    for blob in y, uv, compound:
        blob.free("deallocate")


@pytest.mark.parametrize("layout", [ie.NCHW, ie.NHWC])
def test_regions_nest_and_outlive_their_parents(layout):
    x, shape = noise(2, 3, 40, 50), (1, 3, 32, 32)
    parent = Blob.of(x, layout)
    region = parent.roi(1, 3, 5, 40, 30).roi(0, 2, 1, 21, 17)
    parent.free()
    assert_seen(request_for(shape, resize=ie.BILINEAR).run(region), resized(x[1:, :, 6:23, 5:26], shape), True)


@pytest.mark.parametrize("color", [ie.NV12, ie.I420])
@pytest.mark.parametrize("start", [4, pytest.param(3, marks=tercel_only)])
def test_a_region_of_a_yuv_blob(color, start):
    planes = yuv_noise(2, 40, 48)
    region = yuv_blob(color, *planes).roi(1, start, start + 2, 32, 16)
    expected = yuv_to_bgr(*planes)[1:, :, start + 2 : start + 18, start : start + 32]
    assert np.array_equal(-request_for((1, 3, 16, 32), color=color).run(region), expected)


@pytest.mark.parametrize("channels", [2, 3])
def test_a_part_of_a_batch_of_pictures(channels):
    request = request_for((3, channels, 8, 8), resize=ie.BILINEAR, DYN_BATCH_ENABLED="YES")
    request.run(Blob.of(np.full((3, channels, 20, 20), 1, "u1")))
    assert ie.status("infer_request_set_batch", request, 2) == 0
    assert request.run(5)[:, 0, 0, 0].tolist() == [-5, -5, -1]
