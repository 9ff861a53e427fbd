"""Video through PyAV."""

import math
import operator
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tercel._core import Error, Preprocess
from tercel._files import error_about, without_name


@dataclass(frozen=True)
class Reading:
    """Which frames are wanted, and how a source is kept up. `Task.video` explains these."""

    every: int = 1
    fps: float | None = None
    keyframes: bool = False
    timeout: float | None = None
    retries: int | None = None
    options: Mapping[str, object] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if operator.index(self.every) < 1:
            raise Error(f"every is at least 1, not {self.every}")
        if self.every > 1 and self.skips_decoding:
            raise Error("every does not go with fps or keyframes")
        if self.retries is not None and operator.index(self.retries) < 0:
            raise Error(f"retries is at least 0, not {self.retries}")
        for name, value in ("fps", self.fps), ("timeout", self.timeout):
            if value is not None and not 0 < value < math.inf:
                raise Error(f"{name} is a number above 0, not {value}")

    @property
    def skips_decoding(self) -> bool:
        return self.fps is not None or self.keyframes


def import_av(name: str | os.PathLike[str]) -> Any:
    try:
        import av
    except ImportError as error:
        raise error_about(name, "reading video needs the extra tercel[video]", "unsupported") from error
    return av


def taking_any_tags(av: Any) -> dict[str, str]:
    """The keywords with which `av.open` takes tags that are not UTF-8. From release 19 on, it always does."""
    return {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}


def video_of(container: Any) -> Any:
    if (video := container.streams.best("video")) is None:
        raise Error("it has no video")
    return video


def decoder_of(video: Any) -> Any:
    if video.codec_context is None:
        raise Error("there is no decoder for its codec")
    return video.codec_context


def packets_of_recording(container: Any, video: Any, url: str) -> Iterator[Any]:
    """Raises if they end too early."""
    corrupt: list[Any] = []  # Only what follows tells damage from a cut.
    for packet in container.demux(video):
        if packet.is_corrupt:
            corrupt.append(packet)
        elif packet.size:
            yield from [*corrupt, packet]
            corrupt.clear()
    if corrupt:
        raise Error("the video is damaged or cut off")
    path = url.removeprefix("file:")
    if container.format.name.startswith("matroska") and os.path.isfile(path) and _is_cut_matroska(path):
        raise Error("the video is cut off")


def decode_file(name: str, url: str, options: dict[str, str]) -> Iterator[tuple[Any, bool]]:
    """Every frame, and whether it is damaged. A fault that no frame can show is raised after the frames before it."""
    av = import_av(name)
    try:
        with av.open(url, options=options, **taking_any_tags(av)) as file:
            builds_on_damage = was_lost = False
            for frame in _frames_or_losses(av, file, url):
                if frame is not None:
                    builds_on_damage &= picture_type(frame) != "I"
                    builds_on_damage |= was_lost or (frame.is_corrupt and picture_type(frame) != "B")
                    yield upright(frame), builds_on_damage or frame.is_corrupt
                was_lost = frame is None
            if was_lost:
                raise Error("the video is damaged at its end")
        return
    except (av.FFmpegError, Error) as error:
        cause = without_name(error)
    raise error_about(name, cause) from cause


def _frames_or_losses(av: Any, container: Any, url: str) -> Iterator[Any]:
    """None stands for a frame that could not be decoded."""
    video = video_of(container)
    decoder_of(video).thread_type = "AUTO"

    def decode(packet: Any) -> list[Any]:
        try:
            frames: list[Any] = video.decode(packet)
        except av.InvalidDataError:
            return [None]
        for frame in frames:
            frame.time_base = video.time_base  # Those that the decoder held back have none.
        return frames

    try:
        for packet in packets_of_recording(container, video, url):
            yield from decode(packet)
    except Error:
        yield from decode(None)
        raise
    yield from decode(None)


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


def picture_type(frame: Any) -> str:
    return "?IPBSipb"[int(frame.pict_type)]


def upright(frame: Any) -> Any:
    turns = round(frame.rotation / 90) % 4
    if turns == 0:
        return frame
    pixels = Preprocess(dtype=np.uint8, layout="nhwc")(frame)[0]
    turned = type(frame).from_ndarray(np.ascontiguousarray(np.rot90(pixels, turns)), format="rgb24")
    turned.pts, turned.time_base = frame.pts, frame.time_base
    return turned
