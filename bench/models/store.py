"""Makes the catalog's models on first use, and keeps them with their inputs."""

import os
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from bench.harness.engines import Inputs
from bench.models import pictures
from bench.models.catalog import MODELS, SharedFile, SharedModel
from bench.models.recipe import Recipe

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TERCEL_BUILD", ROOT / "build")).resolve()
COMMAND = BUILD / "bin/tercel"
CACHE = Path(os.environ.get("TERCEL_BENCH_CACHE", ROOT / ".cache" / "bench"))
SHARED = Path(os.environ.get("TERCEL_SHARED", ROOT.parent / "shared"))
PICTURES = os.environ.get("TERCEL_BENCH_PICTURES")
_PHOTOGRAPHS = ("astronaut.png", "chelsea.png", "coffee.png", "highway.jpg")


class UnavailableError(Exception):
    """Something that is to be measured cannot be had on this machine."""


@dataclass(frozen=True)
class Workload:
    """A model file with static shapes, and an .npz file of its inputs by name."""

    model: Path
    inputs: Path
    #: The float model that a quantised one was made from, if that is known.
    original: Path | None = None
    #: What the tables call it, if that is not the stem of its file.
    name: str | None = None


def shared_file(name: str) -> Path:
    path = SHARED / name
    if not path.is_file():
        raise UnavailableError(f"{path} is missing; TERCEL_SHARED names the shared folder")
    return path


def pictures_of_the_user(most: int) -> list[Path]:
    """Spread evenly over the folder, whose files may be sorted by subject."""
    files = Path(PICTURES).rglob("*") if PICTURES else []
    found = sorted(path for path in files if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    if not found:
        raise UnavailableError("TERCEL_BENCH_PICTURES should name a folder of JPEG or PNG pictures")
    count = min(most, len(found))
    return [found[index * len(found) // count] for index in range(count)]


def _photograph(source: Recipe | SharedModel, path: Path) -> NDArray[np.float32]:
    if isinstance(source, SharedModel):
        black, white = source.value_range
        return black + (white - black) * pictures.photograph(path, source.shape, channels_last=source.channels_last)
    mean, std = (np.array(values, np.float32).reshape(-1, 1, 1) for values in (source.mean, source.std))
    return (pictures.photograph(path, source.shape, channels_last=False) - mean) / std


def _input_of(recipe: Recipe) -> NDArray[np.float32]:
    """How many of a trained model's activations are zero depends on the picture, so it gets real ones."""
    photographs = [path for name in _PHOTOGRAPHS if (path := SHARED / "media" / name).is_file()]
    if not recipe.trained or not photographs:
        return pictures.synthetic(recipe.shape)
    return np.concatenate([_photograph(recipe, path) for path in islice(cycle(photographs), recipe.shape[0])])


def _export(recipe: Recipe, workload: Workload) -> None:
    from bench.models.export import export  # PyTorch takes seconds to import.

    export(recipe, workload.model)
    np.savez(workload.inputs, images=_input_of(recipe))


def true_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Old files list their weights as inputs too."""
    weights = {weight.name for weight in graph.initializer}
    return [port for port in graph.input if port.name not in weights]


def save_with_static_shapes(source: Path, inputs: Inputs, target: Path) -> None:
    model = onnx.load(source)
    graph = model.graph
    # ONNX Runtime does not optimise weights that are also listed as inputs.
    model.ir_version = max(model.ir_version, 4)
    del graph.input[:], graph.value_info[:]
    for name, array in inputs.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(name, element, array.shape))
    for output in graph.output:
        for dimension in output.type.tensor_type.shape.dim:
            dimension.Clear()
    onnx.save(onnx.shape_inference.infer_shapes(model, data_prop=True), target)


def _copy(name: str, source: SharedModel, workload: Workload) -> None:
    model = shared_file(f"models/{name}.onnx")
    (port,) = true_inputs(onnx.load(model).graph)
    inputs = {port.name: _photograph(source, shared_file(f"media/{source.picture}"))}
    save_with_static_shapes(model, inputs, workload.model)
    np.savez(workload.inputs, allow_pickle=False, **inputs)


def get(name: str, offline: bool = False) -> Workload:
    """With `offline`, seeded weights take the place of those that would have to be downloaded."""
    wanted = MODELS[name]
    if offline and isinstance(wanted, Recipe) and wanted.trained:
        wanted = replace(wanted, trained=False, timm_twin=None)
    stem = name if wanted is MODELS[name] else f"{name}.untrained"
    workload = Workload(CACHE / f"{stem}.onnx", CACHE / f"{stem}.npz")
    if not (workload.model.exists() and workload.inputs.exists()):
        CACHE.mkdir(parents=True, exist_ok=True)
        match wanted:
            case Recipe() as recipe:
                _export(recipe, workload)
            case SharedModel() as source:
                _copy(name, source, workload)
    return workload


def picture_as_inputs(name: str, picture: Path) -> Inputs:
    (port,) = np.load(get(name).inputs)
    source = MODELS[name]
    assert not isinstance(source, SharedFile)
    return {port: _photograph(source, picture)}
