"""PNG, by libpng, since Pillow cuts 16-bit color to 8 bits and does not check the pixels' checksums."""

import contextlib
import logging
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import imagecodecs
from PIL import Image

from tercel._decoders.pixels import CutOffError, Pixels, exif_orientation, require_room
from tercel._planes import WHOLE_WORDS

_SIGNATURE_BYTES = 8
_END = b"\0\0\0\0IEND\xaeB`\x82"
_FOR_PIXELS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
_STATING_RANGE = {b"sRGB", b"iCCP", b"cICP"}
_LIMITED_RANGE = (16, 235)
_MOST_PROFILE_BYTES = 16 << 20

# libpng says this of imagecodecs for every interlaced file, and then decodes it rightly.
logging.getLogger("imagecodecs").addFilter(lambda record: "Interlace handling" not in record.getMessage())


def decode(data: bytes) -> Pixels:
    # libpng would log what it dislikes in the other chunks, which viewers pass over.
    needed, contents = [memoryview(data)[:_SIGNATURE_BYTES]], dict[bytes, memoryview]()
    for kind, chunk in _chunks(data):
        contents.setdefault(kind, chunk[8:-4])
        if kind in _FOR_PIXELS:
            needed.append(chunk)
    if b"IDAT" not in contents:
        raise CutOffError
    width, height, depth = struct.unpack_from(">IIB", contents[b"IHDR"])
    require_room(width, height)
    try:
        samples = imagecodecs.png_decode(b"".join([*needed, _END]))
    except imagecodecs.PngError:
        if b"IEND" not in contents:
            raise CutOffError from None
        raise

    description: dict[str, Any] = {}
    # Samples are scaled up to all 16 bits, so these only tell that a dark picture is meant to be dark.
    if depth == 16 and (_STATING_RANGE & contents.keys() or min(contents.get(b"sBIT", b""), default=16) < 16):
        description["sample_range"] = WHOLE_WORDS
    if len(codes := contents.get(b"cICP", b"")) == 4:
        description["primaries"], description["transfer"] = codes[:2]
        if not codes[3]:
            description["sample_range"] = tuple(level << 8 * (depth == 16) for level in _LIMITED_RANGE)
    elif packed := bytes(contents.get(b"iCCP", b"")).partition(b"\0")[2][1:]:
        with contextlib.suppress(zlib.error):
            description["profile"] = zlib.decompressobj().decompress(packed, _MOST_PROFILE_BYTES)
    if b"eXIf" in contents:
        description["orientation"] = exif_orientation(lambda: _read_exif(bytes(contents[b"eXIf"])))
    return Pixels(samples, description)


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each has its length, its kind, its content and a checksum."""
    start, kind = _SIGNATURE_BYTES, b""
    while start + 8 <= len(data) and kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, start)
        yield kind, memoryview(data)[start : start + length + 12]
        start += length + 12


def _read_exif(data: bytes) -> Image.Exif:
    exif = Image.Exif()
    exif.load(data)
    return exif
