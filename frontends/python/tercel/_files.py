"""Errors that name a file, and pictures that are read from one."""

import os
from typing import Any, Literal

from tercel._core import Error, hide_secrets

_Code = Literal["io", "invalid_argument", "unsupported"]


def error_about(name: str | os.PathLike[str], cause: object, code: _Code = "io") -> Error:
    shown = os.fsdecode(name) if os.path.lexists(name) else hide_secrets(os.fsencode(name))  # It may be a URL.
    return error_under(shown, cause, code)


def error_under(shown: str, cause: object, code: _Code = "io") -> Error:
    """For a name that has no secrets left in it."""
    error = Error(f"{shown}: {getattr(cause, 'strerror', None) or cause}")
    error.code = code
    return error


def without_name(error: Exception) -> Exception:
    """A cause that a traceback can show. The system's errors and PyAV's quote the name, which may be a URL."""
    return OSError(getattr(error, "errno", 0), text) if (text := getattr(error, "strerror", None)) else error


def read_picture(path: str | os.PathLike[str]) -> Any:
    """A Pillow image, turned upright."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        with Image.open(path) as image:
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return image
    except UnidentifiedImageError as error:
        raise error_about(path, "not a picture of a known format") from error
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders report damage in many ways.
        cause = without_name(error)
    raise error_about(path, cause) from cause
