"""JPEG 2000, by Pillow, or by imagecodecs where Pillow would cut deep color to 8 bits."""

import io

import imagecodecs
from PIL import Image

from tercel._core import check_picture_size
from tercel._decoders import others
from tercel._decoders.pixels import Pixels

_START_OF_CODESTREAM = b"\xff\x4f\xff\x51"
_FIRST_COMPONENT = 42  # From there. Each has a byte for its depth less one, and two for its subsampling.


def decode(data: bytes) -> Pixels:
    image = Image.open(io.BytesIO(data))
    start = data.index(_START_OF_CODESTREAM) + _FIRST_COMPONENT
    bits = data[start] + 1
    is_whole = data[start : start + 9] == bytes([bits - 1, 1, 1]) * 3  # imagecodecs takes no subsampling.
    if image.mode not in ("RGB", "RGBA") or not 8 < bits <= 16 or not is_whole:
        return others.pixels_of(image)
    check_picture_size(*image.size)
    description = {"profile": image.info.get("icc_profile"), "sample_range": (0, 2**bits - 1) if bits < 16 else None}
    return Pixels(imagecodecs.jpeg2k_decode(data), description)
