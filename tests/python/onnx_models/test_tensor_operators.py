"""Recurrences, indexing, Einsum and older operator sets, in combinations that the node tests leave out."""

import numpy as np
import pytest
import tercel

from onnx_models.nodes import check_node, each, run_node
from support.arrays import floats, ints
from support.onnx_oracle import assert_close, normal

STEPS, BATCH, INPUTS, HIDDEN = 6, 4, 3, 5
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent_inputs(op, directions, lengths=None):
    width = GATES[op] * HIDDEN
    state = (directions, BATCH, HIDDEN)
    weights = [normal(directions, width, INPUTS), normal(directions, width, HIDDEN) / 2, normal(directions, 2 * width)]
    inputs = [normal(STEPS, BATCH, INPUTS), *weights, lengths, normal(*state)]
    return inputs + ([normal(*state, seed=1), normal(directions, 3 * HIDDEN)] if op == "LSTM" else [])


def check_recurrent(op, inputs, **attributes):
    check_node(op, *inputs, outputs=3 if op == "LSTM" else 2, hidden_size=HIDDEN, **attributes)


@pytest.mark.parametrize(
    ("op", "variant"),
    [("RNN", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("LSTM", {}), ("LSTM", {"input_forget": 1})],
)
@each(direction=["forward", "reverse", "bidirectional"], clip=[None, 0.8])
def test_recurrent_layers(op, variant, attributes):
    directions = 2 if attributes["direction"] == "bidirectional" else 1
    check_recurrent(op, recurrent_inputs(op, directions)[:3], opset=7, **variant, **attributes)
    for lengths in [None, np.array([6, 1, 4, 0], np.int32)]:
        check_recurrent(op, recurrent_inputs(op, directions, lengths), **variant, **attributes)


@pytest.mark.parametrize(
    ("names", "alphas", "betas"),
    [
        (["HardSigmoid", "Softsign", "Relu", "Sigmoid", "ScaledTanh", "LeakyRelu"], [0.3, 1.5, 0.1], [0.4, 0.7]),
        (["Sigmoid", "Elu", "Affine", "Sigmoid", "Softplus", "ThresholdedRelu"], [0.6, 0.5, 0.2], [0.1]),
    ],
)
def test_recurrent_activations(names, alphas, betas):
    attributes = {"activations": names, "activation_alpha": alphas, "activation_beta": betas}
    check_recurrent("LSTM", recurrent_inputs("LSTM", 2), direction="bidirectional", **attributes)


def test_batch_first_is_the_same_layer_transposed():
    inputs = recurrent_inputs("LSTM", 2, np.array([6, 1, 4, 2], np.int32))
    y, *states = run_node("LSTM", *inputs, outputs=3, direction="bidirectional")
    swapped = [x.swapaxes(0, 1) if index in (0, 5, 6) else x for index, x in enumerate(inputs)]
    results = run_node("LSTM", *swapped, outputs=3, direction="bidirectional", layout=1)
    for got, expected in zip(results, [y.transpose(2, 0, 1, 3), *(s.swapaxes(0, 1) for s in states)], strict=True):
        assert_close(got, expected)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhid,bhjd->bhij", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bchw,bkc->bkhw", [(1, 3, 4, 5), (1, 6, 3)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("ij,ik,il->jkl", [(2, 3), (2, 4), (2, 5)]),
        ("...ij, ...jk", [(3, 1, 2, 4), (5, 4, 6)]),
        ("i...,i...->...", [(3, 2, 4), (3, 4)]),
        ("ij,ij->j", [(1, 4), (3, 4)]),
        ("ijij->ji", [(3, 4, 3, 4)]),
        ("iji,k->kj", [(3, 4, 3), (2,)]),
        ("iii", [(3, 3, 3)]),
        ("bA,c", [(2, 3), (4,)]),
        (",i->i", [(), (3,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(equation, shapes):
    operands = [normal(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    [y] = run_node("Einsum", *operands, equation=equation)
    assert_close(y, np.asarray(np.einsum(equation, *operands)))


def test_gathering_by_coordinates():
    x = normal(2, 3, 4, 5)
    check_node("GatherND", x, ints([1, -1, 2], [-2, 0, -4]))
    check_node("GatherND", x, ints([[2, -1]], [[-3, 1]]), batch_dims=1)
    check_node("GatherND", x, np.arange(-3, 3).reshape(2, 3, 1), batch_dims=2)


def test_a_coordinate_cannot_spill_into_the_next_axis():
    with pytest.raises(tercel.Error, match="index 4 is out of range for an axis of size 4"):
        run_node("GatherND", normal(3, 4), ints([0, 4]))


@each(reduction=["add", "mul", "min", "max"])
def test_scattering_to_one_place_twice(attributes):
    check_node("ScatterND", normal(3, 4, 5), ints([[1, -1], [1, 3]], [[0, 0], [-1, 2]]), normal(2, 2, 5), **attributes)
    check_node("ScatterElements", normal(3, 4), ints([0, -4, 3], [1, 1, 1]), normal(2, 3), axis=-1, **attributes)


def test_scattered_means_of_integers_round_down_and_do_not_overflow():
    top = np.iinfo(np.int64).max
    [y] = run_node(
        "ScatterElements", ints(-1, top, 7), ints(0, 1, 1), ints(-2, top, top - 1), opset=29, reduction="mean"
    )
    assert y.tolist() == [-2, top - 1, 7]


def test_older_operator_sets():
    x = normal(2, 3, 4, 5)
    for op in ["Softmax", "LogSoftmax", "Hardmax"]:
        check_node(op, x, opset=11)
        check_node(op, x, opset=7, axis=2)
    for op in ["ReduceSum", "ReduceL2", "ReduceLogSumExp", "ReduceProd", "ReduceMin"]:
        check_node(op, x, opset=11, axes=[-1, 1], keepdims=0)
    for mode in ["constant", "edge", "reflect"]:
        check_node("Pad", x, opset=7, pads=[0, 0, 2, -1, 0, 1, 1, 3], mode=mode, value=1.5)
    check_node("Clip", x, opset=7, min=-0.5)
    check_node("Slice", x, opset=9, starts=[1, -3], ends=[1000, -1], axes=[1, 3])
    check_node("Split", x, opset=11, outputs=2, split=[1, 3], axis=-2)
    check_node("Squeeze", x[:1, :, :1], opset=11, axes=[-2])
    check_node("Unsqueeze", x, opset=11, axes=[-1, 0])
    check_node("TopK", x, opset=9, outputs=2, k=2, axis=1)
    check_node("Scatter", x[0, 0], ints([3, 0]), floats([7, 8]), opset=9)
    check_node("OneHot", ints([0, 2], [-1, 9]), ints(3), floats(2, 7), opset=11, axis=1)
    check_node("BatchNormalization", x, *(abs(normal(3, seed=seed)) for seed in range(4)), opset=7)
    check_node("BatchNormalization", x, *(abs(normal(3, 4, 5, seed=seed)) for seed in range(4)), opset=7, spatial=0)
    check_node("Gemm", normal(4, 3), normal(5, 4), normal(3, 1), opset=7, transA=1, transB=1, alpha=0.5, beta=2.0)


def test_normalisations_of_other_ranks():
    for x in [normal(2, 6, 5), normal(2, 6, 3, 4, 2)]:
        check_node("InstanceNormalization", x, normal(6), normal(6, seed=1))
        check_node("GroupNormalization", x, normal(6), normal(6, seed=1), opset=21, num_groups=3)
        check_node("LayerNormalization", x, normal(*x.shape[1:]), outputs=3, axis=1)
        check_node("LpNormalization", x, opset=17, axis=1, p=1)


@pytest.mark.parametrize("length", [5, 6, 7, 10])
def test_fourier_transforms_of_other_lengths(length):
    pairs = normal(2, 7, 3, 2)
    numbers = pairs[..., 0] + 1j * pairs[..., 1]
    for transform, x, given, attributes in [
        (np.fft.fft, pairs, numbers, {}),
        (np.fft.ifft, pairs, numbers, {"inverse": 1}),
        (np.fft.rfft, pairs[..., :1], numbers.real, {"onesided": 1}),
        (np.fft.irfft, pairs, numbers, {"inverse": 1, "onesided": 1}),
    ]:
        expected = transform(given, length, axis=1)
        parts = [expected.real, expected.imag] if np.iscomplexobj(expected) else [expected]
        [y] = run_node("DFT", x, np.int64(length), np.int64(1), **attributes)
        assert_close(y, np.stack(parts, -1).astype(np.float32))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("ScatterND", [ints([0]), normal(2, 4)], {}, "do not suit"),
        ("Einsum", [], {"equation": "ij,jk"}, "not for 1 operands"),
        ("Einsum", [], {"equation": "ii"}, "should have size 3"),
        ("Einsum", [], {"equation": "ij->k"}, "is in no operand"),
        ("Einsum", [], {"equation": "i.j"}, "more than letters"),
        ("RNN", [normal(1, 2, 4), normal(1, 2, 2)], {"activations": ["Cube"]}, "'Cube' is unknown"),
        ("LSTM", [normal(1, 8, 4), normal(1, 8, 2)], {"direction": "bidirectional"}, "not for 2 directions"),
    ],
)
def test_nonsense_is_refused(op, inputs, attributes, message):
    with pytest.raises(tercel.Error, match=f"'subject'.*{message}"):
        run_node(op, normal(3, 4), *inputs, **attributes)
