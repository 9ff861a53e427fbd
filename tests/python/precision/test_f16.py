"""The precision f16 on the CPU, and each interface's way of asking for it."""

import ctypes as c
import platform

import numpy as np
import onnx
import pytest
import tercel
from numpy.testing import assert_array_equal

from support import ie_api as ie
from support.onnx_oracle import assert_close, normal, parse
from support.ort_api import call, code_of, make
from support.quantized_models import kernels_in

#: Elsewhere Tercel may find that f32 is as quick.
SURELY_NARROWS = platform.machine() == "x86_64"
FAST_MATH = "mlas.enable_gemm_fastmath_arm64_bfloat16"
X = normal(1, 3, 12, 12)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Its channels fill no vector, and its last product spends its time on fetching weights."""
    graph = """(float[1,3,12,12] data) => (float[1,67,12,12] features, float[1,131] out) {
        first = Conv<pads = [1, 1, 1, 1]>(data, narrow)
        positive = Relu(first)
        features = Conv<pads = [1, 1, 1, 1]>(positive, wide)
        pooled = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(features)
        row = Flatten(pooled)
        out = MatMul(row, matrix)
    }"""
    weights = {"narrow": normal(65, 3, 3, 3) / 5, "wide": normal(67, 65, 3, 3) / 24, "matrix": normal(603, 131) / 24}
    path = tmp_path_factory.mktemp("f16") / "model.onnx"
    onnx.save(parse(graph, **weights), path)
    return path


def run(path, x=X, threads=1, **options):
    return tercel.Model(path, threads, **options).run({"data": x})


@pytest.fixture(scope="module")
def results(path):
    """The output `out` in each precision. They differ, so equal bits tell which one an interface chose."""
    results = {precision: run(path, precision=precision)["out"] for precision in ("f32", "f16")}
    assert (results["f16"] != results["f32"]).any() or not SURELY_NARROWS
    return results


@pytest.mark.parametrize("size", [0, 1e-25, 1, 1e30])
def test_inputs_of_any_size_keep_their_digits(path, size):
    x = X * np.float32(size)
    expected = run(path, x, device="reference")
    for name, got in run(path, x, precision="f16").items():
        assert_close(got, expected[name], 1e-2, name)


@pytest.mark.parametrize("outlier", [np.nan, np.inf, -np.inf, 1e30])
def test_an_outlier_reaches_only_the_results_that_depend_on_it(path, outlier):
    x = X.copy()
    x[0, 1, 0, 0] = outlier
    got, expected = (run(path, x, precision=precision)["features"] for precision in ("f16", "f32"))
    assert_array_equal(np.isfinite(got), np.isfinite(expected))
    assert_close(got[..., 3:], expected[..., 3:], 1e-2)
    assert_close(got[..., 3:, :], expected[..., 3:, :], 1e-2)


def test_bits_do_not_depend_on_the_threads(path):
    alone, together = (run(path, threads=threads, precision="f16") for threads in (1, 2))
    for name, expected in alone.items():
        assert_array_equal(together[name], expected, name)


def test_the_default_is_f32(path, results):
    assert_array_equal(run(path)["out"], results["f32"])


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_the_command(cli, folder, path, results, precision):
    np.save("x.npy", X)
    cli("run", path, "--input", "data=x.npy", "--output-dir", "results", "--precision", precision)
    assert_array_equal(np.load("results/1.npy"), results[precision])


def test_inspect_marks_the_products_after_the_first(cli, path):
    def marks(*arguments):
        kernels = kernels_in(cli("inspect", path, "--steps", *arguments).stdout)
        return [kernel.startswith("i16 ") for kernel in kernels if "conv" in kernel or "winograd" in kernel]

    assert marks() == [False] * 3
    first, _, last = marks("--precision", "f16")
    assert not first
    assert last or not SURELY_NARROWS


@ie.tercel_only
@pytest.mark.parametrize(
    ("settings", "precision"),
    [
        ({}, "f32"),
        ({"INFERENCE_PRECISION_HINT": "f32"}, "f32"),
        ({"INFERENCE_PRECISION_HINT": "f16"}, "f16"),
        ({"INFERENCE_PRECISION_HINT": "bf16"}, "f16"),
        ({"ENFORCE_BF16": "YES"}, "f16"),
        ({"ENFORCE_BF16": "NO"}, "f32"),
    ],
)
def test_openvinos_hints(path, results, settings, precision):
    assert_array_equal(ie.read(path).request(**settings).run(X), results[precision])


EACH_ENTRY = pytest.mark.parametrize(("entry", "precision"), [(None, "f32"), ("0", "f32"), ("1", "f16")])


@EACH_ENTRY
def test_the_config_entry_of_an_inference_session(path, results, entry, precision):
    options = tercel.SessionOptions()
    if entry:
        options.add_session_config_entry(FAST_MATH, entry)
    (got,) = tercel.InferenceSession(path, options).run(["out"], {"data": X})
    assert_array_equal(got, results[precision])


@EACH_ENTRY
def test_the_config_entry_of_onnx_runtimes_c_api(stack, path, results, entry, precision):
    def owned(kind, maker, *arguments):
        made = make(maker, *arguments)
        stack.callback(call, f"Release{kind}", made)
        return made

    env, options = owned("Env", "CreateEnv", 2, b"test"), owned("SessionOptions", "CreateSessionOptions")
    if entry:
        assert code_of(call("AddSessionConfigEntry", options, FAST_MATH.encode(), entry.encode())) == 0
    session = owned("Session", "CreateSession", env, bytes(path), options)
    memory = owned("MemoryInfo", "CreateCpuMemoryInfo", 0, 0)

    def value_around(array):
        description = array.ctypes.data, array.nbytes, array.ctypes.shape, array.ndim, onnx.TensorProto.FLOAT
        return c.byref(owned("Value", "CreateTensorWithDataAsOrtValue", memory, *description))

    got = np.zeros_like(results[precision])
    inputs = c.byref(c.c_char_p(b"data")), value_around(X), 1
    assert code_of(call("Run", session, None, *inputs, c.byref(c.c_char_p(b"out")), 1, value_around(got))) == 0
    assert_array_equal(got, results[precision])
