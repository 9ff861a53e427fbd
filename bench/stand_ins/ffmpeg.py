"""FFmpeg's network filters on OpenVINO, and the same program on Tercel's stand-in."""

import math
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import onnx

from bench.harness.agreement import F16_TOLERANCE, DisagreementError
from bench.harness.report import Table
from bench.models import store

#: Where scripts/compare-openvino installs conda-forge's build.
PREBUILT = Path(os.environ.get("TERCEL_FFMPEG", store.ROOT / ".cache/conda/ffmpeg/bin/ffmpeg"))

_ROUNDS = 5
FEW_FRAMES = 4


@dataclass(frozen=True)
class Engine:
    """A way to run a program, and the library that has to do the work then."""

    title: str
    library: str
    launcher: Sequence[str | Path] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    #: How far its answers may be from f32's, as a share of the largest of their kind.
    tolerance: float = 0

    def run(self, command: Sequence[str | Path], **environment: str) -> subprocess.CompletedProcess[bytes]:
        variables = {**os.environ, **self.environment, **environment}
        result = subprocess.run([*self.launcher, *command], env=variables, capture_output=True, timeout=300)
        if result.returncode:
            raise RuntimeError(f"{command[0]} failed on {self.title}:\n{result.stderr.decode()[-2000:]}")
        return result

    def run_with_proof(self, command: Sequence[str | Path]) -> subprocess.CompletedProcess[bytes]:
        """Has the dynamic loader list what it starts: this engine has to be there, and the other must not."""
        with tempfile.TemporaryDirectory() as folder:
            result = self.run(command, LD_DEBUG="libs", LD_DEBUG_OUTPUT=f"{folder}/log")
            log = "".join(path.read_text() for path in Path(folder).iterdir())
        if self.launcher:  # It has libtercel itself.
            log = log.rpartition(f"transferring control: {self.launcher[0]}")[2]
        started = re.findall(r"calling init: .*(?<!tercel/compat)/(libtercel|libopenvino|libonnxruntime)\.so", log)
        if set(started) != {self.library}:
            raise DisagreementError(f"{self.title} should have answered, but the program loaded {started}")
        return result


TERCEL = Engine("Tercel", "libtercel", (store.COMMAND, "exec", "--"))
OPENVINO_AS_IT_COMES = Engine("OpenVINO, default", "libopenvino")


def _precision_hint(precision: str, folder: Path) -> dict[str, str]:
    """The environment in which a program asks for the precision."""
    source, library = Path(__file__).with_name("precision_hint.c"), folder / f"{precision}_hint.so"
    subprocess.run(["cc", "-shared", "-fPIC", f'-DPRECISION="{precision}"', source, "-o", library], check=True)
    return {"LD_PRELOAD": str(library)}


def openvino_in_f32(folder: Path) -> Engine:
    return Engine("OpenVINO, f32", "libopenvino", environment=_precision_hint("f32", folder))


def _tercel_in_f16(folder: Path) -> Engine:
    return replace(TERCEL, title="Tercel, f16", environment=_precision_hint("f16", folder), tolerance=F16_TOLERANCE)


@dataclass(frozen=True)
class Job:
    """Filters, and the raw video that they are given."""

    video: Path
    width: int
    height: int
    pixel_format: str
    filters: str

    def command(self, ffmpeg: Path, *output: str, loops: int = 0, then: str = "") -> list[str | Path]:
        source = f"-stream_loop {loops} -f rawvideo -pix_fmt {self.pixel_format} -s {self.width}x{self.height} -i"
        return [ffmpeg, "-nostdin", "-nostats", *source.split(), self.video, "-vf", self.filters + then, *output]

    def answers(self, ffmpeg: Path, engine: Engine) -> "Answers":
        result = engine.run_with_proof(self.command(ffmpeg, "-f", "rawvideo", "-", then=",showinfo"))
        log = result.stderr.decode()
        return Answers(
            np.frombuffer(result.stdout, np.uint8),
            np.array(re.findall(r"region: \((-?\d+), (-?\d+)\) -> \((-?\d+), (-?\d+)\)", log), int),
            re.findall(r"label: (\w+), confidence", log),
            np.array(re.findall(r"confidence: (\d+)/10000", log), int),
        )


@dataclass(frozen=True)
class Answers:
    """The frames that come out, and the detections and classes that are attached to them."""

    pixels: np.ndarray
    boxes: np.ndarray
    labels: list[str]
    confidences: np.ndarray

    def check(self, expected: "Answers", tolerance: float = 0) -> None:
        """FFmpeg rounds or truncates each of these, so they may differ by one step beyond the tolerance."""
        if self.labels != expected.labels:
            raise DisagreementError(f"the labels are {self.labels}, expected {expected.labels}")
        for name in "pixels", "boxes", "confidences":
            got, want = getattr(self, name).astype(int), getattr(expected, name).astype(int)
            allowed = 1 + math.floor(tolerance * np.abs(want).max(initial=0))
            if got.shape != want.shape or np.abs(got - want).max(initial=0) > allowed:
                raise DisagreementError(f"the {name} are {got}, expected {want}")


def with_a_batch_of_one(source: Path, target: Path) -> Path:
    """FFmpeg refuses a model whose batch is dynamic."""
    model = onnx.load(source)
    for port in model.graph.input[0], model.graph.output[0]:
        port.type.tensor_type.shape.dim[0].dim_value = 1
    onnx.save(model, target)
    return target


def _jobs(folder: Path) -> dict[str, Job]:
    def job(media: str, width: int, height: int, filters: str) -> Job:
        video = folder / f"{width}x{height}.yuv"
        source = store.shared_file(f"media/{media}")
        options = f"-y -v error -frames:v {FEW_FRAMES} -s {width}x{height} -pix_fmt yuv420p -f rawvideo".split()
        OPENVINO_AS_IT_COMES.run([PREBUILT, "-stream_loop", "-1", "-i", source, *options, video])
        return Job(video, width, height, "yuv420p", filters + ":dnn_backend=openvino:layout=nchw")

    def model(name: str) -> Path:
        return store.shared_file(f"models/{name}")

    espcn = with_a_batch_of_one(model("espcn_x3.onnx"), folder / "espcn.onnx")
    jobs = {"espcn_x3": job("highway.mp4", 224, 224, f"dnn_processing=model={espcn}")}
    for name in "face-detection-retail-0004", "face-detection-adas-0001":
        jobs[name] = job("street_480x270.png", 480, 270, f"dnn_detect=model={model(name + '.xml')}")
    return jobs


def race(job: Job, program: Path, engines: Sequence[Engine], seconds: float, trial_loops: int = 10) -> list[str]:
    """Each engine's frames a second, the first one's ratios to the others, and the first two's short runs.

    The second engine gives the right answers, and each timed run lasts about `seconds` on it, or `trial_loops`.
    A short run's time is taken off, to leave out starting up.
    """

    def timed(engine: Engine, loops: int) -> float:
        start = time.perf_counter()
        engine.run(job.command(program, "-f", "null", "-", loops=loops))
        return time.perf_counter() - start

    ours, peer = engines[:2]
    expected = job.answers(program, peer)
    if job.filters.startswith("dnn_detect") and not expected.labels:
        raise DisagreementError(f"{peer.title} detected nothing, which leaves nothing to compare")
    job.answers(program, ours).check(expected, ours.tolerance)
    trial = max(timed(peer, trial_loops) - timed(peer, 0), 0.02)
    loops = max(trial_loops, round(trial_loops * seconds / trial))
    times = [[(timed(each, 0), timed(each, loops)) for each in engines] for _ in range(_ROUNDS)]
    short, long = np.median(times, axis=0).T
    rates = loops * FEW_FRAMES / (long - short)
    ratios = (f"{rates[0] / rate:.2f}x" for rate in rates[1:])
    return [*(f"{rate:.0f}" for rate in rates), *ratios, f"{short[0] * 1e3:.0f} / {short[1] * 1e3:.0f}"]


def report(in_f16: bool) -> None:
    if not PREBUILT.is_file():
        raise store.UnavailableError(f"{PREBUILT} is missing; scripts/compare-openvino installs it")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        peers = [openvino_in_f32(folder), OPENVINO_AS_IT_COMES]
        engines = [_tercel_in_f16(folder), *peers, TERCEL] if in_f16 else [TERCEL, *peers]
        titles = [engine.title for engine in engines]
        columns = ["Model", *titles, *(f"To {title}" for title in titles[1:]), "Short run, ms"]
        with Table("FFmpeg's filters, frames a second", columns) as table:
            for model, job in _jobs(folder).items():
                table.row(model, *race(job, PREBUILT, engines, seconds=1))
