"""Lets the code that finds a picture's planes work on arrays that lie on a GPU."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tercel import _core


class OnGpu(np.ndarray[Any, np.dtype[Any]]):
    """NumPy's arithmetic of shapes and strides, over a GPU's addresses. Its elements must never be read."""

    gpu: int

    def __array_finalize__(self, source: object) -> None:
        self.gpu = getattr(source, "gpu", 0)

    def __repr__(self) -> str:
        return f"<{self.dtype}{list(self.shape)} on cuda:{self.gpu}>"

    __str__ = __repr__


def as_array(value: object) -> NDArray[Any]:
    if not _core.is_on_gpu(value):
        return np.asarray(_core.unwrap_dlpack(value))
    owner, gpu, address, shape, strides, dtype = _core.locate_on_gpu(value)
    interface = {"version": 3, "data": (address, True), "shape": shape, "strides": strides, "typestr": dtype.str}
    array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).view(OnGpu)
    array.gpu = gpu
    return array


def require_on_host(array: NDArray[Any], need: str) -> None:
    """Guards each place that would copy `array`."""
    if isinstance(array, OnGpu):
        raise _core.Error(f"a picture on a GPU is never copied, so it needs {need}")
