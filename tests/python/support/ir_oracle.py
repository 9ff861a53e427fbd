"""Writing small IR models with OpenVINO, and comparing Tercel's results for them with its own."""

import os

# Importing OpenVINO would otherwise report to Intel, so tests take it from this module.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import numpy as np
import openvino as ov
import openvino.opset16 as op
import tercel
from openvino.utils.node_factory import NodeFactory

from support.onnx_oracle import assert_close

CORE = ov.Core()


def reference(path, shapes=None):
    """Gives a function from a feed to OpenVINO's outputs by name, computed in f32."""
    model = CORE.read_model(path)
    if shapes:
        model.reshape(shapes)
    # Its integer kernels for quantised models round differently from what the file says.
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "LP_TRANSFORMS_MODE": False}
    compiled = CORE.compile_model(model, "CPU", options)
    return lambda feed: list(compiled(feed).values())


def layer(kind, opset, *inputs, **attributes):
    """A layer as the file has it. Inputs that are not nodes become constants."""
    outputs = [x if isinstance(x, ov.Node | ov.Output) else op.constant(np.asarray(x)) for x in inputs]
    return NodeFactory(f"opset{opset}").create(kind, outputs, attributes)


def save(folder, build, *arrays, half=False, dynamic=False):
    """`build` takes an input x0, x1 ... like each array, and gives a node or a list of outputs."""
    inputs = [
        op.parameter([-1] * array.ndim if dynamic else array.shape, array.dtype, name=f"x{index}")
        for index, array in enumerate(arrays)
    ]
    built = build(*inputs)
    path = folder / "model.xml"
    ov.save_model(ov.Model(built if isinstance(built, list) else built.outputs(), inputs), path, compress_to_fp16=half)
    return path


def feed_of(*arrays):
    return {f"x{index}": np.asarray(array) for index, array in enumerate(arrays)}


def assert_agrees(path, *feeds, tolerance=1e-5, shapes=None):
    """Runs one loaded model on each feed in turn, and gives the last outputs."""
    ours, theirs = tercel.Model(path, shapes=shapes), reference(path, shapes)
    for feed in feeds:
        outputs = ours.run(feed)
        for (name, got), expected in zip(outputs.items(), theirs(feed), strict=True):
            assert_close(got, expected, tolerance, name)
    return list(outputs.values())
