"""Operators that ONNX has dropped, and MMDeploy's names for ones that it has since gained."""

import onnx
import pytest
import tercel

from support.onnx_oracle import assert_agrees, load, normal, parse

X = {"x": normal(2, 4, 7, 8)}


def graph(body, opset=19, **weights):
    model = parse(f"(float[2,4,7,8] x) => (float[?,?,?,?] y) {{ {body} }}", opset, **weights)
    if "mmdeploy" in body:
        model.opset_import.append(onnx.helper.make_opsetid("mmdeploy", 1))
    return model


@pytest.mark.parametrize(
    "call",
    [
        "ImageScaler<scale=0.5, bias=[1.0, -2.0, 3.0, 0.0]>(x)",
        "Crop<border=[1, 2, 3, 0]>(x)",
        "Crop<border=[3, 1, 0, 0], scale=[2, 4]>(x)",
        "Affine<alpha=10.0, beta=1.0>(x)",
        "ScaledTanh<alpha=2.0, beta=0.5>(x)",
        "ParametricSoftplus<alpha=2.0, beta=0.5>(x)",
        "DynamicSlice(x, starts, ends, axes)",
        "MeanVarianceNormalization<across_channels=0, normalize_variance=1>(x)",
        "MeanVarianceNormalization<across_channels=1, normalize_variance=1>(x)",
        "MeanVarianceNormalization<across_channels=0, normalize_variance=0>(x)",
    ],
)
def test_dropped_operators(call):
    assert_agrees(graph(f"y = {call}", 7, starts=[1, -3], ends=[3, 99], axes=[1, 3]), X)


@pytest.mark.parametrize(("number", "mode"), list(enumerate(["bilinear", "nearest", "bicubic"])))
@pytest.mark.parametrize(("padding", "outside"), list(enumerate(["zeros", "border", "reflection"])))
def test_grid_sampler(number, mode, padding, outside):
    grid, corners = normal(2, 3, 5, 2) / 2, (number + padding) % 2
    alias = f"mmdeploy.grid_sampler<interpolation_mode={number}, padding_mode={padding}, align_corners={corners}>"
    standard = f'GridSample<mode="{mode}", padding_mode="{outside}", align_corners={corners}>'
    assert_agrees(graph(f"y = {alias}(x, g)", g=grid), X, equivalent=graph(f"y = {standard}(x, g)", g=grid))


@pytest.mark.parametrize(
    ("name", "padding", "operands", "standard_operands"),
    [
        ("MMCVDeformConv2d", "2, 2, 1, 1", "x, o, w", "x, w, o"),
        ("MMCVModulatedDeformConv2d", "2, 1", "x, o, m, w, b", "x, w, o, b, m"),
        ("MMCVModulatedDeformConv2d", "2, 1", "x, o, m, w", 'x, w, o, "", m'),
    ],
)
def test_deformable_convolutions(name, padding, operands, standard_operands):
    weights = {"w": normal(6, 4, 3, 3), "o": normal(2, 36, 7, 4), "m": normal(2, 18, 7, 4), "b": normal(6)}
    alias = f"mmdeploy.{name}<stride=[1, 2], padding=[{padding}], dilation=[2, 1], groups=1, deform_groups=2>"
    standard = "DeformConv<strides=[1, 2], pads=[2, 1, 2, 1], dilations=[2, 1], offset_group=2>"
    equivalent = graph(f"y = {standard}({standard_operands})", **weights)
    assert_agrees(graph(f"y = {alias}({operands})", **weights), X, equivalent=equivalent)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("ImageScaler<bias=[1.0]>(x)", "1 biases do not suit"),
        ("Crop<border=[1, 1]>(x)", "a border of four numbers"),
        ("Crop<border=[5, 0, 4, 0]>(x)", "the border .* does not fit"),
        ("Crop<border=[5, 0, 0, 0], scale=[1, 4]>(x)", "the scale .* does not fit"),
        ("mmdeploy.grid_sampler<padding_mode=3>(x, x)", "'padding_mode' has the unknown value 3"),
    ],
)
def test_wrong_attributes(call, message):
    with pytest.raises(tercel.Error, match=message):
        load(graph(f"y = {call}"))
