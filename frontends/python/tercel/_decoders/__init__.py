"""Reading a picture's file. A decoder only describes what it finds, and is imported when a file needs it."""

import importlib
import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

from tercel._core import Error, Frame
from tercel._decoders.pixels import CutOffError, Pixels, UnsupportedError
from tercel._files import Encoded, error_about, read_whole, without_name

# Each group is named for the module that reads such a file.
_SIGNATURES = re.compile(
    rb"(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG)|(?P<pnm>P[2356Ff]\s)|(?P<tiff>II[*+]\0|MM\0[*+])"
    rb"|(?P<heif>....ftyp(avi[fs]|hei[cmsx]|hev[cx]|mif[12]|msf1))|(?P<jxl>\xff\x0a|\0\0\0\x0cJXL )",
    re.DOTALL,
)
_NAMES = {"jpeg": "JPEG ", "png": "PNG ", "pnm": "PNM ", "tiff": "TIFF ", "heif": "HEIF ", "jxl": "JPEG XL "}
_OTHER_PICTURES = re.compile(rb"RIFF....WEBP|\0\0\0\x0cjP  |\xffO\xffQ|BM.{13}\0\0\0|P[14]\s", re.DOTALL)
_SEQUENCES = (b"avis", b"hevc", b"hevx", b"msf1")


def _kind_of(head: bytes) -> str:
    """The decoder for a file, from its first bytes."""
    found = _SIGNATURES.match(head)
    return (found and found.lastgroup) or "others"


def is_picture(head: bytes) -> bool:
    """Whether a file that starts so is one picture, and no video."""
    return bool(_OTHER_PICTURES.match(head)) or (_kind_of(head) != "others" and head[8:12] not in _SEQUENCES)


def read_picture(
    source: Encoded,
    given: Mapping[str, Any] = MappingProxyType({}),
    reduction_for: Callable[[int, int], int] | None = None,
) -> Frame:
    """`given` overrides what the file says of itself. `reduction_for` says how much a JPEG of a size may shrink."""
    try:
        data = read_whole(source)
    except OSError as error:
        raise error_about(source, error) from without_name(error)
    try:
        pixels = decode(data, reduction_for)
    except Error as error:
        raise error_about(source, error) from error
    try:
        return pixels.frame(given)
    except Error as error:
        raise error_about(source, error, error.code) from None


def decode(data: bytes, reduction_for: Callable[[int, int], int] | None = None) -> Pixels:
    """The error of a bad file has no name in it."""
    if not data:
        raise Error("the file is empty")
    kind = _kind_of(data)
    decoder, name = importlib.import_module(f"{__name__}.{kind}"), _NAMES.get(kind, "")
    try:
        pixels: Pixels = decoder.decode(data, reduction_for) if kind == "jpeg" else decoder.decode(data)
    except (MemoryError, ImportError, Error):
        raise
    except CutOffError:
        raise Error(f"the {name}picture is cut off") from None
    except UnsupportedError as error:
        raise Error(f"this kind of {name}picture is not supported: {error}") from None
    except Exception as error:  # Decoders report damage in many ways.
        raise Error(f"the {name}picture is damaged or cut off: {str(error).strip()}") from error
    return pixels
