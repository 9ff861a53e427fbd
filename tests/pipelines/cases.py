"""What is compared: a model, pictures, and the objects that the model's own pipeline finds in them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

PICTURES = ["highway.jpg", "astronaut.png", "chelsea.png", "coffee.png", "street_480x270.png"]


@dataclass
class Found:
    """One object, in the picture's pixels. `outline` is a box's two corners, or an oriented box's four."""

    class_id: int
    label: str
    score: float
    outline: np.ndarray
    keypoints: np.ndarray | None = None
    mask: np.ndarray | None = None


@dataclass
class Case:
    model: Path
    expected: list[tuple[object, list[Found]]]  # For each picture or video frame.
    settings: dict[str, object] = field(default_factory=dict)

    # The default suits a model that is given the very same input by both.
    max_pixels: float = 0.05
    max_score: float = 1e-3

    task: str = "detect"
