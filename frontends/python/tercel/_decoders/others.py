"""Whatever Pillow reads."""

import io
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from tercel._core import Error
from tercel._decoders.pixels import Pixels, exif_orientation
from tercel._planes import WHOLE_WORDS

_TAKEN_AS_THEY_ARE = ("L", "LA", "La", "RGB", "RGBA", "RGBa", "CMYK")


def decode(data: bytes) -> Pixels:
    try:
        image = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise Error("not a picture of a known format") from None
    return pixels_of(image)


def pixels_of(image: Any) -> Pixels:
    image.load()  # Which turns a TIFF, and removes its tag.
    description = {"orientation": exif_orientation(image.getexif), "profile": image.info.get("icc_profile")}
    key = image.info.get("transparency")
    if image.mode.startswith(("I", "F")):
        samples = np.asarray(image)
        if image.format == "PPM" and image.mode == "I":  # Pillow has scaled it by its maxval.
            samples = samples.astype(np.uint16)
        if key is not None and samples.itemsize == 2:
            samples = np.dstack([samples, np.where(samples == key, 0, WHOLE_WORDS[1]).astype(samples.dtype)])
    elif image.mode in _TAKEN_AS_THEY_ARE and (key is None or image.mode not in ("L", "RGB")):
        samples = np.asarray(image)
    else:
        samples = np.asarray(
            image.convert("RGBA" if image.has_transparency_data else "L" if image.mode == "1" else "RGB")
        )
    if image.mode in ("La", "RGBa"):
        description["alpha"] = "premultiplied"
    # Many programs write these with a fourth byte that they leave at zero.
    if image.format in ("BMP", "TGA") and image.mode == "RGBA" and not samples[..., 3].any():
        samples = samples[..., :3]
    return Pixels(samples, description, image.mode == "CMYK")
