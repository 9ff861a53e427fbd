"""Programs and operators written for ONNX Runtime give the same results on Tercel.

scripts/compare-onnxruntime finds them and runs this.
"""

import io
import os
import re
import subprocess
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import tercel
from PIL import Image

from bench.harness.agreement import DisagreementError
from bench.stand_ins import ffmpeg, ffmpeg_onnx
from support import ort_models
from support.ort_api import SLOTS
from support.paths import ROOT, named_by

ONNX_RUNTIME = ffmpeg_onnx.ONNX_RUNTIME
SOURCES = ROOT / "tests/onnxruntime"


def release(number):
    return named_by(f"TERCEL_ONNXRUNTIME_{number.replace('.', '_')}", f"the prefix of ONNX Runtime {number}")


def headers(number):
    return "-isystem", release(number) / "include/onnxruntime/core/session"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has the models, and the programs and libraries, compiled against the real headers."""
    made, libraries = tmp_path_factory.mktemp("ort"), release("1.26") / "lib"
    program = [*headers("1.26"), "-pthread", f"-L{libraries}", "-lonnxruntime", f"-Wl,-rpath,{libraries}"]
    program += ["-Wl,--disable-new-dtags,--allow-shlib-undefined"]
    targets = {
        "client.c": program,
        "client.cc": program,
        "legacy_ops.cc": ["-shared", "-fPIC", "-Wno-deprecated-declarations", *headers("1.15")],
        "recent_ops.cc": ["-shared", "-fPIC", *headers("1.26")],
        "versioned_op.c": ["-shared", "-fPIC", *headers("1.26")],
    }
    for name, options in targets.items():
        compiler = ["cc"] if name.endswith(".c") else ["c++", "-std=c++17"]
        subprocess.run([*compiler, SOURCES / name, "-Wall", "-Werror", *options, "-o", made / name], check=True)
    ort_models.write(made)
    return made


@pytest.fixture
def compare(folder, monkeypatch):
    """Runs a program on both engines, and gives Tercel's output and messages once the output has proved the same."""
    monkeypatch.chdir(folder)

    def run(*command):
        theirs, ours = (engine.run_with_proof(command) for engine in (ONNX_RUNTIME, ffmpeg.TERCEL))
        assert ours.stdout.decode().splitlines() == theirs.stdout.decode().splitlines()
        return ours.stdout.decode(), ours.stderr.decode()

    return run


def test_the_slots_are_in_the_headers_order():
    named = [name for name in SLOTS if not re.fullmatch(r"Slot\d+", name)]
    assert named == list(SLOTS)[: len(named)]
    lines = ["#include <onnxruntime_c_api.h>", "#include <cstddef>", "#include <type_traits>"]
    lines += ["template <class R, class... A> R result(R (*)(A...));"]
    lines += [f"static_assert(sizeof(OrtApi) == {len(named)} * sizeof(void*));"]
    for index, name in enumerate(named):
        lines += [f"static_assert(offsetof(OrtApi, {name}) == {index} * sizeof(void*));"]
        lines += [f"static_assert(std::is_same_v<decltype(result(OrtApi::{name})), OrtStatus*> == {SLOTS[name]:d});"]
    command = ["c++", "-std=c++17", "-fsyntax-only", *headers("1.26"), "-x", "c++", "-"]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)


def test_the_proof_fails_for_the_other_engine(folder):
    for engine, other in (ffmpeg.TERCEL, ONNX_RUNTIME), (ONNX_RUNTIME, ffmpeg.TERCEL):
        with pytest.raises(DisagreementError):
            replace(engine, library=other.library).run_with_proof([folder / "client.cc", folder / "recent_ops.cc"])


def test_a_c_client(compare):
    output, _ = compare("./client.c")
    assert "supplied: 0\n [2] [3] 2 6 12 8 15 24\n" in output
    assert output.endswith("\n0 blocks left\n")


def test_a_cpp_client(compare):
    output, messages = compare("./client.cc")
    assert output.endswith("an endless run fails with 1\na later endless run fails with 1\n")
    assert messages.startswith("endless.onnx: ")


def test_the_legacy_library_uses_every_member_of_its_api():
    inline = (headers("1.15")[1] / "onnxruntime_cxx_inline.h").read_text()
    members = set(re.findall(r"CustomOpApi::(\w+)", inline))
    assert len(members) == 25
    assert members <= set(re.findall(r"\bapi\.(\w+)", (SOURCES / "legacy_ops.cc").read_text()))


def test_legacy_operators(compare):
    output, messages = compare("./client.cc", "./legacy_ops.cc", *(f"{name}.onnx" for name in ort_models.LEGACY))
    assert re.findall(r"loading fails with (\d+)", output) == ["6", "10", "10", "10", "9"]
    assert "picky.onnx: node 'fussy' (Picky): the first value is too small\n" in messages
    assert "wrong_type.onnx: node 'y': " in messages


def test_recent_operators(compare):
    models = [*ort_models.RECENT, *ort_models.VERSIONED]
    output, _ = compare("./client.cc", "./recent_ops.cc", *(f"{name}.onnx" for name in models))
    assert re.findall(r"(\S+)\nloading fails", output) == ["versioned_2.onnx"]
    assert "a later run fails with 4" in output
    assert ": this is shown" in output


@pytest.mark.parametrize("version", [1, 7, 8, 12, 13, 14, 15, 16, 17, 18, 26, 99])
def test_an_operator_of_each_version(compare, monkeypatch, version):
    monkeypatch.setenv("VERSION", str(version))
    command = "./client.cc", "./versioned_op.c", "picky.onnx", "no_attribute.onnx"
    # ONNX Runtime reads past the end of the oldest.
    output = compare(*command)[0] if version >= 8 else ffmpeg.TERCEL.run(command).stdout.decode()
    assert ("loading fails with 1" if version == 99 else f"y: [1] {5 if version < 16 else 6}.0") in output


def test_the_command_takes_such_a_library(cli, folder, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([[1, -2, 3]]))
    options = "--ops", folder / "legacy_ops.cc", "--input", f"x={tmp_path}/x.npy", "--output-dir", tmp_path
    cli("run", folder / "positives.onnx", *options)
    assert np.load(tmp_path / "1.npy").tolist() == [1, 3, 1, 3]


@pytest.mark.parametrize("encoding", ["png", "jpeg"])
def test_decode_image_of_onnxruntime_extensions(encoding):
    library = pytest.importorskip("onnxruntime_extensions").get_library_path()
    model = ort_models.parse("""(uint8[n] file) => (uint8[h,w,3] picture, float[1,1,3] brightest) {
        picture = com.microsoft.extensions.DecodeImage(file)
        levels = Cast<to = 1>(picture) brightest = ReduceMax<axes = [0, 1]>(levels) }""")
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft.extensions", 1))
    options, operators = onnxruntime.SessionOptions(), tercel.Operators()
    options.register_custom_ops_library(library)
    operators.load(library)
    theirs = onnxruntime.InferenceSession(model.SerializeToString(), options)
    ours = tercel.Model(model.SerializeToString(), operators=operators)
    for size in (48, 64), (31, 17):
        rgb, file = np.random.default_rng(0).integers(0, 200, (*size, 3), np.uint8), io.BytesIO()
        Image.fromarray(rgb).save(file, encoding)
        inputs = {"file": np.frombuffer(file.getvalue(), np.uint8)}
        results = ours.run(inputs)
        for got, expected in zip(results.values(), theirs.run(None, inputs), strict=True):
            np.testing.assert_array_equal(got, expected, strict=True)
        assert encoding == "jpeg" or np.array_equal(results["picture"], rgb[..., ::-1])


@pytest.mark.parametrize(("width", "height"), [(224, 224), (320, 180)])
def test_ffmpeg_upscales(shared, tmp_path, width, height):
    program = named_by("TERCEL_FFMPEG_ONNX", "an FFmpeg 9.0 that was built with ONNX Runtime")
    job = ffmpeg_onnx.upscaling(shared, tmp_path, width, height)
    answers = job.answers(program, ffmpeg.TERCEL)
    answers.check(job.answers(program, ONNX_RUNTIME))
    before = np.fromfile(job.video, np.uint8).reshape(-1, height * 3 // 2, width)[:, :height]
    after = answers.pixels.reshape(len(before), -1, width * 3)[:, : height * 3]
    assert np.abs(after.reshape(-1, height, 3, width, 3).mean((2, 4)) - before).mean() < 4


MODEL_INFO = """[modelinfo]
version=1.0
group-id=test
[x]
id=x
type=float32
dims=1,3,48,64
dir=input
ranges=0.0,255.0;0.0,255.0;0.0,255.0
[y]
id=y
type=float32
dims=1,8,46,62
dir=output
"""


def test_gstreamer_infers(tmp_path, monkeypatch):
    plugin = named_by("TERCEL_GSTREAMER_ONNX", "Debian's libgstonnx.so")
    prefix = named_by("TERCEL_GSTREAMER", "the prefix of GStreamer 1.28")
    random = np.random.default_rng(0)
    model = ort_models.parse("(float[1,3,48,64] x) => (float[1,8,46,62] y) { a = Conv(x, w) y = Relu(a) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(random.standard_normal((8, 3, 3, 3), np.float32), "w"))
    frames = random.integers(0, 256, (5, 48, 64, 3), np.uint8)
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "model.onnx")
    (tmp_path / "model.onnx.modelinfo").write_text(MODEL_INFO)
    frames.tofile("video")

    options = [f"-I{prefix}/{path}" for path in ("include/gstreamer-1.0", "include/glib-2.0", "lib/glib-2.0/include")]
    options += [f"-l{name}" for name in ("gstanalytics-1.0", "gstreamer-1.0", "gobject-2.0", "glib-2.0")]
    options += [f"-L{prefix}/lib", f"-Wl,--disable-new-dtags,-rpath,{prefix}/lib"]
    subprocess.run(["cc", SOURCES / "gstreamer_tensors.c", *options, "-o", "tensors"], check=True)
    plugins = [plugin, *(prefix / f"lib/gstreamer-1.0/libgst{name}.so" for name in ("coreelements", "rawparse", "app"))]
    for path in plugins:
        os.symlink(path, path.name)
    settings = {"GST_PLUGIN_SYSTEM_PATH": str(tmp_path), "GST_REGISTRY": "registry", "GST_REGISTRY_FORK": "no"}
    pipeline = "filesrc location=video ! rawvideoparse width=64 height=48 format=rgb"
    pipeline += " ! onnxinference model-file=model.onnx ! appsink name=sink sync=false"
    output = replace(ffmpeg.TERCEL, environment=settings).run_with_proof(["./tensors", pipeline]).stdout

    session = onnxruntime.InferenceSession("model.onnx")
    planes = frames.transpose(0, 3, 1, 2).astype(np.float32)
    expected = np.concatenate([session.run(None, {"x": frame[None]})[0] for frame in planes])
    np.testing.assert_allclose(np.frombuffer(output, np.float32), expected.ravel(), atol=1e-5 * expected.max())
