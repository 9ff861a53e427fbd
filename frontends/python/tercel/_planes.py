"""Finds the planes of a picture in arrays."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tercel._core import Error, Frame
from tercel._on_gpu import OnGpu, as_array, require_on_host

Array = NDArray[Any]


class _Layout(NamedTuple):
    """An element of a plane covers `across` by `down` pixels, and has `depth` samples."""

    depth: int = 1
    across: int = 1
    down: int = 1

    def shape(self, width: int, height: int) -> tuple[int, ...]:
        sides = (-(-height // self.down), -(-width // self.across))
        return sides if self.depth == 1 else (*sides, self.depth)


WHOLE_WORDS = (0, 65535)

_WORD, _WORD_OF_BYTE = 65535, np.float32(257)
_SURELY_BYTES = 2  # Resizing takes floats from 0 to 1 a little past 1.
_ONE = _Layout()
LAYOUTS: dict[str, Sequence[_Layout]] = {
    "grey": [_ONE],
    **dict.fromkeys(["rgb", "bgr"], (_Layout(3),)),
    **dict.fromkeys(["rgba", "bgra"], (_Layout(4),)),
    **dict.fromkeys(["planar_rgb", "planar_bgr", "i444", "i416"], (_ONE,) * 3),
    **dict.fromkeys(["nv12", "p010"], (_ONE, _Layout(2, 2, 2))),
    **dict.fromkeys(["i420", "i010"], (_ONE, _Layout(1, 2, 2), _Layout(1, 2, 2))),
    **dict.fromkeys(["i422", "i210"], (_ONE, _Layout(1, 2), _Layout(1, 2))),
    "yuyv": [_Layout(4, 2)],
}
_WITH_FLOATS = ["grey", "rgb", "bgr", "planar_rgb", "planar_bgr"]
LAYOUTS |= {f"{name}_f32": LAYOUTS[name] for name in _WITH_FLOATS}
_WITH_16_BITS = ["grey", "rgb", "rgba"]
LAYOUTS |= {f"{name}16": LAYOUTS[name] for name in _WITH_16_BITS}


class Planes(NamedTuple):
    """All that a `Frame` is made of. `description` has the rest of its keywords."""

    format: str
    width: int
    height: int
    planes: Sequence[Array]
    matrix: str = "bt601"
    range: str = "limited"
    description: Mapping[str, Any] = MappingProxyType({})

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


def sample_type(format: str) -> np.dtype[Any]:
    return np.dtype(np.float32 if format.endswith("_f32") else np.uint16 if format.endswith(("10", "16")) else np.uint8)


def _has_16_bits(array: Array) -> bool:
    return array.dtype.kind == "u" and array.itemsize == 2


def _has_dense_rows(plane: Array) -> bool:
    row = plane[:1]
    return row.flags.c_contiguous and plane.flags.aligned and (len(plane) < 2 or abs(plane.strides[0]) >= row.nbytes)


def read_only(copy: Array) -> Array:
    """What is written to a copy would be lost."""
    copy.flags.writeable = False
    return copy


def _borrowed(plane: Array, dtype: np.dtype[Any]) -> Array:
    if plane.dtype == dtype and _has_dense_rows(plane):
        return plane
    require_on_host(plane, f"dense rows of {dtype}")
    return read_only(np.array(plane, dtype, order="C"))


def _from_planes(planes: Sequence[Array], format: str) -> Planes:
    if format in _WITH_FLOATS and planes and planes[0].dtype.kind == "f":
        format += "_f32"
    if format in _WITH_16_BITS and planes and _has_16_bits(planes[0]):
        format += "16"
    layouts, dtype = LAYOUTS[format], sample_type(format)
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
    return Planes(format, width, height, [_borrowed(plane, dtype) for plane in planes])


def _split_stacked(array: Array, format: str) -> list[Array]:
    """OpenCV keeps the chroma of 4:2:0 under the luma, in one array."""
    if array.ndim != 2 or array.shape[0] % 3 or array.shape[1] % 2:
        raise Error(f"{format} in one array is 3/2 of its even height by its even width, got {array.shape}")
    height, width = len(array) // 3 * 2, array.shape[1]
    if len(LAYOUTS[format]) == 2:
        return [array[:height], array[height:]]
    if not array.flags.c_contiguous:
        require_on_host(array, "to be contiguous, or given plane by plane")
    chroma = array[height:].reshape(2, height // 2, width // 2)
    return [array[:height], *(chroma if np.may_share_memory(chroma, array) else read_only(chroma))]


def _has_alpha(array: Array) -> bool:
    """A fourth channel that is zero everywhere is padding. That of an array on a GPU cannot be looked at."""
    return not isinstance(array, OnGpu) and bool(array[::32, ::32, 3].any() or array[..., 3].any())


def _from_transparent_floats(array: Array, format: str) -> Planes | None:
    """No format has floats and alpha, so 16 bits stand in. Colors from 0 to 1 are left to be refused."""
    require_on_host(array, "to have whole numbers, or no alpha")
    colors, alpha = array[..., :3], array[..., 3:]
    opaque = 255 if alpha.max() >= _SURELY_BYTES else 1
    if alpha.min() >= opaque or 0 < colors.max() < _SURELY_BYTES:
        return None
    scaled = np.dstack(
        [colors[..., :: 1 if format == "rgba" else -1] * _WORD_OF_BYTE, alpha / opaque * np.float32(_WORD)]
    )
    words = np.nan_to_num(scaled).round().clip(0, _WORD).astype(np.uint16)
    return _from_planes([read_only(words)], "rgba16")._replace(description={"sample_range": WHOLE_WORDS})


def _from_bare_array(array: Array, alpha: str | None) -> Planes:
    depth = 1 if array.ndim == 2 else array.shape[2] if array.ndim == 3 else 0
    if depth not in (1, 3, 4):
        raise Error(f"a picture is height x width, with 1, 3 or 4 channels last; got the shape {array.shape}")
    alpha = alpha or ("straight" if depth == 4 and _has_alpha(array) else "ignored")
    found = _from_array(array, {1: "grey", 3: "rgb", 4: "rgba"}[depth], alpha)
    return found._replace(description={**found.description, "alpha": alpha})


def _from_array(array: Array, format: str, alpha: str | None) -> Planes:
    if format in ("rgba", "bgra") and array.dtype.kind == "f" and array.shape[2:] == (4,):
        if alpha not in (None, "ignored") and array.size and (found := _from_transparent_floats(array, format)):
            return found
        array, format = array[..., :3], format[:3]
    if _has_16_bits(array) and format in ("rgb", "bgr", "bgra") and array.shape[2:] == (len(format),):
        # With 16 bits, there is only one order of channels.
        order = [2, 1, 0, 3][: len(format)]
        if format != "rgb":
            require_on_host(array, "to be in the order RGB")
        return _from_planes([array if format == "rgb" else read_only(array[..., order])], "rgba"[: len(format)])
    if format.removesuffix("_f32") in ("rgb", "bgr") and array.shape[2:] == (3,) and not _has_dense_rows(array):
        # Reversed channels, and planes with their axes moved, are formats of their own.
        if _has_dense_rows(array[..., ::-1]):
            return _from_planes([array[..., ::-1]], format[2::-1] + format[3:])
        if _has_dense_rows(array[..., 0]):
            return _from_planes(list(np.moveaxis(array, 2, 0)), f"planar_{format}")
    layouts = LAYOUTS[format]
    if len(layouts) == 1:
        return _from_planes([array], format)
    if layouts[1].down == 2:
        return _from_planes(_split_stacked(array, format), format)
    if array.ndim != 3 or len(array) != 3:
        raise Error(f"{format} in one array is 3 x height x width, got the shape {array.shape}")
    return _from_planes(list(array), format)


def planes_of_arrays(picture: Any, format: str | None, alpha: str | None = None) -> Planes:
    if isinstance(picture, tuple | list) and format is not None:
        return _from_planes([as_array(plane) for plane in picture], format)
    array = as_array(picture)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"a picture is a path, a file, an array, a Pillow image or a PyAV frame, not {type(picture).__name__}"
        )
    return _from_bare_array(array, alpha) if format is None else _from_array(array, format, alpha)


def shape_planes(planes: Sequence[Array], format: str, is_writable: bool) -> tuple[Array, ...]:
    """Gives rows of bytes the type and shape of their format."""
    shaped = []
    for plane, layout in zip(planes, LAYOUTS[format], strict=True):
        samples = plane.view(sample_type(format))
        shaped.append(samples if layout.depth == 1 else samples.reshape(len(samples), -1, layout.depth))
    return tuple(shaped if is_writable else map(read_only, shaped))


def to_array(frame: Frame, source: object) -> Array:
    """A frame that was made from an array, which is RGB even if it lay in memory as another format."""
    planes = frame.planes
    array = planes[0] if len(planes) == 1 else np.stack(planes, axis=-1)
    if frame.format == "rgba16" and as_array(source).dtype.kind == "f":
        return np.asarray(array / _WORD_OF_BYTE)
    return np.ascontiguousarray(array[..., ::-1]) if "bgr" in frame.format else array
