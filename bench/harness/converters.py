"""Converts ONNX files for the engines that do not read them. Results are kept beside the source."""

import importlib.metadata
import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np


class ConversionError(Exception):
    pass


def _convert(command: list[str | Path], source: Path, products: list[Path]) -> None:
    """Runs a converter in a folder of its own, as they leave litter, and takes `products` from there."""
    with tempfile.TemporaryDirectory(dir=source.parent) as name:
        folder = Path(name)
        (folder / "model.onnx").symlink_to(source.resolve())
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        made = [folder / f"converted{product.suffix}" for product in products]
        if result.returncode != 0 or not all(path.exists() for path in made):
            last_words = (result.stdout + result.stderr).strip().rpartition("\n")[2]
            raise ConversionError(f"exit status {result.returncode}: {last_words}")
        for path, product in zip(made, products, strict=True):
            path.replace(product)


def to_ncnn(source: Path) -> Path:
    graph = source.with_suffix(".ncnn.param")
    if not graph.exists():
        # The pnnx command imports PyTorch, only to start this program.
        pnnx = str(importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx"))
        options = ["fp16=0", "ncnnparam=converted.param", "ncnnbin=converted.bin"]
        _convert([pnnx, "model.onnx", *options], source, [graph.with_suffix(".bin"), graph])
    return graph


def to_mnn(source: Path) -> Path:
    import onnx  # Here, to keep it out of the processes that are measured.

    model = source.with_suffix(".mnn")
    if not model.exists():
        # MNN sorts outputs by name, so their order is noted.
        model.with_suffix(".json").write_text(json.dumps([port.name for port in onnx.load(source).graph.output]))
        # The mnnconvert command is this call, and then a report to MNN's makers.
        program = "import sys, _tools; _tools.mnnconvert(sys.argv)"
        options = ["-f", "ONNX", "--modelFile", "model.onnx", "--MNNModel", "converted.mnn"]
        _convert([sys.executable, "-c", program, *options], source, [model])
    return model


def _python_for_litert() -> Path:
    """onnx2tf pins old releases of NumPy and ONNX Runtime, so it is installed apart."""
    bench = Path(__file__).resolve().parents[1]
    folder = bench.parent / ".cache" / "litert-venv"
    python = folder / "bin/python"
    install: list[str | Path] = [python, "-m", "pip", "install", "--quiet", "-r", bench / "requirements-litert.txt"]
    if not python.exists():
        venv.create(folder, with_pip=True)
    if subprocess.call(install, stdout=sys.stderr):
        raise ConversionError("onnx2tf cannot be installed")
    return python


def to_litert(source: Path) -> Path:
    """Quantises a float model of the catalog."""
    from bench.models import quantized  # Here, to keep it out of the processes that are measured.

    model = source.with_suffix(".int8.tflite")
    if not model.exists():
        with tempfile.NamedTemporaryFile(suffix=".npy") as samples:
            np.save(samples.name, [array for each in quantized.calibration(source.stem) for array in each.values()])
            _convert(
                [_python_for_litert(), "-I", Path(__file__).with_name("to_litert.py"), samples.name], source, [model]
            )
    return model
