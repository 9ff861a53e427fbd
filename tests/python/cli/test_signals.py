"""Interrupting classify, detect and filter, and what they show on a terminal."""

import json
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from support import clips
from support.cli_media import MODELS, files
from support.text_models import model

pytestmark = pytest.mark.usefixtures("furnished_folder")


FIRST_LINES = 50


@pytest.fixture
def running(cli_path):
    """A detection that has printed its first lines and cannot end yet: its lines are far more than a pipe holds."""
    clips.write("v.mp4", [np.full((16, 16, 3), 255, "u1")] * 1500, audio="aac")
    command = [cli_path, "detect", "halves.onnx", "v.mp4", "--json", "--draw=out.mp4"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
        for index in range(FIRST_LINES):
            assert json.loads(process.stdout.readline())["index"] == index
        yield process
        process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_a_valid_video(running, number):
    running.send_signal(number)
    rest, errors = running.communicate(timeout=60)
    assert (running.returncode, errors) == (-number, b"")
    assert len(clips.frames("out.mp4")) == FIRST_LINES + len(rest.splitlines()) < 1500
    assert clips.audio("out.mp4")


def test_a_closed_pipe_is_an_interruption(running):
    running.stdout.close()
    assert (running.wait(60), running.stderr.read()) == (-signal.SIGPIPE, b"")
    assert 0 < len(clips.frames("out.mp4")) < 1500


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE])
def test_an_interruption_keeps_an_earlier_video_and_the_partial_one(running, number):
    Path("out.mp4").write_text("earlier")
    running.stdout.close() if number == signal.SIGPIPE else running.send_signal(number)
    assert running.wait(60) == -number
    assert running.stderr.read() == b"tercel: out.mp4: left as it was; the partial video is out-partial.mp4\n"
    assert Path("out.mp4").read_text() == "earlier"
    assert FIRST_LINES <= len(clips.frames("out-partial.mp4")) < 1500


def test_a_partial_video_spares_an_earlier_partial_one(running):
    for name in "out.mp4", "out-partial.mp4":
        Path(name).write_text("earlier")
    running.terminate()
    assert running.communicate(timeout=60)[1].endswith(b"the partial video is out-partial-1.mp4\n")
    assert Path("out.mp4").read_text() == Path("out-partial.mp4").read_text() == "earlier"
    assert clips.frames("out-partial-1.mp4")


def test_a_pipe_that_ends_with_the_interruption_is_no_whole_video(cli_path):
    clips.write("v.ts", clips.greys(400))
    Path("out.mp4").write_text("earlier")
    command = [cli_path, "detect", "halves.onnx", "/dev/stdin", "--json", "--draw=out.mp4"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(Path("v.ts").read_bytes())
        process.stdin.flush()
        assert process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert Path("out.mp4").read_text() == "earlier"
    assert clips.frames("out-partial.mp4")


def test_sigkill_leaves_nothing(running):
    running.kill()
    running.wait(60)
    assert files() == sorted([*MODELS, "v.mp4", "white.png"])


@pytest.mark.parametrize("is_killed", [False, True])
def test_where_files_must_have_names_the_unfinished_one_is_not_hidden(cli_path, preloading, is_killed):
    clips.write("v.mp4", clips.greys(1500, 16, 16))
    before = set(files())
    command = [cli_path, "classify", "means.onnx", "v.mp4", "--json", "--draw=out.mp4"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=preloading("no_unnamed_files.c")) as process:
        assert process.stdout.readline()
        if is_killed:
            process.kill()
        process.communicate(timeout=60)
    (left,) = set(files()) - before
    assert re.fullmatch(r"tercel-\w+\.unfinished", left) if is_killed else len(clips.frames("out.mp4")) == 1500


def test_an_endless_loop_is_interrupted(cli_path):
    body = "b (int64 i, bool c, float[1,3,1,1] v) => (bool c, float[1,3,1,1] w) { w = Neg(v) }"
    graph = f"(float[1,3,1,1] x) => (float[1,3,1,1] y) {{ y = Loop(, , x) <body = {body}> }}"
    Path("endless.onnx").write_bytes(model(graph))
    with subprocess.Popen([cli_path, "classify", "endless.onnx", "white.png", "--preset=0..1"]) as process:
        try:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()


def test_a_second_interruption_ends_a_stuck_run_and_leaves_nothing(cli_path, preloading):
    clips.write("v.mp4", clips.greys(2))
    Path("out.mp4").write_text("earlier")
    before = files()
    command = [cli_path, "detect", "halves.onnx", "v.mp4", "--draw=out.mp4"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=preloading("stuck_disk.c")) as process:
        while process.poll() is None:
            if files() != before:
                process.send_signal(signal.SIGINT)
            time.sleep(0.05)
    assert (process.returncode, files()) == (-signal.SIGINT, before)


def test_the_progress_bar_is_for_terminals(cli, cli_path):
    clips.write("v.mp4", clips.greys(5))
    assert cli("filter", "negative.onnx", "v.mp4", "out.mp4").stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([cli_path, "filter", "negative.onnx", "v.mp4", "out.mp4"], stderr=terminal, check=True)
    shown = os.read(screen, 4096).decode()
    os.close(screen), os.close(terminal)
    assert re.match(r"\r +0% \[\.+\] frame 1, ", shown)
    assert shown.endswith("\r\x1b[K")
