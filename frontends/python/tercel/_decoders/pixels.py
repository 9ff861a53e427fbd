"""What every decoder gives."""

import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tercel import _core
from tercel._core import Frame
from tercel._planes import Array

_ORIENTATION = 0x0112


class CutOffError(Exception):
    """The file ends too early. Any exception of a decoder's that is not named here stands for damage."""


class UnsupportedError(Exception):
    """The file may be sound, but is of a kind that is not read."""


class Pixels(NamedTuple):
    """Grey, RGB or inks, each with or without alpha; and what the file says of them, as keywords of `Frame`."""

    samples: Array
    description: Mapping[str, Any]
    is_cmyk: bool = False

    def frame(self, given: Mapping[str, Any]) -> Frame:
        samples = self.samples if self.samples.ndim == 3 else self.samples[..., None]
        has_alpha = samples.shape[2] in ((5,) if self.is_cmyk else (2, 4))
        description = {"alpha": "straight" if has_alpha else "ignored", **self.description, **given}
        return _core.frame_from_pixels(samples, description, self.is_cmyk)


def exif_orientation(read_exif: Callable[[], Mapping[int, Any]]) -> int:
    """Viewers pass over a damaged EXIF."""
    try:
        orientation = read_exif().get(_ORIENTATION)
    except (SyntaxError, struct.error, ValueError):
        return 1
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1
