"""Programs written for OpenVINO give the same results on Tercel. scripts/compare-openvino finds them and runs this."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from PIL import Image

from bench.harness.agreement import DisagreementError
from bench.stand_ins import ffmpeg
from support import random_nets
from support.ir_text import Ir
from support.paths import COMPAT, ROOT, named_by


def prebuilt():
    return named_by("TERCEL_FFMPEG", "conda-forge's FFmpeg 9.0")


@pytest.fixture(scope="module")
def openvino(tmp_path_factory):
    return ffmpeg.openvino_in_f32(tmp_path_factory.mktemp("f32"))


@pytest.fixture(scope="module")
def legacy_openvino(tmp_path_factory, openvino):
    """Release 2023.0, under the name that its clients link to."""
    libraries = named_by("TERCEL_OPENVINO_2023", "the prefix of OpenVINO 2023.0.1") / "lib"
    folder = tmp_path_factory.mktemp("legacy")
    (folder / "libinference_engine_c_api.so").symlink_to(libraries / "libopenvino_c.so.2301")
    path = f"{folder}:{libraries}:{libraries}/openvino-2023.0.1"
    return replace(openvino, environment=openvino.environment | {"LD_LIBRARY_PATH": path})


def test_one_c_client_prints_the_same(legacy_openvino, tmp_path):
    source, header = ROOT / "tests/openvino/client.c", ROOT / "frontends/openvino/include"
    declared = set(re.findall(r" (ie_\w+)\(", (header / "c_api/ie_c_api.h").read_text()))
    assert declared - set(re.findall(r"ie_\w+", source.read_text())) == {"ie_shutdown"}
    options = ["-std=c11", "-pedantic", "-Wall", "-Werror", f"-I{header}", f"-L{COMPAT}"]
    subprocess.run(["cc", source, *options, "-linference_engine_c_api", "-o", tmp_path / "client"], check=True)
    command = [tmp_path / "client", source.parent / "models/negate.xml", COMPAT / "plugins.xml", tmp_path / "x"]
    ours, theirs = (engine.run_with_proof(command).stdout.decode() for engine in (ffmpeg.TERCEL, legacy_openvino))
    assert ours.splitlines() == theirs.splitlines()
    assert " -1 -2 -3 -4 -5 -6 -7 -8 -9 -10 -11 -12\n" in ours


def test_the_tests_of_the_legacy_api_hold_for_openvino(legacy_openvino):
    folder = legacy_openvino.environment["LD_LIBRARY_PATH"].split(":")[0]
    tests = sorted(Path(__file__).parent.glob("test_ie_*.py"))
    variables = {**os.environ, **legacy_openvino.environment}
    variables["TERCEL_IE_REFERENCE"] = f"{folder}/libinference_engine_c_api.so"
    assert subprocess.run([sys.executable, "-m", "pytest", "-q", *tests], env=variables).returncode == 0


class Release:
    """An FFmpeg program, the OpenVINO that it was made for, and how it spells a filter."""

    def __init__(self, program, openvino, is_legacy, is_async):
        self.program, self.openvino, self.is_legacy, self.is_async = program, openvino, is_legacy, is_async

    def filter(self, name, model, input_name, output_name, more="", **backend):
        is_async = self.is_async or name == "classify"  # See test_ffmpeg_refuses_to_classify_synchronously.
        options = [f"{key}={value}" for key, value in {"async": int(is_async), **backend}.items()]
        rest = f"backend_configs='{'&'.join(options)}'" if self.is_legacy else ":".join([*options, "layout=nchw"])
        return f"dnn_{name}=dnn_backend=openvino:model={model}:input={input_name}:output={output_name}:{rest}{more}"

    @staticmethod
    def job(folder, frames, filters, pixel_format="rgb24"):
        (folder / "video").write_bytes(frames.tobytes())
        height = frames.shape[1] * 2 // 3 if pixel_format == "yuv420p" else frames.shape[1]
        return ffmpeg.Job(folder / "video", frames.shape[2], height, pixel_format, ",".join(filters))

    def answers(self, *job_arguments):
        """Tercel's, once they have proved to be OpenVINO's too."""
        job = self.job(*job_arguments)
        answers = job.answers(self.program, ffmpeg.TERCEL)
        answers.check(job.answers(self.program, self.openvino))
        return answers


@pytest.fixture(params=["prebuilt sync", "prebuilt async", "5.1 sync", "5.1 async"])
def release(request, openvino):
    is_async = request.param.endswith("async")
    if request.param.startswith("prebuilt"):
        return Release(prebuilt(), openvino, False, is_async)
    program = named_by("TERCEL_FFMPEG_5", "an FFmpeg 5.1 that was built against Tercel's header")
    return Release(program, request.getfixturevalue("legacy_openvino"), True, is_async)


def test_the_proof_fails_for_the_other_engine(openvino):
    program = prebuilt()
    for engine, other in (ffmpeg.TERCEL, openvino), (openvino, ffmpeg.TERCEL):
        with pytest.raises(DisagreementError):
            replace(engine, library=other.library).run_with_proof([program, "-version"])


def inverter(shape, folder):
    ir = Ir()
    data = ir.parameter("data", shape, names="data")
    return ir.results(ir.layer("Subtract", "out", ir.constant(1), data, names="out")).write(folder / "invert.xml")


def test_ffmpeg_names_the_engine_when_a_model_is_missing():
    filters = "dnn_processing=dnn_backend=openvino:model=absent.xml"
    command = [prebuilt(), "-f", "lavfi", "-i", "testsrc2", "-vf", filters, "-f", "null", "-"]
    with pytest.raises(RuntimeError, match=r"BuildNumber: 2026\.4\.0-Tercel-"):
        ffmpeg.TERCEL.run(command)


@pytest.mark.parametrize(
    ("shape", "layout", "pixel_format"), [((1, 48, 64, 3), "nhwc", "rgb24"), ((1, 1, 48, 64), "nchw", "gray")]
)
def test_processing_without_names(openvino, tmp_path, shape, layout, pixel_format):
    release = Release(prebuilt(), openvino, False, True)
    frames = np.random.default_rng(0).integers(0, 256, (3, 48, 64, np.prod(shape) // (48 * 64)), np.uint8)
    filters = [f"dnn_processing=dnn_backend=openvino:model={inverter(shape, tmp_path)}:layout={layout}"]
    assert np.array_equal(release.answers(tmp_path, frames, filters, pixel_format).pixels, 255 - frames.ravel())


def test_processing_inverts_frames(release, tmp_path):
    model = inverter((1, 3, 48, 64), tmp_path)
    frames = np.random.default_rng(0).integers(0, 256, (7, 60, 80, 3), np.uint8)
    spread = {"nireq": 3, "batch_size": 2 if release.is_legacy and release.is_async else 1}
    filters = [release.filter("processing", model, "data", "out", input_resizable=1, **spread)]
    assert np.array_equal(release.answers(tmp_path, frames, filters).pixels, 255 - frames.ravel())


def test_detecting_and_classifying_a_flat_color(release, tmp_path):
    def means(ir):
        data = ir.parameter("data", (1, 3, 16, 16), names="data")
        return ir.layer("ReduceMean", "means", data, ir.constant([2, 3], "i8"), keep_dims="true")

    ir = Ir()
    brightness = ir.layer("ReduceMax", "brightness", means(ir), ir.constant([1], "i8"), keep_dims="true")
    score = ir.layer("Multiply", "score", brightness, ir.constant([0, 0, 1 / 256, 0, 0, 0, 0]))
    row = ir.layer("Add", "out", score, ir.constant([0, 1, 0, 0.25, 0.25, 0.75, 0.75]), names="out")
    detector = ir.results(row).write(tmp_path / "detector.xml")
    ir = Ir()
    scores = ir.layer("Multiply", "out", means(ir), ir.constant(1 / 256), names="out")
    classifier = ir.results(scores).write(tmp_path / "classifier.xml")

    # FFmpeg 5.1 takes a box's left edge for a count of bytes, so that has to be a multiple of 3.
    frames = np.tile(np.uint8([[0x20, 0x40, 0xC0], [0xE0, 0x40, 0x20]])[:, None, None], (2, 48, 72, 1))
    filters = [release.filter("detect", detector, "data", "out"), release.filter("classify", classifier, "data", "out")]
    answers = release.answers(tmp_path, frames, filters)
    assert answers.boxes.tolist() == [[18, 12, 54, 36]] * 4
    assert answers.labels == ["1", "0", "1", "2"] * 2


def blocks(count, height, width):
    """RGB frames of squares in random colors."""
    colors = np.random.default_rng(0).integers(0, 256, (count, height // 8, width // 8, 3), np.uint8)
    return colors.repeat(8, 1).repeat(8, 2)


def test_enlarging_with_random_weights(release, tmp_path):
    model = random_nets.enlarger(48, 64).write(tmp_path / "enlarger.xml")
    filters = [release.filter("processing", model, "data", "out")]
    answers = release.answers(tmp_path, blocks(5, 72, 64)[..., 0], filters, "yuv420p")
    assert answers.pixels.reshape(5, 144, 128)[:, :96].std() > 20


def detect_and_classify(release, folder, **classifying):
    detector = random_nets.detector(most=4).write(folder / "detector.xml")
    classifier = random_nets.classifier().write(folder / "classifier.xml")
    return [
        release.filter("detect", detector, "data", "out", ":confidence=0.2"),
        release.filter("classify", classifier, "data", "out", ":confidence=0.001", **classifying),
    ]


def test_detecting_and_classifying_with_random_weights(release, tmp_path):
    answers = release.answers(tmp_path, blocks(5, 96, 128), detect_and_classify(release, tmp_path))
    assert len(np.unique(answers.boxes, axis=0)) == 5 * 4
    assert len(answers.labels) > 5 * 4 + 5  # FFmpeg does not classify a box that reaches the frame's far edges.


@pytest.mark.parametrize("release", ["prebuilt sync", "5.1 sync"], indirect=True)
def test_ffmpeg_refuses_to_classify_synchronously(release, tmp_path):
    job = release.job(tmp_path, blocks(1, 96, 128), detect_and_classify(release, tmp_path, **{"async": 0}))
    for engine in ffmpeg.TERCEL, release.openvino:
        with pytest.raises(RuntimeError, match="classify for sync execution is not implemented"):
            job.answers(release.program, engine)


def test_super_resolution(release, shared, tmp_path):
    model = ffmpeg.with_a_batch_of_one(shared / "models/espcn_x3.onnx", tmp_path / "espcn.onnx")
    grey = np.asarray(Image.open(shared / "media/astronaut.png").convert("L"))
    frames = np.stack([grey[shift : shift + 336, 144:368] for shift in range(4)])
    answers = release.answers(tmp_path, frames, [release.filter("processing", model, "input", "output")], "yuv420p")
    luma = answers.pixels.reshape(4, 1008, 672)[:, :672].reshape(4, 224, 3, 224, 3).mean((2, 4))
    assert np.abs(luma - frames[:, :224]).mean() < 4


def for_ffmpeg(squeezenet, target):
    """FFmpeg feeds a classifier BGR from 0 to 255, and aborts on f16."""
    around = onnx.parser.parse_graph("""around (float[1,3,224,224] bgr) => (float[1,1000,1,1] scores)
        <int64[3] reversed = {2, 1, 0}, float mean = {115}, float deviation = {58}> {
            rgb = Gather<axis=1>(bgr, reversed) centred = Sub(rgb, mean) scaled = Div(centred, deviation)
            half = Cast<to=10>(scaled) scores = Cast<to=1>(result)
        }""")
    model = onnx.load(squeezenet)
    graph, weights = model.graph, {weight.name for weight in model.graph.initializer}
    (around.node[3].output[0],) = (port.name for port in graph.input if port.name not in weights)
    around.node[4].input[0] = graph.output[0].name
    nodes = [*around.node[:4], *graph.node, around.node[4]]
    graph = onnx.helper.make_graph(nodes, "net", around.input, around.output, [*graph.initializer, *around.initializer])
    onnx.save(onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=4), target)
    return target


@pytest.mark.parametrize("detector", ["face-detection-retail-0004", "face-detection-adas-0001"])
def test_faces_are_found_and_classified(release, shared, tmp_path, detector):
    classifier = for_ffmpeg(shared / "models/squeezenet_fp16.onnx", tmp_path / "squeezenet.onnx")
    photo = np.asarray(Image.open(shared / "media/astronaut.png").convert("RGB"))
    frames = np.stack([np.roll(photo, 40 * shift, axis=1) for shift in range(3)])
    filters = [
        release.filter("detect", shared / f"models/{detector}.xml", "data", "detection_out"),
        release.filter("classify", classifier, "bgr", "scores", ":confidence=0.001"),
    ]
    answers = release.answers(tmp_path, frames, filters)
    assert np.abs(answers.boxes - [[181 + 40 * shift, 56, 271 + 40 * shift, 178] for shift in range(3)]).max() < 10
    assert len(answers.labels) == 6
