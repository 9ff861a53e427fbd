"""CPU time for a frame when frames come at a camera's pace, where idle spinning shows."""

from collections.abc import Sequence

from bench.harness.contest import Contest
from bench.harness.engines import ENGINES
from bench.harness.probe import Probe
from bench.harness.report import Table

_FRAMES_PER_SECOND = 10


def _measure(contest: Contest, engine: str, threads: int, seconds: float) -> float:
    frames = max(1, round(seconds * _FRAMES_PER_SECOND))
    with contest.worker(engine, threads) as worker:
        contest.check(engine, worker.call(Probe.first_result).outputs)
        return worker.call(Probe.cpu_seconds_per_frame, frames, 1 / _FRAMES_PER_SECOND)


def report(contests: Sequence[Contest], seconds: float) -> None:
    title = f"CPU ms for a frame at {_FRAMES_PER_SECOND} frames a second: default threads / one thread"
    columns = [ENGINES[engine].title.rjust(22) for engine in contests[0].engines]
    with Table(title, ["Model", *columns]) as table:
        for contest in contests:
            figures = {}
            for engine in contest.remaining():
                with contest.attempt(engine):
                    default, single = (_measure(contest, engine, threads, seconds) for threads in (0, 1))
                    figures[engine] = f"{default * 1e3:.1f} / {single * 1e3:.1f} = {default / single:.2f}x"
            table.row(contest.name, *contest.cells(figures))
            contest.explain_failures(table)
