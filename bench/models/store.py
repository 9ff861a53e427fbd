"""Makes the catalog's models on first use, and keeps them with their inputs."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from bench.models import pictures
from bench.models.catalog import MODELS, SharedModel
from bench.models.recipe import Recipe

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TERCEL_BUILD", ROOT / "build")).resolve()
COMMAND = BUILD / "bin/tercel"
CACHE = Path(os.environ.get("TERCEL_BENCH_CACHE", ROOT / ".cache" / "bench"))
SHARED = Path(os.environ.get("TERCEL_SHARED", ROOT.parent / "shared"))


class UnavailableError(Exception):
    """Something that is to be measured cannot be had on this machine."""


@dataclass(frozen=True)
class Workload:
    """An ONNX file with static shapes, and an .npz file of its inputs by name."""

    model: Path
    inputs: Path


def shared_file(name: str) -> Path:
    path = SHARED / name
    if not path.is_file():
        raise UnavailableError(f"{path} is missing; TERCEL_SHARED names the shared folder")
    return path


def _export(recipe: Recipe, workload: Workload) -> None:
    from bench.models.export import export  # PyTorch takes seconds to import.

    export(recipe, workload.model)
    np.savez(workload.inputs, images=pictures.synthetic(recipe.shape))


def _copy_with_static_shapes(name: str, source: SharedModel, workload: Workload) -> None:
    model = onnx.load(shared_file(f"models/{name}.onnx"))
    photo = shared_file(f"media/{source.picture}")
    graph = model.graph

    # ONNX Runtime does not optimise weights that are also listed as inputs, as old files have it.
    weights = {weight.name for weight in graph.initializer}
    (port,) = (port.name for port in graph.input if port.name not in weights)
    model.ir_version = max(model.ir_version, 4)
    del graph.input[:], graph.value_info[:]
    graph.input.append(onnx.helper.make_tensor_value_info(port, onnx.TensorProto.FLOAT, source.shape))
    for output in graph.output:
        for dimension in output.type.tensor_type.shape.dim:
            dimension.Clear()
    onnx.save(onnx.shape_inference.infer_shapes(model, data_prop=True), workload.model)

    pixels = pictures.photograph(photo, source.shape, channels_last=source.channels_last)
    black, white = source.value_range
    np.savez(workload.inputs, allow_pickle=False, **{port: black + (white - black) * pixels})


def get(name: str) -> Workload:
    workload = Workload(CACHE / f"{name}.onnx", CACHE / f"{name}.npz")
    if not (workload.model.exists() and workload.inputs.exists()):
        CACHE.mkdir(parents=True, exist_ok=True)
        match MODELS[name]:
            case Recipe() as recipe:
                _export(recipe, workload)
            case SharedModel() as source:
                _copy_with_static_shapes(name, source, workload)
    return workload
