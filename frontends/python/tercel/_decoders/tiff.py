"""TIFF, by tifffile, which keeps any depth. Pillow turns the rarer kinds of color into RGB."""

import io
import math
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT, TIFF, TiffFile

from tercel._core import check_picture_size
from tercel._decoders import others
from tercel._decoders.pixels import CutOffError, Pixels, UnsupportedError, exif_orientation
from tercel._planes import WHOLE_WORDS, Array

_COLORS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_ALPHAS = {EXTRASAMPLE.ASSOCALPHA: "premultiplied", EXTRASAMPLE.UNASSALPHA: "straight"}
_ONLY_IN_PILLOW = (2, 3, 4, 6)  # The compressions of faxes, and the first one with JPEG.
_IN_OTHER_COLORS = COMPRESSION.APERIO_JP2000_YCBC
_END_OF_JPEG = b"\xff\xd9"
_MOST_BYTES = 4 << 30
_ORIENTATION, _SUB_DIRECTORIES, _INK_SET, _ICC_PROFILE = 274, 330, 332, 34675
_RANGE_TAGS = ((340, 341), (280, 281))  # SMinSampleValue and SMaxSampleValue, and the older pair.


def decode(data: bytes) -> Pixels:
    with TiffFile(io.BytesIO(data)) as file:
        if not file.pages:
            raise CutOffError
        page: Any = file.pages[0]
        _require_supported(page)
        _require_whole(page, data)
        if not _is_plain(page):
            return others.decode(data)
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)
        return _described(samples, page)


def _require_supported(page: Any) -> None:
    check_picture_size(page.imagewidth, page.imagelength)
    if max(page.nbytes, math.prod(page.chunks) * page.bitspersample // 8) > _MOST_BYTES:
        raise UnsupportedError("its tiles are too large, or it has too many bands or slices")
    if page.is_tiled:
        check_picture_size(page.tilewidth, page.tilelength)
    if page.is_reduced and _SUB_DIRECTORIES in page.tags:
        raise UnsupportedError("its first picture is only a preview, as in a camera's raw file")
    if page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
        raise UnsupportedError("it has a sensor's raw samples")
    if page.bitspersample == 24 and page.sampleformat != SAMPLEFORMAT.IEEEFP:  # tifffile ignores their byte order.
        raise UnsupportedError("its samples are integers of 24 bits")
    if page.tags.valueof(_INK_SET, default=1) != 1:
        raise UnsupportedError("its inks are not CMYK")
    if _is_plain(page) and (page.compression not in TIFF.DECOMPRESSORS or page.compression == _IN_OTHER_COLORS):
        raise UnsupportedError(f"it has compression {int(page.compression)}")


def _require_whole(page: Any, data: bytes) -> None:
    """The decoders would make up the rest of a strip or a tile."""
    for start, size in zip(page.dataoffsets, page.databytecounts, strict=False):
        if start + size > len(data):
            raise CutOffError
        is_jpeg = page.compression == COMPRESSION.JPEG
        if is_jpeg and data[start : start + size].partition(_END_OF_JPEG)[2].strip(b"\0\xff"):
            raise ValueError("a part of it is missing")


def _is_plain(page: Any) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR:  # The JPEG decoder gives RGB.
        return bool(page.compression == COMPRESSION.JPEG and page.planarconfig == 1)
    return page.photometric in _COLORS and page.compression not in _ONLY_IN_PILLOW


def _described(samples: Array, page: Any) -> Pixels:
    colors = _COLORS[page.photometric]
    if samples.shape[2] < colors:
        raise ValueError("it has too few samples for its colors")
    is_bare_rgba = (colors, samples.shape[2]) == (3, 4)  # OpenCV writes it without the tag.
    alpha = _ALPHAS.get(page.extrasamples[0]) if page.extrasamples else "straight" if is_bare_rgba else None
    samples = samples[..., : colors + bool(alpha)]
    sample_range = _stated_range(page, samples)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        samples = samples.copy()
        ends = sample_range or (0, (1 << page.bitspersample) - 1 if samples.dtype.kind in "bu" else 0)
        samples[..., 0] = sum(ends) - samples[..., 0]
    description = {
        "orientation": exif_orientation(lambda: {_ORIENTATION: page.tags.valueof(_ORIENTATION)}),
        "profile": page.tags.valueof(_ICC_PROFILE),
        "alpha": alpha or "ignored",
        "sample_range": sample_range,
    }
    return Pixels(samples, description, page.photometric == PHOTOMETRIC.SEPARATED)


def _stated_range(page: Any, samples: Array) -> tuple[float, float] | None:
    for tags in _RANGE_TAGS if samples.itemsize > 1 else ():
        black, white = (np.ravel(page.tags.valueof(tag, default=0)) for tag in tags)
        # Many writers fill the older pair in with the type's own range, whatever the samples are.
        if black.min() < white.max() and (black.min(), white.max()) != WHOLE_WORDS:
            return black.min().item(), white.max().item()
    is_for_display = samples.dtype == np.uint16 and _ICC_PROFILE in page.tags
    if samples.dtype.kind == "u" and (page.bitspersample < 8 * samples.itemsize or is_for_display):
        return 0, (1 << page.bitspersample) - 1
    return None
