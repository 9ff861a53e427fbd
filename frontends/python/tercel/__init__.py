"""Fast neural-network inference for pictures and video."""

from tercel._core import Error, Model, Port, __version__

__all__ = ["Error", "Model", "Port", "__version__"]
