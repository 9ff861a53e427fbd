"""Classifiers, detectors, filters and drawing, as Python sees them."""

import math
import pickle
from fractions import Fraction

import av
import numpy as np
import pytest
import tercel
from PIL import Image
from tercel import Detection, Prediction

from support.text_models import model
from support.toy_tasks import COLORS, NEGATIVE, QUARTERS, RECIPE, fixed_rows, quartered

KINDS = {
    "array": (np.array, np.asarray),
    "reversed": (lambda rgb: rgb[..., ::-1].copy()[..., ::-1], np.asarray),
    "planar": (lambda rgb: rgb.transpose(2, 0, 1).copy().transpose(1, 2, 0), np.asarray),
    "frame": (lambda rgb: tercel.Frame(rgb.copy()), lambda frame: frame.planes[0]),
    "pillow": (Image.fromarray, np.asarray),
    "pyav": (lambda rgb: av.VideoFrame.from_ndarray(rgb, "rgb24"), lambda frame: frame.to_ndarray(format="rgb24")),
}
each_kind = pytest.mark.parametrize(("make", "read"), KINDS.values(), ids=KINDS)


def test_a_classifier_takes_a_picture_a_region_or_a_list():
    classify = tercel.Classifier(COLORS, labels=["red", "green", "blå"], top=2)
    assert classify(quartered(2, 2))[0] == Prediction(2, 0.5, "blå")
    frame = tercel.Frame(quartered())
    assert classify(frame.region(0, 0, 5, 5))[0] == Prediction(0, 1, "red")
    results = classify([frame.region(99, 40, 1, 1), Image.fromarray(quartered(1, 1))])
    assert [[len(classes), classes[0].label] for classes in results] == [[2, "blå"], [2, "green"]]
    assert classify([]) == []


def test_a_classifier_says_which_picture_has_no_scores():
    classify = tercel.Classifier(model("(float[N,3,1,1] x) => (float[N,3,1,1] y) { y = Div(x, x) }", RECIPE))
    white, black = np.full((2, 2, 3), 255, np.uint8), np.zeros((2, 2, 3), np.uint8)
    with pytest.raises(tercel.Error, match="of the picture at index 1 are not all numbers"):
        classify([white, black, white])


def test_a_detector_takes_its_settings_as_keywords(tmp_path):
    both = [Detection((0, 0, 64, 32), 0.875, 0, "a"), Detection((64, 32, 128, 64), 0.75, 1, "b")]
    (tmp_path / "labels.txt").write_text("a\nb\n")
    (tmp_path / "model.onnx").write_bytes(QUARTERS)
    for options, wanted in [({}, both), ({"score": 0.8}, both[:1]), ({"classes": ["b"]}, both[1:])]:
        assert (
            tercel.Detector(tmp_path / "model.onnx", labels=tmp_path / "labels.txt", **options)(quartered()) == wanted
        )
    detect = tercel.Detector(QUARTERS, labels={1: "b"}, max_detections=7, mean=(0.5, 0.25, 0), threads=1)
    assert [found.label for found in detect(quartered())] == ["", "b"]
    assert detect.recipe.settings["max-detections"] == ("7", "caller")
    assert (detect.recipe.preprocess.mean, detect.model.threads) == ((0.5, 0.25, 0), 1)
    assert pickle.loads(pickle.dumps(both)) == both
    with pytest.raises(tercel.Error, match="scoer"):
        tercel.Detector(QUARTERS, scoer=0.5)


def test_labels_may_be_numbered_as_json_numbers_them():
    assert [found.label for found in tercel.Detector(QUARTERS, labels={"1": "b"})(quartered())] == ["", "b"]


def test_threads_are_an_integer():
    with pytest.raises(TypeError, match="integer"):
        tercel.Detector(QUARTERS, threads="2")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tercel.Detector(QUARTERS, memory_limit="2G"), "memory_limit is an integer, not '2G'"),
        (lambda: tercel.draw(quartered(), [], scale="2"), "scale is a number, not '2'"),
        (lambda: tercel.Pipeline(repr, workers=None), "workers is an integer, not None"),
        (lambda: tercel.Pipeline(repr).submit(quartered(), stream="door"), "stream is an integer, not 'door'"),
        (lambda: tercel.Pipeline(repr).next("1"), "timeout is a number, not '1'"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_none_is_no_picture():
    """It is what OpenCV gives for a file that it cannot read."""
    tasks = tercel.Classifier(COLORS), tercel.Detector(QUARTERS), tercel.Filter(NEGATIVE)
    for take in *tasks, tercel.Frame, tercel.Preprocess(), lambda picture: tercel.draw(picture, [], in_place=True):
        with pytest.raises(TypeError, match=r"a picture is a path, .* not NoneType"):
            take(None)


@pytest.mark.parametrize(("mode", "drawn"), [("CMYK", "RGB"), ("YCbCr", "RGB"), ("LA", "RGBA")])
def test_drawing_adds_no_alpha_which_jpeg_cannot_hold(mode, drawn):
    assert tercel.draw(Image.fromarray(quartered()).convert(mode), []).mode == drawn


def test_a_decoder_of_ones_own_gets_suppression_and_mapping():
    def decode(seen):
        assert (seen.width, seen.height, seen.outputs[0].shape, seen.min_score) == (32, 32, (1, 2, 6), 0.5)
        row = seen.outputs[0][0, 1]
        mask = tercel.Mask((16, 16, 16, 16), np.arange(256).reshape(16, 16) < 128)
        yield Detection(row[:4], row[4], np.int64(1), keypoints=np.array([[20, 24]]), mask=mask)
        yield Detection(row[:4] - 1, 0.6, 1)
        yield Detection((0, 0, 4, 4), 0.4)

    unknown = fixed_rows((1, 2, 6), [[0] * 6, [16, 16, 32, 32, 0.75, 1]], 32, metadata=RECIPE)
    (found,) = tercel.Detector(unknown, decoder=decode, labels=["a", "b"])(quartered())
    mask = tercel.Mask((64, 32, 64, 32), np.arange(32 * 64).reshape(32, 64) < 16 * 64)
    assert found == Detection((64, 32, 128, 64), 0.75, 1, "b", None, ((80, 48, 1),), mask)
    assert found.region == (64, 32, 64, 32)


def test_an_oriented_box_goes_both_ways():
    turned = Detection((0, 0, 0, 0), 0.9, oriented=tercel.OrientedBox(16, 16, 8, 4, math.pi / 2))
    (found,) = tercel.Detector(QUARTERS, decoder=lambda _: [turned])(np.zeros((64, 64, 3), np.uint8))
    np.testing.assert_allclose(found.box, (28, 24, 36, 40), atol=1e-4)
    np.testing.assert_allclose(found.oriented.corners, [(36, 24), (36, 40), (28, 40), (28, 24)], atol=1e-4)


@pytest.mark.parametrize(
    ("decode", "error", "words"),
    [
        (lambda _: 1 / 0, ZeroDivisionError, "division"),
        (lambda _: None, TypeError, "not iterable"),
        (lambda _: [(0, 0, 1, 1)], TypeError, "expected a Detection"),
        (lambda _: [Detection((0, 0, 1), 1)], TypeError, "`box` is"),
        (lambda _: [Detection((0, 0, 1, 1), 1, mask=tercel.Mask((0, 0, 2, 2), [[1]]))], tercel.Error, "mask's pixels"),
    ],
)
def test_a_faulty_decoder_raises(decode, error, words):
    with pytest.raises(error, match=words):
        tercel.Detector(QUARTERS, decoder=decode)(quartered())


@each_kind
def test_a_filter_gives_the_kind_of_picture_that_it_got(make, read):
    source = make(quartered())
    result = tercel.Filter(NEGATIVE)(source)
    assert type(result) is type(source)
    np.testing.assert_array_equal(read(result), 255 - quartered())


def test_a_filter_writes_into_an_array():
    out = np.zeros_like(quartered())
    assert tercel.Filter(NEGATIVE)(quartered(), out) is out
    np.testing.assert_array_equal(out, 255 - quartered())


@each_kind
def test_drawing_leaves_the_source_alone(make, read):
    found = [Detection((20, 20, 100, 50), 0.5, label="thing")]
    wanted = quartered()
    assert tercel.draw(wanted, found, in_place=True) is wanted
    assert (wanted != quartered()).any()
    source = make(quartered())
    np.testing.assert_array_equal(read(tercel.draw(source, found)), wanted)
    np.testing.assert_array_equal(read(source), quartered())


@pytest.mark.parametrize("format", ["yuv420p", "yuvj420p", "nv12", "gbrp", "yuyv422", "yuv420p10le", "yuv411p"])
def test_a_drawn_video_frame_keeps_its_time_and_colors(format):
    source = av.VideoFrame.from_ndarray(quartered(), "rgb24").reformat(format=format)
    source.pts, source.time_base = 7, Fraction(1, 25)
    drawn = tercel.draw(source, [Prediction(1, 0.5, "a")])
    assert (drawn.time, drawn.format.name) == (0.28, "yuv422p" if format == "yuv411p" else format)
    before, after = tercel.Preprocess(layout="nhwc")([source, drawn])
    np.testing.assert_array_equal(after[40:], before[40:])
    assert (after != before).any()
