"""PGM and PPM with any maxval, which Pillow rounds to 8 bits; and PFM."""

import math
import re

import numpy as np

from tercel._core import check_picture_size
from tercel._decoders import others
from tercel._decoders.pixels import CutOffError, Pixels
from tercel._planes import Array

_COMMENT = rb"#[^\r\n]*[\r\n]"
_GAP = rb"(?:\s|" + _COMMENT + rb")+"
_HEADER = re.compile(_GAP.join([rb"P(.)", rb"(\d{1,9})", rb"(\d{1,9})", rb"(\S{1,32})\s"]))


def decode(data: bytes) -> Pixels:
    if data.startswith((b"P1", b"P4")):  # Bits have no maxval.
        return others.decode(data)
    if not (header := _HEADER.match(data)):
        raise ValueError("its header cannot be read")
    kind, width, height = header[1], int(header[2]), int(header[3])
    check_picture_size(width, height)
    shape = height, width, 3 if kind in b"36F" else 1
    content = memoryview(data)[header.end() :]
    if kind in b"Ff":  # The sign of its scale is its byte order.
        return Pixels(_binary(content, "<f4" if float(header[4]) < 0 else ">f4", shape), {"orientation": "flip"})
    if not 0 < (white := int(header[4])) < 1 << 16:
        raise ValueError(f"its maxval is {white}, and not from 1 to 65535")
    if kind in b"23":
        words = re.sub(_COMMENT, b" ", content).split()[: math.prod(shape)]
        samples = _binary(np.fromiter(map(int, words), np.uint16).data.cast("B"), "u2", shape)
    else:
        samples = _binary(content, "u1" if white < 256 else ">u2", shape)
    if white == 255:
        return Pixels(samples.astype(np.uint8, copy=False), {})
    # Programs write 65535 for any 16 bits, so that says nothing of how many are used.
    return Pixels(samples.astype(np.uint16), {"sample_range": (0, white) if white < 65535 else None})


def _binary(content: memoryview, dtype: str, shape: tuple[int, int, int]) -> Array:
    if len(content) < math.prod(shape) * np.dtype(dtype).itemsize:
        raise CutOffError
    return np.frombuffer(content, dtype, math.prod(shape)).reshape(shape)
