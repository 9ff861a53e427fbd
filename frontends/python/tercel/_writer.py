"""Writing a video file."""

import contextlib
import io
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any, cast

from tercel import _core
from tercel._arguments import integer, real
from tercel._core import Error
from tercel._encoding import AudioTracks, Settings, VideoTrack
from tercel._files import VIDEO_EXTENSIONS, Encoded, error_about, has_extension, read_whole, without_name
from tercel._media import USUAL_FRAME_RATE, import_av, taking_any_tags
from tercel._pictures import AnyPicture, as_frame, is_video_frame

_Identity = tuple[int, int]

_USUAL_TIME_BASE = Fraction(1, 90000)
_FINEST_RATE = 1001

_sources: list[_Identity] = []  # The files that are being read, each as often as it is.


def _identity(file: Any) -> _Identity | None:
    with contextlib.suppress(OSError, ValueError, AttributeError):
        status = os.stat(file if isinstance(file, str | os.PathLike) else file.fileno())
        return status.st_dev, status.st_ino
    return None


@contextlib.contextmanager
def being_read(files: Iterable[Encoded]) -> Iterator[None]:
    """Meanwhile, no `VideoWriter` replaces them."""
    identities = list(filter(None, map(_identity, files)))
    _sources.extend(identities)
    try:
        yield
    finally:
        for identity in identities:
            _sources.remove(identity)


class VideoWriter:
    """Writes pictures as a video, which appears under its name only once it is whole. Needs PyAV.

    The name's extension chooses the container. `audio` is a file whose sound is copied, usually the frames' source.
    `fps` is for pictures that have no time of their own. `quality` is from 1 to 100. `codec` and `options` are libav's
    names for an encoder and its settings.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        audio: Encoded | None = None,
        fps: float | None = None,
        quality: int = _core.DEFAULT_QUALITY,
        codec: str | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        if not has_extension(os.fsdecode(path), VIDEO_EXTENSIONS):
            raise error_about(path, "a video's name ends in .mp4, .mkv, .webm or the like", "invalid_argument")
        if fps is not None and not 1 / _FINEST_RATE <= real("fps", fps) < _USUAL_TIME_BASE.denominator:
            raise Error(f"fps cannot be {fps}")
        self._av, self._path = import_av(path), path
        self._settings = Settings(codec, integer("quality", quality, 1, 100), dict(options or {}))
        self._rate = None if fps is None else Fraction(float(fps)).limit_denominator(_FINEST_RATE)
        self._replaced = _identity(path)
        self._tracks: tuple[VideoTrack, AudioTracks | None] | None = None
        self._period = self._last = self._shift = Fraction(0)
        self._opened = contextlib.ExitStack()
        self._file: _core.AtomicFile | None = None

        self._sound = None
        if audio is not None:
            with self._failing(audio):
                is_path = isinstance(audio, str | os.PathLike)
                file = f"file:{os.fsdecode(cast(str, audio))}" if is_path else io.BytesIO(read_whole(audio))
                reachable = {"protocol_whitelist": "file" if is_path else "none"}
                sound = self._av.open(file, options=reachable, **taking_any_tags(self._av))
                self._sound = self._opened.enter_context(sound)
        with self._failing(path):
            self._spare([_identity(audio)])
            self._file = _core.AtomicFile(os.fsencode(path))
            target = self._opened.enter_context(open(self._file.temporary, "r+b"))  # noqa: SIM115
            target.raw.name = "video" + os.path.splitext(path)[1]  # type: ignore[attr-defined]
            self._container = self._opened.enter_context(self._av.open(target, "w"))

    def write(self, picture: AnyPicture, time: float | None = None) -> None:
        """Adds a frame at `time` seconds: by default a PyAV frame's own, or else one frame after the last."""
        frame, source = as_frame(picture), picture if is_video_frame(picture) else None
        _core.require_scale_of_bytes(frame)
        if time is not None and not math.isfinite(real("time", time)):
            raise Error(f"time cannot be {time}")
        is_timed = source is not None and source.pts is not None and source.time_base
        own_time = picture.pts * Fraction(picture.time_base) if is_timed else None
        given = own_time if time is None else Fraction(float(time))
        with self._failing(self._path):
            if self._file is None:
                raise Error("the writer is closed")
            self._spare()
            if self._tracks is None:
                self._last = given or Fraction(0)
                self._tracks = self._start(frame, source, source if is_timed and time is None else None)
            else:
                self._advance(given)
            video, audio = self._tracks
            video.write(frame, self._last)
            if audio:
                audio.write_until(self._last)

    def close(self) -> None:
        """Finishes the file and gives it its name. So does leaving a `with`, unless that is by an exception."""
        if self._file is None:
            return
        with self._failing(self._path):
            if self._tracks is None:
                raise Error("no frame was written")
            self._spare()
            video, audio = self._tracks
            video.finish()
            if audio:
                audio.write_until(self._last + self._period)
                audio.finish()
            self._opened.close()
            self._file.commit()
            self._file = None

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        self._discard() if kind else self.close()

    def __repr__(self) -> str:
        return f"<VideoWriter {os.fsdecode(self._path)!r}>"

    def _start(self, first: _core.Frame, source: Any, timed: Any) -> tuple[VideoTrack, AudioTracks | None]:
        unit = Fraction(timed.time_base) if timed else _USUAL_TIME_BASE
        rate = self._rate or (1 / (timed.duration * unit) if timed and timed.duration else Fraction(USUAL_FRAME_RATE))
        self._period = 1 / rate
        video = VideoTrack(self._av, self._container, self._settings, first, source, unit, rate)
        return video, AudioTracks(self._av, self._container, self._sound, self._last) if self._sound else None

    def _advance(self, time: Fraction | None) -> None:
        if time is None or time + self._shift < self._last:  # A camera's clock starts again when it reconnects.
            self._last += self._period
            self._shift = self._shift if time is None else self._last - time
        else:
            self._last = time + self._shift

    def _spare(self, more_sources: Iterable[_Identity | None] = ()) -> None:
        if self._replaced and self._replaced in (*_sources, *more_sources):
            raise Error("this file is a source, and would be overwritten")

    def _discard(self) -> None:
        with contextlib.suppress(self._av.FFmpegError, OSError):
            self._opened.close()
        self._file = None

    @contextlib.contextmanager
    def _failing(self, name: Encoded) -> Iterator[None]:
        """A failure names the file, and leaves nothing of the video."""
        try:
            yield
        except (self._av.FFmpegError, OSError, ValueError, Error) as error:
            self._discard()
            raise error_about(name, error, getattr(error, "code", "io")) from without_name(error)
