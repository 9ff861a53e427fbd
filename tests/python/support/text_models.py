"""Small models for testing the frontends, written in ONNX's text syntax."""

import ml_dtypes
import numpy as np
import onnx
import onnx.parser

from support.arrays import counting

DTYPES = [
    np.dtype(dtype)
    for dtype in [bool, "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", ml_dtypes.bfloat16, "f4", "f8"]
]


def model(graph, metadata=None):
    proto = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> test {graph}')
    onnx.helper.set_model_props(proto, metadata or {})
    return proto.SerializeToString()


def tensor_type(dtype, shape):
    name = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))).lower()
    return f"{name}[{','.join(map(str, shape))}]" if shape else name


def identity(dtype, shape):
    port = tensor_type(dtype, shape)
    return model(f"({port} x) => ({port} y) {{ y = Identity(x) }}")


def flatten(shape, dtype="f4", metadata=None):
    """A classifier whose scores are the elements of its input."""
    body = "flat = Flatten(x) y = Cast<to=1>(flat)"
    return model(f"({tensor_type(dtype, shape)} x) => (float[?,?] y) {{ {body} }}", metadata)


# The outputs are not in alphabetical order.
ARITHMETIC = model(
    "(float[N,3] a, float[3] b) => (float[N,3] sum, float[N,3] product) { sum = Add(a, b) product = Mul(a, b) }",
    {"author": "nobody"},
)

NEGATE = model("(float[N] x) => (float[N] y) { y = Neg(x) }")

# What a file may hold in place of a model, and a word of the message that it earns.
NOT_MODELS = {
    "empty": (b"", "empty"),
    "truncated": (ARITHMETIC[: len(ARITHMETIC) // 2], "cut off|truncated"),
    "html": (b"<!DOCTYPE html>\n<title>Not found</title>\n", "HTML"),
    "text": (b"tench\ngoldfish\ngreat white shark\n", "ONNX"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 1234\n", "LFS"),
}

A = counting((2, 3))
B = np.float32([1, 10, 100])

# Wrong inputs for ARITHMETIC, and what the message has to name.
WRONG_INPUTS = {
    "name": ({"a": A, "b": B, "c": B}, "'c'"),
    "missing": ({"a": A}, "'b'"),
    "type": ({"a": A.astype("f8"), "b": B}, "'a'.*f32.*f64"),
    "shape": ({"a": A.T, "b": B}, r"'a'.*\[3,2\]"),
    "rank": ({"a": A[0], "b": B}, r"'a'.*\[3\]"),
    "complex": ({"a": A.astype("c8"), "b": B}, "real numbers"),
}
