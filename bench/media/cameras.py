"""How many live 720p streams two cores carry at 5 detections a second each: `tercel detect` against a script."""

import contextlib
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from bench.harness.report import Table
from bench.media import rtsp, video
from bench.models import store

RATE = 25
KEY_INTERVAL = 50
_WANTED_RATE = 5
_EVERY = RATE // _WANTED_RATE
_CYCLE = KEY_INTERVAL / RATE

#: Real cameras are not in step. These are played apart by this many frames each, and every stream is one of them.
_PLAYERS = 5
_FRAMES_APART = 11

_SECONDS_TO_START = 20
_SECONDS_TO_SETTLE = 3
_SECONDS_MEASURED = 4 * _CYCLE
_LEAST_SHARE_ANSWERED = 0.99
_MOST_LATENCY = 1
_SECONDS_READ = _SECONDS_MEASURED + _MOST_LATENCY


def write_camera_clip(path: Path, width: int = 1280, height: int = 720, key_interval: int = KEY_INTERVAL) -> Path:
    """highway.mp4 forth and back, as a camera codes it: H.264 High without B-frames, at 2 Mb/s for 720p."""
    with av.open(store.shared_file("media/highway.mp4")) as source, av.open(path, "w") as output:
        frames = list(islice(source.decode(video=0), KEY_INTERVAL // 2 + 1))
        settings = {"x264-params": f"keyint={key_interval}:scenecut=0:bframes=0:ref=1:repeat-headers=1"}
        stream = output.add_stream("libx264", RATE, settings, width=width, height=height, pix_fmt="yuv420p")
        stream.bit_rate = 2_000_000 * width * height // (1280 * 720)
        for number, frame in enumerate(frames + frames[-2:0:-1]):
            output.mux(stream.encode(_numbered(frame, number)))
        output.mux(stream.encode())
    return path


def _numbered(frame: av.VideoFrame, number: int) -> av.VideoFrame:
    copy = av.VideoFrame.from_ndarray(frame.to_ndarray(), format="yuv420p")
    copy.pts = number
    return copy


@dataclass
class Trial:
    streams: int
    share_answered: float
    latencies: list[float]
    cores: float
    boxes: dict[int, video.Detections]  # By the frame's number in the clip.

    def latency(self, percentile: int) -> float:
        return float(np.percentile(self.latencies or [math.inf], percentile))

    @property
    def is_carried(self) -> bool:
        return self.share_answered >= _LEAST_SHARE_ANSWERED and self.latency(99) < _MOST_LATENCY


def _cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _try(command: Sequence[str | Path], players: Sequence[rtsp.Player]) -> Trial:
    """`players` has the one that each stream shows."""
    lines: list[tuple[float, bytes]] = []
    waiting, start, cpu = set(range(len(players))), time.monotonic() + _SECONDS_TO_START, None
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, cwd=store.ROOT) as process:
        for line in process.stdout or []:
            now = time.monotonic()
            if waiting:
                waiting.discard(json.loads(line)["stream"])
                start = start if waiting else min(start, now + _SECONDS_TO_SETTLE)
            if now > start + _SECONDS_READ:
                break
            if now > start:
                cpu = cpu or _cpu_seconds(process)
                lines.append((now, line))
        if process.poll() is not None or not cpu:
            raise store.UnavailableError(f"{command[0]} {command[1]} {command[2]} failed")
        cores = (_cpu_seconds(process) - cpu) / _SECONDS_READ
        process.kill()
    return _score(lines, [player.started for player in players], start, cores)


def _score(lines: Sequence[tuple[float, bytes]], started: Sequence[float], start: float, cores: float) -> Trial:
    """Goes by when frames were sent. By their answers, a change of latency would pass for frames lost or won."""
    latencies, boxes = [], {}
    for seen, line in lines:
        result = json.loads(line)
        # Each side counts frames from a keyframe, which tells when one was sent, up to whole cycles of the clip.
        latency = (seen - started[result["stream"]] - result["index"] / RATE) % _CYCLE
        if start <= seen - latency < start + _SECONDS_MEASURED:
            latencies.append(latency)
            boxes[result["index"] % KEY_INTERVAL] = result["detections"]
    share = len(latencies) / (len(started) * _WANTED_RATE * _SECONDS_MEASURED)
    return Trial(len(started), share, latencies, cores, boxes)


class _Search:
    """Closes in on the most streams that one side carries. A count must fail twice, as the host has its bad moments."""

    def __init__(self, attempt: Callable[[int], Trial]) -> None:
        self.attempt = attempt
        self.best: Trial | None = None
        self._too_many = math.inf
        self._doubted: int | None = None

    @property
    def is_done(self) -> bool:
        return self._too_many == (self.best.streams if self.best else 0) + 1

    def step(self) -> None:
        streams = self._doubted or self._next_count()
        trial = self.attempt(streams)
        print(f"{streams} streams: {trial.share_answered:.1%} answered, on {trial.cores:.2f} cores", file=sys.stderr)
        if trial.is_carried:
            self.best, self._doubted = trial, None
        elif self._doubted:
            self._too_many, self._doubted = streams, None
        else:
            self._doubted = streams

    def _next_count(self) -> int:
        if self.best is None:
            return int(min(4, self._too_many // 2))
        at_full_load = int(self.best.streams * 0.9 * video.CORES / self.best.cores)
        return int(max(self.best.streams + 1, min(at_full_load, (self.best.streams + self._too_many) / 2)))


def _measure(name: str, tercel: Path, players: dict[str, rtsp.Player], folder: Path, table: Table) -> None:
    def ours(urls: list[str]) -> list[str | Path]:
        return [*video.detect_command(name, tercel, urls), f"--fps={_WANTED_RATE}"]

    def theirs(urls: list[str]) -> list[str | Path]:
        arrangement = [f"--every={_EVERY}", f"--workers={video.CORES}", "--threads=1"]
        return [sys.executable, "-m", "bench.media.cameras_peer", *video.job(name, urls), *arrangement]

    def search(command: Callable[[list[str]], list[str | Path]]) -> _Search:
        def attempt(streams: int) -> Trial:
            urls = [list(players)[number % len(players)] for number in range(streams)]
            return _try(command(urls), [players[url] for url in urls])

        return _Search(attempt)

    searches = [search(ours), search(theirs)]
    while unfinished := [each for each in searches if not each.is_done]:
        for each in unfinished:
            each.step()
    ours_best, theirs_best = (each.best for each in searches)
    if not ours_best or not theirs_best:
        raise store.UnavailableError(f"{name}: one side does not carry a single stream")

    if video.CASES[name].trained:
        share = video.share_matched(
            name, *([each.boxes[n] for n in ours_best.boxes] for each in (ours_best, theirs_best))
        )
    else:
        share = video.share_matched_on_file(name, tercel, folder)
    at_their_load = searches[0].attempt(theirs_best.streams)
    for label, trial in ("Tercel", ours_best), ("script", theirs_best), ("Tercel, as many", at_their_load):
        latencies = (f"{1000 * trial.latency(percentile):.0f}" for percentile in (50, 99))
        table.row(f"{name}, {label}", str(trial.streams), *latencies, f"{trial.cores:.2f}")
    table.note(f"{name}: {ours_best.streams / theirs_best.streams:.2f}x as many, and {share:.0%} of boxes in common.")


def report(tercel: Path, models: Sequence[str]) -> None:
    """`tercel` is the built command. Models that the script has no decoder for are passed over."""
    if not (detectors := [name for name in video.CASES if name in models]):
        raise store.UnavailableError(f"cameras are measured with {' and '.join(video.CASES)} only")
    if not rtsp.find_mediamtx():
        raise store.UnavailableError("cameras need mediamtx, on the path or in TERCEL_MEDIAMTX")
    title = f"720p streams that {video.CORES} cores carry at {_WANTED_RATE} detections a second each"
    columns = ["Model", "Streams", "Median, ms", "99th, ms", "Cores used"]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: video.CORES])
    with contextlib.ExitStack() as stack:
        folder, server = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(rtsp.Server())
        clip, now = write_camera_clip(folder / "camera.mp4"), time.monotonic()
        starts = {server.url(f"camera{n}"): now + n * _FRAMES_APART / RATE for n in range(_PLAYERS)}
        players = {url: stack.enter_context(rtsp.Player(url, [clip], start)) for url, start in starts.items()}
        table = stack.enter_context(Table(title, columns))
        for name in detectors:
            _measure(name, tercel, players, folder, table)
        table.note(f"The script is on OpenCV {cv2.__version__} and ONNX Runtime {version('onnxruntime')}.")
