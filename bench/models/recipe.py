"""Describes a PyTorch export, without importing PyTorch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Recipe:
    library: Literal["timm", "torchvision", "transformers", "local"]
    architecture: str
    shape: Shape = (1, 3, 224, 224)
    #: Trained weights come from Hugging Face. Otherwise they are seeded and calibrated.
    trained: bool = False
    exporter: Literal["torchscript", "dynamo"] = "torchscript"
    #: A second input shape. The axes in which it differs from `shape` are exported as dynamic.
    other_shape: Shape | None = None
    #: Keyword arguments of the network's constructor.
    options: Mapping[str, object] = field(default_factory=dict)

    @property
    def shapes(self) -> list[Shape]:
        return [self.shape, self.other_shape] if self.other_shape else [self.shape]

    @property
    def dynamic_axes(self) -> list[int]:
        return [axis for axis, size in enumerate(self.shapes[-1]) if size != self.shape[axis]]
