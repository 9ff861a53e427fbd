"""Models, tasks and pre-processing in other processes."""

import copy
import multiprocessing
import pickle
import threading
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import onnx
import pytest
import tercel
from numpy.testing import assert_array_equal

from support.custom_models import acme_model
from support.ir_text import negate
from support.text_models import ARITHMETIC, A, B, model
from support.toy_tasks import COLORS, NEGATIVE, QUARTERS, quartered


def revived(value):
    return pickle.loads(pickle.dumps(value))


def doubled(x):
    return 2 * x


def whole_image(given):
    return [tercel.Detection((0, 0, 32, 32), 0.5, 7)]


def test_a_model_keeps_its_options():
    again = revived(revived(tercel.Model(ARITHMETIC, 1, shapes={"a": (2, 3)})))
    assert (again.threads, again.inputs[0].shape, again.metadata) == (1, (2, 3), {"author": "nobody"})
    assert_array_equal(again.run({"a": A, "b": B})["sum"], A + B)


def test_a_pickle_needs_none_of_the_models_files(tmp_path):
    proto = onnx.load_from_string(model("(float[3] x) => (float[3] y) { y = Mul(x, w) }"))
    proto.graph.initializer.append(onnx.numpy_helper.from_array(B, "w"))
    onnx.save(proto, tmp_path / "a.onnx", save_as_external_data=True, location="a.onnx.data", size_threshold=0)
    files = tmp_path / "a.onnx", negate((3,)).write(tmp_path / "b.xml")
    pickled = pickle.dumps([tercel.Model(file) for file in files])
    for file in tmp_path.iterdir():
        file.unlink()
    for again, expected in zip(pickle.loads(pickled), (B * B, -B), strict=True):
        assert_array_equal(*again.run({again.inputs[0].name: B}).values(), expected)


def test_a_file_that_has_changed_is_not_pickled_in_the_models_place(tmp_path):
    (file := tmp_path / "model.onnx").write_bytes(ARITHMETIC)
    loaded = tercel.Model(file)
    file.write_bytes(COLORS)
    with pytest.raises(tercel.Error, match=r"model\.onnx: the file has changed"):
        pickle.dumps(loaded)


def test_custom_operators_go_with_their_model():
    operators = tercel.Operators()
    operators.add("acme", "Double")(doubled)
    loaded = tercel.Model(acme_model("(float[3] x) => (float[3] y) { y = acme.Double(x) }"), operators=operators)
    assert_array_equal(revived(loaded).run({"x": B})["y"], 2 * B)


def test_preprocessing_and_frames():
    prepare = tercel.Preprocess(20, 12, fit="letterbox", mean=(1, 2, 3), std=7, channels="bgr", layout="nhwc", fill=9)
    y, uv = np.random.default_rng(0).integers(256, size=(2, 8, 16), dtype=np.uint8)
    frame = tercel.Frame.nv12(y, uv[:4], matrix="bt709", range="full")
    assert repr(revived(prepare)) == repr(prepare)
    assert_array_equal(revived(prepare)(revived(frame)), prepare(frame))
    attached = tercel.Model(COLORS, preprocess=tercel.Preprocess(8, 8, channels="bgr"))
    assert_array_equal(revived(attached).run({"x": frame})["y"], attached.run({"x": frame})["y"])


@pytest.mark.parametrize(
    "make",
    [
        lambda: tercel.Classifier(COLORS, labels=["red", "green", "blue"], top=2, mean=(0.1, 0.2, 1 / 3)),
        lambda: tercel.Detector(QUARTERS, labels=["a,b", "c"], classes=["c"]),
        lambda: tercel.Detector(QUARTERS, score=0.8),
        lambda: tercel.Detector(QUARTERS, decoder=whole_image),
        lambda: tercel.Filter(NEGATIVE),
    ],
)
def test_tasks(make):
    task = make()
    for again in revived(task), copy.deepcopy(task):
        assert repr(again) == repr(task)
        assert np.array_equal(again(quartered()), task(quartered()))
    assert repr(revived(task.model)) == repr(task.model)


def test_a_task_keeps_what_the_files_beside_its_model_said(tmp_path):
    (tmp_path / "colors.onnx").write_bytes(COLORS)
    (tmp_path / "colors.tercel.json").write_text('{"channel-order": "bgr", "labels": ["b", "g", "r"]}')
    pickled = pickle.dumps(tercel.Classifier(tmp_path / "colors.onnx"))
    for file in tmp_path.iterdir():
        file.unlink()
    assert pickle.loads(pickled)(quartered(0, 0))[0].label == "r"


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_of_processes(method):
    classify = tercel.Classifier(COLORS, threads=2)
    pictures = [quartered(channel, channel) for channel in range(3)]
    expected = classify(pictures)
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert list(pool.map(classify, pictures, timeout=60)) == expected


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_inherits_a_model_that_other_threads_are_planning_and_running():
    negative, done = tercel.Model(NEGATIVE, threads=2), threading.Event()

    def check(width):
        assert (negative.run({"x": np.ones((1, 3, 200, width), np.float32)})["y"] == 0).all()

    def keep_busy():
        width = 0
        while not done.is_set():
            check((width := width + 1) % 500 + 1)

    (busy := threading.Thread(target=keep_busy)).start()
    try:
        for width in range(1, 400, 10):
            (child := multiprocessing.get_context("fork").Process(target=check, args=[width], daemon=True)).start()
            child.join(30)
            assert child.exitcode == 0
    finally:
        done.set()
        busy.join()
