"""Times the suite on 1 to 16 threads against ONNX Runtime. It needs no network, so `scripts/gpu-check` can run it."""

import importlib.metadata
import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from bench.harness import summary
from bench.harness.contest import Contest
from bench.harness.report import Table
from bench.inference import speed
from bench.models import store
from bench.models.catalog import SUITE

_THREADS = (1, 2, 4, 8, 16)
_PEER = "onnxruntime"


def _workload(name: str) -> store.Workload | None:
    os.environ["OMP_NUM_THREADS"] = "2"  # Several models are exported at once.
    try:
        return store.get(name, offline=True)
    except store.UnavailableError as error:
        print(f"Skipped {name}: {error}.")
        return None


def main() -> int:
    cores = len(os.sched_getaffinity(0))
    with ProcessPoolExecutor(max(cores // 2, 1), get_context("spawn")) as pool:
        contests = [Contest(workload, ["tercel", _PEER]) for workload in pool.map(_workload, SUITE) if workload]
    ratios: dict[int, list[float | None]] = {threads: [] for threads in _THREADS if threads <= cores}

    title = f"Median latency in ms by threads, and speed against ONNX Runtime {importlib.metadata.version(_PEER)}"
    with Table(title, ["Model", *map(str, ratios)]) as table:
        for contest in contests:
            cells = []
            for threads, column in ratios.items():
                times = speed.measure(contest, threads, seconds=0)
                medians = {engine: statistics.median(runs) for engine, runs in times.items()}
                column.append(summary.advantage(medians, [_PEER]))
                cells.append(f"{medians['tercel'] * 1e3:.2f} {summary.format_ratio(column[-1])}" if column[-1] else "")
            table.row(contest.name, *cells)
            contest.explain_failures(table)
        table.row("Geometric mean", *map(summary.format_mean, ratios.values()))
    return 1 if any("tercel" in contest.failures for contest in contests) else 0


if __name__ == "__main__":
    sys.exit(main())
