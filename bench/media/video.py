"""Frames a second from a video file to detections: `tercel detect` against a script on OpenCV and ONNX Runtime."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from bench.harness.agreement import DisagreementError
from bench.harness.report import Table
from bench.models import store

CORES = 2
_WARM_UP_FRAMES = 10
_PEER_ARRANGEMENTS = [(CORES, 1), (1, CORES)]  # Frames in inference at a time, and threads for each.

# Resizing may differ by a level, which moves a few boxes across a threshold.
_SAME_BOX_OVERLAP = 0.9
_LEAST_SHARE_MATCHED = 0.9

Detections = list[dict[str, Any]]


@dataclass(frozen=True)
class Case:
    decoder: str
    loops: int
    score: float
    iou: float
    flags: Sequence[str]
    trained: bool = True


CASES = {
    "fastestdet": Case("fastestdet", 12, 0.65, 0.45, ["--fit=stretch", "--channel-order=bgr"]),
    # This threshold leaves some tens of candidates a frame, as with a trained model.
    "yolo_nano": Case("yolov8", 4, 0.9975, 0.7, ["--fit=letterbox", "--channel-order=rgb"], trained=False),
}


def _loop(clip: Path, times: int, path: Path) -> Path:
    """Repeats the clip's video packets, without encoding them again."""
    with av.open(path, "w") as output:
        with av.open(clip) as source:
            stream = output.add_stream_from_template(source.streams.video[0])
            length = source.streams.video[0].duration or 0
        for turn in range(times):
            with av.open(clip) as source:
                for packet in source.demux(video=0):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + turn * length, packet.dts + turn * length
                        packet.stream = stream
                        output.mux(packet)
    return path


def _in_rgb(clip: Path, path: Path) -> Path:
    """The clip's start, for comparing answers on the same pixels: the two round YUV to RGB differently, by a level or
    two, and random weights magnify that."""
    with av.open(clip) as source, av.open(path, "w") as output:
        frames = list(islice(source.decode(video=0), _WARM_UP_FRAMES + 2))
        stream = output.add_stream("rawvideo", 25, width=frames[0].width, height=frames[0].height, pix_fmt="rgb24")
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"))))
    return path


def _time_command(command: Sequence[str | Path]) -> tuple[float, list[Detections]]:
    """The rate at which lines come, which leaves out start-up, and what they say."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=store.ROOT) as process:
        lines = [(time.perf_counter(), line) for line in process.stdout or []]
    if process.returncode != 0:
        raise store.UnavailableError(f"{' '.join(map(str, command))} failed")
    timed = lines[_WARM_UP_FRAMES:]
    return (len(timed) - 1) / (timed[-1][0] - timed[0][0]), [json.loads(line)["detections"] for _, line in lines]


def _time_decoding(video: Path) -> float:
    with av.open(video) as source:
        source.streams.video[0].thread_type = "AUTO"
        start = time.perf_counter()
        return sum(1 for _ in source.decode(video=0)) / (time.perf_counter() - start)


def _same(a: dict[str, Any], b: dict[str, Any]) -> bool:
    starts, ends = np.array([a["box"], b["box"]]).reshape(2, 2, 2).transpose(1, 0, 2)
    common = (ends.min(0) - starts.max(0)).clip(0).prod()
    return bool(a["class"] == b["class"] and common >= _SAME_BOX_OVERLAP * ((ends - starts).prod(1).sum() - common))


def share_matched(name: str, ours: list[Detections], theirs: list[Detections]) -> float:
    """The share of both sides' boxes that the other side has too."""
    if len(ours) != len(theirs):
        raise DisagreementError(f"{name}: Tercel gave {len(ours)} frames, and the script {len(theirs)}")
    frames = zip(ours + theirs, theirs + ours, strict=True)
    matched = [any(_same(box, other) for other in others) for boxes, others in frames for box in boxes]
    if not matched or (share := statistics.fmean(matched)) < _LEAST_SHARE_MATCHED:
        raise DisagreementError(f"{name}: of {len(matched)} boxes, Tercel and the script share {sum(matched)}")
    return share


def job(name: str, videos: Sequence[str | Path]) -> list[str | Path]:
    """The arguments that `tercel detect` and the scripts share."""
    case = CASES[name]
    return [store.get(name).model, *videos, f"--decoder={case.decoder}", f"--score={case.score}", f"--iou={case.iou}"]


def detect_command(name: str, tercel: Path, videos: Sequence[str | Path]) -> list[str | Path]:
    return [tercel, "detect", *job(name, videos), "--json", "--resample=linear", "--divisor=255", *CASES[name].flags]


def _commands(name: str, tercel: Path, video: Path) -> list[list[str | Path]]:
    """Tercel's, and then the script's."""
    script: list[str | Path] = [sys.executable, "-m", "bench.media.video_peer", *job(name, [video])]
    return [
        detect_command(name, tercel, [video]),
        *([*script, f"--workers={workers}", f"--threads={threads}"] for workers, threads in _PEER_ARRANGEMENTS),
    ]


def share_matched_on_file(name: str, tercel: Path, folder: Path) -> float:
    clip = store.shared_file("media/highway.mp4")
    compared = _commands(name, tercel, clip if CASES[name].trained else _in_rgb(clip, folder / "rgb.nut"))
    return share_matched(name, *(_time_command(command)[1] for command in compared[:2]))


def _measure(name: str, tercel: Path, rounds: int, folder: Path, table: Table) -> None:
    clip, case = store.shared_file("media/highway.mp4"), CASES[name]
    share = share_matched_on_file(name, tercel, folder)
    video = _loop(clip, case.loops, folder / "looped.mp4")
    commands = _commands(name, tercel, video)
    turns = [[*(_time_command(command)[0] for command in commands), _time_decoding(video)] for _ in range(rounds)]
    ours, *theirs, decoding = map(statistics.median, zip(*turns, strict=True))
    rates = (f"{rate:.1f}" for rate in (ours, *theirs, decoding))
    table.row(name, *rates, f"{ours / max(theirs):.2f}x", f"{share:.0%}")


def report(tercel: Path, models: Sequence[str], rounds: int) -> None:
    """`tercel` is the built command. Models that the script has no decoder for are passed over."""
    if not (detectors := [name for name in CASES if name in models]):
        raise store.UnavailableError(f"video is measured with {' and '.join(CASES)} only")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:CORES])
    scripts = [f"Script, {workers} x {threads} threads" for workers, threads in _PEER_ARRANGEMENTS]
    title = f"Frames a second from highway.mp4 (H.264, 720p) to detections, on {CORES} cores"
    columns = ["Model", "Tercel", *scripts, "Decoding alone", "Ratio", "Boxes in common"]
    try:
        with tempfile.TemporaryDirectory() as folder, Table(title, columns) as table:
            for name in detectors:
                _measure(name, tercel, rounds, Path(folder), table)
            table.note(f"The script is on OpenCV {cv2.__version__} and ONNX Runtime {version('onnxruntime')}.")
    finally:
        os.sched_setaffinity(0, cores)
