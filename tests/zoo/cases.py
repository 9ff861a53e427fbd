"""Makes a model's files and ONNX Runtime's answers on first use, and keeps them."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.harness import agreement, engines
from bench.harness.converters import ConversionError
from bench.harness.engines import Inputs, Outputs
from bench.models import pictures
from bench.models.recipe import Recipe
from bench.models.store import ROOT

CACHE = Path(os.environ.get("TERCEL_ZOO_CACHE", ROOT / ".cache" / "zoo"))

# Another picture must move every output by this many tolerances, or a match would prove little.
_MIN_RESPONSE = 20 * agreement.TOLERANCE


class DegenerateError(Exception):
    pass


def _require_informative(outputs: Outputs, outputs_for_another_picture: Outputs) -> None:
    for index, (one, other) in enumerate(zip(outputs, outputs_for_another_picture, strict=True)):
        if one.size == 0 or not np.isfinite(one).all():
            raise DegenerateError(f"output {index} is empty or not finite")
        is_comparable = one.dtype.kind == "f" and one.shape == other.shape
        if is_comparable and np.abs(one - other).max() <= _MIN_RESPONSE * np.abs(one).max():
            raise DegenerateError(f"output {index} hardly depends on the picture")


@dataclass(frozen=True)
class Case:
    name: str
    recipe: Recipe

    def inputs(self, seed: int = 0) -> list[Inputs]:
        return [{"images": pictures.synthetic(shape, seed)} for shape in self.recipe.shapes]

    def onnx(self) -> Path:
        path = CACHE / f"{self.name}.onnx"
        if not path.exists():
            from bench.models.export import export  # PyTorch takes seconds to import.

            CACHE.mkdir(parents=True, exist_ok=True)
            export(self.recipe, path)
        return path

    def ir(self) -> Path:
        path = CACHE / f"{self.name}.xml"
        if not path.exists():
            import openvino

            source = self.onnx()
            try:
                model = openvino.convert_model(source)
            except Exception as error:  # OpenVINO's exceptions have no other base in common.
                raise ConversionError(" ".join(str(error).split())) from None
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                written = Path(folder) / path.name
                # Rounding the weights to f16 would alone exceed the tolerance.
                openvino.save_model(model, written, compress_to_fp16=False)
                for suffix in (".bin", ".xml"):
                    written.with_suffix(suffix).replace(path.with_suffix(suffix))
        return path

    def expected(self) -> list[Outputs]:
        """ONNX Runtime's outputs for each of `inputs()`."""
        paths = [CACHE / f"{self.name}.{index}.npz" for index in range(len(self.recipe.shapes))]
        if not all(path.exists() for path in paths):
            run = engines.onnxruntime(self.onnx(), threads=0)
            for path, inputs, other_inputs in zip(paths, self.inputs(), self.inputs(seed=2), strict=True):
                outputs = run(inputs)
                _require_informative(outputs, run(other_inputs))
                np.savez(path, *outputs)
        return [list(np.load(path).values()) for path in paths]
