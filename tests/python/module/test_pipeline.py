"""Requests and pipelines, as Python sees them."""

import gc
import os
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path

import av
import numpy as np
import pytest
import tercel
from PIL import Image

from support.text_models import model
from support.toy_tasks import COLORS, NEGATIVE, QUARTERS, quartered

DOUBLING = model("""(int64 n, float[1] x) => (float[1] y) {
    y = Loop(n, , x) <body = turn (int64 i, bool go, float[1] a) => (bool on, float[1] b) {
        on = Identity(go) b = Add(a, a) }> }""")
ENDLESS = 2**63 - 1


def turns(count):
    return {"n": np.int64(count), "x": np.ones(1, np.float32)}


def flat(level, side=4):
    return np.full((side, side), level, np.uint8)


def level_of(frame):
    return int(frame.planes[0][0, 0])


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        gc.collect()
        time.sleep(0.001)


def test_a_request_is_waited_for_and_cancelled():
    request = tercel.Request(tercel.Model(DOUBLING))
    request.start(turns(ENDLESS))
    assert request.running
    assert not request.wait(0.01)
    with pytest.raises(tercel.Error, match="still running") as caught:
        request.start()
    assert caught.value.code == "invalid_argument"
    request.cancel()
    with pytest.raises(tercel.Error) as caught:
        request.wait()
    assert caught.value.code == "cancelled"

    request.start({"n": np.int64(3)})
    assert request.wait()
    assert request.outputs["y"] == 8


def test_errors_have_codes(tmp_path):
    for source, code in [(tmp_path / "absent.onnx", "io"), (b"\xff" * 9, "invalid_model")]:
        with pytest.raises(tercel.Error) as caught:
            tercel.Model(source)
        assert caught.value.code == code


def test_a_callback_restarts_its_request_and_hears_of_failure():
    seen = []

    def again(request, error):
        seen.append(error.code if error else request.outputs["y"])
        if len(seen) < 3:
            request.start({"x": seen[-1]}, again)
        elif not error:
            request.start(turns(ENDLESS), again)
            request.cancel()

    request = tercel.Request(tercel.Model(DOUBLING))
    request.start(turns(1), again)
    with pytest.raises(tercel.Error):
        request.wait()
    assert seen == [2, 4, 8, "cancelled"]

    request.start(turns(1), lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        request.wait()


def test_a_request_with_a_callback_outlives_its_name_and_then_lets_go():
    inputs, results = turns(5), []
    held = weakref.ref(inputs["x"])
    tercel.Request(tercel.Model(DOUBLING)).start(inputs, lambda request, _: results.append(request.outputs["y"]))
    del inputs
    eventually(lambda: held() is None)
    assert results == [32]


def test_what_a_callback_raises_is_told_though_nobody_waits(monkeypatch):
    told, model = [], tercel.Model(DOUBLING)
    monkeypatch.setattr(sys, "unraisablehook", lambda event: told.append(event.exc_type))
    tercel.Request(model).start(turns(1), lambda request, _: 1 / 0)
    eventually(lambda: told)
    assert told == [ZeroDivisionError]


def test_a_request_takes_frames():
    request = tercel.Request(tercel.Model(COLORS, preprocess=tercel.Preprocess()))
    request.start({"x": [quartered(0, 0), quartered(1, 1)]})
    request.wait()
    np.testing.assert_allclose(request.outputs["y"], [[0.5, 0, 0], [0, 0.5, 0]], atol=1e-6)


def test_streams_keep_their_order_and_tags_though_buffers_are_recycled():
    pipeline = tercel.Pipeline(tercel.Classifier(COLORS), queue_frames=3)

    def capture(stream):
        buffer = quartered()
        for index in range(50):
            buffer[:] = quartered(*[(index + stream) % 3] * 2)
            pipeline.submit(buffer, f"{stream}/{index}", stream)

    cameras = [threading.Thread(target=capture, args=[stream]) for stream in range(4)]
    for camera in cameras:
        camera.start()
    outputs = [pipeline.next() for _ in range(200)]
    pipeline.close()
    assert (list(pipeline), pipeline.finished) == ([], True)
    for stream in range(4):
        got = [(out.index, out.tag, out.value[0].class_id) for out in outputs if out.stream == stream]
        assert got == [(index, f"{stream}/{index}", (index + stream) % 3) for index in range(50)]
        assert pipeline.counts(stream) == (50, 0, 50, 0)


def test_a_video_frame_is_shared_unless_a_copy_is_asked_for():
    source = av.VideoFrame.from_ndarray(flat(1), "gray")
    with tercel.Pipeline(level_of) as pipeline:
        for copy, shared in [(None, True), (True, False)]:
            pipeline.submit(source, copy=copy)
            assert (pipeline.next().frame.planes[0].ctypes.data == source.planes[0].buffer_ptr) == shared
    assert not pipeline.submit(source)


@pytest.mark.parametrize("batched", [False, True])
def test_a_bad_frame_fails_alone(batched):
    def one(frame):
        return 60 // level_of(frame)

    stage = (lambda frames: [one(frame) for frame in frames]) if batched else one
    outputs = list(tercel.Pipeline(stage, batched=batched, batch=4).map(map(flat, [1, 2, 0, 3, 4])))
    assert [output.value for output in outputs if not output.error] == [60, 30, 20, 15]
    with pytest.raises(ZeroDivisionError):
        _ = outputs[2].value


def test_state_lasts_for_a_video_of_one_size():
    def count(frame, state):
        state["seen"] = state.get("seen", 0) + 1
        return state["seen"]

    pipeline = tercel.Pipeline(count, stateful=True)
    next(pipeline.map([flat(0)] * 30))
    assert [output.value for output in pipeline.map([flat(0)] * 20 + [flat(0, 5)] * 2)] == [*range(1, 21), 1, 2]


def test_what_is_local_to_a_worker_lasts_as_long_as_the_pipeline():
    local = threading.local()

    def count(frame):
        vars(local).setdefault("calls", np.zeros(1, int))[0] += 1
        return int(local.calls[0]), weakref.ref(local.calls)

    calls, held = zip(*(output.value for output in tercel.Pipeline(count, workers=1).map([flat(0)] * 3)), strict=True)
    assert calls == (1, 2, 3)
    eventually(lambda: held[0]() is None)


def test_a_video_that_breaks_off_gives_its_frames_first():
    def video():
        yield from map(flat, range(3))
        raise OSError("cut off")

    levels = []
    with pytest.raises(OSError, match="cut off"):
        levels.extend(output.value for output in tercel.Pipeline(level_of).map(video()))
    assert levels == [0, 1, 2]


def test_a_live_stream_drops_and_counts():
    entered, opened = threading.Event(), threading.Event()

    def stage(frame):
        entered.set()
        opened.wait()
        return level_of(frame)

    pipeline = tercel.Pipeline(stage, workers=1, queue_frames=1, overflow="drop-oldest")
    for level in range(6):
        pipeline.submit(flat(level))
        entered.wait()
    assert (pipeline.next(0.01), pipeline.flush(0)) == (None, False)
    opened.set()
    pipeline.close()
    assert [output.value for output in pipeline] == [0, 5]
    assert pipeline.counts().dropped == 4


def test_a_frame_fans_out_into_regions():
    detect, classify = tercel.Detector(QUARTERS), tercel.Classifier(COLORS)
    video = [quartered(index % 3, (index + 1) % 3) for index in range(9)]
    for index, output in enumerate(tercel.Pipeline(tercel.FanOut(detect, classify)).map(video)):
        assert output.tag is video[index]
        assert [classes[0].class_id for _, classes in output.value] == [index % 3, (index + 1) % 3]
    some = tercel.FanOut(detect, classify, lambda found: found.region if found.class_id else None)(quartered())
    assert [classes and classes[0].class_id for _, classes in some] == [None, 2]


@pytest.mark.parametrize("kind", [tuple, np.array])
def test_a_fan_out_passes_over_an_empty_region(kind):
    def region_of(found):
        return kind(found.region if found.class_id else (5, 5, 0, 0))

    pairs = tercel.FanOut(tercel.Detector(QUARTERS), tercel.Classifier(COLORS), region_of)(quartered())
    assert [classes and classes[0].class_id for _, classes in pairs] == [None, 2]


def test_a_fan_out_takes_what_its_first_stage_takes():
    both = tercel.FanOut(tercel.Detector(QUARTERS), tercel.Classifier(COLORS))
    assert both(quartered()[None]) == [both(quartered())]
    inset = tercel.Frame(np.pad(quartered(), [(70, 0), (130, 0), (0, 0)])).region(130, 70, 128, 64)
    assert [classes for _, classes in both(inset)] == [classes for _, classes in both(quartered())]


def test_tasks_give_in_a_pipeline_what_they_give_alone():
    own = tercel.Detector(QUARTERS, decoder=lambda seen: [tercel.Detection(seen.outputs[0][0, 1, :4], 1)])
    picture = Image.fromarray(quartered())
    for task in [tercel.Detector(QUARTERS), own, tercel.Filter(NEGATIVE)]:
        assert [output.value for output in tercel.Pipeline(task).map([picture] * 3)] == [task(picture)] * 3


def test_a_stage_that_refers_to_its_pipeline_is_collected():
    class Camera:
        def stage(self, frame):
            return 1

    camera = Camera()
    camera.pipeline = tercel.Pipeline(camera.stage)
    assert [output.value for output in camera.pipeline.map([flat(0)])] == [1]
    held = weakref.ref(camera)
    del camera
    eventually(lambda: held() is None)


PROGRAMS = {
    "an endless run": "request.start(turns(2**62), lambda *_: None)",
    "callbacks that restart": """
def again(request, error):
    begun.set()
    request.start(callback=again)
request.start(turns(1), again)
begun.wait()""",
    "a callback that is stuck": """
request.start(turns(1), lambda *_: (begun.set(), threading.Event().wait()))
begun.wait()""",
    "a stage in an endless run": """
pipeline = tercel.Pipeline(lambda frame: (begun.set(), model.run(turns(2**62))))
pipeline.submit(picture)
begun.wait()""",
    "daemon threads": """
pipeline = tercel.Pipeline(lambda frame: begun.set())
def forever(step):
    while True:
        step()
for step in [lambda: pipeline.submit(picture), pipeline.next, lambda: model.run(turns(1))]:
    threading.Thread(target=forever, args=[step], daemon=True).start()
begun.wait()""",
    "a fork": """
pipeline = tercel.Pipeline(lambda frame: 1)
request.start(turns(2**62))
if os.fork():
    assert os.wait()[1] == 0""",
    "Ctrl-C": """
signal.signal(signal.SIGINT, signal.default_int_handler)
pipeline = tercel.Pipeline(lambda frame: 1, queue_frames=1)
request.start(turns(2**62))
for wait in [request.wait, pipeline.next, lambda: [pipeline.submit(picture) for _ in range(2)]]:
    with contextlib.suppress(KeyboardInterrupt):
        threading.Timer(0.02, os.kill, [os.getpid(), signal.SIGINT]).start()
        wait()
        sys.exit(3)""",
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_the_interpreter_exits_cleanly_after(program):
    prelude = f"""
import contextlib, os, signal, sys, threading, numpy as np, tercel
model = tercel.Model({DOUBLING!r})
request, begun, picture = tercel.Request(model), threading.Event(), np.zeros((4, 4), np.uint8)
turns = lambda count: {{"n": np.int64(count), "x": np.ones(1, np.float32)}}
"""
    environment = os.environ | {"PYTHONPATH": str(Path(tercel.__file__).parents[1])}
    command = [sys.executable, "-W", "ignore", "-c", prelude + program]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, env=environment)
    assert (result.returncode, result.stderr) == (0, "")
