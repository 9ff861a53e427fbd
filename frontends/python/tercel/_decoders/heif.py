"""HEIC and AVIF. libheif reads the container of both, but comes with no decoder for AV1."""

import io
from typing import Any

import imagecodecs
import pillow_heif
from PIL import Image

from tercel._core import check_picture_size
from tercel._decoders import libheif
from tercel._decoders.pixels import Pixels, exif_orientation


def decode(data: bytes) -> Pixels:
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    check_picture_size(*file.size)
    codes = file.info.get("nclx_profile", {})
    description: dict[str, Any] = {
        "profile": file.info.get("icc_profile"),
        "primaries": codes.get("color_primaries"),
        "transfer": codes.get("transfer_characteristics"),
    }
    bits, is_limited = file.info["bit_depth"], False
    brands = data[8 : int.from_bytes(data[:4], "big")]
    if b"avif" in brands or b"avis" in brands:
        samples = imagecodecs.avif_decode(data, index=0, numthreads=1)
        for kind, *numbers in file[file.primary_index]._c_image.transformations:
            if kind == "clap":
                left, top, right, bottom, width, height = numbers
                samples = samples[top : height - bottom, left : width - right]
        # Pillow gives the container's turn and mirroring as EXIF's.
        description["orientation"] = exif_orientation(Image.open(io.BytesIO(data)).getexif)
    else:
        channels = 4 if file.has_alpha else 3 if file.mode.startswith("RGB") else 1
        samples, is_limited = libheif.decode_primary(data, bits > 8, channels)
        if file.premultiplied_alpha:
            description["alpha"] = "premultiplied"
    description["sample_range"] = (16 << bits - 8, 235 << bits - 8) if is_limited else (0, (1 << bits) - 1)
    return Pixels(samples, description)
