"""Small quantised ONNX models, and what `inspect --steps` says of them.

Scales are powers of two, so floats hold every sum exactly and each way of computing a model gives the same codes.
"""

import re

import numpy as np

from support.onnx_oracle import parse

INTEGER_KERNEL = re.compile(r"i(8|16) ")
FLOAT_PRODUCT = re.compile(r"conv|depthwise|winograd|matmul", re.IGNORECASE)


def codes(*shape, dtype="i1"):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def scales(count):
    return np.exp2(-9 - np.arange(count) % 3).astype("f4")


def qdq_network(activations="u1", zero=120, weights="i1", weights_zero=0):
    """From x, f32[n,3,h,w], through a dense and a depthwise convolution, a sum and pooling, to a product by weights."""

    def requantized(name, source):
        return f"{name}_codes = QuantizeLinear({source}, s, z) {name} = DequantizeLinear({name}_codes, s, z)"

    graph = f"""(float[n,3,h,w] x) => (float[n,20,h,w] features, float[n,10] y) {{
        {requantized("picture", "x")}
        dense_weights = DequantizeLinear<axis = 0>(dense, by_channel, zeros)
        convolved = Conv<pads = [1, 1, 1, 1]>(picture, dense_weights, bias)
        positive = Relu(convolved)
        {requantized("features", "positive")}
        depthwise_weights = DequantizeLinear<axis = 0>(depthwise, by_channel, zeros)
        filtered = Conv<group = 20, pads = [1, 1, 1, 1]>(features, depthwise_weights)
        {requantized("branch", "filtered")}
        added = Add(features, branch)
        {requantized("total", "added")}
        largest = GlobalMaxPool(total)
        flat = Flatten(largest)
        {requantized("row", "flat")}
        matrix_weights = DequantizeLinear(matrix, by_tensor, zero)
        y = MatMul(row, matrix_weights)
    }}"""
    return parse(
        graph,
        s=np.float32(1 / 32),
        z=np.array(zero, activations),
        dense=codes(20, 3, 3, 3, dtype=weights),
        depthwise=codes(20, 1, 3, 3, dtype=weights),
        matrix=codes(20, 10, dtype=weights),
        bias=codes(20) / np.float32(128),
        by_channel=scales(20),
        zeros=np.full(20, weights_zero, weights),
        by_tensor=np.float32(1 / 256),
        zero=np.array(weights_zero, weights),
    )


def kernels_in(report):
    """The kernel of each step, from the output of `inspect --steps`."""
    section = report.partition("steps (products are f32, unless marked i8 or i16)\n")[2]
    rows = re.match(r"(  .*\n)*", section)[0]
    return re.findall(r"^  \S+ +(.*?)  \(", rows, re.MULTILINE)


def assert_integer_products(cli, path, count, *arguments):
    """The model has this many products, and all are on integer kernels."""
    kernels = kernels_in(cli("inspect", path, "--steps", *arguments).stdout)
    assert not any(map(FLOAT_PRODUCT.match, kernels)), kernels
    assert sum(bool(INTEGER_KERNEL.match(kernel)) for kernel in kernels) == count, kernels
