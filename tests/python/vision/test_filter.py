"""Filters: whatever the tiles, the result is what the model gives for the whole picture."""

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import tercel
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from support.ir_oracle import ov
from support.text_models import identity, model


def noise(*shape):
    return np.random.default_rng(1).integers(0, 256, shape, "u1")


def blur_and_double(shape):
    """Its zero padding darkens the two outer pixels of whatever it is given."""
    return model(f"""(float[{shape}] x) => (float[?,?,?,?] y) {{
        blurred = AveragePool<kernel_shape=[5,5], pads=[2,2,2,2], count_include_pad=1>(x)
        scales = Constant<value_floats=[1.0,1.0,2.0,2.0]>()
        y = Resize<mode="nearest">(blurred, , scales) }}""")


@pytest.mark.parametrize("size", [(32, 40), (33, 41), (64, 40), (75, 131)], ids=str)
@pytest.mark.parametrize(
    ("shape", "settings"), [("1,3,32,40", {}), ("4,3,32,40", {}), ("N,3,H,W", {"size": (40, 32)}), ("N,3,H,W", {})]
)
def test_tiles_leave_no_seams(shape, settings, size):
    picture = noise(*size, 3).astype("f4")
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(picture, [(2, 2), (2, 2), (0, 0)]), (5, 5), (0, 1))
    expected = windows.mean((3, 4)).repeat(2, 0).repeat(2, 1)
    assert_allclose(tercel.Filter(blur_and_double(shape), **settings)(picture), expected, atol=1e-3)


def test_without_overlap_the_seams_show():
    flat = np.full((32, 80, 3), 250, "u1")
    assert tercel.Filter(blur_and_double("1,3,32,40"), overlap=0)(flat)[32, 79:81].tolist() == [[150] * 3] * 2
    with pytest.raises(tercel.Error, match="tiles of 40x32 can overlap by 16 at most, not 17"):
        tercel.Filter(blur_and_double("1,3,32,40"), overlap=17)


@pytest.mark.parametrize("size", [(1, 1), (5, 30), (21, 19)], ids=str)
@pytest.mark.parametrize(
    ("dtype", "shape"), [("u1", (1, 8, 8, 3)), ("f2", (1, 3, 8, 8)), ("f4", (2, 8, 8, 3))], ids=str
)
def test_an_identity_changes_nothing(dtype, shape, size):
    picture = noise(*size, 3)
    scaling = {} if dtype == "u1" else {"mean": (0.4, 0.5, 0.6), "std": 0.5}
    assert_array_equal(tercel.Filter(identity(dtype, shape), channel_order="bgr", **scaling)(picture), picture)


def test_a_small_picture_is_padded_with_its_edge():
    flat = np.full((5, 7, 3), 250, "u1")
    assert_array_equal(tercel.Filter(blur_and_double("1,3,32,40"))(flat)[4:, 4:], 250)


def test_a_models_stride_is_found():
    halves = model("""(float[N,3,H,W] x) => (float[?,?,?,?] y) {
        small = MaxPool<kernel_shape=[4,4], strides=[4,4]>(x)
        scales = Constant<value_floats=[1.0,1.0,4.0,4.0]>()
        large = Resize<mode="nearest">(small, , scales)
        y = Min(x, large) }""")
    run, picture = tercel.Filter(halves), noise(13, 22, 3)
    assert run.recipe.settings["stride"][0] == "4"
    assert_array_equal(run(picture), picture)


def test_a_luma_model_keeps_chroma():
    brighten = model("(float[1,1,8,8] x) => (float[1,1,8,8] y) { a = Constant<value_float=9.0>() y = Add(x, a) }")
    y, uv = noise(18, 22) // 2, noise(9, 11, 2)
    result = tercel.Filter(brighten, divisor=1)(tercel.Frame.nv12(y, uv, "bt709"))
    assert (result.format, result.matrix, result.range) == ("nv12", "bt709", "limited")
    assert_array_equal(result.planes[0], y + 9)
    assert_array_equal(result.planes[1], uv)


def test_a_model_that_gives_no_picture_is_refused():
    shrinks = model("(float[1,3,8,8] x) => (float[1,3,6,6] y) { y = MaxPool<kernel_shape=[3,3]>(x) }")
    with pytest.raises(tercel.Error, match=r"whole number of times .* output 'y' is f32\[1,3,6,6\]"):
        tercel.Filter(shrinks)


def test_espcn_in_tiles_is_espcn_in_one_piece(shared):
    path, luma = shared / "models/espcn_x3.onnx", np.asarray(Image.open(shared / "media/coffee.png").convert("L"))
    # The file fixes its size in the final shuffle, so the whole picture is run up to there.
    network = onnx.load(path)
    last = max(i for i, node in enumerate(network.graph.node) if node.op_type == "Conv")
    del network.graph.node[last + 1 :], network.graph.output[:], network.graph.value_info[:]
    network.graph.output.add(name=network.graph.node[last].output[0])
    network.graph.input[0].type.tensor_type.ClearField("shape")
    (planes,) = onnxruntime.InferenceSession(network.SerializeToString()).run(
        None, {"input": np.float32([[luma]]) / 255}
    )
    whole = planes.reshape(3, 3, 400, 600).transpose(2, 0, 3, 1).reshape(1200, 1800)
    assert_allclose(tercel.Filter(path)(luma), (255 * whole).clip(0, 255), atol=0.501)


def test_a_second_input_gets_an_enlargement(shared):
    path = shared / "models/single-image-super-resolution-1032.xml"
    picture = np.asarray(Image.open(shared / "media/street_480x270.png").convert("RGB"), "f4")
    large = tercel.Filter(path, channel_order="bgr", divisor=1, output_divisor=255)(picture)
    sources = {"0": picture, "1": cv2.resize(picture, (1920, 1080), interpolation=cv2.INTER_CUBIC)}
    peer = ov.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    expected = peer({name: rgb.transpose(2, 0, 1)[None, ::-1].copy() for name, rgb in sources.items()})[0]
    assert_allclose(large, 255 * expected[0, ::-1].transpose(1, 2, 0), atol=0.05)
