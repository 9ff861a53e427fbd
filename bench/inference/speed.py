"""Latency of repeated runs, with the engines taking turns."""

import itertools
import statistics
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from bench.harness import summary
from bench.harness.contest import Contest
from bench.harness.engines import ENGINES, Precision
from bench.harness.probe import Probe
from bench.harness.report import Table
from bench.harness.summary import Costs

# Short, so that every engine meets the same moods of a shared machine.
_TURN_SECONDS = 0.08
_MIN_ROUNDS = 3
_MAIN_PEERS = ("onnxruntime", "openvino")


def measure(contest: Contest, threads: int, seconds: float) -> dict[str, list[float]]:
    """Each engine's times in seconds, from rounds in which they take turns."""
    with ExitStack() as stack:
        workers = {}
        for engine in contest.remaining():
            with contest.attempt(engine):
                workers[engine] = stack.enter_context(contest.worker(engine, threads))
                contest.check(engine, workers[engine].call(Probe.first_result).outputs)

        times: dict[str, list[float]] = defaultdict(list)
        end = time.perf_counter() + seconds
        for round_number in itertools.count():
            order = deque(contest.remaining())
            if not order or (round_number >= _MIN_ROUNDS and time.perf_counter() > end):
                break
            order.rotate(round_number)
            for engine in order:
                with contest.attempt(engine):
                    times[engine] += workers[engine].call(Probe.time_turn, _TURN_SECONDS)

        for engine in contest.remaining():  # The runs that were timed must be right too.
            with contest.attempt(engine):
                contest.check(engine, workers[engine].call(Probe.outputs))
    return {engine: times[engine] for engine in contest.remaining()}


def _largest_error(contests: Sequence[Contest], engine: str) -> str:
    errors = [contest.errors[engine] for contest in contests if engine in contest.remaining()]
    return f"{max(errors):.0e}" if errors else ""


def _error_and_tolerance(contest: Contest) -> str:
    if "tercel" not in contest.remaining():
        return ""
    tolerance = np.max(contest.reference.tolerance)
    return f"{contest.errors['tercel']:.1%} / " + (f"{tolerance:.1%}" if tolerance < 1 else "any")


def _rivals(engines: Sequence[str], precision: Precision) -> dict[str, list[str]]:
    """For each column of ratios, the engines whose fastest Tercel is compared with."""
    apart = [each for each in engines if each.startswith("tercel-") or (each, precision) == ("openvino-default", "f16")]
    peers = [engine for engine in engines if engine not in ["tercel", *apart]]
    main_peers = [peer for peer in peers if ENGINES[peer].module in _MAIN_PEERS]
    titles = dict.fromkeys(ENGINES[ENGINES[peer].module].title for peer in main_peers)
    rivals = {f"vs {' or '.join(titles)}": main_peers} if main_peers else {}
    if peers != main_peers:
        rivals["vs any peer"] = peers
    return rivals | {f"vs {ENGINES[way].title}": [way] for way in apart}


def report(contests: Sequence[Contest], threads: int, seconds: float) -> dict[str, Costs]:
    """Returns each model's median latencies in seconds."""
    engines = contests[0].engines
    rivals = _rivals(engines, contests[0].precision)
    ratios: dict[str, list[float | None]] = {column: [] for column in rivals}

    latencies = {}
    columns = ["Model", *(ENGINES[engine].title for engine in engines), *rivals]
    is_int8 = contests[0].precision == "int8"
    with Table(f"Median latency in ms, threads: {threads}", columns + ["Error / allowed"] * is_int8) as table:
        for contest in contests:
            times = measure(contest, threads, seconds)
            medians = {engine: statistics.median(runs) for engine, runs in times.items()}
            latencies[contest.name] = medians
            for column, group in rivals.items():
                ratios[column].append(summary.advantage(medians, group))
            figures = {engine: f"{medians[engine] * 1e3:.2f} ±{summary.spread(times[engine]):3.0%}" for engine in times}
            cells = [*contest.cells(figures), *(summary.format_ratio(column[-1]) for column in ratios.values())]
            table.row(contest.name, *cells, *[_error_and_tolerance(contest)] * is_int8)
            contest.explain_failures(table)
        table.row("Geometric mean", *[""] * len(engines), *map(summary.format_mean, ratios.values()))
        table.row("Largest error", *(_largest_error(contests, engine) for engine in engines))
    return latencies
