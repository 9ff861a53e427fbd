"""Reading a picture's file. A decoder only describes what it finds.

JPEG, PNG and JPEG XL have the decoders of libtercel-media. The libraries behind its others are too large for the wheel,
or under the GPL, so the modules here stand in for those. Each is imported when a file needs it.
"""

import importlib
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from tercel import _core
from tercel._core import Error, Frame, Preprocess
from tercel._decoders.pixels import CutOffError, Pixels, UnsupportedError
from tercel._files import Encoded, error_about, read_whole, without_name

_MODULES = {"AVIF": "heif", "HEIC": "heif", "JPEG 2000": "jpeg2000", "PFM": "pnm", "PNM": "pnm", "TIFF": "tiff"}


def read_picture(
    source: Encoded, given: Mapping[str, Any] = MappingProxyType({}), shrink_for: Preprocess | None = None
) -> Frame:
    """`given` overrides what the file says of itself. A JPEG shrinks as far as `shrink_for` would not show."""
    try:
        data = read_whole(source)
    except OSError as error:
        raise error_about(source, error) from without_name(error)
    try:
        pixels = decode(data, shrink_for)
    except Error as error:
        raise error_about(source, error) from error
    try:
        return pixels.frame(given)
    except Error as error:
        raise error_about(source, error, error.code) from None


def decode(data: bytes, shrink_for: Preprocess | None = None) -> Pixels:
    """The error of a bad file has no name in it."""
    if not data:
        raise Error("the file is empty")
    match format := _core.picture_format_of(data):
        case "JPEG":
            return Pixels(*_core.decode_jpeg(data, shrink_for))
        case "PNG":
            return Pixels(*_core.decode_png(data))
        case "JPEG XL":
            return Pixels(*_core.decode_jxl(data))
    decoder = importlib.import_module(f"{__name__}.{_MODULES.get(format or '', 'others')}")
    kind = f"{format} picture" if format else "picture"
    try:
        pixels: Pixels = decoder.decode(data)
    except (MemoryError, ImportError, Error):
        raise
    except CutOffError:
        raise Error(f"the {kind} is cut off") from None
    except UnsupportedError as error:
        raise Error(f"this kind of {kind} is not supported: {error}") from None
    except Exception as error:  # Decoders report damage in many ways.
        raise Error(f"the {kind} is damaged or cut off: {str(error).strip()}") from error
    return pixels
