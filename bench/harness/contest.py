"""Puts one model into several engines, and keeps account of those that drop out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from bench.harness import agreement
from bench.harness.agreement import DisagreementError, Reference
from bench.harness.converters import ConversionError
from bench.harness.engines import ENGINES, Outputs, Precision
from bench.harness.probe import Probe
from bench.harness.report import Table
from bench.harness.worker import Worker, WorkerError
from bench.models.store import Workload

_INEXACT = "`*` marks a peer whose error is beyond the tolerance. It still counts in the ratios."


class Contest:
    def __init__(self, workload: Workload, engines: Sequence[str], precision: Precision = "f32") -> None:
        self.name = workload.name or workload.model.stem
        self.engines = engines
        self.workload = workload
        self.precision = precision
        #: For each engine that has dropped out, a word for its cell and the reason.
        self.failures: dict[str, tuple[str, str]] = {}
        #: For each engine, the largest error that it has been allowed.
        self.errors: dict[str, float] = {}
        self._inexact: set[str] = set()

    def remaining(self) -> list[str]:
        return [engine for engine in self.engines if engine not in self.failures and self._file_for(engine)]

    def worker(self, engine: str, threads: int) -> Worker[Probe]:
        source = self._file_for(engine)
        assert source is not None
        way = "tercel-f16" if (engine, self.precision) == ("tercel", "f16") else engine
        return self._start(way, ENGINES[engine].convert(source), threads)

    @cached_property
    def reference(self) -> Reference:
        return self._ask_judge(self.workload.model, self.precision)

    def check(self, engine: str, outputs: Outputs) -> None:
        reference = self._float_reference if self._takes_original(engine) else self.reference
        error = float(reference.errors(outputs).max(initial=0))
        try:
            reference.check(outputs)
        except DisagreementError:
            # Peers saturate, or compute in bf16. That is how people run them, so it is the speed to beat.
            if self.precision == "f32" or ENGINES[engine].module == "tercel":
                raise
            self._inexact.add(engine)
        self.errors[engine] = max(self.errors.get(engine, 0), error)

    @contextmanager
    def attempt(self, engine: str) -> Iterator[None]:
        """If the block fails, the engine drops out."""
        try:
            yield
        except ConversionError as error:
            self.failures[engine] = ("cannot convert", str(error))
        except WorkerError as error:
            self.failures[engine] = ("cannot run", str(error))
        except DisagreementError as error:
            self.failures[engine] = ("wrong", str(error))

    def cells(self, figures: dict[str, str]) -> list[str]:
        marked = {engine: "*" * (engine in self._inexact) + figure for engine, figure in figures.items()}
        verdicts = {engine: verdict for engine, (verdict, _) in self.failures.items()}
        return [(marked | verdicts).get(engine, "") for engine in self.engines]

    def explain_failures(self, table: Table) -> None:
        if self._inexact:
            table.note(_INEXACT)
        for engine, (verdict, reason) in self.failures.items():
            table.note(f"{self.name}, {ENGINES[engine].title}, {verdict}: {reason}")

    def _takes_original(self, engine: str) -> bool:
        return self.precision == "int8" and ENGINES[engine].takes_original

    def _file_for(self, engine: str) -> Path | None:
        source = self.workload.original if self._takes_original(engine) else self.workload.model
        return source if source and (source.suffix == ".onnx" or ENGINES[engine].reads_ir) else None

    def _start(self, engine: str, model: Path, threads: int) -> Worker[Probe]:
        return Worker(partial(Probe, engine, model, self.workload.inputs, threads))

    @cached_property
    def _float_reference(self) -> Reference:
        assert self.workload.original is not None
        return self._ask_judge(self.workload.original, "f32")

    def _ask_judge(self, model: Path, precision: Precision) -> Reference:
        """The judge is ONNX Runtime, or OpenVINO for IR, whether or not that is among the engines."""
        with self._start("onnxruntime-exact" if model.suffix == ".onnx" else "openvino-exact", model, 1) as judge:
            if precision == "int8":
                return judge.call(Probe.quantized_reference)
            tolerance = agreement.F16_TOLERANCE if precision == "f16" else agreement.TOLERANCE
            return Reference(judge.call(Probe.first_result).outputs, tolerance)
