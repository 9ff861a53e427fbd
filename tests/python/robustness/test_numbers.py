"""Numbers that quick methods get wrong: outliers, NaN, denormals, and a last bit that a rounding then sees."""

import numpy as np
import onnx
import onnx.numpy_helper
import pytest
import tercel
from numpy.testing import assert_allclose, assert_array_equal

from support.text_models import model, tensor_type

CONV = "y = Conv<pads = [1, 1, 1, 1]>(x, w)"


def formula(body, x, **weights):
    """A model from `x` to the f32 `y`."""
    proto = onnx.load_from_string(model(f"({tensor_type(x.dtype, x.shape)} x) => (float[] y) {{ {body} }}"))
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(np.float32(w), name) for name, w in weights.items())
    return proto.SerializeToString()


def compute(body, x, device="cpu", **weights):
    return tercel.Model(formula(body, x, **weights), device=device).run({"x": x})["y"]


def noise(*shape):
    return np.random.default_rng(0).normal(0, 0.1, shape)


def depths(*shape):
    return np.random.default_rng(1).uniform(0.5, 5, shape).astype(np.float32)


def assert_like_direct_sums(got, wanted):
    assert_allclose(got, wanted, rtol=2e-6, atol=2e-5)


@pytest.mark.parametrize("outlier", [65535, np.nan, -np.inf])
def test_an_outlier_changes_nine_pixels_and_no_later_run(outlier):
    clean = depths(1, 32, 48, 48)
    content = formula(CONV, clean, w=noise(32, 32, 3, 3))
    convolve = tercel.Model(content)
    before = convolve.run({"x": clean})["y"]
    x = clean.copy()
    x[0, 3, 20, 21] = outlier
    got = convolve.run({"x": x})["y"]
    assert np.any(~np.isclose(got, before, rtol=0, atol=1e-3), axis=1).sum() == 9
    assert_like_direct_sums(got, tercel.Model(content, device="reference").run({"x": x})["y"])
    assert_array_equal(convolve.run({"x": clean})["y"], before)


@pytest.mark.parametrize("missing", [65535, 0])
def test_an_outlier_is_found_behind_a_shift(missing):
    x = depths(1, 32, 48, 48) + 5000
    x[0, 3, 20, 21] = missing
    body, weights = (
        "near = Sub(x, shift) y = Conv<pads = [1, 1, 1, 1]>(near, w)",
        {"shift": 5000, "w": noise(32, 32, 3, 3)},
    )
    assert_like_direct_sums(compute(body, x, **weights), compute(body, x, "reference", **weights))


@pytest.mark.parametrize("dtype", [np.uint16, np.float16, np.float64])
def test_an_outlier_is_found_in_any_type_of_input(dtype):
    x = depths(1, 16, 36, 36).astype(dtype)
    x[0, 3, 20, 21] = 65504
    body = "f = Cast<to = 1>(x) y = Conv<pads = [1, 1, 1, 1]>(f, w)"
    w = noise(16, 16, 3, 3)
    assert_like_direct_sums(compute(body, x, w=w), compute(body, x, "reference", w=w))


@pytest.mark.parametrize("channels", [1, 3])
def test_an_outlier_is_found_in_a_frame_of_floats(channels):
    picture = depths(48, 48, channels)
    picture[-3, -4, -1] = 65535
    x = np.ascontiguousarray(picture.transpose(2, 0, 1)[None])
    body = "f = Conv(x, v) y = Conv<pads = [1, 1, 1, 1]>(f, w)"
    weights = {"v": noise(16, channels, 1, 1), "w": noise(16, 16, 3, 3)}
    preprocess = tercel.Preprocess(channels="rgb" if channels == 3 else "grey", divisor=1)
    got = tercel.Model(formula(body, x, **weights), preprocess=preprocess).run({"x": picture})["y"]
    wanted = compute(body, x, "reference", **weights)
    # Sums of several huge terms may cancel, so each result is held to the largest of its pixel.
    size = np.abs(wanted).max(axis=1)
    assert np.count_nonzero(size > 100) == 9
    assert np.all(np.abs(got - wanted) < 5e-6 * size)


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("node", ["MaxPool<kernel_shape = [3, 3], strides = [3, 3]>", "GlobalMaxPool", "ReduceMax"])
def test_a_maximum_keeps_nan(node, device):
    for row, column in np.ndindex(3, 3):
        x = depths(1, 5, 3, 30)
        x[0, 2, row, 12 + column] = np.nan
        assert np.isnan(compute(f"y = {node}(x)", x, device)).sum() == 1


@pytest.mark.parametrize(
    ("body", "function"),
    [
        ("s = Add(x, e) y = Div(x, s)", lambda x, e: x / (x + e)),
        ("s = Max(x, e) y = Div(x, s)", lambda x, e: x / np.maximum(x, e)),
        ("s = Add(x, e) y = Log(s)", lambda x, e: np.log(x + e)),
        ("s = Add(x, e) r = Sqrt(s) y = Div(x, r)", lambda x, e: x / np.sqrt(x + e)),
        ("s = Add(x, e) y = Sign(s)", lambda x, e: np.sign(x + e)),
        ("c = Less(x, e) y = Where(c, one, x)", lambda x, e: np.where(x < e, 1, x)),
        ("c = Conv(x, identity) s = Add(c, e) y = Div(c, s)", lambda x, e: x / (x + e)),
    ],
)
@pytest.mark.parametrize("shape", [(), (4, 1, 1)])
def test_a_denormal_guards_against_zero(body, function, shape):
    x = np.float32(np.arange(4 * 200 * 200).reshape(1, 4, 200, 200) % 3)
    e = np.full(shape, 1e-38, np.float32)
    got = compute(body, x, e=e, one=1, identity=np.eye(4).reshape(4, 4, 1, 1))
    assert_allclose(got, function(x, e), rtol=1e-6)


ROUNDINGS = {
    "y = Floor(t)": lambda t, x: np.floor(t),
    "y = Ceil(t)": lambda t, x: np.ceil(t),
    "h = Add(t, half) y = Round(h)": lambda t, x: np.round(t + np.float32(0.5)),
    "k = Relu(t) f = Transpose<perm = [0, 1, 3, 2]>(k) i = Cast<to = 6>(f) y = Cast<to = 1>(i)": lambda t, x: np.trunc(
        t.clip(0).swapaxes(2, 3)
    ),
    "c = Less(t, x) y = Cast<to = 1>(c)": lambda t, x: t < x,
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(
    ("body", "function"),
    [
        ("p = Mul(x, a) t = Div(p, a)", lambda x, a, b: x * a / a),
        ("p = Mul(x, a) t = Mul(p, b)", lambda x, a, b: x * a * b),
        ("p = Conv(x, a1) t = Mul(p, b)", lambda x, a, b: x * a * b),
        ("p = Mul(x, a) t = Add(p, shift)", lambda x, a, b: x * a - 14),
    ],
)
def test_a_rounding_sees_each_step_as_it_is_written(body, function, rounding):
    x = np.arange(4096, dtype=np.float32).reshape(1, 1, 64, 64)
    for a in np.float32([1 / 255, 0.1, 0.7, 1 / 3]):
        b = 1 / a
        got = compute(f"{body} {rounding}", x, a=a, b=b, a1=a.reshape(1, 1, 1, 1), half=0.5, shift=-14)
        assert_array_equal(got, ROUNDINGS[rounding](function(x, a, b), x))


def test_max_pooling_gives_the_place_of_a_nan():
    x = np.float32([[[[1, 9, 3, 4], [np.nan, 2, 8, 5]]]])
    body = "m, places = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) y = Cast<to = 1>(places)"
    assert compute(body, x).ravel().tolist() == [4, 6]
