"""A video file as the results for its frames."""

import operator
import os
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from tercel._awaiting import in_thread
from tercel._core import Error, Preprocess
from tercel._files import error_about
from tercel._pipeline import Pipeline


@dataclass(slots=True)
class VideoResult:
    """What a task made of one frame. `time` is in seconds, as the file stores it, and `frame` is PyAV's, upright."""

    index: int
    time: float | None
    frame: Any
    value: Any


class Video:
    """An iterator that decodes ahead while the task works. It lets go of the file when it is dropped."""

    def __init__(self, task: Callable[..., Any], path: str | os.PathLike[str], every: int) -> None:
        if operator.index(every) < 1:
            raise Error(f"every is at least 1, not {every}")
        self._task, self._path = task, os.fsdecode(path)
        self._results = _results(task, self._path, every)

    def __iter__(self) -> "Video":
        return self

    def __next__(self) -> VideoResult:
        return next(self._results)

    async def __aiter__(self) -> AsyncIterator[VideoResult]:
        while result := await in_thread(lambda end: next(self, end), None):
            yield result

    def __repr__(self) -> str:
        return f"<Video {self._path!r} through {self._task!r}>"


def _results(task: Callable[..., Any], path: str, every: int) -> Iterator[VideoResult]:
    with Pipeline(task) as pipeline:
        for output in pipeline.map(map(_upright, islice(_decode(path), 0, None, every))):
            yield VideoResult(output.index * every, output.tag.time, output.tag, output.value)


def _decode(path: str) -> Iterator[Any]:
    try:
        import av
    except ImportError as error:
        raise error_about(path, "reading video needs the extra tercel[video]", "unsupported") from error
    try:
        # A name with a colon in it is still a file's, and a playlist cannot lead to the network.
        with av.open(f"file:{path}", options={"protocol_whitelist": "file"}, metadata_errors="replace") as file:
            stream = file.streams.best("video")
            if not isinstance(stream, av.VideoStream):
                raise error_about(path, "it has no video")
            stream.thread_type = "AUTO"
            for packet in file.demux(stream):
                if packet.is_corrupt:
                    yield from stream.decode(None)
                    raise error_about(path, "the video is damaged or cut off")
                yield from stream.decode(packet)
            if file.format.name.startswith("matroska") and os.path.isfile(path) and _is_cut_matroska(path):
                raise error_about(path, "the video is cut off")
    except av.FFmpegError as error:
        raise error_about(path, error) from error


def _is_cut_matroska(path: str) -> bool:
    """FFmpeg only logs this. The file is two elements: each a tag, and a size whose leading zeros give its length."""
    end = 0
    with open(path, "rb") as file:
        for _ in range(2):
            file.seek(end + 4)
            field = file.read(8).ljust(8, b"\xff")
            length = 9 - field[0].bit_length()
            unknown = (1 << 7 * length) - 1  # As a live recording leaves it.
            if (size := int.from_bytes(field[:length], "big") & unknown) == unknown:
                return False
            end += 4 + length + size
    return end > os.path.getsize(path)


def _upright(frame: Any) -> Any:
    turns = round(frame.rotation / 90) % 4
    if turns == 0:
        return frame
    pixels = Preprocess(dtype=np.uint8, layout="nhwc")(frame)[0]
    turned = type(frame).from_ndarray(np.ascontiguousarray(np.rot90(pixels, turns)), format="rgb24")
    turned.pts, turned.time_base = frame.pts, frame.time_base
    return turned
