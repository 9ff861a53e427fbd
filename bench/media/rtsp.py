"""Cameras for tests and benchmarks: a real RTSP server on loopback, and clips that play to it at their own pace."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

HOST = "127.0.0.1"
_OTHER_SERVICES = ["api", "hls", "metrics", "playback", "pprof", "rtmp", "srt", "webrtc"]


def find_mediamtx() -> str | None:
    return os.environ.get("TERCEL_MEDIAMTX") or shutil.which("mediamtx")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


class Server:
    """mediamtx, with RTSP over TCP and nothing else. It keeps its port when it is stopped and started again.

    With a `login`, readers need that user and password.
    """

    def __init__(self, login: tuple[str, str] | None = None) -> None:
        self.port = free_port()
        user, password = login or ("any", "")
        self._settings = dict.fromkeys(_OTHER_SERVICES, False) | {
            "logLevel": "error",
            "rtspAddress": f"{HOST}:{self.port}",
            "rtspTransports": ["tcp"],
            "readTimeout": "1h",
            "paths": {"all_others": {}},
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": user, "pass": password, "permissions": [{"action": "read"}]},
            ],
        }
        self._folder = tempfile.TemporaryDirectory()
        self.start()

    def url(self, path: str) -> str:
        return f"rtsp://{HOST}:{self.port}/{path}"

    def start(self) -> None:
        settings = Path(self._folder.name, "mediamtx.yml")
        settings.write_text(json.dumps(self._settings))
        self.process = subprocess.Popen([find_mediamtx() or "mediamtx", settings], cwd=self._folder.name)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, self.port)) == 0:
                    return
            time.sleep(0.01)
        raise RuntimeError("mediamtx did not start")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._folder.cleanup()


class Player:
    """Plays clips to a URL, one after the other and round again, until it is stopped or the server goes.

    Packet N leaves at `started` + N / `rate` on the monotonic clock. While `paused`, they are left out.
    """

    def __init__(self, url: str, clips: Sequence[Path], started: float | None = None) -> None:
        self._output = av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"})
        self._packets: list[tuple[bytes, bool, int]] = []
        for clip in clips:
            with av.open(clip) as source:
                video = source.streams.video[0]
                if not self._packets:
                    self._stream: Any = self._output.add_stream_from_template(video)
                    self.rate = video.guessed_rate or Fraction(25)
                for packet in source.demux(video):
                    if packet.pts is not None and packet.dts is not None:
                        delay = round((packet.pts - packet.dts) * packet.time_base * self.rate)
                        self._packets.append((bytes(packet), packet.is_keyframe, delay))
        self._output.start_encoding()
        self.started = started or time.monotonic()
        self.paused = False
        self.frames_ahead = 0  # Of the timestamps, to make them jump.
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._play, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def __enter__(self) -> "Player":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _play(self) -> None:
        number = 0
        try:
            with self._output:
                while not self._stopped.wait(self.started + number / self.rate - time.monotonic()):
                    data, is_keyframe, delay = self._packets[number % len(self._packets)]
                    packet = av.Packet(data)
                    packet.stream, packet.time_base, packet.is_keyframe = self._stream, 1 / self.rate, is_keyframe
                    packet.dts = number + self.frames_ahead
                    packet.pts = packet.dts + delay
                    if not self.paused:
                        self._output.mux(packet)
                    number += 1
        except av.FFmpegError:
            pass  # The server has gone.
