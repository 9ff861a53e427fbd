"""Finds the planes of arrays, Pillow images and PyAV frames for `Frame`, without importing either package."""

import os
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tercel._core import Error, Frame
from tercel._exif import upright_image
from tercel._files import read_picture
from tercel._on_gpu import OnGpu, as_array, require_on_host

Array = NDArray[Any]
AnyPicture: TypeAlias = Any  # A `Frame`, a path, an array, a Pillow image or a PyAV frame.


class _Plane(NamedTuple):
    """An element of a plane covers `across` by `down` pixels, and has `depth` samples."""

    depth: int = 1
    across: int = 1
    down: int = 1

    def shape(self, width: int, height: int) -> tuple[int, ...]:
        sides = (-(-height // self.down), -(-width // self.across))
        return sides if self.depth == 1 else (*sides, self.depth)


_ONE = _Plane()
_PLANES: dict[str, Sequence[_Plane]] = {
    "grey": [_ONE],
    **dict.fromkeys(["rgb", "bgr"], (_Plane(3),)),
    **dict.fromkeys(["rgba", "bgra"], (_Plane(4),)),
    **dict.fromkeys(["planar_rgb", "planar_bgr", "i444"], (_ONE,) * 3),
    **dict.fromkeys(["nv12", "p010"], (_ONE, _Plane(2, 2, 2))),
    **dict.fromkeys(["i420", "i010"], (_ONE, _Plane(1, 2, 2), _Plane(1, 2, 2))),
    "i422": [_ONE, _Plane(1, 2), _Plane(1, 2)],
    "yuyv": [_Plane(4, 2)],
}
_WITH_FLOATS = ["grey", "rgb", "bgr", "planar_rgb", "planar_bgr"]
_PLANES |= {f"{name}_f32": _PLANES[name] for name in _WITH_FLOATS}

_FFMPEG_FORMATS = {
    "gray": "grey",
    "rgb24": "rgb",
    "bgr24": "bgr",
    "rgba": "rgba",
    "rgb0": "rgba",
    "bgra": "bgra",
    "bgr0": "bgra",
    "gbrp": "planar_rgb",
    "nv12": "nv12",
    "yuv420p": "i420",
    "yuv422p": "i422",
    "yuv444p": "i444",
    "yuyv422": "yuyv",
    "p010le": "p010",
    "yuv420p10le": "i010",
}
_FFMPEG_MATRICES = {1: "bt709", 7: "bt709", 9: "bt2020", 10: "bt2020"}
_FFMPEG_FULL_RANGE = 2


class Picture(NamedTuple):
    format: str
    width: int
    height: int
    planes: Sequence[Array]
    matrix: str = "bt601"
    range: str = "limited"

    @property
    def addresses(self) -> list[tuple[int, int]]:
        """Each plane's top row and pitch."""
        return [(plane.ctypes.data, plane.strides[0] if len(plane) > 1 else 0) for plane in self.planes]

    @property
    def gpu(self) -> int | None:
        places = {plane.gpu if isinstance(plane, OnGpu) else None for plane in self.planes}
        if len(places) > 1:
            raise Error("the planes of a picture lie on different devices")
        return places.pop()

    @property
    def is_writable(self) -> bool:
        return all(plane.flags.writeable for plane in self.planes)


def _sample_type(format: str) -> np.dtype[Any]:
    return np.dtype(np.float32 if format.endswith("_f32") else np.uint16 if format.endswith("010") else np.uint8)


def _has_dense_rows(plane: Array) -> bool:
    row = plane[:1]
    return row.flags.c_contiguous and plane.flags.aligned and (len(plane) < 2 or abs(plane.strides[0]) >= row.nbytes)


def _read_only(copy: Array) -> Array:
    """What is written to a copy would be lost."""
    copy.flags.writeable = False
    return copy


def _borrowed(plane: Array, dtype: np.dtype[Any]) -> Array:
    if plane.dtype == dtype and _has_dense_rows(plane):
        return plane
    require_on_host(plane, f"dense rows of {dtype}")
    return _read_only(np.array(plane, dtype, order="C"))


def _from_planes(planes: Sequence[Array], format: str) -> Picture:
    if format in _WITH_FLOATS and planes and planes[0].dtype.kind == "f":
        format += "_f32"
    layouts, dtype = _PLANES[format], _sample_type(format)
    if len(planes) != len(layouts) or planes[0].ndim < 2:
        raise Error(f"{format} has {len(layouts)} plane(s) of rows, got the shapes {[plane.shape for plane in planes]}")
    height = len(planes[0])
    width = planes[0][:1].size // 2 if format == "yuyv" else planes[0].shape[1]
    for index, (plane, layout) in enumerate(zip(planes, layouts, strict=True)):
        shape = layout.shape(width, height)
        alike = [shape, (*shape, 1)]
        if layout.across == 2:  # Pairs may be spelled out along the row.
            alike += [(shape[0], shape[1] * layout.depth), (shape[0], shape[1] * layout.depth // 2, 2)][: layout.depth]
        if plane.shape not in alike:
            raise Error(f"plane {index} of a {width}x{height} {format} frame has the shape {shape}, got {plane.shape}")
        if plane.dtype.kind != dtype.kind or (dtype.kind == "u" and plane.itemsize != dtype.itemsize):
            raise Error(f"the samples of a {format} frame are {dtype}, got {plane.dtype}")
    return Picture(format, width, height, [_borrowed(plane, dtype) for plane in planes])


def _split_stacked(array: Array, format: str) -> list[Array]:
    """OpenCV keeps the chroma of 4:2:0 under the luma, in one array."""
    if array.ndim != 2 or array.shape[0] % 3 or array.shape[1] % 2:
        raise Error(f"{format} in one array is 3/2 of its even height by its even width, got {array.shape}")
    height, width = len(array) // 3 * 2, array.shape[1]
    if len(_PLANES[format]) == 2:
        return [array[:height], array[height:]]
    if not array.flags.c_contiguous:
        require_on_host(array, "to be contiguous, or given plane by plane")
    chroma = array[height:].reshape(2, height // 2, width // 2)
    return [array[:height], *(chroma if np.may_share_memory(chroma, array) else _read_only(chroma))]


def _from_array(array: Array, format: str | None) -> Picture:
    if format is None:
        depth = 1 if array.ndim == 2 else array.shape[2] if array.ndim == 3 else 0
        if depth not in (1, 3, 4):
            raise Error(f"a picture is height x width, with 1, 3 or 4 channels last; got the shape {array.shape}")
        format = {1: "grey", 3: "rgb", 4: "rgba"}[depth]
    if format in ("rgba", "bgra") and array.dtype.kind == "f" and array.shape[2:] == (4,):
        array, format = array[..., :3], format[:3]
    if format.removesuffix("_f32") in ("rgb", "bgr") and array.shape[2:] == (3,) and not _has_dense_rows(array):
        # Reversed channels, and planes with their axes moved, are formats of their own.
        if _has_dense_rows(array[..., ::-1]):
            return _from_planes([array[..., ::-1]], format[2::-1] + format[3:])
        if _has_dense_rows(array[..., 0]):
            return _from_planes(list(np.moveaxis(array, 2, 0)), f"planar_{format}")
    layouts = _PLANES[format]
    if len(layouts) == 1:
        return _from_planes([array], format)
    if layouts[1].down == 2:
        return _from_planes(_split_stacked(array, format), format)
    if array.ndim != 3 or len(array) != 3:
        raise Error(f"{format} in one array is 3 x height x width, got the shape {array.shape}")
    return _from_planes(list(array), format)


def _from_pillow(image: Any) -> Picture:
    if image.mode.startswith("I;16"):
        array = (np.asarray(image) >> 8).astype(np.uint8)
    elif image.mode in ("L", "F", "RGB", "RGBA", "RGBX"):
        array = np.asarray(image)
    else:
        array = np.asarray(image.convert("RGB" if image.mode in ("CMYK", "YCbCr") else "RGBA"))
    return _from_array(_read_only(array), None)


def _from_pyav(frame: Any) -> Picture:
    name = frame.format.name
    format = _FFMPEG_FORMATS.get(name.replace("yuvj", "yuv"))
    if format is None:
        converted = _from_pyav(frame.reformat(format="rgb24"))
        return converted._replace(planes=[_read_only(plane) for plane in converted.planes])
    dtype = _sample_type(format)
    planes = []
    for plane, layout in zip(frame.planes, _PLANES[format], strict=True):
        rows, columns = layout.shape(frame.width, frame.height)[:2]
        shape, strides = (rows, columns * layout.depth), (plane.line_size, dtype.itemsize)
        memory = np.frombuffer(plane, dtype)
        top = (plane.buffer_ptr - memory.ctypes.data) // dtype.itemsize  # Of a bottom-up picture, it comes last.
        planes.append(np.lib.stride_tricks.as_strided(memory[top:], shape, strides))
    if name == "gbrp":
        planes = [planes[2], planes[0], planes[1]]
    is_full = name.startswith("yuvj") or frame.color_range == _FFMPEG_FULL_RANGE
    matrix = _FFMPEG_MATRICES.get(frame.colorspace, "bt601")
    return Picture(format, frame.width, frame.height, planes, matrix, "full" if is_full else "limited")


def _is_instance(picture: Any, module: str, name: str) -> bool:
    return isinstance(picture, getattr(sys.modules.get(module), name, ()))


def is_video_frame(picture: AnyPicture) -> bool:
    return _is_instance(picture, "av", "VideoFrame")


def _from_arrays(picture: Any, format: str | None) -> Picture:
    if isinstance(picture, tuple | list) and format is not None:
        return _from_planes([as_array(plane) for plane in picture], format)
    array = as_array(picture)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a picture is a path, an array, a Pillow image or a PyAV frame, not {type(picture).__name__}")
    return _from_array(array, format)


def find_planes(picture: Any, format: str | None, matrix: str | None, range: str | None) -> Picture:
    if not all(isinstance(word, str | None) for word in (format, matrix, range)):
        raise TypeError("format, matrix and range are strings")
    if format is not None and format not in _PLANES:
        raise Error(f"format is one of {', '.join(map(repr, _PLANES))}, not {format!r}")
    if isinstance(picture, Frame):
        found = Picture(picture.format, picture.width, picture.height, picture.planes, picture.matrix, picture.range)
    elif isinstance(picture, str | os.PathLike):
        found = _from_pillow(read_picture(picture))
    elif _is_instance(picture, "PIL.Image", "Image"):
        found = _from_pillow(upright_image(picture))
    elif is_video_frame(picture):
        found = _from_pyav(picture)
    else:
        found, format = _from_arrays(picture, format), None
    if format not in (None, found.format):
        raise Error(f"the picture says that it is {found.format}, not {format}")
    return found._replace(
        matrix=found.matrix if matrix is None else matrix, range=found.range if range is None else range
    )


def shape_planes(planes: Sequence[Array], format: str, is_writable: bool) -> tuple[Array, ...]:
    """Gives rows of bytes the type and shape of their format."""
    shaped = []
    for plane, layout in zip(planes, _PLANES[format], strict=True):
        samples = plane.view(_sample_type(format))
        shaped.append(samples if layout.depth == 1 else samples.reshape(len(samples), -1, layout.depth))
    return tuple(shaped if is_writable else map(_read_only, shaped))


def _to_array(frame: Frame) -> Array:
    """An array is RGB, but its frame may have the format of the way that it lay in memory."""
    planes = frame.planes
    array = planes[0] if len(planes) == 1 else np.stack(planes, axis=-1)
    return np.ascontiguousarray(array[..., ::-1]) if "bgr" in frame.format else array


def _to_pyav(frame: Frame, source: Any) -> Any:
    names = [name for name, format in _FFMPEG_FORMATS.items() if format == frame.format]
    is_same = source.format.name.replace("yuvj", "yuv") in names
    result = type(source)(frame.width, frame.height, source.format.name if is_same else names[0])
    for to, plane in zip(_from_pyav(result).planes, frame.planes, strict=True):
        to[...] = plane.reshape(to.shape)
    for name in ["pts", "time_base", "duration", *(["colorspace", "color_range"] if is_same else [])]:
        if (value := getattr(source, name, None)) is not None:
            setattr(result, name, value)
    return result


def is_batch(sources: object) -> bool:
    return isinstance(sources, list | tuple) or getattr(sources, "ndim", None) == 4


def same_kind(frame: Frame, source: AnyPicture) -> AnyPicture:
    """A frame that was made from `source`, as the same kind of picture. A path's kind is a Pillow image."""
    if isinstance(source, Frame):
        return frame
    if is_video_frame(source):
        return _to_pyav(frame, source)
    array = _to_array(frame)
    is_image = isinstance(source, str | os.PathLike) or _is_instance(source, "PIL.Image", "Image")
    return sys.modules["PIL.Image"].fromarray(array) if is_image else array
