"""The commands run, inspect and bench, and what all commands share."""

import io
import os
import re
import resource
import subprocess

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

from support.arrays import counting
from support.programs import disk_full_at
from support.text_models import ARITHMETIC, DTYPES, NOT_MODELS, WRONG_INPUTS, A, B, identity, model


@pytest.fixture(autouse=True)
def folder(folder):
    (folder / "model.onnx").write_bytes(ARITHMETIC)
    return folder


def run_arguments(inputs):
    arguments = ["run", "model.onnx", "--output-dir", "out"]
    for name, array in inputs.items():
        np.save(f"{name}.npy", array)
        arguments += ["--input", f"{name}={name}.npy"]
    return arguments


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def assert_one_message(result, pattern):
    assert re.fullmatch(f"tercel: .*(?:{pattern}).*\n", result.stderr), result.stderr
    assert result.stdout == ""


def test_run_writes_outputs_in_the_models_order(cli, folder):
    result = cli(*run_arguments({"a": A, "b": B}), "--threads", 2, "--device", "cpu")
    assert result.stdout == "out/0.npy  sum  f32[2,3]\nout/1.npy  product  f32[2,3]\n"
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["0.npy", "1.npy"]
    assert_array_equal(np.load("out/0.npy"), A + B, strict=True)
    assert_array_equal(np.load("out/1.npy"), A * B, strict=True)


@pytest.mark.parametrize(
    ("dtype", "shape"), [*((dtype, (2, 3)) for dtype in DTYPES), ("f4", ()), ("f4", (5,)), ("f4", (2, 0))], ids=str
)
def test_run_takes_every_type_and_rank(cli, folder, dtype, shape):
    (folder / "model.onnx").write_bytes(identity(dtype, ["?"] * len(shape)))
    x = counting(shape, dtype)
    cli(*run_arguments({"x": x}))
    assert_array_equal(np.load("out/0.npy"), np.load("x.npy"), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)], ids=str)
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">i8"])
@pytest.mark.parametrize("order", "CF")
def test_run_reads_every_form_of_npy(cli, folder, order, dtype, version):
    x = counting((2, 3, 4), dtype[1:])
    (folder / "model.onnx").write_bytes(identity(x.dtype, x.shape))
    (folder / "x.npy").write_bytes(npy_bytes(x.astype(dtype, order), version))
    cli("run", "model.onnx", "--input", "x=x.npy", "--output-dir", "out")
    assert_array_equal(np.load("out/0.npy"), x, strict=True)


def test_any_byte_but_zero_is_true(cli, folder):
    (folder / "model.onnx").write_bytes(identity(np.dtype(bool), (3,)))
    np.save("x.npy", np.uint8([0, 1, 200]).view(bool))
    cli("run", "model.onnx", "--input", "x=x.npy", "--output-dir", "out")
    assert np.load("out/0.npy").view("u1").tolist() == [0, 1, 1]


def test_names_and_paths_may_hold_any_character(cli, folder):
    proto = onnx.load_from_string(ARITHMETIC)
    proto.graph.input[0].name = proto.graph.node[0].input[0] = proto.graph.node[1].input[0] = "b=in:0"
    onnx.save(proto, "my model.onnx")
    np.save("a=1, 2.npy", A)
    np.save("b.npy", B)
    cli("run", "my model.onnx", "--input", "b=in:0=a=1, 2.npy", "b=b.npy", "--output-dir", "new/{} dir")
    assert_array_equal(np.load("new/{} dir/0.npy"), A + B)


@pytest.mark.parametrize(("inputs", "message"), WRONG_INPUTS.values(), ids=WRONG_INPUTS)
def test_wrong_inputs(cli, folder, inputs, message):
    assert_one_message(cli(*run_arguments(inputs), status=1), message)
    assert not (folder / "out").exists()


BAD_ARRAYS = {
    "empty": (b"", "empty"),
    "text": (b"1,2,3\n4,5,6\n", "not a NumPy"),
    "cut-header": (npy_bytes(A)[:40], "cut off"),
    "cut-data": (npy_bytes(A)[:-1], "cut off.*24 bytes.*23"),
    "negative": (npy_bytes(A).replace(b"(2, 3)", b"(2,-3)"), "bad size '-3'"),
    "no-shape": (npy_bytes(A).replace(b"shape", b"sizes"), "no 'shape'"),
    "objects": (npy_bytes(A.astype(object)), "real numbers"),
    "records": (npy_bytes(np.zeros(2, "f4,f4")), "records"),
}


@pytest.mark.parametrize(("content", "message"), BAD_ARRAYS.values(), ids=BAD_ARRAYS)
def test_bad_arrays(cli, folder, content, message):
    arguments = run_arguments({"a": A, "b": B})
    (folder / "a.npy").write_bytes(content)
    assert_one_message(cli(*arguments, status=1), f"a.npy: .*{message}")


def test_a_result_does_not_replace_a_pipe(cli, folder):
    (folder / "model.onnx").write_bytes(model("(float[N] x) => (float[N] y) { y = Neg(x) }"))
    (folder / "out").mkdir()
    os.mkfifo("out/0.npy")
    assert_one_message(cli(*run_arguments({"x": B}), status=1), "out/0.npy: .*not a regular file")


def test_a_failed_write_leaves_earlier_results_alone(cli, folder):
    graph = "(float[N] x) => (float[1] small, float[N] large) { small = ReduceSum(x) large = Neg(x) }"
    (folder / "model.onnx").write_bytes(model(graph))
    cli(*run_arguments({"x": B}))
    before = {path: path.read_bytes() for path in (folder / "out").iterdir()}
    result = cli(*run_arguments({"x": np.ones(1000, "f4")}), status=1, preexec_fn=disk_full_at(1000))
    assert_one_message(result, "out/1.npy: cannot write")
    assert {path: path.read_bytes() for path in (folder / "out").iterdir()} == before


def test_an_output_folder_that_is_a_file(cli, folder):
    (folder / "out").touch()
    assert_one_message(cli(*run_arguments({"a": A, "b": B}), status=1), "out: cannot make the folder")


def test_a_full_standard_output_is_a_failure(cli_path):
    with open("/dev/full", "w") as full:
        result = subprocess.run([cli_path, "inspect", "model.onnx"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "tercel: cannot write to standard output\n")


@pytest.mark.parametrize("command", [["inspect"], ["bench"], ["run", "--output-dir=out"], ["classify", "cat.png"]])
@pytest.mark.parametrize(
    ("content", "message"), [*NOT_MODELS.values(), (None, "No such")], ids=[*NOT_MODELS, "missing"]
)
def test_what_is_not_a_model(cli, folder, command, content, message):
    if content is not None:
        (folder / "bad.onnx").write_bytes(content)
    assert_one_message(cli(command[0], "bad.onnx", *command[1:], status=1), f"bad.onnx: .*(?:{message})")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("", "expected a command"),
        ("dance", "dance"),
        ("inspect", "MODEL"),
        ("inspect model.onnx --verbose", "--verbose"),
        ("inspect model.onnx --threads -1", "--threads"),
        ("inspect model.onnx --threads many", "--threads"),
        ("run model.onnx", "--output-dir"),
        ("run model.onnx --output-dir out --input a.npy", "NAME=FILE"),
        ("bench model.onnx --shape 2x3", "--shape"),
        ("bench model.onnx --shape a=2,3", "--shape"),
        ("bench model.onnx --shape a=2x3 a=4x3", "twice"),
        ("bench model.onnx --runs 0", "--runs"),
        ("classify model.onnx", "MEDIA"),
        ("classify model.onnx cat.png --top 0", "--top"),
        ("classify model.onnx cat.png --std 0", "--std"),
        ("classify model.onnx cat.png --mean 1,2", "--mean"),
        ("classify model.onnx cat.png --mean nan", "--mean"),
        ("classify model.onnx cat.png --fit squeeze", "crop or stretch"),
        ("detect model.onnx cat.png --every 0", "--every"),
        ("detect model.onnx cat.png --score high", "--score"),
        ("detect model.onnx cat.png --draw out.txt", "out.txt"),
        ("detect model.onnx cat.png dog.png --draw out.png", "is a folder"),
        ("filter model.onnx in.mp4", "OUT"),
        ("filter model.onnx in.mp4 out.mp4 --quality 101", "--quality"),
        ("filter model.onnx in.mp4 out.mp4 --codec aac", "no video encoder 'aac'"),
        ("filter model.onnx in.mp4 out.mp4 --codec-option slow", "NAME=VALUE"),
        ("inspect model.onnx --task dance", "--task"),
    ],
)
def test_a_wrong_call_exits_with_2(cli, call, message):
    assert_one_message(cli(*call.split(), status=2), message)


def test_help_and_version(cli):
    assert "classify" in cli("--help").stdout
    assert "--profile" in cli("bench", "--help").stdout
    assert re.fullmatch(r"tercel \d+\.\d+\.\d+\n", cli("--version").stdout)


def test_inspect(cli):
    assert cli("inspect", "model.onnx").stdout.splitlines() == [
        "inputs",
        "  a  f32[?,3]",
        "  b  f32[3]",
        "outputs",
        "  sum      f32[?,3]",
        "  product  f32[?,3]",
        "metadata",
        "  author  nobody",
    ]
    assert "sum      f32[7,3]" in cli("inspect", "model.onnx", "--shape", "a=7x3").stdout


def test_a_message_cannot_steer_the_terminal(cli):
    assert cli("inspect", "a\x1b[2J\x9b\n©.onnx", status=1).stderr.startswith(r"tercel: a\x1b[2J\x9b\n©.onnx: ")


def test_inspect_keeps_metadata_to_a_line(cli, folder):
    (folder / "model.onnx").write_bytes(model("(float x) => (float y) { y = Neg(x) }", {"k": "\x1b[\n" + "é" * 100}))
    assert cli("inspect", "model.onnx").stdout.splitlines()[-1] == "  k  \\x1b[\\n" + "é" * 38 + "... (203 bytes)"


def test_bench_takes_a_dynamic_batch_as_one(cli):
    report = cli("bench", "model.onnx", "--runs", 7, "--threads", 1).stdout
    assert "cpu, 1 thread\ninput      a f32[1,3]\n" in report
    assert re.search(r"median +\d+\.\d+ ms", report)
    assert "of 7 runs" in report


@pytest.mark.parametrize("dtype", ["float", "double", "float16", "bfloat16"])
def test_bench_makes_noise_from_0_to_1(cli, folder, dtype):
    """The index is in range only if the mean is near a half."""
    graph = f"""({dtype}[4096] x) => (float y) <float half = {{0.5}}, float fine = {{40}}, float[1] table = {{7}}> {{
        wide = Cast<to=1>(x) mean = ReduceMean<keepdims=0>(wide) off = Sub(mean, half) far = Abs(off)
        scaled = Mul(far, fine) index = Cast<to=7>(scaled) y = Gather(table, index) }}"""
    (folder / "model.onnx").write_bytes(model(graph))
    assert "of 1 runs" in cli("bench", "model.onnx", "--runs", 1).stdout


def test_bench_asks_for_other_dynamic_sizes(cli, folder):
    (folder / "model.onnx").write_bytes(identity("f4", ["N", "W"]))
    assert_one_message(cli("bench", "model.onnx", status=1), "--shape x=")
    assert "x f32[2,9]" in cli("bench", "model.onnx", "--shape", "x=2x9", "--runs", 1).stdout
    np.save("x.npy", A)
    assert "x f32[2,3]" in cli("bench", "model.onnx", "--input", "x=x.npy", "--runs", 1).stdout


@pytest.mark.parametrize(("device", "marked"), [("cpu", False), ("reference", True)])
def test_the_profile_marks_reference_kernels(cli, folder, device, marked):
    graph = "(float[1,8,16,16] x) => (float[1,8,16,16] y) <float[8,8,1,1] w = {%s}> { y = Conv(x, w) }"
    (folder / "model.onnx").write_bytes(model(graph % ",".join(["1"] * 64)))
    table = cli("bench", "model.onnx", "--profile", "--runs", 3, "--device", device).stdout.split("\n\n")[1]
    heading, *steps, total = table.splitlines()
    assert heading.split() == ["ms", "share", "GFLOP/s", "kernel", "output", "node"]
    assert {step.split()[3] == "*" for step in steps} == {marked}
    assert total.endswith(f"{len(steps)} steps, {len(steps) * marked} on reference kernels (*)")


def test_run_writes_more_outputs_than_it_may_at_first_have_open(cli, folder):
    ports, nodes = zip(*[(f"float[1] y{n}", f"y{n} = Neg(x)") for n in range(100)], strict=True)
    (folder / "model.onnx").write_bytes(model(f"(float[1] x) => ({', '.join(ports)}) {{ {' '.join(nodes)} }}"))
    limits = 32, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    cli(*run_arguments({"x": np.float32([1])}), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits))
    assert len(os.listdir("out")) == 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["detcet"], "there is no command detcet; did you mean detect?"),
        (["detect", "m.onnx", "a.png", "--scor=0.5"], "there is no flag --scor; did you mean --score?"),
        (["detect", "m.onnx", "a.png", "--max", "5"], "there is no flag --max; did you mean --max-"),
    ],
)
def test_a_slip_gets_a_suggestion(cli, arguments, message):
    assert message in cli(*arguments, status=2).stderr


def test_a_word_that_is_like_none_gets_no_suggestion(cli):
    assert "did you mean" not in cli("xyzzy", status=2).stderr
