"""What only Python has of cameras and tracking. cli/test_cameras.py and cli/test_sampling.py have the rest."""

import asyncio
import socket
import threading
import time
import traceback
from pathlib import Path

import numpy as np
import pytest
import tercel

from support.toy_tasks import COLORS, QUARTERS
from support.watching import CYCLE, numbered, write_clip
from support.web import serving


@pytest.fixture
def dead_url():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"rtsp://admin:hunter2@127.0.0.1:{reserved.getsockname()[1]}/a"


@pytest.mark.parametrize("reading", [{}, {"fps": 1000}], ids=["whole", "sampled"])
def test_a_tag_need_not_be_utf8(tmp_path, reading):
    clip = Path(write_clip(tmp_path / "v.mkv"))
    frames = len(list(tercel.Classifier(COLORS).video(clip)))
    assert b"Lavf" in clip.read_bytes()
    clip.write_bytes(clip.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert len(list(tercel.Classifier(COLORS).video(clip, **reading))) == frames > 0


def wait_until_no_camera_has_threads():
    deadline = time.monotonic() + 30
    while any(thread.name.startswith("tercel-") for thread in threading.enumerate()):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_failed_source_raises_after_the_others_have_ended(tmp_path):
    results = []
    video = tercel.Classifier(COLORS).video([tmp_path / "missing.mp4", write_clip(tmp_path / "v.mp4")])
    with pytest.raises(tercel.Error, match=r"missing\.mp4: No such file"):
        results.extend(video)
    assert [(result.stream, result.index) for result in results] == [(1, index) for index in range(CYCLE)]
    assert [(status.state, status.results) for status in video.status()] == [("failed", 0), ("ended", CYCLE)]


def test_a_long_list_of_files_is_read_a_few_at_a_time(tmp_path):
    streams, most_threads = [], 0
    for result in tercel.Classifier(COLORS).video([write_clip(tmp_path / "v.mp4")] * 40):
        streams.append(result.stream)
        most_threads = max(most_threads, sum(thread.name == "tercel-decode" for thread in threading.enumerate()))
    assert sorted(streams) == sorted([*range(40)] * CYCLE)
    assert most_threads <= 8


def test_leaving_lets_go_of_every_thread(tmp_path, dead_url):
    names = [dead_url, write_clip(tmp_path / "v.mp4", numbered(100))]
    for _ in tercel.Classifier(COLORS).video(names):
        break
    wait_until_no_camera_has_threads()
    with tercel.Classifier(COLORS).video(names) as video:
        next(video)
    wait_until_no_camera_has_threads()
    assert list(video) == []


def test_another_thread_may_close_it(dead_url):
    video = tercel.Classifier(COLORS).video(dead_url)
    threading.Timer(0.2, video.close).start()
    assert list(video) == []
    assert "hunter2" not in repr(video) + repr(video.status())


def test_cancelling_an_async_loop_ends_the_wait_for_a_dead_camera(dead_url):
    async def watch():
        return [result async for result in tercel.Classifier(COLORS).video(dead_url)]

    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(watch(), 0.2))
    wait_until_no_camera_has_threads()


def test_an_error_does_not_carry_the_password(dead_url):
    with pytest.raises(tercel.Error, match=r"admin:\*\*\*@.*refused") as raised:
        list(tercel.Classifier(COLORS).video(dead_url, retries=0))
    assert (raised.value.__cause__, raised.value.__context__) == (None, None)


def test_an_error_says_which_of_two_like_sources_failed(dead_url):
    with pytest.raises(tercel.Error, match=r"\?n=\*\*\* \(stream 0\): Connection refused"):
        list(tercel.Classifier(COLORS).video([f"{dead_url}?n=1", f"{dead_url}?n=2"], retries=0))


def test_a_mapping_names_the_sources(tmp_path, dead_url):
    file = write_clip(tmp_path / "v.ts")
    with serving({"/hunter2": file.read_bytes()}) as server:
        sources = {"door": f"{server.url}/hunter2", "archive": file, "yard": f"{dead_url}/hunter2"}
        video, results = tercel.Classifier(COLORS).video(sources, retries=0), []
        with pytest.raises(tercel.Error, match=r"^yard: Connection refused"):
            results.extend(video)
    assert {(result.stream, result.source) for result in results} == {(0, "door"), (1, "archive")}
    assert [status.source for status in video.status()] == list(sources)
    assert "hunter2" not in repr([video, results, video.status()])
    assert next(tercel.Classifier(COLORS).video({"alone": file})).source == "alone"


def test_a_url_in_place_of_a_file_keeps_its_secrets_out_of_the_traceback(dead_url):
    classify, url = tercel.Classifier(COLORS), f"{dead_url}?jwt=hunter3"
    for call in lambda: classify(url), lambda: list(classify.video(Path(url))):
        with pytest.raises(tercel.Error, match=r"jwt=\*\*\*: No such file") as raised:
            call()
        assert "hunter" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "options",
    [
        {"fps": 0},
        {"fps": np.nan},
        {"timeout": -1},
        {"retries": -1},
        {"fps": 1, "every": 2},
        {"track": True},
        {"options": {"rtsp_transprt": "udp"}},
    ],
)
def test_wrong_options(options):
    with pytest.raises(tercel.Error):
        tercel.Classifier(COLORS).video("v.mp4", **options)


def test_a_tracker_returns_the_objects_that_have_ids():
    tracker = tercel.Tracker(score=0.5)
    strong, weak = tercel.Detection((0, 0, 10, 10), 0.9), tercel.Detection((0, 0, 10, 11), 0.3)
    assert tracker.update([weak], 0) == []
    assert [found.id for found in tracker.update([strong], 0.1) + tracker.update([weak], 0.2)] == [1, 1]
    tracker.reset()
    assert (tracker.update([strong], 0.3)[0].id, strong.id) == (2, None)


def test_an_id_is_drawn():
    picture = np.zeros((200, 400, 3), np.uint8)
    (found, _) = tercel.Detector(QUARTERS)(picture)
    (tracked,) = tercel.Tracker().update([found], 0)
    found.label = "#1 class 0"
    assert np.array_equal(tercel.draw(picture, [tracked]), tercel.draw(picture, [found]))
