"""The command classify. A model that flattens its input shows what it was given; Pillow says what that should be."""

import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from support.text_models import flatten, model

UNCHANGED = ["--fit=stretch", "--resample=pillow-bilinear", "--channel-order=rgb", "--divisor=1"]
COLOURS = {"tercel.fit": "crop", "tercel.resample": "linear", "tercel.channel-order": "rgb", "tercel.divisor": "100"}


@pytest.fixture(autouse=True)
def folder(folder):
    """Holds a model whose three classes are the channels of one pixel, and an orange picture."""
    (folder / "colours.onnx").write_bytes(flatten([1, 3, 1, 1], metadata=COLOURS))
    Image.new("RGB", (4, 4), (200, 100, 0)).save("orange.png")
    return folder


@pytest.fixture
def tensor_seen(cli, folder):
    def run(picture, shape, *flags, dtype="f4", declared=None, metadata=None):
        (folder / "flatten.onnx").write_bytes(flatten(declared or shape, dtype, metadata))
        result = cli("classify", "flatten.onnx", picture, "--json", "--raw", "--top", 10**6, *flags)
        classes = sorted(json.loads(result.stdout)["classes"], key=lambda entry: entry["class"])
        return np.float32([entry["score"] for entry in classes]).reshape(shape)

    return run


@pytest.fixture
def pixels_seen(tensor_seen):
    return lambda picture, width=40, height=24: tensor_seen(picture, (1, height, width, 3), *UNCHANGED)[0]


def noise(width=40, height=24):
    return Image.fromarray(np.random.default_rng(1).integers(0, 256, (height, width, 3), "u1"))


def best(result):
    return [(entry["class"], entry["label"]) for entry in json.loads(result.stdout)["classes"]]


@pytest.mark.parametrize("black", [None, 0, 16])
def test_ycbcr_tiff_has_the_range_that_it_states(pixels_seen, black):
    tags = {} if black is None else {0x214: [black, 235 if black else 255, 128, 240, 128, 240]}
    Image.new("YCbCr", (40, 24), (38, 128, 128)).save("p.tif", tiffinfo=tags, compression="tiff_lzw")
    assert_allclose(pixels_seen("p.tif"), 26 if black else 38, atol=1)


@pytest.mark.parametrize("size", [(16, 10), (57, 31), (40, 7)], ids=str)
@pytest.mark.parametrize("kernel", ["bilinear", "bicubic"])
def test_stretching_matches_pillow(tensor_seen, kernel, size):
    noise().save("p.png")
    seen = tensor_seen("p.png", (1, size[1], size[0], 3), "--fit=stretch", f"--resample=pillow-{kernel}", "--divisor=1")
    assert_allclose(seen[0], noise().resize(size, Image.Resampling[kernel.upper()]), atol=1)


def test_linear_resampling_has_two_taps(tensor_seen):
    noise(30, 24).save("p.png")
    seen = tensor_seen("p.png", (1, 8, 10, 3), "--fit=stretch", "--resample=linear", "--divisor=1")
    assert_array_equal(seen[0], np.asarray(noise(30, 24))[1::3, 1::3])


@pytest.mark.parametrize(
    ("size", "fraction", "resized", "corner"),
    [((40, 24), 1, (26, 16), (5, 0)), ((24, 40), 0.875, (18, 30), (1, 7)), ((40, 24), 0.75, (35, 21), (10, 2))],
)
def test_cropping_has_the_geometry_of_timm(tensor_seen, size, fraction, resized, corner):
    noise(*size).save("p.png")
    seen = tensor_seen("p.png", (1, 16, 16, 3), "--fit=crop", "--crop-fraction", fraction, "--divisor=1")
    expected = np.asarray(noise(*size).resize(resized, Image.Resampling.BILINEAR))
    assert_allclose(seen[0], expected[corner[1] :, corner[0] :][:16, :16], atol=1)


@pytest.mark.parametrize("dtype", ["f4", "f2", "f8"])
def test_channel_order_and_scaling(tensor_seen, dtype):
    noise().save("p.png")
    flags = ["--channel-order=bgr", "--divisor=256", "--mean", "-1,0.5,0.001", "--std=3,0.7,4096"]
    expected = (np.float32(noise())[..., ::-1] / 256 - np.float32([-1, 0.5, 0.001])) / np.float32([3, 0.7, 4096])
    assert_array_equal(
        tensor_seen("p.png", (1, 3, 24, 40), *flags, dtype=dtype)[0], expected.transpose(2, 0, 1).astype(dtype)
    )


def test_a_u8_input_gets_the_pixels(tensor_seen):
    noise().save("p.png")
    assert_array_equal(tensor_seen("p.png", (1, 24, 40, 3), "--channel-order=rgb", dtype="u1")[0], noise())


@pytest.mark.parametrize("shape", [(1, 1, 24, 40), (1, 24, 40, 1)], ids=str)
def test_a_grey_input_gets_luma(tensor_seen, shape):
    noise().save("p.png")
    assert_allclose(tensor_seen("p.png", shape, "--preset=0..1").squeeze() * 255, noise().convert("L"), atol=0.51)


@pytest.mark.parametrize("batch", ["N", 2])
def test_size_settles_a_dynamic_input(tensor_seen, batch):
    noise().save("p.png")
    seen = tensor_seen("p.png", (24, 40, 3), "--size=40x24", *UNCHANGED, declared=[batch, "H", "W", 3])
    assert_array_equal(seen, noise())


def test_flags_override_metadata_one_by_one(tensor_seen):
    metadata = {"tercel.divisor": "10", "tercel.mean": "1, 2, 3", "tercel.channel-order": "bgr"}
    assert tensor_seen("orange.png", (1, 3, 1, 1), metadata=metadata).ravel().tolist() == [-1, 8, 17]
    assert tensor_seen("orange.png", (1, 3, 1, 1), "--mean=0", metadata=metadata).ravel().tolist() == [0, 10, 20]


def test_logits_take_a_softmax(cli):
    result = cli("classify", "colours.onnx", "orange.png", "--top=2")
    assert (result.stdout, result.stderr) == ("orange.png\n  0.665  class 0\n  0.245  class 1\n", "")


def test_probabilities_are_left_alone(cli):
    result = cli("classify", "colours.onnx", "orange.png", "--top=2", "--divisor=300")
    assert result.stdout == "orange.png\n  0.667  class 0\n  0.333  class 1\n"


@pytest.mark.parametrize(
    "content", [b"red\ngreen\nblue", b"\xef\xbb\xbfred\r\ngreen\r\nblue\r\n\r\n", b"red \rgreen\rblue\r"]
)
def test_label_files_as_people_save_them(cli, folder, content):
    (folder / "labels.txt").write_bytes(content)
    result = cli("classify", "colours.onnx", "orange.png", "--labels=labels.txt", "--json")
    assert best(result) == [(0, "red"), (1, "green"), (2, "blue")]


def test_labels_come_from_metadata_unless_a_file_is_given(cli, folder):
    (folder / "m.onnx").write_bytes(flatten([1, 3, 1, 1], metadata=COLOURS | {"tercel.labels": 'a "{}"\n\nc'}))
    assert best(cli("classify", "m.onnx", "orange.png", "--json")) == [(0, 'a "{}"'), (1, None), (2, "c")]
    (folder / "labels.txt").write_bytes("café\nb\nc".encode())
    assert best(cli("classify", "m.onnx", "orange.png", "--json", "--labels=labels.txt"))[0] == (0, "café")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"none\nr\ng\nb\n", "4 labels.*3 classes"),
        (b"\n\n", "no labels"),
        (b"\xff\xfe\x00\xdc", "UTF-16"),
        (b"a\ncaf\xe9\nc", "line 2 is not in UTF-8"),
        (b"a\nb\n\xe9t\xe9", "line 3 is not in UTF-8"),
    ],
)
def test_bad_labels(cli, folder, content, message):
    (folder / "labels.txt").write_bytes(content)
    result = cli("classify", "colours.onnx", "orange.png", "orange.png", "--labels=labels.txt", status=1)
    assert re.fullmatch(f"tercel: labels.txt: .*{message}.*\n", result.stderr)


@pytest.mark.parametrize(
    "name", ["12:30 at home.png", "data:a.png", "frame%03d.png", 'a "b"\n{}.jpg', "no extension", "[2024]", "[a,b]"]
)
def test_a_path_is_only_a_path(cli, folder, name):
    (folder / "orange.png").rename(name)
    assert json.loads(cli("classify", "colours.onnx", name, "--json").stdout)["source"] == name


def test_each_bad_picture_is_reported_and_the_rest_go_on(cli, folder):
    noise().save("damaged.png")
    png = (folder / "damaged.png").read_bytes()
    (folder / "damaged.png").write_bytes(png[:500] + bytes(100) + png[600:])
    (folder / "hollow.jpg").write_bytes(b"\xff\xd8\xff\xd9")
    (folder / "empty.png").touch()
    noise().save("half.tif")
    (folder / "half.tif").write_bytes((folder / "half.tif").read_bytes()[:500])
    causes = {
        "missing.png": "No such file",
        "empty.png": "empty",
        "colours.onnx": "not a picture or a video",
        "damaged.png": "damaged",
        "hollow.jpg": "damaged",
        "half.tif": "cut off",
    }
    result = cli("classify", "colours.onnx", *causes, "orange.png", "--json", status=1)
    assert re.fullmatch("".join(f"tercel: {name}: .*{cause}.*\n" for name, cause in causes.items()), result.stderr)
    assert json.loads(result.stdout)["source"] == "orange.png"


UNFIT_MODELS = {
    "no picture": (flatten([1, 10]), [], "NCHW or NHWC"),
    "integers": (flatten([1, 3, 2, 2], "i8"), [], "floating or u8"),
    "size": (flatten([1, 3, 2, 2]), ["--size=4x4"], "does not fit the size 4x4"),
    "grey": (flatten([1, 1, 2, 2]), ["--mean=1,2,3"], "one mean"),
    "metadata": (flatten([1, 3, 2, 2], metadata={"tercel.fit": "loose"}), [], "tercel.fit: .*'loose'"),
    "no scores": (model("(float[1,3,2,2] x) => (float[1,3,2,2] y) { y = Neg(x) }"), [], "a score for each class"),
    "nan": (model("(float[1,3,1,1] x) => (float[1,3,1,1] y) { y = Log(x) }"), ["--preset=imagenet"], "not all numbers"),
}


@pytest.mark.parametrize(("content", "flags", "message"), UNFIT_MODELS.values(), ids=UNFIT_MODELS)
def test_models_that_do_not_fit(cli, folder, content, flags, message):
    (folder / "m.onnx").write_bytes(content)
    assert re.fullmatch(
        f"tercel: m.onnx: .*{message}.*\n", cli("classify", "m.onnx", "orange.png", *flags, status=1).stderr
    )


def test_a_model_with_no_scores_is_refused_once(cli, folder):
    (folder / "m.onnx").write_bytes(UNFIT_MODELS["no scores"][0])
    result = cli("classify", "m.onnx", "orange.png", "orange.png", status=1)
    assert result.stderr == "tercel: m.onnx: expected a score for each class, but output 'y' is f32[1,3,2,2]\n"


def test_real_models(cli, shared):
    models, media = shared / "models", shared / "media"
    flags = ["--fit=stretch", "--resample=linear", "--divisor=1", "--json", "--top=1"]
    assert best(cli("classify", models / "mnist.onnx", media / "mnist_28.png", *flags)) == [(8, None)]

    flags += ["--channel-order=bgr", "--labels", models / "imagenet_labels.txt"]
    result = cli("classify", models / "squeezenet_fp16.onnx", media / "chelsea.png", *flags)
    (cat,) = json.loads(result.stdout)["classes"]
    assert cat == {"class": 285, "label": "n02124075 Egyptian cat", "score": pytest.approx(0.894, abs=0.02)}
