"""Files, given by path, as bytes or open; and errors that name one."""

import io
import os
from typing import Any, BinaryIO, Literal, TypeAlias

from tercel._core import Error, hide_secrets

_Code = Literal["invalid_argument", "invalid_model", "unsupported", "io", "out_of_memory", "device", "cancelled"]
Encoded: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO

# The extensions are those that the command takes, and a test holds the two together.
PICTURE_EXTENSIONS = "avif bmp heic heif hif jfif jp2 jpe jpeg jpg jxl mpo pbm pfm pgm png pnm ppm tif tiff webp"
VIDEO_EXTENSIONS = (
    "3gp asf avi flv gif h264 h265 hevc m2ts m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts mxf nut ogv ts vob webm wmv y4m"
)


def has_extension(name: str, extensions: str) -> bool:
    return os.path.splitext(name)[1][1:].lower() in extensions.split()


def error_about(name: Encoded, cause: object, code: _Code = "io") -> Error:
    return error_under(name_of(name), cause, code)


def error_under(shown: str, cause: object, code: _Code = "io") -> Error:
    """For a name that has no secrets left in it."""
    error = Error(f"{shown}: {getattr(cause, 'strerror', None) or cause}")
    error.code = code
    return error


def without_name(error: Exception) -> Exception:
    """A cause that a traceback can show. The system's errors and PyAV's quote the name, which may be a URL."""
    return OSError(getattr(error, "errno", 0), text) if (text := getattr(error, "strerror", None)) else error


def is_content(source: object) -> bool:
    """Whether it is a file's bytes, or an open file. A memoryview with more axes is an array."""
    is_flat_view = isinstance(source, memoryview) and source.ndim == 1
    return isinstance(source, bytes | bytearray) or is_flat_view or hasattr(source, "read")


def is_encoded(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or is_content(source)


def name_of(source: Encoded) -> str:
    """What a message calls it. A path that leads nowhere may be a URL, with secrets."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not isinstance(name, str | os.PathLike):
        return f"<{type(source).__name__}>"
    return os.fsdecode(name) if os.path.lexists(name) else hide_secrets(os.fsencode(name))


def can_seek(file: Any) -> bool:
    return bool(file.seekable()) if hasattr(file, "seekable") else hasattr(file, "seek")


def as_bytes(data: object) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError("a picture or a video is read from a file that is open in binary mode")
    return bytes(data)


def read_whole(source: Any) -> bytes:
    """An open file is read from its start, and left where it was, if it can seek."""
    if isinstance(source, str | os.PathLike):
        with open(source, "rb", buffering=0) as file:
            return file.readall()
    if not hasattr(source, "read"):
        return as_bytes(source)
    as_bytes(source.read(0))
    if not can_seek(source):
        return as_bytes(source.read())
    place = source.tell()
    source.seek(0)
    try:
        return as_bytes(source.read())
    finally:
        source.seek(place)


def in_memory(file: BinaryIO) -> BinaryIO:
    """A copy of an open file, with its name."""
    try:
        copy = io.BytesIO(read_whole(file))
    except OSError as error:
        raise error_about(file, error) from without_name(error)
    copy.name = name_of(file)
    return copy
