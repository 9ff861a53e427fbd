"""Weights of 2, 4 and 8 bits that have no element type in Tercel."""

import pickle

import numpy as np
import onnx
import pytest
import tercel
from numpy.testing import assert_array_equal

from support.onnx_oracle import assert_agrees, load, normal, parse

BITS = {
    **dict.fromkeys(["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ", "FLOAT8E8M0"], 8),
    **dict.fromkeys(["INT4", "UINT4", "FLOAT4E2M1"], 4),
    **dict.fromkeys(["INT2", "UINT2"], 2),
}
PRODUCT = "(float[1,10] x) => (float[1,3] y) {{ w = DequantizeLinear{}({}) y = MatMul(x, w) }}"


def dtype_of(name):
    return onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, name))


def codes(name, *shape):
    numbers = (normal(*shape) * 3).clip(-8, 7)
    return (abs(numbers) if name.startswith("U") else numbers).astype(dtype_of(name))


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("name", BITS)
def test_every_code_has_its_number(name, as_list):
    every = np.resize(np.arange(2 ** BITS[name], dtype="u1"), 259).view(dtype_of(name))
    model = parse("() => (float[259] y) { y = Cast<to=1>(q) }", opset=25, q=every)
    if as_list:
        tensor = model.graph.initializer[0]
        tensor.int32_data.extend(tensor.raw_data)
        tensor.ClearField("raw_data")
    assert_array_equal(load(model).run({})["y"], every.astype("f4"))


@pytest.mark.parametrize("name", ["INT4", "UINT4"])
@pytest.mark.parametrize(
    ("attributes", "shape"), [("", ()), ("<axis=1>", (3,)), ("<axis=0, block_size=4>", (3, 3))], ids=str
)
@pytest.mark.parametrize("operands", ["q, s", "q, s, z"])
def test_integer_weights(name, attributes, shape, operands):
    scales = np.abs(normal(*shape, seed=1))
    weights = {"q": codes(name, 10, 3), "s": scales, "z": np.asarray(scales * 3).astype(dtype_of(name))}
    assert_agrees(parse(PRODUCT.format(attributes, operands), opset=21, **weights), {"x": normal(1, 10)})


@pytest.mark.parametrize("name", ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"])
@pytest.mark.parametrize(("attributes", "shape"), [("", ()), ("<axis=0, block_size=4>", (3, 3))], ids=str)
def test_float_weights(name, attributes, shape):
    weights = {"q": codes(name, 10, 3), "s": np.abs(normal(*shape)), "z": np.zeros(shape, dtype_of(name))}
    assert_agrees(parse(PRODUCT.format(attributes, "q, s, z"), opset=21, **weights), {"x": normal(1, 10)})


def test_external_weights_are_moved_saved_and_read_again(tmp_path):
    q = codes("INT4", 3, 5)
    graph = "() => (float16[5,3] y) { t = Transpose(q) y = DequantizeLinear(t, s) }"
    onnx.save(
        parse(graph, opset=21, q=q, s=np.float16(2)), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0
    )
    copy = pickle.loads(pickle.dumps(tercel.Model(tmp_path / "m.onnx")))
    assert_array_equal(copy.run({})["y"], q.T.astype("f2") * 2, strict=True)


@pytest.mark.parametrize(
    "body",
    [
        "c = QuantizeLinear(x, s, z) y = DequantizeLinear(c, s, z)",
        "t = Identity(z) c = QuantizeLinear(x, s, t) y = Cast<to=1>(c)",
        "t = Constant<value=int4 {0}>() c = QuantizeLinear(x, s, t) y = Cast<to=1>(c)",
        "c = QuantizeLinear<output_dtype=22>(x, s) y = Cast<to=1>(c)",
        "c = CastLike(x, z) y = Cast<to=1>(c)",
        "y = Identity(z)",
    ],
)
def test_nothing_is_rounded_to_a_wider_type_than_the_models(body):
    model = parse(f"(float[3] x) => (y) {{ {body} }}", opset=21, s=np.float32(1), z=np.zeros((), dtype_of("INT4")))
    with pytest.raises(tercel.Error, match="element type int4 is supported only for weights"):
        load(model)


def test_too_few_bytes_are_refused():
    model = parse("() => (float[5] y) { y = Cast<to=1>(q) }", opset=21, q=codes("INT4", 5))
    model.graph.initializer[0].raw_data = b"12"
    with pytest.raises(tercel.Error, match=r"tensor 'q': .* needs 3 bytes, but it has 2"):
        load(model)
