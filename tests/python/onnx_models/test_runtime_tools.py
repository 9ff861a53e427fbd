"""What ONNX Runtime's optimisers and quantisers make of small networks runs as it does there."""

import copy

import numpy as np
import onnx
import pytest
import tercel
from onnxruntime import GraphOptimizationLevel, quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_by_fusion

from support.onnx_oracle import assert_agrees, load, normal, parse, session

f32 = np.float32


def weights(**shapes):
    """Random weights that keep activations near 1."""
    made = {}
    for seed, (name, shape) in enumerate(shapes.items()):
        inputs = shape[0] if len(shape) == 2 else np.prod(shape[1:])
        made[name] = normal(*shape, seed=seed) / f32(np.sqrt(inputs))
    return made


def convolutional():
    text = """(float[2,3,16,16] x) => (float[2,10] y) {
        c1 = Conv<pads=[1,1,1,1]>(x, w1, b1)
        r1 = Relu(c1)
        p1 = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r1)
        c2 = Conv<pads=[1,1,1,1], group=8>(p1, w2, b2)
        r2 = Clip(c2, zero, six)
        c3 = Conv(r2, w3)
        r3 = LeakyRelu<alpha=0.2>(c3)
        sum = Add(r3, p1)
        squeezed = GlobalAveragePool(sum)
        c4 = Conv(squeezed, w4, b4)
        gate = HardSigmoid(c4)
        excited = Mul(sum, gate)
        s = Sigmoid(excited)
        silu = Mul(excited, s)
        both = Concat<axis=1>(silu, r2)
        p2 = AveragePool<kernel_shape=[3,3], strides=[4,4], pads=[1,1,1,1]>(both)
        flat = Flatten(p2)
        g1 = Gemm(flat, w5, b5)
        r4 = Relu(g1)
        g2 = Gemm<transB=1>(r4, w6)
        y = Softmax(g2)
    }"""
    filters = {"w1": (8, 3, 3, 3), "w2": (8, 1, 3, 3), "w3": (8, 8, 1, 1), "w4": (8, 8, 1, 1)}
    made = weights(**filters, b1=(8,), b2=(8,), b4=(8,), w5=(64, 12), b5=(12,), w6=(10, 12))
    return parse(text, zero=f32(0), six=f32(6), **made)


def encoder():
    """One layer of a transformer, as PyTorch exports it."""
    heads = "".join(
        f"""{n}0 = MatMul(n1, w{n})
            {n}1 = Add(b{n}, {n}0)
            {n}2 = Reshape({n}1, split)
            {n} = Transpose<perm={order}>({n}2)
        """
        for n, order in [("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3])]
    )
    text = f"""(float[2,6,32] x) => (float[2,6,32] y) {{
        embedded = Add(x, positions)
        n1 = LayerNormalization(embedded, g1, h1)
        {heads}
        scores = MatMul(q, k)
        scaled = Div(scores, root8)
        attention = Softmax<axis=-1>(scaled)
        mixed = MatMul(attention, v)
        back = Transpose<perm=[0,2,1,3]>(mixed)
        joined = Reshape(back, join)
        o0 = MatMul(joined, wo)
        o1 = Add(bo, o0)
        skip1 = Add(o1, n1)
        n2 = LayerNormalization(skip1, g2, h2)
        u0 = MatMul(n2, wu)
        u1 = Add(bu, u0)
        e0 = Div(u1, root2)
        e1 = Erf(e0)
        e2 = Add(e1, one)
        e3 = Mul(u1, e2)
        gelu = Mul(e3, half)
        d0 = MatMul(gelu, wd)
        d1 = Add(bd, d0)
        skip2 = Add(d1, n2)
        y = LayerNormalization(skip2, g3, h3)
    }}"""
    vectors = dict.fromkeys(["bq", "bk", "bv", "bo", "bd", "g1", "h1", "g2", "h2", "g3", "h3"], (32,))
    squares = dict.fromkeys(["wq", "wk", "wv", "wo"], (32, 32))
    made = weights(**vectors, **squares, positions=(6, 32), wu=(32, 64), bu=(64,), wd=(64, 32))
    numbers = {"root8": f32(8**0.5), "root2": f32(2**0.5), "one": f32(1), "half": f32(0.5)}
    return parse(text, split=[2, 6, 4, 8], join=[2, 6, 32], **numbers, **made)


def recurrent():
    text = '(float[5,2,8] x) => (float[5,2,2,6] y) { y = LSTM<hidden_size=6, direction="bidirectional">(x, w, r, b) }'
    return parse(text, **weights(w=(2, 24, 8), r=(2, 24, 6), b=(2, 48)))


def feeds(model):
    shape = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
    return [{"x": normal(*shape, seed=seed)} for seed in range(3)]


def assert_has(model, operators):
    assert set(operators.split()) <= {node.op_type for node in model.graph.node}


def optimised(model, folder, level=GraphOptimizationLevel.ORT_ENABLE_EXTENDED):
    session(model, level, save_as=folder / "optimised.onnx")
    return onnx.load(folder / "optimised.onnx")


def fused_encoder():
    options = FusionOptions("bert")
    options.enable_shape_inference = False
    return optimize_by_fusion(encoder(), "bert", num_heads=4, hidden_size=32, optimization_options=options).model


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, model):
        self.feeds = iter(feeds(model))

    def get_next(self):
        return next(self.feeds, None)


def quantised(model, folder, form, activations=QuantType.QUInt8, per_channel=False):
    path = folder / "quantised.onnx"
    options = {"quant_format": form, "activation_type": activations, "per_channel": per_channel}
    quantization.quantize_static(model, path, Calibration(model), **options)
    return onnx.load(path)


def with_unsigned_codes(model):
    """The same numbers, with 128 added to each signed code and zero point.

    Without VNNI, ONNX Runtime saturates sums of products at 16 bits unless the weights are unsigned.
    """
    shifted = copy.deepcopy(model)
    del shifted.graph.value_info[:]
    for tensor in shifted.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8:
            codes = onnx.numpy_helper.to_array(tensor).astype(np.int16) + 128
            tensor.CopyFrom(onnx.numpy_helper.from_array(codes.astype(np.uint8), tensor.name))
    return shifted


def assert_quantised_agrees(model):
    """Sums in another order may move a code by one, and that code moves those after it."""
    assert_agrees(model, *feeds(model), tolerance=0.02, equivalent=with_unsigned_codes(model))


@pytest.mark.parametrize(
    ("network", "operators"),
    [(convolutional, "FusedConv FusedGemm QuickGelu"), (encoder, "FusedMatMul Gelu SkipLayerNormalization")],
)
def test_optimised(tmp_path, network, operators):
    model = optimised(network(), tmp_path)
    assert_has(model, operators)
    assert_agrees(model, *feeds(model))


def test_optimised_as_a_transformer():
    model = fused_encoder()
    assert_has(model, "Attention BiasGelu SkipLayerNormalization")
    assert_agrees(model, *feeds(model))


def test_a_model_laid_out_for_one_processor_is_refused_with_advice(tmp_path):
    model = optimised(convolutional(), tmp_path, GraphOptimizationLevel.ORT_ENABLE_ALL)
    if all(node.domain != "com.microsoft.nchwc" for node in model.graph.node):
        pytest.skip("ONNX Runtime has no blocked layout for this processor")
    with pytest.raises(tercel.Error, match=r"domain com.microsoft.nchwc.*ORT_ENABLE_EXTENDED"):
        load(model)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", [QuantType.QUInt8, QuantType.QInt8, QuantType.QUInt16])
@pytest.mark.parametrize("network", [convolutional, encoder])
def test_quantised_as_qdq(tmp_path, network, activations, per_channel):
    model = quantised(network(), tmp_path, QuantFormat.QDQ, activations, per_channel)
    assert_has(model, "QuantizeLinear DequantizeLinear")
    assert_quantised_agrees(model)


QLINEAR_CONVOLUTIONAL = """QLinearConv QGemm QLinearAdd QLinearMul QLinearSigmoid QLinearLeakyRelu QLinearConcat
    QLinearAveragePool QLinearGlobalAveragePool QLinearSoftmax"""


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", [QuantType.QUInt8, QuantType.QInt8])
@pytest.mark.parametrize(
    ("network", "operators"),
    [(convolutional, QLINEAR_CONVOLUTIONAL), (encoder, "QLinearMatMul QLinearAdd QLinearSoftmax")],
    ids=["convolutional", "encoder"],
)
def test_quantised_as_operators(tmp_path, network, operators, activations, per_channel):
    model = quantised(network(), tmp_path, QuantFormat.QOperator, activations, per_channel)
    assert_has(model, operators)
    assert_quantised_agrees(model)


def test_quantised_and_then_moved_to_channels_last(tmp_path):
    model = quantised(convolutional(), tmp_path, QuantFormat.QOperator)
    model = optimised(model, tmp_path, GraphOptimizationLevel.ORT_ENABLE_ALL)
    assert any(attribute.name == "channels_last" and attribute.i for n in model.graph.node for attribute in n.attribute)
    assert_quantised_agrees(model)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("network", "plain", "fused"),
    [
        (convolutional, "DynamicQuantizeLinear ConvInteger MatMulInteger", "DynamicQuantizeMatMul"),
        (encoder, "DynamicQuantizeLinear MatMulInteger", "DynamicQuantizeMatMul MatMulIntegerToFloat"),
        (recurrent, "DynamicQuantizeLSTM", ""),
    ],
)
def test_quantised_dynamically(tmp_path, network, plain, fused, per_channel):
    quantization.quantize_dynamic(network(), tmp_path / "q.onnx", per_channel=per_channel, weight_type=QuantType.QUInt8)
    model = onnx.load(tmp_path / "q.onnx")
    for variant, operators in (model, plain), (optimised(model, tmp_path), fused):
        assert_has(variant, operators)
        assert_quantised_agrees(variant)


def test_a_fused_transformer_quantised_dynamically(tmp_path):
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(fused_encoder(), tmp_path / "q.onnx", extra_options=options)
    model = onnx.load(tmp_path / "q.onnx")
    assert_has(model, "QAttention")
    assert_quantised_agrees(model)
