"""The cost of new input shapes: text recognition brings a new width with nearly every call."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from bench.harness import agreement
from bench.harness.engines import ENGINES, Inputs
from bench.harness.probe import Probe
from bench.harness.report import Table
from bench.harness.worker import Worker
from bench.models import pictures, store

_MODEL = "ppocr_v2_rec_en"
_WIDTHS = range(64, 1064)
_BANDS = 5


def _line_of_text(width: int) -> Inputs:
    return {"x": np.tanh(pictures.synthetic((1, 3, 32, width)))}


def _time_widths(probe: Probe, widths: range) -> tuple[float, float]:
    """The total seconds of each width's first run, and of its second."""
    first = repeated = 0.0
    for width in widths:
        probe.use_inputs(_line_of_text(width))
        first += probe.time_run()
        repeated += probe.time_run()
    return first, repeated


def _sweep(table: Table, worker: Worker[Probe], judge: Worker[Probe], label: str, widths: range) -> None:
    def row(name: str, first: float, repeated: float) -> None:
        resident = worker.call(Probe.resident_bytes) / 1e6
        table.row(name, f"{first * 1e3:.0f}", f"{repeated * 1e3:.0f}", f"{first / repeated:.2f}x", f"{resident:.1f}")

    totals = np.zeros(2)
    size = -(-len(widths) // _BANDS)
    for band in (widths[start : start + size] for start in range(0, len(widths), size)):
        times = worker.call(_time_widths, band)
        totals += times
        judge.call(Probe.use_inputs, _line_of_text(band[-1]))
        agreement.check(worker.call(Probe.outputs), judge.call(Probe.outputs))
        row(f"{band[0]} to {band[-1]}", *times)
    row(label, *totals)


def report(engine: str, threads: int, step: int) -> None:
    """Sweeps twice: wider lines need more memory, so only the second sweep shows a leak."""
    model = store.shared_file(f"models/{_MODEL}.onnx")
    title = f"{_MODEL} in {ENGINES[engine].title}, threads: {threads}"
    with tempfile.TemporaryDirectory() as folder:
        inputs = Path(folder) / "inputs.npz"
        np.savez(inputs, allow_pickle=False, **_line_of_text(_WIDTHS[0] - 1))
        with (
            Worker(partial(Probe, engine, model, inputs, threads)) as worker,
            Worker(partial(Probe, "onnxruntime", model, inputs, 1)) as judge,
            Table(title, ["Widths", "First runs, ms", "Repeated, ms", "Ratio", "Resident, MB"]) as table,
        ):
            _sweep(table, worker, judge, "All, new", _WIDTHS[::step])
            _sweep(table, worker, judge, "All, seen before", _WIDTHS[::step])
