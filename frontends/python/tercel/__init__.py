"""Fast neural-network inference for pictures and video."""

from tercel._core import Error, Frame, FrameMapping, FrameRegion, Model, Port, Preprocess, Request, __version__
from tercel._pipeline import FanOut, Output, Pipeline, StreamCounts
from tercel._results import DecoderInput, Detection, Mask, OrientedBox, Prediction
from tercel._tasks import Classifier, Detector, Filter, Recipe, draw

__all__ = [
    "Classifier",
    "DecoderInput",
    "Detection",
    "Detector",
    "Error",
    "FanOut",
    "Filter",
    "Frame",
    "FrameMapping",
    "FrameRegion",
    "Mask",
    "Model",
    "OrientedBox",
    "Output",
    "Pipeline",
    "Port",
    "Prediction",
    "Preprocess",
    "Recipe",
    "Request",
    "StreamCounts",
    "__version__",
    "draw",
]
