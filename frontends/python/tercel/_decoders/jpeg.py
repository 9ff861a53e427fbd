"""JPEG and MPO, by Pillow's decoder, which writes straight into the frame's memory.

Where data is missing, libjpeg makes pixels up and warns. Pillow drops its warnings, so the signs are looked for here.
"""

import contextlib
import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from tercel._decoders.pixels import CutOffError, Pixels, exif_orientation, require_room
from tercel._planes import Array

END = b"\xff\xd9"

_RESTART_INTERVAL, _FIRST_RESTART = b"\xff\xdd\0\4", 0xD0
_SCAN_OR_END = re.compile(rb"\xff(?:\xd9|\xda\0(?:\x08\x01|\x0a\x02|\x0c\x03|\x0e\x04))")
_READ_AHEAD = bytes(8)  # What libjpeg may ask for beyond the last bit that it needs.
_FILLER = bytes(range(0x55, 0xF5))
_MOST_REDUCTION = 8
_FIRST_SIDEWAYS = 5
_GREY_OF_LOST_BLOCKS = (127, 128)  # Inks are stored inverted.


def decode(data: bytes, reduction_for: Callable[[int, int], int] | None) -> Pixels:
    file = io.BytesIO(data)
    header = JpegImageFile(file)
    start = file.tell()  # Of the first scan's data.
    require_room(*header.size)
    orientation = exif_orientation(header.getexif)
    width, height = header.size[::-1] if orientation >= _FIRST_SIDEWAYS else header.size
    reduction = reduction_for(width, height) if reduction_for else 1
    try:
        samples = _decoded(header, data, reduction)
    except ValueError:
        scans, end = _scans_of(data, start)
        if end < len(data):
            raise
        if not (_have_all_bits(scans, header) and _last_scan_is_whole(header, data, len(scans))):
            raise CutOffError from None
        samples = _decoded(header, data + END, reduction)  # Only the marker is missing.
    if _lacks_a_restart(data, start) or _ends_early(header, data, start, samples):
        raise ValueError("a part of it is missing")
    description = {"orientation": orientation, "profile": header.info.get("icc_profile"), "alpha": "ignored"}
    return Pixels(samples, description, header.mode == "CMYK")


def _memory_for(header: Any, reduction: int) -> Array:
    height, width = (-(-side // reduction) for side in header.size[::-1])
    return np.empty((height, width, 1 if header.mode == "L" else 4), np.uint8)


def _decoded(header: Any, data: bytes, reduction: int = 1, into: Array | None = None) -> Array:
    samples = _memory_for(header, reduction) if into is None else into
    mode = "RGBX" if header.mode == "RGB" else header.mode
    target = Image.frombuffer(mode, samples.shape[1::-1], samples, "raw", mode, 0, 1)
    stored_mode, color_space = header.tile[0].args
    target.frombytes(data, "jpeg", "RGBX" if stored_mode == "RGB" else stored_mode, color_space, reduction, 0)
    return samples


def _scans_of(data: bytes, start: int) -> tuple[list[bytes], int]:
    """What each scan's header says after its count of components, and the place of the end marker."""
    scans: list[bytes] = []
    for found in _SCAN_OR_END.finditer(data, data.rfind(b"\xff\xda", 0, start)):
        if found[0] == END:
            return scans, found.start()
        scans.append(data[found.end() : found.end() + 2 * found[0][-1] + 3])
    return scans, len(data)


def _have_all_bits(scans: list[bytes], header: Any) -> bool:
    """Whether the last bit of each component's every coefficient is in one of them."""
    exact = {
        (component, coefficient)
        for scan in scans
        if len(scan) >= 5 and scan[-1] & 15 == 0
        for component in scan[:-3:2]
        for coefficient in range(scan[-3], scan[-2] + 1)
    }
    return len(exact) >= 64 * int(header.layers)


def _last_scan_is_whole(header: Any, body: bytes, scans: int) -> bool:
    """If it is, then nothing that follows `body`, which has no end marker, has any effect."""
    if scans == 1 and not header.info.get("progressive") and not _reaches_last_row(header, body):
        return False
    with contextlib.suppress(ValueError):
        return np.array_equal(_decoded(header, body + END), _decoded(header, body + _FILLER + END))
    return False


def _reaches_last_row(header: Any, body: bytes) -> bool:
    """A lone scan gives rows for as long as it has data. This also shows a cut that falls just before a restart."""
    samples = _memory_for(header, _MOST_REDUCTION)
    for mark in 0, 255:
        samples[-1, -1, 0] = mark
        with contextlib.suppress(ValueError):
            _decoded(header, body + _READ_AHEAD, _MOST_REDUCTION, samples)
        if samples[-1, -1, 0] != mark:
            return True
    return False


def _ends_early(header: Any, data: bytes, start: int, samples: Array) -> bool:
    """Despite an end marker. That takes more decoding to tell, which only a sign of it is worth."""
    ends_in_grey = all(sample in _GREY_OF_LOST_BLOCKS for sample in samples[-1, -1, :3].tolist())
    if not ends_in_grey and not header.info.get("progressive"):
        return False
    scans, end = _scans_of(data, start)
    is_suspect = ends_in_grey or not _have_all_bits(scans, header)
    return is_suspect and not _last_scan_is_whole(header, data[:end], len(scans))


def _lacks_a_restart(data: bytes, start: int) -> bool:
    """The restart markers of the first scan count from 0 to 7, over and over."""
    if data.find(_RESTART_INTERVAL, 0, start) < 0:
        return False
    scan = np.frombuffer(data, np.uint8, offset=start)
    markers = scan[1:][scan[:-1] == 0xFF]
    numbers = markers[(markers != 0) & (markers != 0xFF)] - _FIRST_RESTART
    is_unexpected = numbers != np.arange(len(numbers)) % 8
    return bool(is_unexpected.any() and numbers[is_unexpected.argmax()] < 8)
