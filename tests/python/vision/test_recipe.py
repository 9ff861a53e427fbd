"""Where a task's settings and labels come from."""

import json
from pathlib import Path

import numpy as np
import pytest
import tercel
from numpy.testing import assert_allclose
from PIL import Image

from support.text_models import flatten, model

ORANGE = np.full((4, 4, 3), (200, 100, 0), "u1")
ANY_SIZE = "(float[N,3,H,W] x) => (float[N,3,1,1] y) { y = GlobalAveragePool(x) }"


@pytest.fixture(autouse=True)
def _model_in_the_working_folder(folder):
    Path("m.onnx").write_bytes(model(ANY_SIZE))


def write(name, content):
    Path(name).write_text(json.dumps(content))


def values(task, *names):
    return [task.recipe.settings.get(name, [None])[0] for name in names]


def test_each_source_outranks_the_next():
    metadata = {"names": "['r', 'g', 'b']", "stride": "32", "task": "classify", "imgsz": "[8, 16]"}
    Path("m.onnx").write_bytes(model(ANY_SIZE, metadata | {"tercel.fit": "pad", "tercel.top": "1", "tercel.std": "9"}))
    write("m.tercel.json", {"top": 2, "std": 8})
    write("config.json", {"pretrained_cfg": {"input_size": [3, 9, 9], "mean": [0, 0.5, 1], "crop_pct": 0.9}})
    recipe = tercel.Classifier("m.onnx", std=7).recipe
    assert recipe.settings == {
        "std": ("7", "caller"),
        "top": ("2", "m.tercel.json"),
        "fit": ("pad", "metadata tercel.fit"),
        "size": ("16x8", "metadata imgsz"),
        "resample": ("pillow-bilinear", "metadata task"),
        "channel-order": ("rgb", "metadata task"),
        "divisor": ("255", "metadata task"),
        "labels": ("3", "metadata names"),
        "mean": ("0,0.5,1", "config.json"),
        "crop-fraction": ("0.9", "config.json"),
        "activation": ("auto", "default"),
    }


@pytest.mark.parametrize(
    "content",
    [
        b'{"size": [2, 1], "divisor": 100, "channel_order": "bgr", "labels": ["b", "g", "r\\u00f6t"]}',
        b'\xef\xbb\xbf{"size": "2x1",\r\n// note\r\n"divisor": "1e2", "channel-order": "bgr", "mean": null,\r\n'
        b'"labels": {"2": "r\xc3\xb6t", "0": "b"}}\r\n\r\n',
        b'{"size": "2x1", "divisor": 100.0, "channel-order": "bgr", "labels": "names.txt"}',
        '{"size": "2x1", "divisor": 100, "channel-order": "bgr", "labels": ["b", "g", "röt"]}\r\n'.encode("utf-16"),
    ],
)
def test_recipe_files_as_people_save_them(content):
    Path("a b").mkdir()
    Path("m.onnx").rename("a b/m.v2.onnx")
    Path("a b/m.v2.tercel.json").write_bytes(content)
    Path("a b/names.txt").write_bytes(b"\xef\xbb\xbfb\r\ng \r\nr\xc3\xb6t\r\n\r\n")
    classify = tercel.Classifier("a b/m.v2.onnx", activation="none")
    assert classify(ORANGE)[0] == tercel.Prediction(2, 2, "röt")
    assert values(classify, "size") == ["2x1"]


BAD_FILES = {
    "cut off": ("m.tercel.json", b'{"fit": "cr', "parse error at line 1"),
    "misspelt": ("m.tercel.json", b'{"maen": 1}', "'maen': there is no such setting; .* mean,"),
    "value": ("m.tercel.json", b'{"std": [1, 2]}', "'std': expected one number, or three"),
    "type": ("m.tercel.json", b'{"fit": true}', "'fit': expected text.* got boolean"),
    "twice": ("m.tercel.json", b'{"top": 1, "top": 2}', "'top' is given twice"),
    "list": ("m.tercel.json", b"[1]", "expected a JSON object, got array"),
    "wide": ("m.tercel.json", "{}".encode("utf-16-le"), "UTF-16 with a byte order mark"),
    "deep": ("m.tercel.json", b'{"mean":' + b"[" * 100_000, "nested"),
    "no labels": ("m.tercel.json", b'{"labels": "none.txt"}', "none.txt: cannot open: No such file"),
    "far class": ("config.json", b'{"id2label": {"99999999999": "a"}}', "id2label: expected a class's number"),
    "wide config": ("config.json", '{"id2label": {}}'.encode("utf-16")[:-1], "UTF-16 text is cut off"),
    "processor": ("preprocessor_config.json", b'{"do_resize": "yes"}', "boolean"),
}


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_named(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(tercel.Error, match=f"^{name}: .*{message}"):
        tercel.Classifier("m.onnx")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_labels_in_any_script_at_any_path(encoding):
    labels = ["猫 🐈", "قطة", 'кошка "{0}" %s']
    folder = Path("été 12:30 日本")
    folder.mkdir()
    Path("m.onnx").rename(folder / "modèle.onnx")
    (folder / "modèle.tercel.json").write_text(
        '{"labels": "étiquettes: 1.txt", "size": 2, "preset": "0..1"}', encoding="utf-8"
    )
    (folder / "étiquettes: 1.txt").write_bytes(("\ufeff" + "\r\n".join([*labels, "", ""])).encode(encoding))
    assert tercel.Classifier(folder / "modèle.onnx").recipe.labels == labels


def test_another_programs_config_is_left_alone():
    Path("config.json").write_text("{port: 8080,}")
    assert values(tercel.Classifier("m.onnx", preset="0..1"), "fit") == ["crop"]


def test_wrong_settings_are_refused():
    with pytest.raises(tercel.Error, match=r"^setting 'fit': expected letterbox, .* or stretch, got 'a\\x0ab'"):
        tercel.Classifier("m.onnx", fit="a\nb")
    with pytest.raises(tercel.Error, match="'iou' has no bearing on the task classify"):
        tercel.Classifier("m.onnx", iou=0.5)


def test_ultralytics_names_are_python_literals():
    names = {2: "it's \"x\" \\ {a: b}, 'c'", 0: "кошка\xa0\u200b\U000e0001\t", 1: "o'clock"}
    Path("m.onnx").write_bytes(model(ANY_SIZE, {"names": str(names), "stride": "32"}))
    assert tercel.Classifier("m.onnx", preset="0..1").recipe.labels == [names[0], names[1], names[2]]
    for end in range(1, len(str(names)), 3):
        with pytest.raises(tercel.Error, match="metadata names: "):
            tercel.Classifier(model(ANY_SIZE, {"names": str(names)[:end], "stride": "32"}))


CROP = ["crop", "center-floor"]
PROCESSORS = {
    "vit": ({"size": 32}, ["32x32", None, "stretch", None, "pillow-bilinear", "0.5"]),
    "clip": ({"size": 32, "crop_size": 24, "image_mean": 0}, ["24x24", "0.75", *CROP, "pillow-bicubic", "0"]),
    "resnet": ({"size": 224, "crop_pct": 0.9, "resample": 2}, ["224x224", "0.9", *CROP, "pillow-bilinear", "0.5"]),
    "convnext": (
        {"size": {"shortest_edge": 384}},
        ["384x384", "1", "stretch", "center-floor", "pillow-bicubic", "0.5"],
    ),
    "detr": (
        {"size": 60, "max_size": 90, "do_normalize": False},
        ["90x60", None, "short-side", None, "pillow-bilinear", None],
    ),
    "other": (
        {"image_processor_type": "RTDetrImageProcessorFast", "size": {"height": 8, "width": 16}, "image_mean": 1},
        ["16x8", None, "stretch", None, "pillow-bilinear", None],
    ),
}


@pytest.mark.parametrize("model_type", PROCESSORS)
def test_a_processors_class_fills_in_its_file(model_type):
    write("config.json", {"model_type": model_type, "problem_type": None})
    write("preprocessor_config.json", PROCESSORS[model_type][0])
    classify = tercel.Classifier("m.onnx")
    assert values(classify, "size", "crop-fraction", "fit", "anchor", "resample", "mean") == PROCESSORS[model_type][1]


def test_a_hub_repository_gives_the_tensor_and_the_labels():
    Path("onnx").mkdir()
    Path("onnx/model.onnx").write_bytes(flatten([1, 3, 2, 2]))
    write(
        "config.json", {"id2label": {str(i): f"c{i}" for i in range(12)}, "problem_type": "multi_label_classification"}
    )
    write("preprocessor_config.json", {"size": {"height": 2, "width": 2}, "do_rescale": False})
    processor = {"size": {"shortest_edge": 5}, "crop_size": {"height": 2, "width": 2}, "resample": 3}
    write("processor_config.json", {"image_processor": processor | {"image_mean": 0.5, "image_std": 0.25}})
    picture = Image.fromarray(np.random.default_rng(1).integers(0, 256, (10, 18, 3), "u1"))
    pixels = np.asarray(picture.resize((9, 5), Image.Resampling.BICUBIC))[1:3, 3:5].transpose(2, 0, 1).ravel()
    scores = {each.label: each.score for each in tercel.Classifier("onnx/model.onnx", top=12)(picture)}
    assert_allclose([scores[f"c{i}"] for i in range(12)], 1 / (1 + np.exp(2 - pixels / 255 * 4)), atol=0.004)


def test_a_fixed_input_outranks_a_foreign_size():
    Path("m.onnx").write_bytes(flatten([1, 3, 2, 4]))
    write("preprocessor_config.json", {"image_processor_type": "DetrImageProcessor"})
    assert values(tercel.Classifier("m.onnx"), "size", "fit") == ["4x2", "stretch"]
    write("m.tercel.json", {"size": 8})
    with pytest.raises(tercel.Error, match=r"^m.onnx: input 'x' is f32\[1,3,2,4\], which does not fit the size 8"):
        tercel.Classifier("m.onnx")


@pytest.mark.parametrize("batch", [1, 3, "N"])
def test_any_batch_gives_each_picture_its_own_result(batch):
    classify = tercel.Classifier(flatten([batch, 3, 1, 1]), divisor=1, activation="none", top=1)
    pictures = [np.full((2, 2, 3), (0, i, 0), "u1") for i in range(1, 21)]
    assert classify(pictures) == [[tercel.Prediction(1, i)] for i in range(1, 21)]
