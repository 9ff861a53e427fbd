"""Custom operators in shared libraries, and the examples."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tercel
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from support import ie_api as ie
from support.custom_models import PROBE, acme_ir, acme_model, build_library
from support.paths import ROOT
from support.toy_tasks import RECIPE, quartered

pytestmark = pytest.mark.usefixtures("folder")

X = np.float32([0.1, 0.4, 0.6, 0.9])
POSTERIZED = [0, 0.5, 0.5, 1]


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return build_library(PROBE, tmp_path_factory.mktemp("probe") / "libprobe.so")


@pytest.fixture(scope="module")
def posterize(tmp_path_factory):
    return build_library(ROOT / "examples/posterize_library.c", tmp_path_factory.mktemp("example") / "libposterize.so")


def load(source, library):
    """The `Operators` is gone before the model runs."""
    operators = tercel.Operators()
    operators.load(library)
    return tercel.Model(source, operators=operators)


def write(folder, graph, metadata=None):
    (folder / "m.onnx").write_bytes(acme_model(graph, metadata=metadata))
    return folder / "m.onnx"


@pytest.fixture(params=["onnx", "ir"])
def poster(request, folder):
    if request.param == "ir":
        return acme_ir(folder / "m.xml", "Posterize", levels=3)
    return write(folder, "(float[4] x) => (float[4] y) { y = acme.Posterize<levels=3>(x) }")


def test_the_examples(poster, posterize, cli, cli_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(tercel.__file__).parents[1]))
    for command in [cli_path.with_name("custom_operator")], [sys.executable, ROOT / "examples/custom_operator.py"]:
        assert subprocess.check_output([*command, poster], text=True) == "0\n0.5\n0.5\n1\n"
    np.save("x.npy", X)
    cli("run", "--ops", posterize, poster, "--input", "x=x.npy", "--output-dir", "out")
    assert_array_equal(np.load("out/0.npy"), POSTERIZED)


@ie.tercel_only
def test_an_extension_serves_all_that_its_core_reads(poster, posterize, folder):
    core = ie.Core.create()
    assert ie.code_of(core.read, poster) == -1
    assert ie.status("core_add_extension", core, posterize, "CPU") == 0
    assert ie.code_of(ie.read, poster) == -1

    executable = core.read(poster).load()
    ie.call("core_export_network", executable, folder / "export.bin")
    export = (folder / "export.bin").read_bytes()
    port = "mine" if poster.suffix == ".xml" else "y"
    for loaded in (
        executable,
        core.read(poster.read_bytes()).load(),
        ie.get(ie.Executable, "core_load_network_from_file", core, poster, "CPU", None),
        ie.get(ie.Executable, "core_import_network", core, folder / "export.bin", "CPU", None),
        ie.get(ie.Executable, "core_import_network_from_memory", core, export, len(export), "CPU", None),
    ):
        request = loaded.request()
        request["x"].view()[...] = X
        assert_array_equal(request.run(output=port), POSTERIZED)


@ie.tercel_only
def test_an_extension_of_another_kind_is_not_implemented(folder):
    library = build_library(PROBE, folder / "other.so", "-Dtercel_operators=create_extensions")
    assert ie.status("core_add_extension", ie.Core.create(), library, "CPU") == -2


def test_inspect_and_bench(poster, posterize, probe, cli):
    assert "custom-operators.md" in cli("inspect", poster, status=1).stderr
    assert "y  f32[4]" in cli("inspect", poster, "--ops", posterize, "--ops", probe).stdout
    assert "Custom" in cli("bench", poster, "--ops", posterize, "--runs", 1, "--profile").stdout


def test_the_commands_for_pictures(probe, cli, folder):
    Image.fromarray(quartered(1, 1) // 4).save("in.png")
    graph = "(float[1,3,8,8] x) => (float[1,3] y) { a = acme.Twice(x) b = GlobalMaxPool(a) y = Flatten(b) }"
    path = write(folder, graph, RECIPE | {"tercel.activation": "none"})
    assert "0.494" in cli("classify", path, "in.png", "--json", "--ops", probe).stdout

    graph = """(float[1,3,8,8] x) => (float[1,1,6] y) <float[1,1,6] row = {0, 0, 2, 2, 0.375, 0}>
        { y, unused = acme.Twice(row, x) }"""
    path = write(folder, graph, RECIPE | {"tercel.decoder": "end-to-end"})
    assert "0.75" in cli("detect", path, "--ops", probe, "in.png", "--json").stdout

    graph = "(float[1,3,H,W] x) => (float[1,3,H,W] y) { y = acme.Twice(x) }"
    path = write(folder, graph, {"tercel.divisor": "255", "tercel.output-divisor": "255"})
    cli("filter", path, "in.png", "out.png", "--ops", probe)
    assert_array_equal(Image.open("out.png"), quartered(1, 1) // 4 * 2)


def described(model):
    return model.run({"x": X})["y"].tobytes().decode()


@pytest.mark.parametrize(
    ("attributes", "text"),
    [
        ('integers=[1,-2], numbers=[0.5], texts=["a","b"], text="c,d"', "integers 1 -2 0.50 <a> <b> 'c,d'"),
        ('integers=3, numbers=4, texts="e"', "integers 3 4.00 <e>"),
        ("tensor=int32[1,2] {5,6}", "no integers 1x2 to 6"),
    ],
)
def test_onnx_attributes(probe, attributes, text):
    source = acme_model(f"(float[4] x) => (uint8[?] y) {{ y = acme.Describe<{attributes}>() }}")
    assert described(load(source, probe)) == text


def test_ir_attributes(probe, folder):
    path = acme_ir(folder / "m.xml", "Describe", integers="", numbers=(1, 0.5), texts="a, b", text="1,2")
    assert described(load(path, probe)) == "integers 1.00 0.50 <a> <b> '1,2'"


def test_variadic_inputs_and_outputs_on_threads(probe):
    source = acme_model("(float[N] x, float[2] z) => (y, w) { y, , w = acme.Twice(x, , z) }")
    model = load(source, probe)
    assert [port.shape for port in model.outputs] == [(None,), (2,)]
    x = np.arange(100_003, dtype="f4")
    outputs = model.run({"x": x, "z": X[:2]})
    assert_array_equal(outputs["y"], 2 * x)
    assert_allclose(outputs["w"], [0.2, 0.8])


@pytest.mark.parametrize(
    ("node", "x", "message"),
    [
        ("y = acme.Describe<integers=0.5>()", [], "attribute 'integers' should be a list of integers, but is a number"),
        ("y = acme.Twice(x)", [1], "needs f32 on the host"),
        ("z, y = acme.Twice(x)", [1], "the shape rule gives no output 1"),
        ("y = acme.Make(x)", [13], "the type for output 0"),
        ("y = acme.Make(x)", [1, -3], "negative size"),
        ("y = acme.Make(x)", [1] * 40, "at most .* axes"),
    ],
)
def test_failures_name_the_node(probe, node, x, message):
    source = acme_model(f"(int64[N] x) => (y) {{ [mine] {node} }}")
    with pytest.raises(tercel.Error, match=f"node 'mine'.*{message}"):
        load(source, probe).run({"x": np.int64(x)})


def test_a_kernel_that_cannot_be_made_fails_the_load(posterize, folder):
    with pytest.raises(tercel.Error, match=r"m\.xml: node 'mine' \(Posterize\): needs two levels"):
        load(acme_ir(folder / "m.xml", "Posterize", levels=1), posterize)


def test_files_that_are_not_such_libraries(cli, folder):
    build_library(PROBE, "later.so", "-DVERSION=99")
    build_library(PROBE, "other.so", "-Dtercel_operators=something_else")
    (folder / "text.so").write_text("not a library\n")
    (folder / "cut.so").write_bytes((folder / "later.so").read_bytes()[:5000])
    path = acme_ir(folder / "m.xml", "Twice")
    for name, cause in {
        "absent.so": "cannot be loaded",
        "text.so": "cannot be loaded",
        ".": "cannot be loaded",
        "cut.so": "cut off",
        "later.so": "version 99 of the interface",
        "other.so": "exports neither",
    }.items():
        message = cli("inspect", path, "--ops", name, status=1).stderr
        assert message.startswith(f"tercel: {name}: ")
        assert cause in message
