"""What classifiers and detectors give. Coordinates are the frame's, and continuous: pixel i spans i to i + 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Region = tuple[int, int, int, int]


@dataclass(slots=True)
class Prediction:
    """A class that a picture may show. `label` is empty if the class has no name."""

    class_id: int
    score: float
    label: str = ""


class OrientedBox(NamedTuple):
    """A rectangle turned about its centre, clockwise as the picture is seen, by `angle` radians."""

    x: float
    y: float
    width: float
    height: float
    angle: float

    @property
    def corners(self) -> list[tuple[float, float]]:
        """Clockwise, from the one that is top left at an angle of 0."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        offsets = [(i * self.width / 2, j * self.height / 2) for i, j in [(-1, -1), (1, -1), (1, 1), (-1, 1)]]
        return [(self.x + dx * cos - dy * sin, self.y + dx * sin + dy * cos) for dx, dy in offsets]


@dataclass(slots=True, eq=False)
class Mask:
    """An object's shape: for each pixel of `region` (x, y, width, height), whether it is on the object."""

    region: Region
    pixels: NDArray[np.bool_]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mask) and self.region == other.region and np.array_equal(self.pixels, other.pixels)


@dataclass(slots=True)
class Detection:
    """An object. `box` is upright: x0, y0, x1, y1. Each keypoint is x, y and a score. A `Tracker` gives the `id`."""

    box: Sequence[float]
    score: float
    class_id: int = 0
    label: str = ""
    oriented: OrientedBox | None = None
    keypoints: Sequence[Sequence[float]] = ()
    mask: Mask | None = None
    id: int | None = None

    @property
    def region(self) -> Region:
        """The whole pixels that the box touches, as `Frame.region` takes them: x, y, width, height."""
        x0, y0, x1, y1 = self.box
        x, y = math.floor(x0), math.floor(y0)
        return x, y, math.ceil(x1) - x, math.ceil(y1) - y


class Detections(list[Detection]):
    """A frame's objects, best first. `truncated` says whether it had more than `max_detections` lets through."""

    truncated = False

    def __repr__(self) -> str:
        return super().__repr__() + (" (truncated by max_detections)" if self.truncated else "")


class DecoderInput(NamedTuple):
    """What a model made of one picture, which it saw as `width` by `height`.

    `outputs` are in the model's order, with floating types as float32. Candidates that score no more than `min_score`
    will be dropped, so a decoder need not return them.
    """

    outputs: list[NDArray[Any]]
    width: int
    height: int
    min_score: float
