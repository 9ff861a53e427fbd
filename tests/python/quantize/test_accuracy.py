"""How the quantiser keeps a model's answers."""

from pathlib import Path

import numpy as np
import pytest
import tercel

from support.onnx_oracle import normal
from support.quantizing import PAD, arrays, classifier, errors_of, pictures, relative_error, save, weights

pytestmark = pytest.mark.usefixtures("folder")

SHAPE = (1, 16, 12, 12)
PORTS = "(float[1,16,12,12] x) => (float[1,16,12,12] y)"


def error_after(samples, feed, **options):
    report = tercel.quantize("float.onnx", samples, "int8.onnx", **options)
    return report, errors_of("float.onnx", "int8.onnx", {"x": feed})


@pytest.mark.parametrize("size", [1e4, np.inf])
def test_a_wild_sample_does_not_spoil_the_ranges(size):
    save("float.onnx", f"{PORTS} {{ a = Conv(x, w) r = Relu(a) y = Conv(r, w) }}", w=weights(16, 16, 1, 1))
    samples = arrays(48, *SHAPE)
    samples[3] = samples[3] * np.float32(size)
    report, error = error_after(samples, normal(*SHAPE))
    assert len(report.integer_layers) == 2
    assert error < 0.03


def test_a_channel_that_calibration_saw_little_of_has_room():
    """Each sample is large in one channel, as a classifier's last features are."""
    save("float.onnx", "(float[1,256] x) => (float[1,64] y) { y = MatMul(x, w) }", w=normal(256, 64))
    samples = [np.abs(each) + 30 * np.eye(1, 256, place, "f4") for place, each in enumerate(arrays(91, 1, 256))]
    assert error_after(samples[:90], samples[90])[1] < 0.03


def test_rounding_errors_cancel_where_inputs_go_together():
    """One weight in each row is far larger than the others, which plain rounding would mostly lose."""
    matrix = weights(64, 64) + 20 * np.eye(64, dtype="f4")[0]
    save("float.onnx", "(float[40,64] x) => (float[40,64] y) { y = Gemm<transB=1>(x, w) }", w=matrix)
    mixing = normal(3, 64) * (np.arange(64) > 0)
    samples = [each @ mixing + 3 * np.eye(1, 64, dtype="f4") for each in arrays(49, 40, 3)]
    feed = samples.pop()
    tercel.quantize("float.onnx", samples, "int8.onnx", max_loss=100)
    step = np.abs(matrix).max(1, keepdims=True) / 127
    expected = feed @ matrix.T
    plain_error = np.std(feed @ (np.rint(matrix / step) * step).T - expected)
    assert np.std(tercel.Model("int8.onnx").run({"x": feed})["y"] - expected) < plain_error / 2


def test_biases_make_up_for_what_noise_adds_through_a_relu():
    """Both inputs are nearly the same, so the sums are little but the noise of quantising them."""
    difference = np.zeros((16, 16, 1, 1), "f4")
    difference[:, 0], difference[:, 1] = 1, -1
    save("float.onnx", f"{PORTS} {{ a = Conv(x, w) y = Relu(a) }}", w=difference)
    samples = [each[:, :1] + normal(*SHAPE, seed=100 + seed) / 100 for seed, each in enumerate(arrays(96, *SHAPE))]
    tercel.quantize("float.onnx", samples[:48], "int8.onnx", max_loss=1000)
    got, expected = (
        np.mean([tercel.Model(path).run({"x": x})["y"] for x in samples[48:]]) for path in ("int8.onnx", "float.onnx")
    )
    assert got == pytest.approx(expected, rel=0.04)


def sensitive_model():
    """The layer `fragile` takes small differences of large numbers, which 8 bits cannot hold."""
    spreading = np.float32(np.eye(16) + 300)[:, :, None, None]
    gathering = np.linalg.inv(spreading[:, :, 0, 0].astype(float)).astype("f4")[:, :, None, None]
    text = f"""{PORTS} {{
        first = Conv{PAD}(x, v) s = Conv(first, spreading) fragile = Conv(s, gathering) y = Conv{PAD}(fragile, v)
    }}"""
    save("float.onnx", text, v=weights(16, 16, 3, 3), spreading=spreading, gathering=gathering)


def test_the_layers_that_hurt_stay_in_float():
    sensitive_model()
    report, error = error_after(arrays(48, *SHAPE), normal(*SHAPE))
    assert "fragile" in report.sensitive_layers
    assert {"first", "y"} <= set(report.integer_layers)
    assert error < 0.05
    assert report.loss <= report.max_loss == 0.5
    assert report.loss == pytest.approx(100 * error**2, rel=0.3)
    assert "in float   to keep the answers: " in str(report)


def test_a_larger_bound_lets_them_through():
    sensitive_model()
    report = tercel.quantize("float.onnx", arrays(48, *SHAPE), "int8.onnx", max_loss=100)
    assert len(report.integer_layers) == 4
    assert report.loss > 50


def test_a_bound_that_cannot_be_met_writes_nothing():
    sensitive_model()
    Path("int8.onnx").write_bytes(b"earlier")
    with pytest.raises(tercel.Error, match=r"float\.onnx: no layer can be quantised within a loss of 1e-09"):
        tercel.quantize("float.onnx", arrays(48, *SHAPE), "int8.onnx", max_loss=1e-9)
    assert Path("int8.onnx").read_bytes() == b"earlier"


def test_a_layer_that_gains_nothing_stays_in_float():
    text = f"(float[1,16,12,12] x) => (float[1,2,1,1] y) {{ a = Conv{PAD}(x, v) m = GlobalMaxPool(a) y = Conv(m, w) }}"
    save("float.onnx", text, v=weights(16, 16, 3, 3), w=weights(2, 16, 1, 1))
    report = tercel.quantize("float.onnx", arrays(48, *SHAPE), "int8.onnx")
    assert (report.integer_layers, report.cheap_layers) == (["a"], ["y"])


def test_the_file_does_not_depend_on_the_threads():
    for threads in 1, 2:
        tercel.quantize(classifier(), pictures(30), f"{threads}.onnx", preset="0..1", threads=threads)
    assert Path("1.onnx").read_bytes() == Path("2.onnx").read_bytes()


def test_a_filter_is_judged_in_decibels():
    text = (
        f"(float[1,3,H,W] x) => (float[1,3,H,W] y) {{ a = Conv{PAD}(x, v) r = Relu(a) c = Conv(r, w) y = Add(x, c) }}"
    )
    save("float.onnx", text, v=weights(16, 3, 3, 3), w=weights(3, 16, 1, 1) / 20)
    *samples, other = pictures(31, 300, 40)
    report = tercel.quantize("float.onnx", samples, "int8.onnx", preset="0..1")
    assert (report.answers, report.max_loss) == ("pictures", 0.2)
    feed = {"x": tercel.Preprocess()(other)}
    got, expected = (tercel.Model(path).run(feed)["y"] for path in ("int8.onnx", "float.onnx"))
    assert report.agreement == pytest.approx(-10 * np.log10(np.mean((got - expected) ** 2)), abs=2)
    assert (
        relative_error(
            tercel.Filter("int8.onnx")(other).astype(float), tercel.Filter("float.onnx", preset="0..1")(other)
        )
        < 0.02
    )


def heads(outputs, body):
    """`fragile` is lost to quantising, as in `sensitive_model`, and `plain` is not."""
    spreading = np.float32(np.eye(8) + 300)
    text = f"""(float[1,3,4,4] x) => ({outputs}) {{
        flat = Flatten(x) features = MatMul(flat, first) plain = MatMul(features, second)
        s = MatMul(features, spreading) fragile = MatMul(s, gathering) {body}
    }}"""
    layers = {"first": 4 * weights(8, 48).T, "second": weights(8, 8), "gathering": np.linalg.inv(spreading)}
    numbers = {"forty": np.float32(40), "pixels": np.float32(300), "column": weights(1, 8).T}
    save("float.onnx", text, spreading=spreading, **layers, **numbers)


@pytest.mark.parametrize(
    ("outputs", "body"),
    [
        ("float[1,1] y", "m = MatMul(fragile, column) y = Add(m, forty)"),
        ("float[1,8] y", "n = LpNormalization(fragile) y = Div(n, forty)"),
        ("float[1,8] plain, float[1,8] fragile", ""),
        ("float[1,16] y", "b = Mul(plain, pixels) c = Sigmoid(fragile) y = Concat<axis=1>(b, c)"),
    ],
    ids=["measurement", "embedding", "second head", "scores beside pixels"],
)
def test_no_output_goes_unchecked(outputs, body):
    heads(outputs, body)
    samples = arrays(60, 1, 3, 4, 4) if "Concat" in body else pictures(60, 4, 4)
    assert "fragile" in tercel.quantize("float.onnx", samples, "int8.onnx", preset="-1..1").sensitive_layers


def detector(score):
    """Its head puts boxes in pixels and scores in one tensor, as YOLO's does."""
    text = """(float[1,3,32,32] x) => (float[1,6,21] y) {
        a = Conv<strides=[8,8]>(x, patches) r = Relu(a) c = Conv(r, head) g = Sigmoid(c)
        rows = Reshape(g, flat) all = Pad(rows, more) scaled = Mul(all, sizes) y = Add(scaled, places)
    }"""
    places = np.zeros((6, 21), "f4")
    places[:4, :16] = [*(np.indices((4, 4)).reshape(2, 16) * 8 + 2), [4] * 16, [4] * 16]
    layers = {"patches": weights(32, 3, 8, 8), "head": 3 * weights(6, 32, 1, 1)}
    shapes = {"flat": np.int64([1, 6, 16]), "more": np.int64([0, 0, 0, 0, 0, 5])}
    save("float.onnx", text, sizes=np.float32([[4]] * 4 + [[score]] * 2), places=places, **layers, **shapes)


def test_a_detector_keeps_its_boxes_and_scores():
    detector(1)
    *samples, other = pictures(49, 32, 32)
    report = tercel.quantize("float.onnx", samples, "int8.onnx", decoder="yolov8")
    assert (report.answers, len(report.integer_layers)) == ("boxes", 2)
    got, expected = tercel.Detector("int8.onnx")(other), tercel.Detector("float.onnx", decoder="yolov8")(other)
    assert len(got) == len(expected) > 5
    assert sorted(each.score for each in got) == pytest.approx(sorted(each.score for each in expected), abs=0.02)


def test_a_detector_needs_pictures_of_its_objects():
    detector(0.01)
    with pytest.raises(tercel.Error, match="too few objects to check on: 0 in the 10 pictures that were set aside"):
        tercel.quantize("float.onnx", pictures(30), "int8.onnx", decoder="yolov8")


def test_a_real_upscaler(shared, picture):
    photos = [picture(name).astype("u1") for name in ("astronaut.png", "chelsea.png", "coffee.png", "highway.jpg")]
    report = tercel.quantize(
        shared / "models/espcn_x3.onnx", [photo[shift:] for photo in photos for shift in range(0, 60, 10)], "int8.onnx"
    )
    assert len(report.integer_layers) == 4
    assert report.bytes_after < 0.3 * report.bytes_before
    other = picture("street_480x270.png").astype("u1")[:224, :224]
    got, expected = (
        tercel.Filter(path)(other).astype(float) for path in ("int8.onnx", shared / "models/espcn_x3.onnx")
    )
    assert np.sqrt(np.mean((got - expected) ** 2)) < 1
