"""Each form of quantised model gives the right results, and gets them from integer kernels."""

import numpy as np
import onnx
import pytest
import tercel
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

from support import ir_oracle
from support.arrays import noise
from support.ir_oracle import op
from support.onnx_oracle import assert_agrees, assert_close, load, normal, parse, session
from support.quantized_models import assert_integer_products, codes, kernels_in, qdq_network, scales
from support.simulated_gpu import use_simulated_gpu

TYPE_NAMES = {"u1": "uint8", "i1": "int8"}
EACH_SIGN = pytest.mark.parametrize("dtype", TYPE_NAMES)


@pytest.fixture
def expect_integer_products(cli, tmp_path):
    def expect(model, count, *arguments):
        onnx.save(model, tmp_path / "model.onnx")
        assert_integer_products(cli, tmp_path / "model.onnx", count, *arguments)

    return expect


# QDQ


@pytest.mark.parametrize(("weights", "weights_zero"), [("i1", 0), ("u1", 128), ("i1", -7), ("u1", 100)])
@pytest.mark.parametrize(("activations", "zero"), [("u1", 120), ("i1", -3)])
def test_qdq(expect_integer_products, activations, zero, weights, weights_zero):
    model = qdq_network(activations, zero, weights, weights_zero)
    assert_agrees(model, {"x": normal(1, 3, 12, 17)}, {"x": normal(3, 3, 5, 4)}, tolerance=0)
    expect_integer_products(model, 3, "--shape", "x=1x3x12x17")


def test_threads_and_the_precision_change_no_code():
    model, feed = qdq_network(), {"x": normal(2, 3, 64, 48)}
    expected = load(model, device="reference").run(feed)
    for options in {"threads": 1}, {"threads": 2}, {"precision": "f16"}:
        for name, got in load(model, **options).run(feed).items():
            assert_array_equal(got, expected[name], name)


def test_quantizing_rounds_ties_to_even_and_saturates():
    model = parse("(float[n] x) => (int8[n] y) { y = QuantizeLinear(x, s, z) }", s=np.float32(2), z=np.int8(3))
    x = np.float32([1, 3, 5, -1, -3, 1e30, -1e30, np.inf, -np.inf, np.nan])
    assert load(model).run({"x": x})["y"].tolist() == [3, 5, 5, 3, 1, 127, -128, 127, -128, -128]


def test_a_frame_is_quantized_as_its_array_is():
    model, prepare = qdq_network(), tercel.Preprocess(16, 12, divisor=64)
    frame = tercel.Frame(noise(12, 16, 3), "rgb")
    expected = session(model).run(None, {"x": prepare(frame)})
    for got, wanted in zip(load(model, preprocess=prepare).run({"x": frame}).values(), expected, strict=True):
        assert_array_equal(got, wanted)


def test_the_simulated_gpu_agrees(monkeypatch):
    use_simulated_gpu(monkeypatch)
    feed = {"x": normal(2, 3, 9, 7)}
    for model in qdq_network(), qdq_network("i1", -3, "u1", 100):
        for got, expected in zip(
            load(model, device="cuda").run(feed).values(), session(model).run(None, feed), strict=True
        ):
            assert_array_equal(got, expected)


# Operators that take codes. ONNX Runtime's own can saturate, so it runs only floats and unsigned weights here.


@EACH_SIGN
def test_qlinear_operators(expect_integer_products, dtype):
    ports = f"({TYPE_NAMES[dtype]}[1,16,9,9] x) => ({TYPE_NAMES[dtype]}[1,16,9,5] y)"
    qlinear = """{
        c = QLinearConv<pads = [1, 1, 1, 1]>(x, s, z, filters, by_channel, zeros, t, z)
        a = com.microsoft.QLinearAdd(c, t, z, x, s, z, t, z)
        y = QLinearMatMul(a, t, z, matrix, by_tensor, zero, t, z)
    }"""
    qdq = """{
        real_x = DequantizeLinear(x, s, z)
        real_filters = DequantizeLinear<axis = 0>(filters, by_channel, zeros)
        convolved = Conv<pads = [1, 1, 1, 1]>(real_x, real_filters)
        c = QuantizeLinear(convolved, t, z)
        real_c = DequantizeLinear(c, t, z)
        added = Add(real_c, real_x)
        a = QuantizeLinear(added, t, z)
        real_a = DequantizeLinear(a, t, z)
        real_matrix = DequantizeLinear(matrix, by_tensor, zero)
        product = MatMul(real_a, real_matrix)
        y = QuantizeLinear(product, t, z)
    }"""
    weights = {
        "s": np.float32(1 / 32),
        "t": np.float32(1 / 8),
        "z": np.array(130 if dtype == "u1" else 2, dtype),
        "filters": codes(16, 16, 3, 3),
        "by_channel": scales(16),
        "zeros": np.zeros(16, "i1"),
        "matrix": codes(9, 5),
        "by_tensor": np.float32(1 / 256),
        "zero": np.int8(0),
    }
    model = parse(ports + qlinear, **weights)
    assert_agrees(model, {"x": codes(1, 16, 9, 9, dtype=dtype)}, equivalent=parse(ports + qdq, **weights))
    expect_integer_products(model, 2)


def extreme_codes(*shape, dtype):
    """They are within 3 of the end of their range that is furthest from zero."""
    offsets = codes(*shape, dtype="u1").astype(int) % 4
    return (255 - offsets if dtype == "u1" else offsets - 128).astype(dtype)


def assert_exact_beyond_f32(got, expected):
    assert (expected.astype("f4") != expected).any()
    assert got.dtype == np.int32
    assert_array_equal(got, expected)


@EACH_SIGN
@pytest.mark.parametrize(("weights", "weights_zero"), [("i1", 0), ("u1", 5)])
def test_conv_integer_is_exact(expect_integer_products, dtype, weights, weights_zero):
    x, w = extreme_codes(1, 161, 12, 12, dtype=dtype), extreme_codes(18, 161, 3, 3, dtype=weights)
    graph = (
        f"({TYPE_NAMES[dtype]}[1,161,12,12] x) => (int32[] y) {{ y = ConvInteger<pads = [1, 1, 1, 1]>(x, w, z, v) }}"
    )
    model = parse(graph, w=w, z=np.array(3, dtype), v=np.array(weights_zero, weights))
    windows = sliding_window_view(np.pad(x.astype(int) - 3, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    expected = np.einsum("nchwij,ocij->nohw", windows, w.astype(int) - weights_zero)
    assert_exact_beyond_f32(load(model).run({"x": x})["y"], expected)
    expect_integer_products(model, 1)


@EACH_SIGN
@pytest.mark.parametrize("is_computed", [False, True])
def test_matmul_integer_is_exact(expect_integer_products, dtype, is_computed):
    feed, matrix = {"a": extreme_codes(7, 3001, dtype=dtype)}, {"b": extreme_codes(3001, 19, dtype="i1")}
    inputs = f"{TYPE_NAMES[dtype]}[7,3001] a" + (", int8[3001,19] b" if is_computed else "")
    graph = f"({inputs}) => (int32[7,19] y) {{ y = MatMulInteger(a, b, z) }}"
    model = parse(graph, z=np.array(3, dtype), **({} if is_computed else matrix))
    expected = (feed["a"].astype(int) - 3) @ matrix["b"].astype(int)
    assert_exact_beyond_f32(load(model).run(feed | matrix if is_computed else feed)["y"], expected)
    expect_integer_products(model, 1)


def test_a_sum_that_does_not_fit_wraps():
    depth = 70_001
    graph = f"(uint8[1,{depth}] a) => (int32[1,1] y) {{ y = MatMulInteger(a, b) }}"
    model = parse(graph, b=np.full((depth, 1), 255, "u1"))
    assert load(model).run({"a": np.full((1, depth), 255, "u1")})["y"].item() == depth * 255 * 255 - 2**32


@pytest.mark.parametrize(("product", "shape"), [("ConvInteger", (12, 8, 3, 3)), ("MatMulInteger", (10, 12))])
def test_dynamic_quantization(expect_integer_products, product, shape):
    graph = f"""(float[2,8,6,10] x) => (float[] y) {{
        q, s, z = DynamicQuantizeLinear(x)
        sums = {product}(q, w, z, v)
        real = Cast<to = 1>(sums)
        y = Mul(real, s)
    }}"""
    model, x = parse(graph, w=codes(*shape, dtype="u1"), v=np.uint8(117)), normal(2, 8, 6, 10)
    assert_agrees(model, {"x": x}, {"x": 100 * abs(x)}, {"x": 0 * x})
    expect_integer_products(model, 1)


# IR


@pytest.mark.parametrize(("low", "high", "levels"), [(0, 255, 256), (-128, 127, 256), (-127, 127, 255), (0, 15, 16)])
def test_fake_quantize(cli, tmp_path, low, high, levels):
    def quantized(x, low, high, levels):
        return op.fake_quantize(x, *(op.constant(np.float32(end)) for end in (low, high, low, high)), levels)

    def convolved(x):
        peaks = 127 * scales(16).reshape(16, 1, 1, 1)
        weights = quantized(op.constant(normal(16, 16, 3, 3) / 16), -peaks, peaks, 255)
        return op.convolution(quantized(x, low / 32, high / 32, levels), weights, [1, 1], [1, 1], [1, 1], [1, 1])

    x = normal(1, 16, 10, 11)
    path = ir_oracle.save(tmp_path, convolved, x)
    assert_close(*tercel.Model(path).run({"x0": x}).values(), *ir_oracle.reference(path)({"x0": x}))
    assert_integer_products(cli, path, 1)


# The command


def test_inspect_lists_steps_only_when_asked(cli, folder):
    onnx.save(qdq_network(), "model.onnx")
    inspect = "inspect", "model.onnx", "--shape", "x=1x3x8x8"
    assert kernels_in(cli(*inspect).stdout) == []
    kernels = kernels_in(cli(*inspect, "--steps").stdout)
    profile = cli("bench", *inspect[1:], "--profile", "--runs", 1).stdout
    assert any(kernel.startswith(("i8 depthwise 3x3", "i16 depthwise 3x3")) for kernel in kernels)
    assert all(kernel in profile for kernel in kernels)


def test_inspect_needs_the_shapes_to_list_steps(cli, folder):
    onnx.save(qdq_network(), "model.onnx")
    assert "--shape" in cli("inspect", "model.onnx", "--steps", status=1).stderr
