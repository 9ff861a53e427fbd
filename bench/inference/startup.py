"""Time from a model's file to its first result, and peak memory, in fresh processes."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from bench.harness import summary
from bench.harness.contest import Contest
from bench.harness.engines import ENGINES
from bench.harness.probe import Probe
from bench.harness.report import Table
from bench.harness.summary import Costs

_RIVALS = ("tercel-f32", "onnxruntime")


def _measure(contest: Contest, threads: int, repeats: int) -> tuple[Costs, Costs]:
    """Each engine's median milliseconds and megabytes."""
    milliseconds, megabytes = defaultdict(list), defaultdict(list)
    for _ in range(repeats):
        for engine in contest.remaining():
            with contest.attempt(engine), contest.worker(engine, threads) as worker:
                first = worker.call(Probe.first_result)
                contest.check(engine, first.outputs)
                milliseconds[engine].append(first.seconds * 1e3)
                megabytes[engine].append(first.peak_bytes / 1e6)
    return (
        {engine: statistics.median(milliseconds[engine]) for engine in contest.remaining()},
        {engine: statistics.median(megabytes[engine]) for engine in contest.remaining()},
    )


def _print(title: str, contests: Sequence[Contest], rows: Sequence[Costs]) -> None:
    engines = contests[0].engines
    rivals = [engine for engine in engines if engine in _RIVALS]
    ratios = [[summary.advantage(costs, [rival]) for rival in rivals] for costs in rows]
    columns = [*(ENGINES[engine].title for engine in engines), *(f"vs {ENGINES[rival].title}" for rival in rivals)]
    with Table(title, ["Model", *columns]) as table:
        for contest, costs, row in zip(contests, rows, ratios, strict=True):
            figures = {engine: f"{cost:.1f}" for engine, cost in costs.items()}
            table.row(contest.name, *contest.cells(figures), *map(summary.format_ratio, row))
            contest.explain_failures(table)
        table.row("Geometric mean", *[""] * len(engines), *map(summary.format_mean, zip(*ratios, strict=True)))


def report(contests: Sequence[Contest], threads: int, repeats: int) -> None:
    times, peaks = zip(*(_measure(contest, threads, repeats) for contest in contests), strict=True)
    _print(f"From file to first result in ms, threads: {threads}", contests, times)
    _print(f"Peak memory in MB beyond inputs and outputs, threads: {threads}", contests, peaks)
