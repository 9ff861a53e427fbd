"""The measurements that are taken inside a worker process."""

import importlib
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.harness import agreement
from bench.harness.engines import ENGINES, Inputs, Outputs

# After another engine's turn, caches are cold and threads asleep.
_WARM_UP_SECONDS = 0.02
_MIN_RUNS_IN_TURN = 2


def status_bytes(field: str, process: int | str = "self") -> int:
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return int(kilobytes) * 1024


@dataclass(frozen=True)
class FirstResult:
    outputs: Outputs
    #: From the model's file, with the engine's library already loaded.
    seconds: float
    #: The most that was resident beyond the interpreter, the library, the inputs and the outputs.
    peak_bytes: int


class Probe:
    """One model in one engine, which is loaded and run once on construction."""

    def __init__(self, engine: str, model: Path, inputs: Path, threads: int) -> None:
        if threads == 1:  # The cores of a virtual machine differ in speed, so all engines get the same one.
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        importlib.import_module(ENGINES[engine].module)
        self._inputs: Inputs = dict(np.load(inputs))
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        resident = status_bytes("VmRSS")

        start = time.perf_counter()
        self._run = ENGINES[engine].load(model, threads)
        outputs = self._run(self._inputs)
        seconds = time.perf_counter() - start

        peak = status_bytes("VmHWM") - resident - sum(output.nbytes for output in outputs)
        self._first_result = FirstResult(outputs, seconds, peak)

    def first_result(self) -> FirstResult:
        return self._first_result

    def outputs(self) -> Outputs:
        return self._run(self._inputs)

    def quantized_reference(self) -> agreement.Reference:
        return agreement.quantized_reference(self._run, self._inputs)

    def resident_bytes(self) -> int:
        return status_bytes("VmRSS")

    def use_inputs(self, inputs: Inputs) -> None:
        self._inputs = inputs

    def time_run(self) -> float:
        start = time.perf_counter()
        self._run(self._inputs)
        return time.perf_counter() - start

    def time_turn(self, seconds: float) -> list[float]:
        """Warms up, then times runs back to back for about so long."""
        self._time_runs(_WARM_UP_SECONDS, at_least=1)
        return self._time_runs(seconds, at_least=_MIN_RUNS_IN_TURN)

    def cpu_seconds_per_frame(self, frames: int, period: float) -> float:
        """The CPU time of all threads, between frames too, when a frame arrives every `period`."""

        def frame() -> None:
            time.sleep(max(0, period - self.time_run()))

        frame()
        start = time.process_time()
        for _ in range(frames):
            frame()
        return (time.process_time() - start) / frames

    def _time_runs(self, seconds: float, at_least: int) -> list[float]:
        end = time.perf_counter() + seconds
        times: list[float] = []
        while len(times) < at_least or time.perf_counter() < end:
            times.append(self.time_run())
        return times
