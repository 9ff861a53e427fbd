"""Long use, a machine that runs out of something, and objects that go in any order."""

import gc
import itertools
import os
import subprocess
import sys
import threading
import weakref

import numpy as np
import PIL.Image
import pytest
import tercel

from bench.long_use import large_graphs, steady
from bench.long_use.soak import Soak
from support import clips
from support.ir_text import negate
from support.programs import disk_full_at
from support.text_models import ARITHMETIC, A, B, model
from support.toy_tasks import COLORS, NEGATIVE, quartered


def python(program, *arguments, **options):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, env=environment, **options).stdout


@pytest.mark.parametrize(("work", "count"), [(Soak.infer, 10_000), (Soak.load, 300)])
def test_a_short_soak_is_flat(work, count, tmp_path):
    held = steady.soak(work, count, tmp_path)
    assert steady.is_flat(held, spare_bytes=200_000), held


@pytest.mark.parametrize("form", large_graphs.FORMS)
def test_a_large_graph_is_the_same_in_both_formats(form, tmp_path):
    nodes = list(large_graphs.FORMS[form](1000))
    inputs = {large_graphs.INPUT: np.random.default_rng(0).random(large_graphs.SHAPE, np.float32)}
    onnx, ir = (write(nodes, tmp_path) for write in large_graphs.WRITERS.values())
    wanted = list(tercel.Model(onnx, device="reference").run(inputs).values())
    for path in (onnx, ir):
        np.testing.assert_allclose(list(tercel.Model(path).run(inputs).values()), wanted, rtol=1e-4, atol=1e-6)


def test_real_models_give_the_same_bits_in_any_process_on_any_threads(shared):
    program = """
import hashlib, sys, numpy as np, tercel
for path in sys.argv[2:]:
    model = tercel.Model(path, threads=int(sys.argv[1]))
    (port,) = model.inputs
    inputs = {port.name: np.random.default_rng(0).random([size or 1 for size in port.shape]).astype(port.dtype)}
    print({hashlib.sha1(b"".join(map(bytes, model.run(inputs).values()))).hexdigest() for _ in range(3)})"""
    paths = [shared / f"models/{name}.onnx" for name in ("mnist", "squeezenet_fp16", "espcn_x3", "ultraface_rfb_320")]
    digests = python(program, 1, *paths)
    assert digests.count("{") == len(paths)
    assert "," not in digests
    assert python(program, 2, *paths) == digests


def test_a_model_outlasts_a_run_that_finds_no_memory(tmp_path):
    program = """
import re, resource, sys, numpy as np, tercel
model = tercel.Model(sys.argv[1], threads=1)
run = lambda size: model.run({"size": np.int64([size]), "x": np.float32([2])})["y"].item()
run(1)
used = 1024 * int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_AS, (used + (100 << 20),) * 2)
try:
    run(50 << 20)
except tercel.Error as error:
    print(error.code)
print(run(3))"""
    body = "z = Expand(x, size) axis = Constant<value_int=0>() sums = CumSum(z, axis) y = ReduceMax(sums)"
    (tmp_path / "sums.onnx").write_bytes(model(f"(int64[1] size, float[1] x) => (float[1] y) {{ {body} }}"))
    assert python(program, tmp_path / "sums.onnx").split() == ["out_of_memory", "6.0"]


def test_released_models_give_their_memory_back():
    program = """
import re, numpy as np, tercel
from robustness.test_numbers import CONV, depths, formula, noise
resident = lambda: int(re.search(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
x = depths(1, 64, 32, 32)
content, start, kept = formula(CONV, x, w=noise(64, 64, 3, 3)), resident(), []
for _ in range(3):
    models = [tercel.Model(content, threads=1) for _ in range(100)]
    assert all(len(model.run({"x": x})) for model in models)
    kept.append(bytearray(100_000))  # Above the models, where it keeps the heap from shrinking.
    peak = resident()
    del models
print(peak - start, resident() - start)"""
    peak, left = map(int, python(program).split())
    assert left < peak / 5


def test_a_released_model_leaves_no_wish_for_huge_pages():
    """Linux would grant it by and by, and so make free memory resident again."""
    program = """
import re, numpy as np, tercel
from robustness.test_numbers import formula
wishes = lambda: len(re.findall(r"VmFlags:.* hg", open("/proc/self/smaps").read()))
x = np.zeros((1, 1000), np.float32)
content = formula("y = MatMul(x, w)", x, w=np.ones((1000, 900)))
bytearray(30 << 20)  # Once glibc has freed so large a block, it puts smaller ones in the heap.
before, model = wishes(), tercel.Model(content)
during, kept = wishes(), [bytearray(8 << 20)]
del model
print(before, during, wishes())"""
    before, during, after = map(int, python(program).split())
    if during == before:
        pytest.skip("needs a kernel with transparent huge pages")
    assert after == before


def test_objects_go_in_any_order_while_they_work():
    for order in itertools.permutations(range(5)):
        results, done = [], threading.Event()
        array, arithmetic, classify = A.copy(), tercel.Model(ARITHMETIC), tercel.Classifier(COLORS)
        request, pipeline = tercel.Request(arithmetic), tercel.Pipeline(classify)
        pipeline.submit(quartered())

        def collect(request, failure, results=results, done=done):
            results.append(failure or request.outputs["sum"])
            done.set()

        request.start({"a": array, "b": B}, collect)
        objects, watched = [array, arithmetic, classify, request, pipeline], weakref.ref(pipeline)
        del array, arithmetic, classify, request, pipeline
        for index in order:
            objects[index] = None
        assert done.wait(60)
        np.testing.assert_array_equal(results, [A + B])
    gc.collect()
    assert watched() is None


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "call",
    [
        "filter negative.onnx in.png old.png",
        "filter negative.onnx in.png old.jpg",
        "filter negative.onnx in.mkv old.mp4",
        "classify colors.onnx in.png --dump-input old.npy",
    ],
)
def test_a_full_disk_spares_the_commands_earlier_output(call, cli, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (3, 48, 64, 3), np.uint8)
    PIL.Image.fromarray(noise[0]).save(tmp_path / "in.png")
    clips.write(tmp_path / "in.mkv", noise, codec="ffv1")
    for name, content in {"negative.onnx": NEGATIVE, "colors.onnx": COLORS, call.split()[-1]: b"earlier"}.items():
        (tmp_path / name).write_bytes(content)
    before = contents(tmp_path)
    result = cli(*call.split(), status=1, cwd=tmp_path, preexec_fn=disk_full_at(300))
    assert f"{call.split()[-1]}: cannot write" in result.stderr
    assert contents(tmp_path) == before


def test_a_full_disk_spares_an_earlier_export(tmp_path):
    program = """
import ctypes as c
from support import paths
ie = c.CDLL(paths.COMPAT / "libopenvino_c.so")
ie.tercel_last_error.restype = c.c_char_p
core, loaded = c.c_void_p(), c.c_void_p()
assert ie.ie_core_create(b"", c.byref(core)) == 0
assert ie.ie_core_load_network_from_file(core, b"net.xml", b"CPU", (c.c_void_p * 3)(), c.byref(loaded)) == 0
assert ie.ie_core_export_network(loaded, b"old.blob") != 0
print(ie.tercel_last_error().decode())"""
    negate((1, 3, 4, 4)).write(tmp_path / "net.xml")
    (tmp_path / "old.blob").write_bytes(b"earlier")
    before = contents(tmp_path)
    assert "old.blob: cannot write" in python(program, cwd=tmp_path, preexec_fn=disk_full_at(300))
    assert contents(tmp_path) == before
