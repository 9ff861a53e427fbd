from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

__version__: str

class Error(RuntimeError): ...

class Port:
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> tuple[int | None, ...] | None: ...

class Model:
    def __init__(
        self,
        source: str | PathLike[str] | bytes | bytearray | memoryview,
        threads: int = 0,
        *,
        device: str = "cpu",
        shapes: Mapping[str, Sequence[int | None]] | None = None,
    ) -> None: ...
    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]: ...
    @property
    def inputs(self) -> list[Port]: ...
    @property
    def outputs(self) -> list[Port]: ...
    @property
    def metadata(self) -> dict[str, str]: ...
    @property
    def threads(self) -> int: ...
