"""Quantises each model with each tool, and runs the result on that tool's own engine."""

import json
import multiprocessing
import os
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness import summary
from bench.harness.engines import ENGINES
from bench.harness.probe import Probe
from bench.harness.report import Table
from bench.harness.worker import Worker
from bench.models import store
from bench.models.quantized import QUANTIZERS
from bench.quantizers.subjects import FOLDER, SUBJECTS, Subject

_ENGINES = {"float": "tercel", "tercel": "tercel", "nncf": "openvino-default", "ort": "onnxruntime"}
_TITLES = {"float": "Float", "tercel": "Tercel", "nncf": "NNCF", "ort": "ONNX Runtime"}
_TURN_SECONDS = 0.08


@dataclass(frozen=True)
class _Result:
    model: Path
    score: float
    seconds: float = 0
    megabytes: float = 0

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in (self.model, self.model.with_suffix(".bin")) if file.exists())


def _quantize(name: str, tool: str, settings: dict[str, Any], target: Path) -> tuple[float, float]:
    """Returns the seconds, and the process's peak megabytes. Only Tercel's time includes decoding the pictures."""
    os.dup2(2, 1)
    subject = SUBJECTS[name]()
    vars(subject)["settings"] = settings  # Finding them again would load PyTorch.
    if tool == "tercel":
        import tercel

        start = time.perf_counter()
        print(tercel.quantize(subject.model, subject.pictures, target, progress=False, **settings))
    else:
        samples = [subject.inputs_for(subject.prepare(picture)) for picture in subject.pictures]
        store.save_with_static_shapes(subject.model, samples[0], static := target.with_name("static.onnx"))
        start = time.perf_counter()
        QUANTIZERS[tool].quantize(static, samples, target)
    seconds = time.perf_counter() - start
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return seconds, int(peak) * 1024 / 1e6


def _result_of(name: str, subject: Subject, tool: str) -> _Result:
    """The peers' files and figures are made once and kept."""
    load = ENGINES[_ENGINES[tool]].load
    if tool == "float":
        return _Result(subject.model, subject.score(load(subject.model, 0)))
    model = FOLDER / f"{name}.{tool}{QUANTIZERS[tool].suffix if tool in QUANTIZERS else '.onnx'}"
    record = model.with_suffix(".figures")
    if tool == "tercel" or not record.exists():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            costs = pool.submit(_quantize, name, tool, subject.settings, model).result()
        record.write_text(json.dumps([subject.score(load(model, 0)), *costs]))
    return _Result(model, *json.loads(record.read_text()))


def _latencies(results: dict[str, _Result], inputs: Path, threads: int, seconds: float) -> dict[str, float]:
    with ExitStack() as stack:
        workers = {}
        for tool, result in results.items():
            workers[tool] = stack.enter_context(Worker(partial(Probe, _ENGINES[tool], result.model, inputs, threads)))
            workers[tool].call(Probe.first_result)
        times: dict[str, list[float]] = defaultdict(list)
        for _ in range(max(round(seconds / _TURN_SECONDS / len(workers)), 3)):
            for tool, worker in workers.items():
                times[tool] += worker.call(Probe.time_turn, _TURN_SECONDS)
    return {tool: statistics.median(runs) for tool, runs in times.items()}


def _report_speed(
    all_results: dict[str, dict[str, _Result]], tools: Sequence[str], threads: int, seconds: float
) -> None:
    peers = [tool for tool in tools if tool in QUANTIZERS]
    rivals = {"vs float": ["float"]} | ({"vs the faster peer": peers} if peers else {})
    ratios = defaultdict(list)
    with Table(
        f"Median latency in ms, threads: {threads}", ["Model", *map(_TITLES.__getitem__, tools), *rivals]
    ) as table:
        for name, results in all_results.items():
            medians = _latencies(results, FOLDER / f"{name}.npz", threads, seconds)
            for column, group in rivals.items():
                ratios[column].append(summary.advantage(medians, group))
            cells = [summary.format_ratio(column[-1]) for column in ratios.values()]
            table.row(name, *(f"{medians[tool] * 1e3:.2f}" for tool in tools), *cells)
        table.row("Geometric mean", *[""] * len(tools), *map(summary.format_mean, ratios.values()))


def report(names: Sequence[str], peers: Sequence[str], threads: Sequence[int], seconds: float) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    tools = ["float", "tercel", *peers]
    titles = [_TITLES[tool] for tool in tools]
    all_results = {}
    with Table("Accuracy", ["Model", "Measure", *titles, "Tercel's on ONNX Runtime", "Tercel's size"]) as table:
        for name in names:
            subject = SUBJECTS[name]()
            results = all_results[name] = {tool: _result_of(name, subject, tool) for tool in tools}
            inputs = subject.inputs_for(subject.prepare(subject.pictures[0]))
            np.savez(FOLDER / f"{name}.npz", allow_pickle=False, **inputs)
            elsewhere = subject.score(ENGINES["onnxruntime"].load(results["tercel"].model, 0))
            scores = [f"{score:.2f}" for score in (*(result.score for result in results.values()), elsewhere)]
            table.row(name, subject.measure, *scores, f"{results['tercel'].size / results['float'].size:.0%}")
    with Table("Seconds to quantise, and peak MB", ["Model", *titles[1:]]) as table:
        for name, results in all_results.items():
            table.row(name, *(f"{results[tool].seconds:.0f} s, {results[tool].megabytes:.0f}" for tool in tools[1:]))
    for count in threads:
        _report_speed(all_results, tools, count, seconds)
