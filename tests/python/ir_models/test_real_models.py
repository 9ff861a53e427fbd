"""Trained IR models: each agrees with OpenVINO, and gives the values that the README beside it records."""

import io

import numpy as np
import onnx
import onnx.inliner
import pytest
import tercel

from support.ir_oracle import assert_agrees, ov, reference
from support.onnx_oracle import assert_close
from support.real_models import PIXELS, SCORE, bgr, nchw, resize


@pytest.fixture
def model(shared):
    return lambda name: shared / "models" / f"{name}.xml"


@pytest.fixture
def load(picture):
    """Gives a picture, or a crop of it, as the zoo's models take it."""

    def load(name, width, height, crop=np.s_[:]):
        return np.ascontiguousarray(nchw(bgr(resize(picture(name)[crop], width, height))), np.float32)

    return load


def faces(detections):
    return detections[0, 0, detections[0, 0, :, 2] > 0.5]


def assert_same_detections(path, images, shapes=None):
    """Rows that score alike may change places, so this compares the scores, and the boxes that score well."""
    (got,) = tercel.Model(path, shapes=shapes).run({"data": images}).values()
    (expected,) = reference(path, shapes)({"data": images})
    assert_close(got[..., :3], expected[..., :3], 1e-3)
    assert_close(faces(got), faces(expected), 1e-3)
    return faces(got)


@pytest.mark.parametrize(
    ("name", "size", "photo", "scale", "box"),
    [
        ("retail-0004", (300, 300), "astronaut.png", [512, 512], [181, 56, 271, 178]),
        ("retail-0004", (300, 300), "street_480x270.png", [480, 270], [105, 57, 146, 112]),
        ("adas-0001", (672, 384), "astronaut.png", [512, 512], [181, 57, 269, 179]),
        ("adas-0001", (672, 384), "street_480x270.png", [480, 270], [105, 60, 146, 114]),
    ],
)
def test_face_detection(model, load, name, size, photo, scale, box):
    (face,) = assert_same_detections(model(f"face-detection-{name}"), load(photo, *size))
    assert face[:3] == pytest.approx([0, 1, 1], abs=SCORE)
    assert face[3:] * (scale * 2) == pytest.approx(box, abs=PIXELS)


def test_face_detection_at_another_size_and_batch(model, load):
    images = np.concatenate([load(name, 240, 160) for name in ["astronaut.png", "street_480x270.png"]])
    found = assert_same_detections(model("face-detection-retail-0004"), images, {"data": images.shape})
    assert found[:, 0].tolist() == [0, 1]


def test_quantised_landmarks(model, load):
    face = load("astronaut.png", 48, 48, np.s_[65:176, 178:269])
    (points,) = assert_agrees(model("landmarks-regression-retail-0009"), {"0": face}, tolerance=1e-3)
    recorded = [0.292, 0.322, 0.751, 0.345, 0.512, 0.550, 0.270, 0.665, 0.741, 0.684]
    assert points.ravel() == pytest.approx(recorded, abs=0.005)


def test_super_resolution(model, load):
    feed = {"0": load("street_480x270.png", 480, 270), "1": load("street_480x270.png", 1920, 1080)}
    (image,) = assert_agrees(model("single-image-super-resolution-1032"), feed, tolerance=1e-3)
    assert image[0].mean((1, 2)) == pytest.approx([0.4750, 0.4038, 0.4077], abs=1e-3)
    assert image[0, :, 540, 960] == pytest.approx([0.6269, 0.5369, 0.5097], abs=1e-3)


def test_text_super_resolution(model, load):
    canvas = np.full((1, 1, 360, 640), 255, np.float32)
    canvas[..., :191, :384] = load("page.png", 384, 191)[:, :1]
    (image,) = assert_agrees(model("text-image-super-resolution-0001"), {"0": canvas}, tolerance=1e-3)
    observed = [image.mean(), image.min(), image.max(), image[0, 0, 300, 600]]
    assert observed == pytest.approx([0.8892, -0.169, 1.079, 0.0269], abs=1e-3)


@pytest.mark.parametrize(("first", "labels"), [(1, [37, 44, 5, 7, 2, 3, 66, -1]), (0, [-1] * 8)])
def test_number_plate(model, load, first, labels):
    feed = {"data": load("plate.png", 94, 24), "seq_ind": np.float32([[first]] + [[1]] * 87)}
    (read,) = assert_agrees(model("license-plate-recognition-barrier-0001"), feed)
    assert read.ravel()[:8].tolist() == labels


def test_ports_have_openvinos_names_and_compute_in_f32(model):
    plates = tercel.Model(model("license-plate-recognition-barrier-0001"))
    assert [(port.name, port.dtype, port.shape) for port in plates.inputs + plates.outputs] == [
        ("seq_ind", np.float32, (88, 1)),
        ("data", np.float32, (1, 3, 24, 94)),
        ("dec", np.float32, (1, 88, 1, 1)),
    ]


def convert(shared, folder, name, half=False, **options):
    path = folder / f"{name}.xml"
    ov.save_model(ov.convert_model(shared / "models" / f"{name}.onnx", **options), path, compress_to_fp16=half)
    return path


# For each ONNX model, a picture's width, height and largest value.
CONVERTED = {
    "mnist": (28, 28, 255),
    "squeezenet_fp16": (224, 224, 255),
    "ultraface_rfb_320": (320, 240, 1),
    "yunet_n_dynamic": (160, 128, 255),
    "fastestdet": (352, 352, 1),
    "espcn_x3": (224, 224, 1),
    "selfie_segmentation_landscape": (256, 144, 1),
    "ppocr_v3_det_en": (160, 96, 1),
    "ppocr_v2_cls": (192, 48, 1),
    "ppocr_v2_rec_en": (120, 32, 1),
}


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("name", CONVERTED)
def test_converted_from_onnx(shared, tmp_path, load, name, half):
    path = convert(shared, tmp_path, name, half)
    width, height, largest = CONVERTED[name]
    (port,) = tercel.Model(path).inputs
    image = load("street_480x270.png", width, height) * (largest / 255)
    image = image.transpose(0, 2, 3, 1) if port.shape[-1] == 3 else image[:, : port.shape[1]]
    assert_agrees(path, {port.name: image.astype(port.dtype)}, tolerance=1e-3)


def test_converted_quantised_model(shared, tmp_path, load):
    # One rounding that falls the other way moves all that follows, so engines agree on the face but not on every cell.
    path = convert(shared, tmp_path, "yunet_n_qdq_int8")
    feed = {"input": load("astronaut.png", 512, 512)}
    ours, theirs = (
        np.sqrt(np.concatenate(outputs[:3], 1) * np.concatenate(outputs[3:6], 1)).ravel()
        for outputs in (list(tercel.Model(path).run(feed).values()), reference(path)(feed))
    )
    assert ours.max() == pytest.approx(0.938, abs=SCORE)
    assert ours[theirs > 0.9] == pytest.approx(theirs[theirs > 0.9], abs=SCORE)


def test_converted_tracker(shared, tmp_path, load):
    feed = {"template": load("astronaut.png", 128, 128) / 255, "search": load("astronaut.png", 256, 256) / 255}
    assert_agrees(convert(shared, tmp_path, "vittrack"), feed, tolerance=1e-3)


def test_converted_detector_with_branches(shared, tmp_path, load):
    limits = {
        "max_output_boxes": np.array(10),
        "iou_threshold": np.array(0.3, "f"),
        "score_threshold": np.array(0.5, "f"),
    }
    image = load("astronaut.png", 128, 128)[:, ::-1] / 255
    # OpenVINO cannot convert this model's functions.
    inlined = onnx.inliner.inline_local_functions(onnx.load(shared / "models" / "blazeface_front_e2e.onnx"))
    path = tmp_path / "blazeface.xml"
    ov.save_model(ov.convert_model(io.BytesIO(inlined.SerializeToString())), path)
    (found,) = assert_agrees(path, {"input": image * 0, **limits}, {"input": image, **limits}, tolerance=1e-3)
    assert found.shape == (1, 17)


def test_converted_model_with_state(shared, tmp_path):
    tone = 0.5 * np.sin(np.arange(576, dtype=np.float32) * (2 * np.pi * 220 / 16000))
    feed = {"input": tone[None], "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}
    assert_agrees(
        convert(shared, tmp_path, "silero_vad_16k_op15", input={name: x.shape for name, x in feed.items()}),
        feed,
        tolerance=1e-3,
    )


def test_a_size_that_a_reshape_would_turn_into_a_batch_is_refused(shared, tmp_path):
    with pytest.raises(tercel.Error, match=r"node '.*' \(Reshape\) has the model's own size built in"):
        tercel.Model(convert(shared, tmp_path, "espcn_x3"), shapes={"input": (1, 1, 448, 448)})
