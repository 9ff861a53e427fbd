"""The tracks of a video that is being written. `_core` chooses the encoder's settings."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from tercel import _core
from tercel._core import Error, Frame
from tercel._planes import WHOLE_WORDS
from tercel._pyav import libav_format, range_code, reformatted, to_video_frame

_BT601, _UNSPECIFIED = 5, 2
_STANDARD_COLORS = ("bt709", "srgb")
_FINEST_ASPECT = 1000
_SURROUND_ENCODERS = ("aac", "libopus", "libvorbis")
_MOST_CHANNELS = 8


class Settings(NamedTuple):
    codec: str | None
    quality: int
    options: Mapping[str, object]


def _holds(container: Any, codec: str) -> bool:
    known = _core.container_holds(container.format.name, codec)
    return codec in container.supported_codecs if known is None else known


def _choose_codec(av: Any, container: Any, name: str | None) -> Any:
    if name is None:
        is_preferred = _core.PREFERRED_ENCODER in av.codecs_available and _holds(container, "h264")
        name = _core.PREFERRED_ENCODER if is_preferred else container.default_video_codec
    try:
        codec = av.Codec(name, "w")
    except av.codec.codec.UnknownCodecError:
        codec = None
    if codec is None or codec.type != "video":
        raise Error(f"there is no video encoder {name!r}")
    return codec


def _storable(frame: Frame) -> Frame:
    """In a format and a range that a video can have."""
    if not _core.libav_name_of(frame):
        deep = "grey16" if frame.format.startswith("grey") else "rgb16"
        return frame.converted(deep if frame.format.endswith("_f32") else "rgb")
    if frame.format == "rgba16" and frame.alpha == "ignored":
        return frame.converted("rgb16")
    return frame if frame.sample_range in (None, WHOLE_WORDS) else frame.converted(frame.format)


class VideoTrack:
    """It takes its size, format and colors from the first frame, and converts later ones to them."""

    def __init__(
        self, av: Any, container: Any, settings: Settings, first: Frame, source: Any, unit: Fraction, rate: Fraction
    ) -> None:
        """`source` is the PyAV frame that `first` was made of, if any."""
        codec = _choose_codec(av, container, settings.codec)
        formats = [format.name for format in codec.video_formats or ()]
        encoder = _core.LibavEncoder(codec.name, codec.canonical_name, codec.lossy, formats)
        first = _storable(first)
        given = libav_format(name := _core.libav_name_of(first))
        if (first.primaries, first.transfer) != _STANDARD_COLORS and not given.is_yuv:
            first = first.converted(first.format)  # It is a photo, and the next may differ.
        chosen_format = encoder.format_for(given, first.width, first.height)
        self._format: str = chosen_format or av.codec.find_best_pix_fmt_of_list(formats, name, given.alpha)[0].name
        self._size = first.width, first.height

        first = self._without_lost_alpha(first)
        self._colors = first.primaries, first.transfer
        self._yuv = (first.matrix, first.range) if given.is_yuv else ("bt601", "limited")
        tagged = to_video_frame(first, source)
        matrix = tagged.colorspace if given.is_yuv else _BT601
        if self._format.startswith("yuvj"):
            self._yuv, matrix = ("bt601", "full"), _BT601
        is_yuv = libav_format(self._format).is_yuv

        ratios = unit.as_integer_ratio(), rate.as_integer_ratio()
        self._unit = Fraction(*encoder.time_base(container.format.name, *ratios))
        self._period, self._last_pts = max(round(1 / rate / self._unit), 1), -(2**63)
        self._container, self._stream = container, container.add_stream(codec.name, rate, time_base=self._unit)
        context = self._stream.codec_context
        context.width, context.height, context.pix_fmt = *self._size, self._format
        context.time_base, context.thread_type = self._unit, "AUTO"
        context.colorspace = matrix if is_yuv else _UNSPECIFIED
        context.color_range = range_code(not is_yuv or self._yuv[1] == "full")
        context.color_primaries, context.color_trc = tagged.color_primaries, tagged.color_trc
        context.sample_aspect_ratio = Fraction(first.pixel_aspect).limit_denominator(_FINEST_ASPECT)
        chosen = [f"{name}={value}" for name, value in settings.options.items()]
        context.options = dict(encoder.options(settings.quality, chosen))
        context.open()
        if unknown := context.options.keys() & settings.options.keys():
            raise Error(f"{codec.name} has no option {min(unknown)!r}")

    def write(self, frame: Frame, time: Fraction) -> None:
        frame = self._without_lost_alpha(_storable(frame))
        if (frame.primaries, frame.transfer) != self._colors:
            if self._colors != _STANDARD_COLORS:
                raise Error(_core.OTHER_COLORS)
            frame = frame.converted(frame.format, frame.matrix, frame.range)
        image = reformatted(to_video_frame(frame), self._format, (frame.matrix, frame.range), self._yuv, self._size)
        # Encoders need time to advance, which rounding can keep it from doing.
        image.pts = self._last_pts = max(round(time / self._unit), self._last_pts + 1)
        image.time_base, image.opaque = self._unit, None
        self._mux(image)

    def finish(self) -> None:
        self._mux(None)

    def _without_lost_alpha(self, frame: Frame) -> Frame:
        if frame.alpha == "ignored" or libav_format(self._format).alpha:
            return frame
        return frame.converted("rgb16" if frame.format == "rgba16" else "rgb")

    def _mux(self, image: Any) -> None:
        for packet in self._stream.encode(image):
            packet.duration = packet.duration or self._period  # Or the last frame would lie outside the video.
            self._container.mux(packet)


class AudioTracks:
    """All the sound of `source`. It is copied as it is, unless the container cannot hold its codec."""

    def __init__(self, av: Any, container: Any, source: Any, start: Fraction) -> None:
        self._av, self._container, self._start = av, container, start
        takes_sound = container.default_audio_codec != "none"
        # A broadcast can announce a track that never comes, and so has no rate.
        heard = [each for each in source.streams.audio if each.codec_context and each.codec_context.sample_rate]
        tracks = heard if takes_sound else []
        self._targets = {track.index: self._add(track) for track in tracks}
        self._last_dts = dict.fromkeys(self._targets, -(2**63))
        packets = source.demux(tracks) if tracks else ()
        self._packets = (packet for packet in packets if packet.size and packet.dts is not None)
        self._next = next(self._packets, None)

    def write_until(self, time: Fraction) -> None:
        while (packet := self._next) is not None and (start := packet.dts * packet.time_base) < time:
            index = packet.stream.index
            # Muxers refuse a step back in time, as at the seam of two recordings.
            if start >= self._start - _core.AUDIO_PRIMING_SECONDS and packet.dts > self._last_dts[index]:
                self._last_dts[index] = packet.dts
                self._write(packet, *self._targets[index])
            self._next = next(self._packets, None)

    def finish(self) -> None:
        for target, is_copied in self._targets.values():
            if not is_copied:
                self._container.mux(target.encode(None))

    def _add(self, track: Any) -> tuple[Any, bool]:
        sound = track.codec_context
        if _holds(self._container, sound.codec.canonical_name):
            return self._container.add_stream_from_template(track), True
        codec = self._av.Codec(self._container.default_audio_codec, "w")
        rate = sound.sample_rate if sound.sample_rate in (codec.audio_rates or [sound.sample_rate]) else 48000
        channels = min(sound.channels, _MOST_CHANNELS if codec.name in _SURROUND_ENCODERS else 2)
        return self._container.add_stream(codec.name, rate, layout=f"{channels}c"), False

    def _write(self, packet: Any, target: Any, is_copied: bool) -> None:
        if is_copied:
            packet.stream = target
            self._container.mux(packet)
            return
        for sound in packet.decode():
            self._container.mux(target.encode(sound))
