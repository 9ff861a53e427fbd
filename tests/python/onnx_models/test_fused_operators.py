"""Quantised and com.microsoft operators one at a time, with the attributes and inputs that whole networks leave out."""

import re

import numpy as np
import pytest
import tercel
from onnx import helper

from support.onnx_oracle import assert_agrees, assert_close, load, normal, parse

f32, i32, u8, i8 = np.float32, np.int32, np.uint8, np.int8


def codes(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def one_node(call, inputs):
    """`call` is "outputs = Operator<attributes>". The first input is fed and the rest are weights; None is absent."""
    names = ["" if value is None else f"in{index}" for index, value in enumerate(inputs)]
    given = {name: value for name, value in zip(names[1:], inputs[1:], strict=True) if name}
    outputs = re.findall(r"\w+", call.split("=")[0])
    model = parse(f"() => ({', '.join(outputs)}) {{ {call}({', '.join(names)}) }}", 21, **given)
    data_type = helper.np_dtype_to_tensor_dtype(inputs[0].dtype)
    model.graph.input.append(helper.make_tensor_value_info("in0", data_type, inputs[0].shape))
    return model, {"in0": inputs[0]}


def check(call, *inputs, tolerance=1e-5):
    assert_agrees(*one_node(call, inputs), tolerance=tolerance)


def run(call, *inputs):
    model, feed = one_node(call, inputs)
    return load(model).run(feed)["y"]


# Rounding


@pytest.mark.parametrize(("zero", "expected"), [(u8(1), [0, 0, 1, 1, 3, 3, 255]), (i8(1), [-128, -1, 1, 1, 3, 3, 127])])
def test_ties_round_to_even_before_the_zero_point_is_added(zero, expected):
    x = f32([-1e9, -3, -1, 1, 3, 5, np.inf])
    assert run("y = QuantizeLinear", x, f32(2), zero).tolist() == expected


def test_codes_stay_rounded_and_saturated_between_operators():
    text = """(float[1,2,4,4] x) => (y) {
        q = QuantizeLinear(x, scale, zero)
        pooled = MaxPool<kernel_shape=[2,2], pads=[1,1,0,0]>(q)
        moved = Transpose<perm=[0,2,3,1]>(pooled)
        y = DequantizeLinear(moved, scale, zero)
    }"""
    assert_agrees(parse(text, scale=f32(0.01), zero=i8(-20)), {"x": normal(1, 2, 4, 4)}, tolerance=0)


def test_integer_sums_are_exact():
    check(
        "y = ConvInteger<pads=[1,1,1,1], strides=[2,2]>", codes(u8, 1, 8, 9, 9), codes(u8, 4, 8, 3, 3), u8(100), u8(7)
    )
    # ONNX Runtime saturates this one on a processor without VNNI.
    a, b, b_zeros = codes(u8, 2, 5, 200), codes(i8, 200, 7), codes(i8, 7)
    assert_close(run("y = MatMulInteger", a, b, u8(3), b_zeros), (a.astype(i32) - 3) @ (b.astype(i32) - b_zeros))


def test_qlinear_add_rounds_ties_to_even():
    a, b, scale = codes(u8, 500), codes(u8, 500, seed=1), f32(0.0137)
    got = run("y = com.microsoft.QLinearAdd", a, scale, u8(0), b, scale, None, 2 * scale, u8(0))
    np.testing.assert_array_equal(got, np.round(a / 2 + b / 2))


def test_qlinear_where():
    inputs = codes(u8, 4, 5), f32(0.1), u8(9), codes(u8, 5, seed=1), f32(0.23), u8(130), f32(0.17), u8(60)
    check("y = com.microsoft.QLinearWhere", normal(4, 5) > 0, *inputs)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero_points", [False, True])
def test_matmul_nbits(bits, zero_points):
    zeros = codes(u8, 5, -(-3 * bits // 8)) if zero_points else None
    call = f"y = com.microsoft.MatMulNBits<K=40, N=5, bits={bits}, block_size=16>"
    check(call, normal(2, 3, 40), codes(u8, 5, 3, 2 * bits), normal(5, 3), zeros, None, normal(5))


# Fused operators


@pytest.mark.parametrize(
    "activation",
    [
        '"Tanh"',
        '"LeakyRelu", activation_params=[0.3]',
        '"Clip", activation_params=[-0.5, 2.0]',
        '"HardSigmoid", activation_params=[0.1, 0.4]',
    ],
)
def test_fused_conv_adds_before_it_activates(activation):
    inputs = normal(1, 3, 6, 6), normal(4, 3, 3, 3) / 3, normal(4), normal(1, 4, 4, 4)
    check(f"y = com.microsoft.FusedConv<activation={activation}>", *inputs)


def test_fused_gemm():
    call = 'y = com.microsoft.FusedGemm<transA=1, alpha=0.5, activation="LeakyRelu", activation_alpha=0.3>'
    check(call, normal(4, 3), normal(4, 5), normal(5))


@pytest.mark.parametrize(
    ("attributes", "a", "b"),
    [
        ("transA=1, alpha=0.5", (2, 4, 3), (4, 5)),
        ("transB=1", (4,), (2, 5, 4)),
        ("transBatchA=1", (3, 2, 6, 4), (2, 6, 4, 5)),
        ("transBatchB=1, transB=1", (2, 6, 3, 4), (5, 2, 6, 4)),
    ],
)
def test_fused_matmul(attributes, a, b):
    check(f"y = com.microsoft.FusedMatMul<{attributes}>", normal(*a), normal(*b))


def test_gelu_and_its_kin():
    check("y = com.microsoft.FastGelu", normal(3, 8), normal(8))
    check("y = com.microsoft.FastGelu", normal(3, 8))
    check("y = com.microsoft.QuickGelu", normal(3, 8))


def test_normalisations():
    x, skip, scale, bias = normal(2, 3, 8), normal(3, 8), normal(8), normal(8, seed=1)
    check("y, , , sum = com.microsoft.SkipLayerNormalization", x, skip, scale, bias, -scale)
    check("y, , , sum = com.microsoft.SkipSimplifiedLayerNormalization", x, skip, scale, bias)
    check("y = SimplifiedLayerNormalization<axis=-1, epsilon=0.1>", x, scale)


def test_embed_layer_normalization():
    words, segments, mask = i32([[1, 4, 2], [0, 3, 3]]), i32([[0, 0, 1], [0, 1, 1]]), i32([[1, 1, 1], [1, 1, 0]])
    tables = normal(5, 8), normal(4, 8), normal(2, 8), normal(8), normal(8, seed=1)
    check("y, lengths, sum = com.microsoft.EmbedLayerNormalization", words, segments, *tables, mask)

    shapes = [table.shape for table in tables]
    quantised = *(codes(u8, *shape) for shape in shapes), mask, *[f32(0.01)] * 5, *u8([128, 100, 90, 3, 120])
    check("y, lengths = com.microsoft.QEmbedLayerNormalization", words, segments, *quantised)


MASKS = {
    "none": None,
    "ends": i32([5, 3]),
    "ends and starts": i32([5, 4, 1, 0]),
    "keys": i32([[1, 1, 0, 1, 1], [1, 1, 1, 0, 0]]),
    "queries and keys": i32(normal(2, 5, 5) > -0.5) | np.eye(5, dtype=i32),
}


@pytest.mark.parametrize("mask", MASKS)
def test_attention(mask):
    call = "y = com.microsoft.Attention<num_heads=2, qkv_hidden_sizes=[8,8,4], scale=0.2>"
    check(call, normal(2, 5, 6), normal(6, 20), normal(20), MASKS[mask], None, normal(1, 2, 5, 5))


def test_causal_attention():
    check("y = com.microsoft.Attention<num_heads=2, unidirectional=1>", normal(2, 5, 8), normal(8, 24), normal(24))


@pytest.mark.parametrize("mask", ["none", "keys"])
def test_multi_head_attention(mask):
    inputs = normal(2, 3, 8), normal(2, 5, 8), normal(2, 5, 4), normal(20), MASKS[mask], normal(2, 2, 3, 5)
    check("y = com.microsoft.MultiHeadAttention<num_heads=2>", *inputs)


def test_attention_with_a_cache_is_refused():
    inputs = normal(2, 5, 8), normal(8, 24), normal(24), None, normal(2, 2, 2, 3, 4)
    with pytest.raises(tercel.Error, match="past and present state"):
        run("y = com.microsoft.Attention<num_heads=2>", *inputs)


def test_grid_sample():
    call = 'y = com.microsoft.GridSample<mode="bilinear", padding_mode="border", align_corners=1>'
    check(call, normal(1, 2, 4, 5), normal(1, 3, 3, 2))


def test_nhwc_max_pool():
    check("y = com.microsoft.NhwcMaxPool<kernel_shape=[3,2], strides=[2,1], pads=[1,0,1,1]>", codes(i8, 1, 6, 5, 3))


# ONNX Runtime has these on GPUs only, so they are compared with the standard operators that they stand for.


def test_nhwc_conv():
    x, w, b = normal(1, 3, 6, 5), normal(4, 3, 3, 2), normal(4)
    last = (0, 2, 3, 1)
    got = run("y = com.microsoft.NhwcConv<strides=[2,1]>", x.transpose(last), w.transpose(last), b)
    assert_close(got, run("y = Conv<strides=[2,1]>", x, w, b).transpose(last))


def test_bias_add_and_split_gelu():
    x, bias, skip = normal(2, 3, 8), normal(8), normal(2, 3, 8, seed=1)
    assert_close(run("y = com.microsoft.BiasAdd", x, bias, skip), x + bias + skip)
    value, gate = np.split(x + bias, 2, axis=-1)
    assert_close(run("y = com.microsoft.BiasSplitGelu", x, bias), value * run("y = Gelu", gate))


def test_group_norm():
    x, scale, bias = normal(2, 6, 4, 5), normal(6), normal(6, seed=1)
    expected = run("y = GroupNormalization<num_groups=3>", x, scale, bias)
    assert_close(run("y = com.microsoft.GroupNorm<groups=3, activation=0, channels_last=0>", x, scale, bias), expected)
    got = run("y = com.microsoft.GroupNorm<groups=3, activation=1>", x.transpose(0, 2, 3, 1), scale, bias)
    assert_close(got.transpose(0, 3, 1, 2), expected / (1 + np.exp(-expected)))
