"""Real models on the pictures and clips in shared/field, each of a kind that is easily misread."""

import subprocess

import numpy as np
import pytest
import tercel
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from support.text_models import model
from support.toy_tasks import NEGATIVE, RECIPE

levels = tercel.Preprocess(divisor=1, layout="nhwc")


@pytest.fixture
def field(shared):
    if not (shared / "field").is_dir():
        pytest.skip(f"needs the files in {shared}/field")
    return lambda name: next((shared / "field").glob(f"*/{name}"))


@pytest.fixture
def detect(shared):
    return tercel.Detector(shared / "models/fastestdet.onnx")


def assert_finds_the_person(found, score=0.92):
    assert [each.class_id for each in found] == [0]
    assert found[0].score == pytest.approx(score, abs=0.02)
    assert_allclose(found[0].box, (44, 32, 215, 270), atol=8)


@pytest.mark.parametrize(
    "name", ["tiled.tif", "jpeg.tif", "photo.avif", "bad_profile.png", "no_end_marker.jpg", "photo.heic", "mirror.mov"]
)
def test_the_street(field, detect, name):
    assert_finds_the_person(next(detect.video(field(name))).value)
    if name != "mirror.mov":
        assert [each.value for each in detect.video(field(name))] == [detect(field(name))]


@pytest.mark.parametrize("name", ["deep.pgm", "float.tif"])
def test_the_street_in_grey(field, name):
    assert levels(field(name)).mean() == pytest.approx(105, abs=1)


def test_samples_that_need_a_range(shared, field, detect):
    for name in "12bit.png", "thermal.png":
        with pytest.raises(tercel.Error, match=f"{name}: .*sample-range"):
            detect(field(name))
    for sample_range in "stretch", (0, 4095):
        faces = tercel.Detector(shared / "models/yunet_n_dynamic.onnx", sample_range=sample_range)
        assert len(faces(field("12bit.png"))) == 1
    stretching = tercel.Detector(shared / "models/fastestdet.onnx", sample_range="stretch")
    assert_finds_the_person(stretching(field("thermal.png")), 0.93)


def test_transparent_pictures(shared, field):
    faces, negative = tercel.Detector(shared / "models/yunet_n_dynamic.onnx"), tercel.Filter(NEGATIVE)
    assert faces(field("erased.png")) == faces(negative(negative(field("erased.png")))) == []
    for name in "ink.png", "logo.png":
        alpha = np.asarray(Image.open(field(name)).convert("RGBA"))[..., 3]
        assert_allclose(levels(field(name))[0, ..., 0], 255 - alpha, atol=0.5)
        assert_array_equal(negative(field(name)).getchannel("A"), alpha)


def test_a_phones_photo(field, detect):
    with Image.open(field("phone.jpg")) as image:
        assert detect(image) == detect(image.copy()) == detect(field("phone.jpg"))
        assert [each.class_id for each in detect(image)] == [2, 2]


def test_interlaced_video(field, detect):
    (person,) = next(detect.video(field("fields.mp4"))).value
    assert (person.class_id, person.score) == (0, pytest.approx(0.91, abs=0.02))


@pytest.mark.parametrize("name", ["hlg.mp4", "pq.mp4"])
def test_hdr_video(shared, field, detect, name):
    result, original = next(detect.video(field(name))), shared / "media/coffee.png"
    assert np.abs(levels(result.frame) - levels(original)).mean() < 5  # Compression, and highlights that roll off.
    cup, expected = result.value[0], detect(original)[0]
    assert (cup.class_id, cup.score) == (expected.class_id, pytest.approx(expected.score, abs=0.02))


def test_piped_jpegs(field, detect):
    with subprocess.Popen(["cat", field("camera.mjpeg")], stdout=subprocess.PIPE) as cat:
        assert len(list(detect.video(f"/dev/fd/{cat.stdout.fileno()}"))) == 6


@pytest.mark.parametrize("kind", ["pictures", "video"])
def test_the_command_sees_the_same_pixels(shared, field, cli, folder, kind):
    graph = "(float[1,3,200,200] x) => (float[1,3] y) { mean = GlobalAveragePool(x) y = Flatten(mean) }"
    (folder / "means.onnx").write_bytes(model(graph, RECIPE))
    classify = tercel.Classifier("means.onnx", sample_range="stretch")
    for path in sorted((shared / "field" / kind).iterdir()):
        cli("classify", "means.onnx", path, "--dump-input=seen.npy", "--sample-range=stretch")
        ours = classify.recipe.preprocess(next(classify.video(path)).frame)
        difference = 255 * np.abs(ours - np.load("seen.npy"))
        # Their formats leave it to the decoder how chroma is enlarged.
        assert difference.mean() < 1 if path.suffix in (".avif", ".heic") else difference.max() < 0.01, path.name
