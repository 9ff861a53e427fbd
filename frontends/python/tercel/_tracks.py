"""The video in a file, a pipe or bytes, as packets and their decoder. A picture is a video of one frame."""

import contextlib
import io
import os
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from tercel import _core, _decoders
from tercel._core import Error
from tercel._files import (
    PICTURE_EXTENSIONS,
    Encoded,
    as_bytes,
    can_seek,
    error_under,
    has_extension,
    name_of,
    without_name,
)
from tercel._media import USUAL_FRAME_RATE, import_av, taking_any_tags
from tercel._pyav import to_video_frame, upright

_BYTES_AT_ONCE = 1 << 18

# WebM has alpha beside the pictures, which libav's own decoders pass over.
_DECODERS_OF_ALPHA = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


class Track(NamedTuple):
    """`packets` raises if they end too early. If `is_prompt`, each may be long in coming, and is a whole frame."""

    format: str
    frame_rate: float
    time_base: Fraction
    pixel_aspect: float
    decoder: Any
    packets: Iterator[Any]
    is_prompt: bool = False

    def require_decoder(self) -> Any:
        if self.decoder is None:
            raise Error("there is no decoder for its codec")
        return self.decoder


class Decoded(NamedTuple):
    number: int
    frame: Any
    is_damaged: bool
    is_prompt: bool


def picture_type(frame: Any) -> str:
    return "?IPBSipb"[int(frame.pict_type)]


def _decoder_of(av: Any, video: Any) -> Any:
    has_alpha = any(name.lower() == "alpha_mode" and value == "1" for name, value in video.metadata.items())
    if has_alpha and video.codec_context and (name := _DECODERS_OF_ALPHA.get(video.codec_context.name)):
        return av.CodecContext.create(name, "r")
    return video.codec_context


def track_of(av: Any, container: Any, file: Any) -> Track:
    """`file` is the path or the open file that the container is read from, or anything else if there is none."""
    if (video := container.streams.best("video")) is None:
        raise Error("it has no video")
    decoder = _decoder_of(av, video)
    rate, aspect = float(video.guessed_rate or 0), float(video.sample_aspect_ratio or 0)
    packets = _recorded_packets(container.demux(video), file)
    return Track(container.format.name, rate, video.time_base, aspect, decoder, packets)


def _recorded_packets(packets: Iterable[Any], file: Any) -> Iterator[Any]:
    detector = _core.CutDetector()
    for packet in packets:
        if packet.size:
            yield from detector.pass_packet(packet, packet.is_corrupt)
    with contextlib.ExitStack() as stack:
        if isinstance(file, str) and os.path.isfile(file):
            file = stack.enter_context(open(file, "rb"))
        if can_seek(file):
            file.seek(0, os.SEEK_END)
            size = file.tell()
            file.seek(0)
            detector.compare_size(file.read(_core.HEAD_BYTES), size)
    if fault := detector.fault():
        raise Error(fault)


class _Input:
    """A file whose first bytes have been looked at. It gives what has come, and so never waits for more of a pipe."""

    def __init__(self, file: Any) -> None:
        as_bytes(file.read(0))
        self._read = getattr(file, "read1", file.read)
        self.head = b""
        while len(self.head) < _core.SIGNATURE_BYTES and (more := self._read(_core.SIGNATURE_BYTES)):
            self.head += more
        self._unread = self.head

    def read(self, size: int = _BYTES_AT_ONCE) -> bytes:
        data, self._unread = self._unread[:size], self._unread[size:]
        return data or as_bytes(self._read(size))


class _PictureDecoder:
    """In place of PyAV's decoder."""

    is_open = True

    def __init__(self, av: Any) -> None:
        self._av, self._has_decoded = av, False
        self._first_failure: Error | None = None

    def decode(self, packet: Any) -> list[Any]:
        if packet is None:
            if self._first_failure and not self._has_decoded:
                raise self._first_failure
            return []
        try:
            frame = to_video_frame(_decoders.decode(bytes(packet)).frame({}))
        except Error as error:
            self._first_failure = self._first_failure or error
            raise self._av.InvalidDataError(0, str(error)) from error  # It may be one lost frame of many.
        self._has_decoded = True
        frame.pts, frame.pict_type = packet.pts, self._av.video.frame.PictureType.I
        return [frame]

    def flush_buffers(self) -> None:
        pass


def _track_of_pictures(av: Any, pictures: Iterable[bytes], is_prompt: bool) -> Track:
    def packets() -> Iterator[Any]:
        for number, picture in enumerate(pictures):
            packet = av.Packet(picture)
            packet.pts, packet.is_keyframe = number, True
            yield packet

    return Track("", USUAL_FRAME_RATE, Fraction(1, USUAL_FRAME_RATE), 0, _PictureDecoder(av), packets(), is_prompt)


@contextlib.contextmanager
def open_file(av: Any, stream: _core.Stream, content: Encoded | None) -> Iterator[Track]:
    """The file that `stream` names, unless there is `content`. Its first bytes tell pictures from video."""
    path = stream.url.removeprefix("file:")
    with contextlib.ExitStack() as stack:
        file: Any = content
        if content is None:
            file = stack.enter_context(open(path, "rb", buffering=0))
        elif not hasattr(content, "read"):
            file = io.BytesIO(as_bytes(content))
        if is_file := can_seek(file):
            file.seek(0)
        source, name = _Input(file), name_of(file) if is_file else ""

        # A name spares the guess whether a second JPEG is the next frame or a preview.
        is_motion_jpeg = has_extension(name, "mjpeg mjpg")
        if not is_motion_jpeg and _core.PictureRun.knows(source.head) and not has_extension(name, PICTURE_EXTENSIONS):
            yield _track_of_pictures(av, iter(_core.PictureRun(source.read, is_file).next, b""), not is_file)
        elif not is_motion_jpeg and _core.picture_format_of(source.head):
            yield _track_of_pictures(av, [b"".join(iter(source.read, b""))], False)
        else:
            opened: Any = stream.url
            options = stream.options
            if content is not None or not is_file:
                opened = file if is_file else source
                options["protocol_whitelist"] = "none"  # A playlist could otherwise have any file opened.
            if is_file:
                file.seek(0)
            format = "mjpeg" if is_motion_jpeg else None
            container = stack.enter_context(av.open(opened, "r", format, options, **taking_any_tags(av)))
            yield track_of(av, container, file)


def decode_file(name: str, stream: _core.Stream, content: Encoded | None) -> Iterator[Decoded]:
    """Every frame. A fault that no frame can show is raised after the last."""
    av = import_av(name)
    try:
        with open_file(av, stream, content) as track:
            damage, index = _core.DamageTracker(), -1
            for frame in _frames_or_losses(av, track):
                if frame is None:
                    damage.lose_frame()
                else:
                    # A lost picture leaves a gap, so that results can be matched to what was sent.
                    index = frame.pts if isinstance(track.decoder, _PictureDecoder) else index + 1
                    is_damaged = damage.accept(picture_type(frame), frame.is_corrupt)
                    yield Decoded(index, upright(frame, track.pixel_aspect), is_damaged, track.is_prompt)
            if index < 0 or damage.ends_in_loss():
                raise Error(_core.NO_FRAMES if index < 0 else "the video is damaged at its end")
        return
    except (av.FFmpegError, OSError, Error) as error:
        cause = without_name(error)
    raise error_under(name, cause) from cause


def _frames_or_losses(av: Any, track: Track) -> Iterator[Any]:
    """None stands for a frame that could not be decoded."""
    track.require_decoder().thread_type = "AUTO"
    period = max(round(1 / (track.frame_rate or USUAL_FRAME_RATE) / track.time_base), 1)
    expected_pts = 0

    def decode(packet: Any) -> list[Any]:
        nonlocal expected_pts
        try:
            frames: list[Any] = track.decoder.decode(packet)
        except av.InvalidDataError:
            return [None]
        for frame in frames:
            frame.time_base = track.time_base  # Those that the decoder held back have none.
            if frame.pts is None:  # A bare stream has no timestamps.
                frame.pts, frame.duration = expected_pts, period
            expected_pts = frame.pts + period
        return frames

    try:
        for packet in track.packets:
            yield from decode(packet)
    except Error:
        yield from decode(None)
        raise
    yield from decode(None)
