"""Turning a Pillow image as its EXIF orientation says."""

import struct
from typing import Any

from tercel._core import Error

_ORIENTATION, _EXIF_DIRECTORY = 0x0112, 0x8769
_STORED_WIDTH, _STORED_HEIGHT = 0xA002, 0xA003
_NOT_UPRIGHT, _SIDEWAYS = range(2, 9), range(5, 9)


def upright_image(image: Any) -> Any:
    """The image, or a copy of it that is turned.

    Pillow hands the tag on to whatever is made of an image. That is right after `convert`, `resize` and `crop`, but not
    after `rotate` or `transpose`, which only the size that the camera noted can reveal.
    """
    image.load()  # Which turns a TIFF, and removes its tag.
    try:
        exif = image.getexif()
        orientation = exif.get(_ORIENTATION)
    except (SyntaxError, struct.error, ValueError):  # Pillow passes over a damaged EXIF when it opens a JPEG, too.
        return image
    if orientation not in _NOT_UPRIGHT:
        return image
    if orientation in _SIDEWAYS and image.format is None:
        noted = exif.get_ifd(_EXIF_DIRECTORY)
        width, height = noted.get(_STORED_WIDTH), noted.get(_STORED_HEIGHT)
        if isinstance(width, int) and isinstance(height, int) and (width - height) * (image.width - image.height) < 0:
            if image.size == (height, width):
                return image
            raise Error(
                f"this {image.width}x{image.height} image was made from a {width}x{height} photo that lay on its side, "
                "and may or may not have been turned: call ImageOps.exif_transpose on a photo before you change it"
            )
    from PIL import ImageOps

    return ImageOps.exif_transpose(image)
