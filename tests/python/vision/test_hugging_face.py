"""The tensors that Hugging Face's files ask for. tests/pipelines compares many more with the libraries' own."""

import json
from pathlib import Path

import numpy as np
import pytest
import tercel
from numpy.testing import assert_allclose
from PIL import Image

from support.text_models import model
from support.toy_tasks import NEGATIVE

PICTURE = Image.fromarray(np.random.default_rng(0).integers(60, 196, (60, 90, 3), "u1"))
LINEAR, CUBIC = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC


@pytest.fixture(autouse=True)
def _model_in_the_working_folder(folder):
    Path("m.onnx").write_bytes(model("(float[N,3,H,W] x) => (float[N,3,1,1] y) { y = GlobalAveragePool(x) }"))


def write(name, keys):
    if name == "timm":
        Path("config.json").write_text(json.dumps({"pretrained_cfg": keys}))
    else:
        Path("preprocessor_config.json").write_text(
            json.dumps(keys | {"image_processor_type": f"{name}ImageProcessor"})
        )


def imagenet(x):
    return (x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


def signed(x):
    return x / 127.5 - 1


# A class and its file; the size that the picture gets, with which filter; the box that is kept; and the scaling.
TENSORS = {
    "ViT ignores a crop that is off": ("ViT", {"size": 32, "crop_size": 20}, (32, 32), LINEAR, None, signed),
    "ViT ignores crop_pct": ("ViT", {"size": {"shortest_edge": 30}, "crop_pct": 0.5}, (45, 30), LINEAR, None, signed),
    "BEiT": ("Beit", {"size": [20, 40]}, (40, 20), CUBIC, None, signed),
    "MobileViT": (
        "MobileViT",
        {"size": 36, "crop_size": 32, "do_flip_channels": True, "do_normalize": True, "image_mean": 1, "image_std": 1},
        (54, 36),
        CUBIC,
        (11, 2, 43, 34),
        lambda x: x[..., ::-1] / 255,
    ),
    "EfficientNet": ("EfficientNet", {"size": 32}, (32, 32), CUBIC, None, lambda x: signed(x) / 0.5),
    "EfficientNet with an offset": (
        "EfficientNet",
        {"size": 32, "rescale_offset": True, "rescale_factor": 1 / 127.5, "image_std": [0.5, 1, 2]},
        (32, 32),
        CUBIC,
        None,
        lambda x: (signed(x) - 0.5) / [0.25, 1, 4],
    ),
    "LeViT": ("Levit", {"size": 28, "crop_size": 28}, (48, 32), CUBIC, (10, 2, 38, 30), imagenet),
    "PoolFormer": ("PoolFormer", {"size": 27, "crop_size": 27}, (45, 30), CUBIC, (9, 1, 36, 28), imagenet),
    "SegFormer never crops": (
        "Segformer",
        {"size": 32, "crop_size": 8, "do_center_crop": True},
        (32, 32),
        LINEAR,
        None,
        imagenet,
    ),
    "YOLOS": ("Yolos", {"size": 50}, (64, 48), LINEAR, None, imagenet),
    "timm's defaults": ("timm", {"input_size": [3, 28, 28]}, (48, 32), CUBIC, (10, 2, 38, 30), imagenet),
    "timm's squash": (
        "timm",
        {"input_size": [3, 10, 20], "crop_mode": "squash", "crop_pct": 0.5, "mean": [0.5] * 3, "std": [0.5] * 3},
        (40, 20),
        CUBIC,
        (10, 5, 30, 15),
        signed,
    ),
}


@pytest.mark.parametrize(("name", "keys", "size", "resample", "box", "scale"), TENSORS.values(), ids=TENSORS)
def test_the_tensor(name, keys, size, resample, box, scale):
    write(name, keys)
    recipe = tercel.Classifier("m.onnx").recipe
    expected = scale(np.asarray(PICTURE.resize(size, resample).crop(box), float))
    level = np.abs(scale(np.ones(3)) - scale(np.zeros(3))).max()
    assert_allclose(recipe.preprocess(np.asarray(PICTURE))[0].transpose(1, 2, 0), expected, atol=1.01 * level)
    sources = {recipe.settings[name][1] for name in ("size", "fit", "resample", "channel-order", "divisor")}
    assert sources <= {"config.json", "preprocessor_config.json"}


SCALING, FIT, FILTER = {"divisor": 255}, {"fit": "crop"}, {"resample": "area"}
REFUSALS = [
    ("Perceiver", {"size": 32}, "the pre-processing of 'PerceiverImageProcessor'", SCALING),
    ("ViT", {"do_thumbnail": True}, "the key 'do_thumbnail'", SCALING),
    ("ViT", {"auto_map": {"AutoImageProcessor": "own.Class"}}, "the key 'auto_map'", SCALING),
    ("CLIP", {"use_square_size": True}, "the key 'use_square_size'", SCALING),
    ("MobileViT", {}, "a crop of 256x256 after resizing to a short side of 224", FIT),
    ("CLIP", {"crop_size": {"height": 100, "width": 200}}, "a crop of 200x100", FIT),
    ("CLIP", {"do_resize": False}, "a crop without resizing", FIT),
    ("ConvNext", {"size": 224, "crop_pct": 1.1}, "a crop of 224x224", FIT),
    ("Detr", {"pad_size": {"height": 1333, "width": 1333}}, "padding to a pad_size", FIT),
    ("RTDetr", {"size": {"max_height": 64, "max_width": 64}}, "resizing to .*max_height", FIT),
    ("ViT", {"resample": 4}, "the resampling filter 4", FILTER),
    ("timm", {"crop_pct": 1.15}, "a crop_pct of 1.15", FIT),
    ("timm", {"crop_mode": "border"}, "the crop_mode 'border'", FIT),
    ("timm", {"input_size": [3, 32, 64]}, "a centre crop that is not square", FIT),
    ("timm", {"interpolation": "box"}, "the interpolation 'box'", FILTER),
]


@pytest.mark.parametrize(("name", "keys", "what", "remedy"), REFUSALS)
def test_what_is_not_implemented_is_refused_with_advice_that_works(name, keys, what, remedy):
    write(name, keys)
    ((setting, value),) = remedy.items()
    with pytest.raises(tercel.Error, match=rf"^m.onnx: \w*config.json asks for {what}.* set .*{setting}"):
        tercel.Classifier("m.onnx", top=1)
    assert tercel.Classifier("m.onnx", **remedy).recipe.settings[setting] == (str(value), "caller")
    Path("m.tercel.json").write_text(json.dumps(remedy))
    assert len(tercel.Classifier("m.onnx")(PICTURE)) == 3


def test_one_message_has_all_that_must_be_set():
    write("timm", {"crop_mode": "border", "interpolation": "box"})
    with pytest.raises(tercel.Error, match=r"set fit\. Also, .* set resample$"):
        tercel.Classifier("m.onnx", **SCALING)


def test_a_model_type_that_is_not_known_is_refused():
    Path("config.json").write_text('{"model_type": "perceiver"}')
    Path("preprocessor_config.json").write_text('{"size": {"height": 8, "width": 8}, "do_rescale": true}')
    with pytest.raises(tercel.Error, match="the pre-processing of 'perceiver'"):
        tercel.Classifier("m.onnx")


def test_a_filter_is_not_asked_for_a_fit():
    Path("m.onnx").write_bytes(NEGATIVE)
    write("Swin2SR", {"pad_size": 4})
    assert tercel.Filter("m.onnx").recipe.settings["stride"] == ("4", "preprocessor_config.json")
