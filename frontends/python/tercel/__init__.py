"""Fast neural-network inference for pictures and video."""

from tercel._core import (
    DeviceArray,
    Error,
    Frame,
    FrameMapping,
    FrameRegion,
    Model,
    Port,
    Preprocess,
    Request,
    __version__,
)
from tercel._operators import Operators, TensorSpec
from tercel._pipeline import FanOut, Output, Pipeline, StreamCounts
from tercel._results import DecoderInput, Detection, Mask, OrientedBox, Prediction
from tercel._tasks import Classifier, Detector, Filter, Recipe, draw

__all__ = [
    "Classifier",
    "DecoderInput",
    "Detection",
    "Detector",
    "DeviceArray",
    "Error",
    "FanOut",
    "Filter",
    "Frame",
    "FrameMapping",
    "FrameRegion",
    "Mask",
    "Model",
    "Operators",
    "OrientedBox",
    "Output",
    "Pipeline",
    "Port",
    "Prediction",
    "Preprocess",
    "Recipe",
    "Request",
    "StreamCounts",
    "TensorSpec",
    "__version__",
    "draw",
]
