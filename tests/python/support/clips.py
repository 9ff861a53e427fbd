"""Small videos for testing the command line, written and read with PyAV."""

from fractions import Fraction

import av
import numpy as np

MILLISECONDS = Fraction(1, 1000)
SAMPLE_RATE = 44100
PITCH = 440


def greys(count, width=64, height=48):
    """Flat frames, each brighter than the last, so that a frame's level tells its number."""
    return [np.full((height, width, 3), 8 * number % 256, "u1") for number in range(count)]


def write(path, frames, *, codec="libx264", pixels="yuv420p", times=None, audio=None, prepare=None, options=None):
    """`frames` are RGB arrays or PyAV's own, and `times` are in milliseconds. `prepare` may adjust the video stream."""
    frames = [av.VideoFrame.from_ndarray(frame) if isinstance(frame, np.ndarray) else frame for frame in frames]
    times = times or range(0, 40 * len(frames), 40)
    with av.open(str(path), "w", options=options or {}) as file:
        sound = file.add_stream(audio, rate=SAMPLE_RATE, layout="mono") if audio else None
        video = file.add_stream(codec, rate=25, width=frames[0].width, height=frames[0].height, pix_fmt=pixels)
        video.codec_context.time_base = MILLISECONDS
        video.codec_context.thread_count = 1
        if prepare:
            prepare(video)
        for frame, time in zip(frames, times, strict=True):
            frame.pts, frame.time_base = time, MILLISECONDS
            file.mux(video.encode(frame))
        file.mux(video.encode())
        if sound:
            samples = np.float32(
                [np.sin(2 * np.pi * PITCH * np.arange(0, (times[-1] + 40) / 1000, 1 / SAMPLE_RATE)) / 4]
            )
            tone = av.AudioFrame.from_ndarray(samples, format="fltp", layout="mono")
            tone.sample_rate, tone.pts = SAMPLE_RATE, 0
            file.mux(sound.encode(tone) + sound.encode())


def frames(path):
    with av.open(str(path)) as file:
        return list(file.decode(video=0))


def pixels(path):
    return np.stack([frame.to_ndarray(format="rgb24") for frame in frames(path)]).astype(int)


def times(path):
    return [round(frame.time * 1000) for frame in frames(path)]


def audio(path):
    """The time in milliseconds and the bytes of each audio packet."""
    with av.open(str(path)) as file:
        packets = file.demux(audio=0) if file.streams.audio else []
        return [(round(packet.pts * packet.time_base * 1000), bytes(packet)) for packet in packets if packet.size]
