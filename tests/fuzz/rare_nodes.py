"""One-node ONNX models for operators whose inputs are too particular to guess, and which only large tests load."""

import numpy as np

from support.onnx_oracle import parse

TYPES = {"f4": "float", "u1": "uint8", "i8": "int64"}

# Each tensor is named for its type and shape: `u1_2x4` is u8[2,4], and `f4` a scalar. The first is the model's input.
CODES = "u1_1x2x4x4, f4, u1"
CALLS = [
    "com.microsoft.BiasGelu(f4_2x4, f4_4)",
    'com.microsoft.DynamicQuantizeLSTM<hidden_size=2>(f4_3x1x2, u1_1x2x8, u1_1x2x8, "", "", "", "", "",'
    " f4_1, u1_1, f4_1, u1_1)",
    "com.microsoft.DynamicQuantizeMatMul(f4_2x4, u1_4x3, f4_3, u1_3, f4_3)",
    "com.microsoft.MatMulIntegerToFloat(u1_2x4, u1_4x3, f4, f4_3, u1, u1_3, f4_3)",
    "com.microsoft.QAttention<num_heads=2>(u1_1x3x4, u1_4x12, f4_12, f4, f4, i4_1, u1, u1)",
    "com.microsoft.QGemm<transB=1>(u1_2x4, f4, u1, u1_3x4, f4_3, u1_3, i4_3, f4, u1)",
    f"com.microsoft.QLinearAveragePool<kernel_shape=[2,2]>({CODES}, f4, u1)",
    f"com.microsoft.QLinearConcat<axis=1>(f4, u1, {CODES}, {CODES})",
    f"com.microsoft.QLinearGlobalAveragePool<channels_last=1>({CODES}, f4, u1)",
    f"com.microsoft.QLinearLeakyRelu({CODES}, f4, u1)",
    f"com.microsoft.QLinearMul({CODES}, {CODES}, f4, u1)",
    f"com.microsoft.QLinearSigmoid({CODES}, f4, u1)",
    f"com.microsoft.QLinearSoftmax<opset=13, axis=1>({CODES}, f4, u1)",
    "com.microsoft.TransposeMatMul<transA=1>(f4_4x2, f4_4x3)",
    "ai.onnx.preview.FlexAttention<score_mod=m (s) => (t) { t = Neg(s) }>(f4_1x2x3x4, f4_1x1x3x4, f4_1x1x3x4)",
    "GroupedMatMul(f4_2x4, f4_3x4x5, i8_2x1, f4_3x5)",
    "LinearAttention<q_num_heads=2, kv_num_heads=2>(f4_1x3x4, f4_1x3x4, f4_1x3x4, f4_1x2x2x2, f4_1x3x2, f4_1x3x2)",
    "MelWeightMatrix(i8, i8, i8, f4, f4)",
    f"QLinearConv<pads=[1,1,1,1]>({CODES}, u1_8x2x3x3, f4_8, u1_8, f4, u1, i4_8)",
    "RotaryEmbedding<interleaved=1>(f4_1x2x3x4, f4_5x2, f4_5x2, i8_1x3)",
]


def ones(name):
    dtype, _, sizes = name.partition("_")
    return np.ones([int(size) for size in sizes.split("x") if size], dtype)


def rare_nodes():
    for call in CALLS:
        first, *others = dict.fromkeys(name for name in call.rpartition("(")[2][:-1].split(", ") if name != '""')
        port = TYPES[first[:2]] + f"[{first[3:].replace('x', ',')}]".replace("[]", "")
        weights = {name: ones(name) for name in others}
        yield parse(f"({port} {first}) => (y) {{ y = {call} }}", 27, **weights)
