"""From a decoder's frame to a model's input on one thread, against OpenCV and Pillow."""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
import PIL
from numpy.typing import NDArray
from PIL import Image

from bench.harness.agreement import DisagreementError
from bench.harness.report import Table

Array = NDArray[Any]
Way = Callable[[Array], Array]

_WIDTH, _HEIGHT = 1920, 1080
#: Frames take turns, so that none is still in a core's own cache.
_FRAMES = 8
_GREY = 114
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class _Case(NamedTuple):
    name: str
    frames: list[Array]
    ours: Way
    #: The way that people usually write it, and then with every buffer allocated beforehand.
    peers: list[Way]
    #: One level of 255, in the tensor's units.
    level: float = 1 / 255


def _pictures(width: int, height: int) -> list[Array]:
    random = np.random.default_rng(0)
    coarse = random.integers(0, 256, (_FRAMES, height // 8, width // 8, 3), np.uint8)
    return [cv2.resize(picture, (width, height), interpolation=cv2.INTER_CUBIC) for picture in coarse]


def _to_nv12(rgb: Array) -> Array:
    i420 = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    return np.vstack([i420[:_HEIGHT], i420[_HEIGHT:].reshape(2, -1).T.reshape(-1, _WIDTH)])


def _opencv_letterbox(side: int, is_nv12: bool) -> list[Way]:
    size = (side, round(_HEIGHT * side / _WIDTH))
    top = (side - size[1]) // 2

    def usual(frame: Array) -> Array:
        small = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12) if is_nv12 else frame, size)
        boxed = cv2.copyMakeBorder(small, top, side - size[1] - top, 0, 0, cv2.BORDER_CONSTANT, value=(_GREY,) * 3)
        return cv2.dnn.blobFromImage(boxed, 1 / 255, swapRB=not is_nv12)

    rgb = np.empty((_HEIGHT, _WIDTH, 3), np.uint8)
    small = np.empty((size[1], side, 3), np.uint8)
    planes = [np.empty(size[::-1], np.uint8) for _ in range(3)]
    tensor = np.full((1, 3, side, side), _GREY / 255, np.float32)

    def tuned(frame: Array) -> Array:
        cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12, rgb) if is_nv12 else frame, size, small)
        cv2.split(small, planes)
        for plane, channel in zip(planes if is_nv12 else planes[::-1], tensor[0], strict=True):
            np.multiply(plane, np.float32(1 / 255), out=channel[top : top + size[1]])
        return tensor

    return [usual, tuned]


def _pillow_crop(picture: Array) -> Array:
    height, width = picture.shape[:2]
    resized = Image.fromarray(picture).resize((256 * width // height, 256), Image.Resampling.BICUBIC)
    left = round((resized.width - 224) / 2)
    levels = np.asarray(resized.crop((left, 16, left + 224, 240)), np.float32)
    tensor: Array = (levels / 255 - np.array(_MEAN, np.float32)) / np.array(_STD, np.float32)
    return np.ascontiguousarray(tensor.transpose(2, 0, 1)[None])


def _cases() -> Iterator[_Case]:
    import tercel  # Late, since the command line may say where it is.

    def ours(format: str, prepare: tercel.Preprocess) -> Way:
        return lambda frame: prepare(tercel.Frame(frame, format))

    pictures = _pictures(_WIDTH, _HEIGHT)
    for format, frames in ("nv12", [_to_nv12(picture) for picture in pictures]), ("bgr", pictures):
        for side in 640, 416:
            name = f"1080p {format.upper()}, letterbox {side}"
            prepare = tercel.Preprocess(side, side, "letterbox")
            yield _Case(name, frames, ours(format, prepare), _opencv_letterbox(side, format == "nv12"))
    prepare = tercel.Preprocess(224, 224, "crop", "pillow-bicubic", _MEAN, _STD, crop_fraction=0.875)
    for name, frames in ("1080p", pictures), ("500x375", _pictures(500, 375)):
        yield _Case(f"{name} RGB, bicubic crop", frames, ours("rgb", prepare), [_pillow_crop], 1 / 255 / min(_STD))


def _check(case: _Case) -> None:
    for peer in case.peers:
        # OpenCV's own color conversion is up to a level off, on top of the level that resizing may differ by.
        error = np.abs(case.ours(case.frames[0]) - peer(case.frames[0])) / case.level
        if not (error.max() < 2.01 and np.mean(error > 1.01) < 1e-3):
            raise DisagreementError(f"{case.name}: {error.max():.1f} levels from its peer")


def _medians(case: _Case, seconds: float) -> list[float]:
    ways = [case.ours, *case.peers]
    times: list[list[float]] = [[] for _ in ways]
    end = time.perf_counter() + seconds
    while not times[0] or time.perf_counter() < end:
        for way, own in zip(ways, times, strict=True):
            for frame in case.frames:
                start = time.perf_counter()
                way(frame)
                own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def report(seconds: float) -> None:
    cv2.setNumThreads(1)
    columns = ["Job", "Tercel", "Peer, usual", "Peer, tuned", "Lead on usual", "Lead on tuned"]
    with Table("From a frame to a tensor, ms on one thread", columns) as table:
        for case in _cases():
            _check(case)
            ours, *peers = _medians(case, seconds)
            absent = ["-"] * (2 - len(peers))
            times, leads = [f"{peer * 1e3:.2f}" for peer in peers], [f"{peer / ours:.1f}x" for peer in peers]
            table.row(case.name, f"{ours * 1e3:.3f}", *times, *absent, *leads, *absent)
        table.note(f"The peer is OpenCV {cv2.__version__} for letterboxes, and Pillow {PIL.__version__} for crops.")
        table.note("Tuned, it allocates nothing and writes its padding once. Tercel returns a new array each time.")
