"""Errors that name a file, and pictures that are read from one."""

import os
from typing import Any, Literal

from tercel._core import Error

_Code = Literal["io", "invalid_argument", "unsupported"]


def error_about(name: str | os.PathLike[str], cause: object, code: _Code = "io") -> Error:
    error = Error(f"{os.fsdecode(name)}: {getattr(cause, 'strerror', None) or cause}")
    error.code = code
    return error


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
        raise error_about(path, error) from error
