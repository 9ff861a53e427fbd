"""Checks Tercel against ONNX Runtime on the zoo, as ONNX and as IR, and prints a Markdown table."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.harness import agreement, module
from bench.harness.converters import ConversionError
from bench.harness.engines import ENGINES, apply
from bench.harness.report import Table
from bench.harness.worker import Worker, WorkerError
from bench.models.store import UnavailableError
from tests.zoo.architectures import ZOO
from tests.zoo.cases import Case, DegenerateError

_FORMATS: dict[str, Callable[[Case], Path]] = {"onnx": Case.onnx, "ir": Case.ir}


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/zoo/run", description=__doc__)
    add = parser.add_argument
    add("-m", "--models", nargs="+", choices=ZOO, default=list(ZOO), metavar="NAME", help="of %(choices)s")
    add("-f", "--formats", nargs="+", choices=_FORMATS, default=list(_FORMATS))
    add("-t", "--threads", type=int, default=0, help="0, the default, leaves it to the engine")
    add(
        "-e",
        "--engine",
        choices=["tercel", "openvino"],
        default="tercel",
        help="OpenVINO in Tercel's place tells a fault of Tercel's from one of the model or its conversion",
    )
    module.add_option(parser)
    return parser.parse_args()


def _check(name: str, form: str, engine: str, threads: int) -> float:
    """Returns the largest error over the model's input shapes."""
    case = Case(name, ZOO[name])
    path, expected = _FORMATS[form](case), case.expected()
    with Worker(partial(ENGINES[engine].load, path, threads)) as worker:
        return max(
            agreement.check(worker.call(apply, inputs), outputs)
            for inputs, outputs in zip(case.inputs(), expected, strict=True)
        )


def _check_all(arguments: argparse.Namespace) -> bool:
    matches: Counter[str] = Counter()
    has_failed = False
    title = f"Largest error of {ENGINES[arguments.engine].title} against ONNX Runtime"
    with Table(title, ["Model", "Exporter", "Shapes", *map(str.upper, arguments.formats)]) as table:
        for name in arguments.models:
            cells = []
            for form in arguments.formats:
                try:
                    cells.append(f"{_check(name, form, arguments.engine, arguments.threads):.0e}")
                    matches[form] += 1
                except ConversionError as error:
                    cells.append("cannot convert")
                    table.note(f"{name}, {form.upper()}: {error}")
                except (WorkerError, DegenerateError, agreement.DisagreementError) as error:
                    cells.append("FAILED")
                    table.note(f"{name}, {form.upper()}: {error}")
                    has_failed = True
            recipe = ZOO[name]
            table.row(name, recipe.exporter, "dynamic" if recipe.dynamic_axes else "static", *cells)
        table.row("Matching", "", "", *(f"{matches[form]} of {len(arguments.models)}" for form in arguments.formats))
    return not has_failed


def _main() -> int:
    arguments = _parse_arguments()
    if arguments.engine == "tercel":
        module.use(arguments.module)
    return 0 if _check_all(arguments) else 1


if __name__ == "__main__":
    try:
        sys.exit(_main())
    except UnavailableError as error:
        sys.exit(f"zoo: {error}")
