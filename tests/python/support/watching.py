"""A command that runs while a test looks on, and clips whose frames can be told apart."""

import json
import subprocess
import threading
import time

import numpy as np

from support import clips

CYCLE = 25


def numbered(count=CYCLE, width=64, height=48):
    """Frames whose mean level is 8 times their number in a cycle, and which cost bits, so that damage finds some."""
    texture = np.random.default_rng(1).integers(-10, 11, (height, width + count, 1))
    return [np.repeat(24 + 8 * (n % CYCLE) + texture[:, n : n + width], 3, 2).astype("u1") for n in range(count)]


def number_in(line):
    return round((np.mean([entry["score"] for entry in line["classes"]]) * 255 - 24) / 8)


def write_clip(path, frames=None, x264="bframes=0", **options):
    settings = {"x264-params": f"keyint={CYCLE}:scenecut=0:force-cfr=1:repeat-headers=1:{x264}", "crf": "12"}
    clips.write(
        path, frames or numbered(), prepare=lambda video: video.codec_context.options.update(settings), **options
    )
    return path


class Watched:
    """Collects `results` from standard output, and `statuses` and other `messages` from standard error."""

    def __init__(self, command, **options):
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        self.results, self.statuses, self.messages = [], [], []
        self.reading = threading.Event()
        self.reading.set()
        self._threads = [threading.Thread(target=read) for read in (self._read_results, self._read_errors)]
        for thread in self._threads:
            thread.start()

    def of(self, stream):
        return [line for line in self.results if line["stream"] == stream]

    def status(self, stream=0):
        return next((line for line in reversed(self.statuses) if line["stream"] == stream), {})

    def until(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, (self.process.poll(), self.messages, self.statuses[-1:])
            time.sleep(0.02)

    def more(self, count, stream=0):
        """Waits for so many results, and returns them."""
        before = len(self.of(stream))
        self.until(lambda: len(self.of(stream)) >= before + count)
        return self.of(stream)[before : before + count]

    def end(self, number=None):
        """Returns the exit status."""
        if number:
            self.process.send_signal(number)
        status = self.process.wait(30)
        self.reading.set()
        for thread in self._threads:
            thread.join()
        self.process.stdout.close(), self.process.stderr.close()
        return status

    def _read_results(self):
        for line in self.process.stdout:
            self.results.append(json.loads(line) | {"seen": time.time()})
            self.reading.wait()

    def _read_errors(self):
        for line in map(bytes.decode, self.process.stderr):
            self.statuses.append(json.loads(line)) if line.startswith("{") else self.messages.append(line.rstrip())
