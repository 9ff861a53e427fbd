"""Writing small ONNX models, and comparing Tercel's results for them with ONNX Runtime's."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
import tercel

ort.set_default_logger_severity(3)


def parse(text, opset=18, ir_version=10, **weights):
    """`text` is a graph, and perhaps functions in the domain `local`, in ONNX's text syntax."""
    domains = f'"": {opset}, "com.microsoft": 1, "local": 1'
    model = onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: [{domains}]> test {text}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items())
    return model


def load(model, **options):
    return tercel.Model(model.SerializeToString(), **options)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def session(model, level=ort.GraphOptimizationLevel.ORT_DISABLE_ALL, save_as=""):
    options = ort.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(save_as)
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def assert_close(got, expected, tolerance=1e-5, name=""):
    """Floats may be off by `tolerance` times the largest magnitude. All else must be equal."""
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), name
    if expected.dtype.kind == "f":
        bound = tolerance * float(np.abs(expected).max(initial=0))
        np.testing.assert_allclose(got, expected, rtol=0, atol=bound, err_msg=name)
    else:
        np.testing.assert_array_equal(got, expected, err_msg=name)


def assert_agrees(model, *feeds, tolerance=1e-5, equivalent=None):
    """Runs one loaded model on each feed in turn, so that a plan kept for one shows if it is wrong for the next.

    ONNX Runtime runs `equivalent` instead, if there is one.
    """
    ours, theirs = load(model), session(equivalent or model)
    for feed in feeds:
        feed = {name: np.asarray(value) for name, value in feed.items()}
        for (name, got), expected in zip(ours.run(feed).items(), theirs.run(None, feed), strict=True):
            assert_close(got, expected, tolerance, name)
