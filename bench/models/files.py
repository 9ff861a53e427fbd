"""Makes a workload of a model file that the user names."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from bench.harness.engines import Inputs
from bench.models import pictures, store
from bench.models.recipe import Shape
from bench.models.store import UnavailableError, Workload

SUFFIXES = (".onnx", ".xml")

#: Each input's type and shape, in which 0 is a dynamic size.
Ports = dict[str, tuple[np.dtype[Any], list[int]]]


def _onnx_ports(path: Path) -> Ports:
    tensors = {port.name: port.type.tensor_type for port in store.true_inputs(onnx.load(path).graph)}
    return {
        name: (
            onnx.helper.tensor_dtype_to_np_dtype(each.elem_type),
            [max(size.dim_value, 0) for size in each.shape.dim],
        )
        for name, each in tensors.items()
    }


def _ir_ports(path: Path) -> Ports:
    import openvino as ov

    return {
        port.any_name: (
            port.element_type.to_dtype(),
            [len(size) if size.is_static else 0 for size in port.partial_shape],
        )
        for port in ov.Core().read_model(path).inputs
    }


def _values(shape: list[int], white: int) -> NDArray[Any]:
    """A photograph if the shape is a picture's, or else noise."""
    if len(shape) == 4 and {shape[1], shape[3]} & {1, 3}:
        photo = store.shared_file("media/astronaut.png")
        one = pictures.photograph(photo, [1, *shape[1:]], channels_last=shape[1] not in (1, 3))
        return white * one.repeat(shape[0], 0)
    return np.asarray(np.random.default_rng(0).random(shape))


def _inputs(path: Path, first_shape: Shape | None) -> Inputs:
    if (given := path.with_suffix(".npz")).exists():
        return dict(np.load(given))
    is_ir = path.suffix == ".xml"
    inputs: Inputs = {}
    for name, (dtype, declared) in (_ir_ports if is_ir else _onnx_ports)(path).items():
        shape = list(first_shape) if first_shape and not inputs else declared
        if 0 in shape[1:]:
            raise UnavailableError(f"the shape of '{name}' is dynamic; save the inputs by name in {given}")
        # The Open Model Zoo's models scale their pixels themselves.
        white = 255 if is_ir or dtype == np.uint8 else 1
        inputs[name] = _values([size or 1 for size in shape], white).astype(dtype)
    return inputs


def get(path: Path, first_shape: Shape | None = None) -> Workload:
    """An ONNX file is copied, with static shapes. IR is run where it lies."""
    inputs = _inputs(path, first_shape)
    # Conversions are kept beside the copy, so they must not outlive the model or its shapes.
    digest = hashlib.sha256(path.read_bytes() + str([array.shape for array in inputs.values()]).encode())
    copy = store.CACHE / "files" / digest.hexdigest()[:16] / path.name
    copy.parent.mkdir(parents=True, exist_ok=True)
    workload = Workload(copy if path.suffix == ".onnx" else path, copy.with_suffix(".npz"))
    if path.suffix == ".onnx":
        store.save_with_static_shapes(path, inputs, copy)
    np.savez(workload.inputs, allow_pickle=False, **inputs)
    return workload
