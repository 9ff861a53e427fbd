"""Single ONNX nodes, over every combination of some attributes, against ONNX Runtime."""

import itertools

import numpy as np
import onnx
import pytest

from support.onnx_oracle import assert_close, load, session


def each(**choices):
    """Gives a test every combination of the choices as `attributes`. None leaves an attribute out."""
    combinations = [
        {name: value for name, value in zip(choices, values, strict=True) if value is not None}
        for values in itertools.product(*choices.values())
    ]
    return pytest.mark.parametrize("attributes", combinations, ids=lambda c: "-".join(map(str, c.values())))


def one_node(op, inputs, opset, outputs=1, **attributes):
    """A model and its feed. The first input is fed, and the others are weights, or absent if None."""
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    tensors = [onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in zip(names, inputs, strict=True) if name]
    results = [f"y{index}" for index in range(outputs)]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op, names, results, name="subject", **attributes)],
        op,
        [onnx.helper.make_tensor_value_info("x0", tensors[0].data_type, tensors[0].dims)],
        [onnx.ValueInfoProto(name=name) for name in results],
        tensors[1:],
    )
    model = onnx.helper.make_model(graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", opset)])
    return model, {"x0": np.asarray(inputs[0])}


def run_node(op, *inputs, opset=22, **attributes):
    model, feed = one_node(op, inputs, opset, **attributes)
    return list(load(model).run(feed).values())


def check_node(op, *inputs, opset=22, **attributes):
    model, feed = one_node(op, inputs, opset, **attributes)
    for (name, got), expected in zip(load(model).run(feed).items(), session(model).run(None, feed), strict=True):
        assert_close(got, expected, name=name)
