"""The Python module."""

import ast
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import MappingProxyType

import numpy as np
import onnx
import pytest
import tercel
import tomllib
from numpy.testing import assert_array_equal

from support.arrays import counting
from support.paths import ROOT
from support.text_models import ARITHMETIC, DTYPES, NOT_MODELS, WRONG_INPUTS, A, B, identity, model


@pytest.fixture(scope="module")
def arithmetic():
    return tercel.Model(ARITHMETIC)


def test_outputs_come_in_the_models_order(arithmetic):
    outputs = arithmetic.run(MappingProxyType({"b": B, "a": A}))
    assert list(outputs) == ["sum", "product"]
    assert_array_equal(outputs["sum"], A + B, strict=True)
    assert_array_equal(outputs["product"], A * B, strict=True)


def test_ports_and_metadata(arithmetic):
    assert [(p.name, p.dtype, p.shape) for p in arithmetic.inputs] == [("a", "f4", (None, 3)), ("b", "f4", (3,))]
    assert [(p.name, p.shape) for p in arithmetic.outputs] == [("sum", (None, 3)), ("product", (None, 3))]
    assert repr(arithmetic.inputs[0]) == "<Port 'a' f32[?,3]>"
    assert arithmetic.metadata["author"] == "nobody"
    assert tercel.Model(ARITHMETIC, threads=1).threads == 1


def test_a_size_that_is_only_capped_stays_dynamic():
    bounds = "start = Constant<value_ints=[0]>() end = Constant<value_ints=[100]>() axis = Constant<value_ints=[1]>()"
    capped = model(f"(float[1,N] x) => (float[1,M] y) {{ {bounds} y = Slice(x, start, end, axis) }}")
    assert tercel.Model(capped).outputs[0].shape == (1, None)


def test_shapes_replace_those_of_the_file():
    assert tercel.Model(ARITHMETIC, shapes={"a": (5, 3)}).outputs[0].shape == (5, 3)
    assert tercel.Model(identity("f4", (2, 3)), shapes={"x": [None, 4]}).outputs[0].shape == (None, 4)


@pytest.mark.parametrize("form", [str, Path])
def test_a_file_may_change_after_loading(tmp_path, form):
    path = tmp_path / "mod\udce8le \xe9.onnx"
    path.write_bytes(model("(float[3] x) => (float[3] y) <float[3] w = {1, 2, 3}> { y = Add(x, w) }"))
    loaded = tercel.Model(form(path))
    path.write_bytes(b"")
    assert loaded.run({"x": B})["y"].tolist() == [2, 12, 103]


@pytest.mark.parametrize("left", [b"", bytes(12)], ids=["truncated", "overwritten"])
def test_external_weights_may_change_after_loading(tmp_path, left):
    proto = onnx.load_from_string(model("(float[N,3] x) => (float[N,3] y) { y = Add(x, w) }"))
    proto.graph.initializer.append(onnx.numpy_helper.from_array(B, "w"))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    assert (tmp_path / "weights").read_bytes() == B.tobytes()
    loaded = tercel.Model(tmp_path / "m.onnx")
    (tmp_path / "weights").write_bytes(left)
    assert_array_equal(loaded.run({"x": A})["y"], A + B)


@pytest.mark.parametrize("form", [lambda data: data, memoryview], ids=["bytearray", "memoryview"])
def test_bytes_may_change_after_loading(form):
    data = bytearray(ARITHMETIC)
    loaded = tercel.Model(form(data))
    data[:] = bytes(len(data))
    assert_array_equal(loaded.run({"a": A, "b": B})["sum"], A + B)


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)], ids=str)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_type_crosses_both_ways(dtype, shape):
    loaded = tercel.Model(identity(dtype, ["?"] * len(shape)))
    x = counting(shape, dtype)
    y = loaded.run({"x": x})["y"]
    assert (type(y), y.dtype, y.shape, y.tobytes()) == (np.ndarray, dtype, shape, x.tobytes())
    assert loaded.inputs[0].dtype == dtype


@pytest.mark.parametrize(
    "scalar", [np.float32(2.5), np.float16(2.5), np.bool_(True), np.longlong(-7), 7, 2.5], ids=repr
)
def test_scalars(scalar):
    assert tercel.Model(identity(np.asarray(scalar).dtype, ())).run({"x": scalar})["y"] == scalar


@pytest.mark.parametrize(
    "a",
    [
        pytest.param(np.asfortranarray(A), id="fortran"),
        pytest.param(A[::-1, ::-1], id="reversed"),
        pytest.param(counting((4, 6))[::2, ::2], id="strided"),
        pytest.param(np.broadcast_to(B, (2, 3)), id="broadcast"),
        pytest.param(A.astype(">f4"), id="big-endian"),
        pytest.param(np.frombuffer(b"." + A.tobytes(), "f4", offset=1).reshape(2, 3), id="misaligned"),
    ],
)
def test_any_memory_layout(arithmetic, a):
    assert_array_equal(arithmetic.run({"a": a, "b": B})["sum"], a + B)


@pytest.mark.parametrize("writeable", [True, False])
def test_contiguous_arrays_are_not_copied(arithmetic, writeable):
    def most_that_numpy_allocates(a):
        tracemalloc.start()
        arithmetic.run({"a": a, "b": B})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    a = np.ones((100_000, 3), "f4")
    a.flags.writeable = writeable
    assert most_that_numpy_allocates(a) < a.nbytes / 10
    assert most_that_numpy_allocates(a[::-1]) >= a.nbytes


def test_outputs_belong_to_the_caller():
    graph = "(float[3] x) => (float[3] y, float[3] twin, float[3] w) <float[3] k = {1, 2, 3}>"
    loaded = tercel.Model(model(graph + "{ y = Identity(x) twin = Identity(y) w = Identity(k) }"))
    x = B.copy()
    first = loaded.run({"x": x})
    first["y"][:] = first["w"][:] = -1
    second = loaded.run({"x": 2 * x})
    del loaded
    assert x.tolist() == first["twin"].tolist() == [1, 10, 100]
    assert first["y"].tolist() == [-1, -1, -1]
    assert second["w"].tolist() == [1, 2, 3]


def test_a_run_keeps_no_reference_to_its_inputs(arithmetic):
    a = A.copy()
    before = sys.getrefcount(a)
    arithmetic.run({"a": a, "b": B})
    with pytest.raises(tercel.Error):
        arithmetic.run({"a": a, "b": "text"})
    assert sys.getrefcount(a) == before


def test_threads_share_a_model(arithmetic):
    def is_right(seed):
        a = np.random.default_rng(seed).random((1 + seed % 7 * 3000, 3), "f4")
        return np.array_equal(arithmetic.run({"a": a, "b": B})["product"], a * B)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, range(200)))


def test_a_run_releases_the_gil(arithmetic):
    inputs = {"a": np.ones((100_000, 3), "f4"), "b": B}
    go, ticks = threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ticks.append(1)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The other thread now runs only if this one lets go.
    try:
        other.start()
        go.set()
        other_ran = any(arithmetic.run(inputs) and ticks for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert other_ran


def test_ml_dtypes_is_imported_only_for_bf16(tmp_path):
    path = tmp_path / "cast.onnx"
    path.write_bytes(model("(float x) => (bfloat16 y) { y = Cast<to=16>(x) }"))
    script = """
import sys, numpy, tercel
model = tercel.Model(sys.argv[1])
print("ml_dtypes" in sys.modules, model.run({"x": numpy.float32(3)})["y"].dtype)
"""
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "False bfloat16\n"


@pytest.mark.parametrize(("content", "message"), NOT_MODELS.values(), ids=NOT_MODELS)
def test_what_is_not_a_model(content, message):
    with pytest.raises(tercel.Error, match=message):
        tercel.Model(content)


def test_a_missing_file_is_named_even_if_its_name_is_not_utf8(tmp_path):
    with pytest.raises(tercel.Error, match=r"mod\udce8le\.onnx"):
        tercel.Model(tmp_path / "mod\udce8le.onnx")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"threads": -1}, "threads"), ({"device": "abacus"}, "abacus"), ({"shapes": {"c": [1]}}, "'c'")],
)
def test_wrong_options(options, message):
    with pytest.raises(tercel.Error, match=message):
        tercel.Model(ARITHMETIC, **options)


@pytest.mark.parametrize(("inputs", "message"), WRONG_INPUTS.values(), ids=WRONG_INPUTS)
def test_wrong_inputs_leave_the_model_usable(arithmetic, inputs, message):
    arithmetic.run({"a": A, "b": B})
    with pytest.raises(tercel.Error, match=message):
        arithmetic.run(inputs)
    assert_array_equal(arithmetic.run({"a": A, "b": B})["sum"], A + B)


def test_wrong_python_types(arithmetic):
    with pytest.raises(TypeError, match="path, ONNX bytes or"):
        tercel.Model(42)
    with pytest.raises(TypeError, match="strings"):
        arithmetic.run({0: A})
    for inputs in [A, [A, B]]:
        with pytest.raises(TypeError, match=r"[Mm]apping"):
            arithmetic.run(inputs)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"threads": 1.5}, TypeError, "threads is an integer, not 1.5"),
        ({"threads": 2**40}, tercel.Error, "threads cannot be 1099511627776"),
        ({"device": 0}, TypeError, "device is a string, not 0"),
        ({"memory_limit": 1e9}, TypeError, "memory_limit is an integer, not 1000000000.0"),
        ({"gpu_memory_limit": -1}, tercel.Error, "gpu_memory_limit cannot be -1"),
        ({"shapes": (2, 3)}, TypeError, "shapes is a mapping of names to sequences"),
        ({"shapes": {"a": 3}}, TypeError, "shapes is a mapping of names to sequences"),
        ({"shapes": {"a": ("N", 3)}}, TypeError, "a size of 'a' is an integer, not 'N'"),
    ],
)
def test_an_option_that_cannot_be_passed_on_is_named(options, error, message):
    with pytest.raises(error, match=message):
        tercel.Model(ARITHMETIC, **options)


def test_the_version_is_the_packages():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert tercel.__version__ == project["version"]


@pytest.mark.parametrize("name", ["Model", "Port"])
def test_the_stubs_list_every_member(name):
    stubs = ast.parse(Path(tercel.__file__).with_name("_core.pyi").read_text())
    (declared,) = (node for node in stubs.body if getattr(node, "name", "") == name)
    members = {member for member in vars(getattr(tercel._core, name)) if not member.startswith("__")}
    assert {member.name for member in declared.body} - {"__init__"} == members


def test_a_url_that_is_given_for_a_model_keeps_its_secret():
    with pytest.raises(tercel.Error, match=r"m.onnx\?jwt=\*\*\*") as refusal:
        tercel.Model("http://127.0.0.1/m.onnx?jwt=hunter2")
    assert "hunter2" not in str(refusal.value)
