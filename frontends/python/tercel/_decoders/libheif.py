"""Decoding by the libheif in pillow-heif, whose own function leaves a damaged tile green and says nothing."""

import contextlib
import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import _pillow_heif
import numpy as np

from tercel._planes import Array

_RGB, _MONOCHROME = 1, 2
_LUMA, _INTERLEAVED = 0, 10
_LAYOUTS = {("u1", 1): 0, ("<u2", 1): 0, ("u1", 3): 10, ("u1", 4): 11, ("<u2", 3): 14, ("<u2", 4): 15}
_FULL_RANGE = 16  # Its place in heif_color_profile_nclx.
_STRICT_DECODING = 41  # Its place in heif_decoding_options, which only ever grows at its end.


class _Status(ctypes.Structure):
    _fields_ = (("code", c_int), ("subcode", c_int), ("message", c_char_p))


_LIBHEIF = ctypes.CDLL(_pillow_heif.__file__)  # A name is also looked for in the libraries that this one links.


def _call(result: Any, name: str, *arguments: object) -> Any:
    function = _LIBHEIF[f"heif_{name}"]
    function.restype = result
    value = function(*arguments)
    if result is _Status and value.code:
        raise ValueError(value.message.decode(errors="replace"))
    if result is c_void_p and not value:
        raise MemoryError
    return c_void_p(value) if result is c_void_p else value


def decode_primary(data: bytes, is_deep: bool, channels: int) -> tuple[Array, bool]:
    """The main picture as upright grey, RGB or RGBA, with its tiles joined; and whether its range is limited.

    Deep samples are in the low bits of 16.
    """
    dtype = "<u2" if is_deep else "u1"
    colors, plane = (_MONOCHROME, _LUMA) if channels == 1 else (_RGB, _INTERLEAVED)
    with contextlib.ExitStack() as stack:
        file, picture, image, pitch = _call(c_void_p, "context_alloc"), c_void_p(), c_void_p(), c_int()
        stack.callback(_call, None, "context_free", file)
        _call(_Status, "context_read_from_memory_without_copy", file, data, c_size_t(len(data)), None)
        _call(_Status, "context_get_primary_image_handle", file, byref(picture))
        stack.callback(_call, None, "image_handle_release", picture)
        options = _call(c_void_p, "decoding_options_alloc")
        stack.callback(_call, None, "decoding_options_free", options)
        ctypes.memset(options.value + _STRICT_DECODING, 1, 1)
        _call(_Status, "decode_image", picture, byref(image), colors, _LAYOUTS[dtype, channels], options)
        stack.callback(_call, None, "image_release", image)

        top = _call(c_void_p, "image_get_plane_readonly", image, plane, byref(pitch))
        height, width = (_call(c_int, f"image_get_{side}", image, plane) for side in ("height", "width"))
        rows = np.ctypeslib.as_array(ctypes.cast(top, ctypes.POINTER(ctypes.c_uint8)), (height, pitch.value))
        samples = rows[:, : width * channels * (1 + is_deep)].copy().view(dtype).reshape(height, width, channels)
        return samples, channels == 1 and _has_limited_range(image)


def _has_limited_range(image: c_void_p) -> bool:
    codes = c_void_p()
    with contextlib.suppress(ValueError):  # It has none.
        _call(_Status, "image_get_nclx_color_profile", image, byref(codes))
    if not codes:
        return False
    is_full = ctypes.string_at(codes, _FULL_RANGE + 1)[_FULL_RANGE]
    _call(None, "nclx_color_profile_free", codes)
    return not is_full
