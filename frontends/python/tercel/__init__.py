"""Fast neural-network inference for pictures and video."""

from tercel._core import Error, Frame, FrameMapping, FrameRegion, Model, Port, Preprocess, __version__

__all__ = ["Error", "Frame", "FrameMapping", "FrameRegion", "Model", "Port", "Preprocess", "__version__"]
