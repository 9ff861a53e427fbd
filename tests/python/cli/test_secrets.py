"""What is shown of an address, in the command and in Python. cpp/streams/secrets_test.cpp has the many forms."""

import os
import signal
import socket
from pathlib import Path

import pytest

from support.toy_tasks import COLORS
from support.watching import Watched, write_clip
from support.web import serving


@pytest.fixture
def server(folder):
    Path("levels.onnx").write_bytes(COLORS)
    clip = Path(write_clip("clip.ts")).read_bytes()
    with serving({"/a": clip, "/hunter2": clip}) as running:
        yield running


def watch(command, *sources):
    recording = ["--draw=out"] if len(command) == 1 else []
    watched = Watched(
        [*command, "classify", "levels.onnx", *sources, "--json", "--status=9", "--retries=0", *recording]
    )
    assert watched.end() == 1
    assert "hunter" not in repr([watched.results, watched.statuses, watched.messages, list(Path().rglob("*"))])
    return watched


def test_every_value_is_hidden_and_the_sources_are_still_told_apart(command, server):
    queries = [f"?jwt=hunter{n}&p=hunter&session=hunter" for n in range(2)]
    watched = watch(command, *(f"{server.url}/a{query}" for query in queries), f"{server.url}/absent?x=hunter")
    assert {request.path for request in server.requests} >= {f"/a{query}" for query in queries}
    for stream in range(2):
        shown = f"{server.url}/a?jwt=***&p=***&session=*** (stream {stream})"
        assert {line["source"] for line in watched.of(stream)} == {shown}
    assert any(message.startswith(f"tercel: {server.url}/absent?x=***: ") for message in watched.messages)
    assert len(command) > 1 or len(os.listdir("out")) == 2


def test_a_name_stands_for_the_whole_address(command, server):
    watched = watch(command, f"front door={server.url}/hunter2", f"yard={server.url}/absent/hunter3")
    assert {line["source"] for line in watched.results} == {"front door"}
    assert any(message.startswith("tercel: yard: ") for message in watched.messages)
    assert len(command) > 1 or os.listdir("out") == ["front door.mp4"]


def test_the_list_of_processes_shows_no_secret(cli_path, server):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        sources = [f"door={dead}/hunter2", f"{dead}/a?p=hunter3", "--source-option=referer=hunter4"]
        watched = Watched([cli_path, "classify", "levels.onnx", *sources])
        try:
            watched.until(lambda: watched.messages)
            assert b"hunter" not in Path(f"/proc/{watched.process.pid}/cmdline").read_bytes()
        finally:
            watched.end(signal.SIGKILL)
