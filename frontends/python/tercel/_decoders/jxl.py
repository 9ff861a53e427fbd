"""JPEG XL, by the libjxl in imagecodecs, whose own function tells neither the depth nor the color space."""

import ctypes
import struct
from ctypes import byref, c_size_t, c_uint32, c_void_p
from typing import Any

import imagecodecs._jpegxl
import numpy as np

from tercel._decoders.pixels import CutOffError, Pixels, UnsupportedError, require_room
from tercel._planes import WHOLE_WORDS

_LIBJXL = ctypes.CDLL(imagecodecs._jpegxl.__file__)  # A name is also looked for in the libraries that this one links.
_LIBJXL.JxlDecoderCreate.restype = c_void_p

_SUCCESS, _NEEDS_INPUT, _NEEDS_BUFFER, _COLOR_ENCODING, _FULL_IMAGE = 0, 2, 5, 0x100, 0x1000
_OF_DECODED_PIXELS = 1
_BLACK_INK = 4
_TYPES = {"float32": 0, "uint8": 2, "uint16": 3}

# The fields that are read of JxlBasicInfo and JxlColorEncoding, and room for any of libjxl's structures.
_BASIC_INFO = struct.Struct("4x4I32x3I4xI")
_ENCODING = struct.Struct("24xI52xI")
_ROOM = 512

# libjxl has the numbers of H.273, but for P3. A profile cannot describe these transfers, which go beyond white.
_P3, _DISPLAY_P3, _SRGB = 11, 12, (1, 13)
_BEYOND_PROFILES = (8, 16, 18)


class _PixelFormat(ctypes.Structure):
    _fields_ = (("channels", c_uint32), ("type", c_uint32), ("byte_order", c_uint32), ("alignment", c_size_t))


def decode(data: bytes) -> Pixels:
    decoder = c_void_p(_LIBJXL.JxlDecoderCreate(None))
    if not decoder:
        raise MemoryError
    try:
        return _decode(decoder, data)
    finally:
        _LIBJXL.JxlDecoderDestroy(decoder)


def _decode(decoder: c_void_p, data: bytes) -> Pixels:
    _expect(_LIBJXL.JxlDecoderSubscribeEvents(decoder, _COLOR_ENCODING | _FULL_IMAGE))
    _expect(_LIBJXL.JxlDecoderSetInput(decoder, data, c_size_t(len(data))))
    _expect(_LIBJXL.JxlDecoderProcessInput(decoder), _COLOR_ENCODING)
    fields = ctypes.create_string_buffer(_ROOM)
    _expect(_LIBJXL.JxlDecoderGetBasicInfo(decoder, fields))
    width, height, bits, exponent_bits, colors, extras, alpha_bits, is_premultiplied = _BASIC_INFO.unpack_from(fields)
    require_room(width, height)
    for extra in range(extras):
        _expect(_LIBJXL.JxlDecoderGetExtraChannelInfo(decoder, c_size_t(extra), fields))
        if c_uint32.from_buffer(fields).value == _BLACK_INK:
            raise UnsupportedError("it is in CMYK")

    description = _colors_of(decoder)
    dtype = "float32" if exponent_bits else "uint16" if bits > 8 or "transfer" in description else "uint8"
    if dtype != "uint8" and (bits != 16 or exponent_bits):
        description["sample_range"] = (0, 1) if exponent_bits else WHOLE_WORDS
    if alpha_bits and is_premultiplied:
        description["alpha"] = "premultiplied"
    samples = np.empty((height, width, colors + bool(alpha_bits)), dtype)
    memory = c_void_p(samples.ctypes.data), c_size_t(samples.nbytes)
    _expect(_LIBJXL.JxlDecoderProcessInput(decoder), _NEEDS_BUFFER)
    _expect(_LIBJXL.JxlDecoderSetImageOutBuffer(decoder, byref(_PixelFormat(samples.shape[2], _TYPES[dtype])), *memory))
    _expect(_LIBJXL.JxlDecoderProcessInput(decoder), _FULL_IMAGE)
    return Pixels(samples, description)  # It is upright.


def _colors_of(decoder: c_void_p) -> dict[str, Any]:
    fields = ctypes.create_string_buffer(_ROOM)
    if _LIBJXL.JxlDecoderGetColorAsEncodedProfile(decoder, _OF_DECODED_PIXELS, fields) == _SUCCESS:
        primaries, transfer = _ENCODING.unpack_from(fields)
        if transfer in _BEYOND_PROFILES:
            return {"primaries": _DISPLAY_P3 if primaries == _P3 else primaries, "transfer": transfer}
        if (primaries, transfer) == _SRGB:
            return {}
    size = c_size_t()
    _expect(_LIBJXL.JxlDecoderGetICCProfileSize(decoder, _OF_DECODED_PIXELS, byref(size)))
    profile = ctypes.create_string_buffer(size.value)
    _expect(_LIBJXL.JxlDecoderGetColorAsICCProfile(decoder, _OF_DECODED_PIXELS, profile, size))
    return {"profile": profile.raw}


def _expect(status: int, expected: int = _SUCCESS) -> None:
    if status != expected:
        raise CutOffError if status == _NEEDS_INPUT else ValueError("it cannot be decoded")
