"""Checks that long use holds memory, threads and files flat, and that loading is linear in the size of the graph.

The exit status is 1 if either fails.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from bench.harness import module
from bench.harness.probe import FirstResult, Probe
from bench.harness.report import Table
from bench.harness.worker import Worker
from bench.long_use import large_graphs
from bench.long_use.soak import SHAPES, Holdings, Soak

_PARTS = 5
#: Which plans are cached, and which of a request's threads are alive, depends on the moment.
_SPARE_BYTES = 2_000_000
_SPARE_THREADS = 2
#: For ten times the nodes. Square growth would give 100, and outgrowing the caches about doubles a linear 10.
_MOST_GROWTH = 30


def soak(work: Callable[[Soak, int], None], count: int, folder: Path) -> list[Holdings]:
    """What a fresh process holds after each fifth of the work."""
    held = []
    with Worker(partial(Soak, folder)) as worker:
        for _ in range(_PARTS):
            worker.call(work, count // _PARTS)
            held.append(worker.call(Soak.holdings))
    return held


def is_flat(held: list[Holdings], spare_bytes: int = _SPARE_BYTES) -> bool:
    first, last = held[0], held[-1]
    return (
        last.allocated_bytes <= first.allocated_bytes + spare_bytes
        and last.resident_bytes <= first.resident_bytes + 4 * _SPARE_BYTES
        and last.threads <= first.threads + _SPARE_THREADS
        and last.files == first.files
    )


def first_result(form: str, file_format: str, nodes: int, folder: Path, repeats: int = 1) -> FirstResult:
    """The quickest of some fresh processes."""
    model = large_graphs.WRITERS[file_format](list(large_graphs.FORMS[form](nodes)), folder)
    image = np.random.default_rng(0).random(large_graphs.SHAPE, np.float32)
    np.savez(folder / "inputs.npz", allow_pickle=False, **{large_graphs.INPUT: image})
    results = []
    for _ in range(repeats):
        with Worker(partial(Probe, "tercel", model, folder / "inputs.npz", 1)) as worker:
            results.append(worker.call(Probe.first_result))
    return min(results, key=lambda result: result.seconds)


def _report_soak(title: str, work: Callable[[Soak, int], None], count: int, folder: Path) -> bool:
    held = soak(work, count, folder)
    with Table(title, ["After", "Resident, MB", "Allocated, MB", "Threads", "Files"]) as table:
        for part, now in enumerate(held, 1):
            megabytes = (f"{size / 1e6:.2f}" for size in (now.resident_bytes, now.allocated_bytes))
            table.row(f"{count * part // _PARTS:,}", *megabytes, str(now.threads), str(now.files))
    return is_flat(held)


def _report_growth(folder: Path) -> bool:
    linear = True
    columns = ["Graph", "Format", "2,000, ms", "20,000, ms", "2,000, MB", "20,000, MB"]
    with Table("From file to first result, by the number of nodes", columns) as table:
        for form in large_graphs.FORMS:
            for file_format in large_graphs.WRITERS:
                few, many = (first_result(form, file_format, nodes, folder, repeats=2) for nodes in (2000, 20_000))
                times = (f"{result.seconds * 1e3:.0f}" for result in (few, many))
                table.row(form, file_format, *times, *(f"{result.peak_bytes / 1e6:.1f}" for result in (few, many)))
                linear &= max(many.seconds / few.seconds, many.peak_bytes / few.peak_bytes) <= _MOST_GROWTH
    return linear


_TRIALS: dict[str, Callable[[Path], bool]] = {
    "inferences": partial(_report_soak, f"Inferences over {SHAPES:,} shapes", Soak.infer, 1_000_000),
    "loads": partial(_report_soak, "Loads and unloads", Soak.load, 1000),
    "growth": _report_growth,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.long_use.steady", description=__doc__)
    parser.add_argument("--only", choices=_TRIALS, help="run one trial")
    module.add_option(parser)
    arguments = parser.parse_args()
    module.use(arguments.module)
    with tempfile.TemporaryDirectory() as folder:
        names = [arguments.only] if arguments.only else _TRIALS
        failed = [name for name in names if not _TRIALS[name](Path(folder))]
    if failed:
        print("Not steady:", ", ".join(failed), file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
