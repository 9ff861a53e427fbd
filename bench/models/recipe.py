"""Describes a PyTorch export, without importing PyTorch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Recipe:
    library: Literal["timm", "torchvision", "transformers", "local", "varied"]
    architecture: str
    shape: Shape = (1, 3, 224, 224)
    #: Trained weights come from Hugging Face. Otherwise they are seeded and calibrated.
    trained: bool = False
    #: For torchvision, whose weights are not there: the timm model of the same architecture that has them.
    timm_twin: str | None = None
    #: The mean of untrained biases. With 0.4, a ReLU gives zeros for about a third, and with 4 for next to none.
    bias: float = 0.4
    #: Pixels from 0 to 1 are scaled with these. The defaults are ImageNet's.
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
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
