"""Puts one model into several engines, and keeps account of those that drop out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from bench.harness import agreement
from bench.harness.converters import ConversionError
from bench.harness.engines import ENGINES, Outputs
from bench.harness.probe import Probe
from bench.harness.report import Table
from bench.harness.worker import Worker, WorkerError
from bench.models.store import Workload


class Contest:
    def __init__(self, workload: Workload, engines: Sequence[str]) -> None:
        self.name = workload.model.stem
        self.engines = engines
        self.workload = workload
        #: For each engine that has dropped out, a word for its cell and the reason.
        self.failures: dict[str, tuple[str, str]] = {}
        #: For each engine, the largest error that a check has passed.
        self.errors: dict[str, float] = {}
        self._expected: Outputs | None = None

    def remaining(self) -> list[str]:
        return [engine for engine in self.engines if engine not in self.failures]

    def worker(self, engine: str, threads: int) -> Worker[Probe]:
        model = ENGINES[engine].convert(self.workload.model)
        return Worker(partial(Probe, engine, model, self.workload.inputs, threads))

    def check(self, engine: str, outputs: Outputs) -> None:
        """Compares with ONNX Runtime, whether or not that is among the engines."""
        if self._expected is None:
            with self.worker("onnxruntime", threads=1) as judge:
                self._expected = judge.call(Probe.first_result).outputs
        self.errors[engine] = max(self.errors.get(engine, 0), agreement.check(outputs, self._expected))

    @contextmanager
    def attempt(self, engine: str) -> Iterator[None]:
        """If the block fails, the engine drops out."""
        try:
            yield
        except ConversionError as error:
            self.failures[engine] = ("cannot convert", str(error))
        except WorkerError as error:
            self.failures[engine] = ("cannot run", str(error))
        except agreement.DisagreementError as error:
            self.failures[engine] = ("wrong", str(error))

    def cells(self, figures: dict[str, str]) -> list[str]:
        return [self.failures[engine][0] if engine in self.failures else figures[engine] for engine in self.engines]

    def explain_failures(self, table: Table) -> None:
        for engine, (verdict, reason) in self.failures.items():
            table.note(f"{self.name}, {ENGINES[engine].title}, {verdict}: {reason}")
