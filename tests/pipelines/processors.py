"""The tensors of Transformers' image processors and timm's transforms, against those that Tercel makes of their files.

Every class that Transformers has is tried with its defaults, and must agree or be refused. The classes that Tercel
implements are then tried with each of many changes to their files.
"""

import json
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import onnx.parser
import timm
import transformers
from PIL import Image
from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES

from bench.harness.report import Table

_MODEL = """<ir_version: 9, opset_import: ["": 19]>
    any_size (float[N,3,H,W] x) => (float[N,3,1,1] y) { y = GlobalAveragePool(x) }"""

# Pillow rounds to whole levels after each axis, with weights in fixed point.
_MAX_LEVELS = 1.01

_IMPLEMENTED = [
    *("Beit", "Bit", "Blip", "ChineseCLIP", "CLIP", "ConditionalDetr", "ConvNext", "DeformableDetr", "DeiT", "Detr"),
    *("EfficientNet", "Levit", "MobileNetV1", "MobileNetV2", "MobileViT", "PoolFormer", "Pvt", "RTDetr", "Segformer"),
    *("Siglip", "ViT", "Yolos"),
]

_CHANGES = [
    {},
    {"size": 288},
    {"size": 400},
    {"size": [300, 340]},
    {"size": 288, "default_to_square": False},
    {"size": 288, "default_to_square": True},
    {"size": 288, "max_size": 400},
    {"size": {"shortest_edge": 288}},
    {"size": {"shortest_edge": 288}, "max_size": 400},
    {"size": {"shortest_edge": 288, "longest_edge": 400}},
    {"size": {"shortest_edge": 400, "longest_edge": 288}},
    {"size": {"height": 300, "width": 340}},
    {"size": {"max_height": 300, "max_width": 340}},
    {"size": 288, "use_square_size": True},
    {"size": 288, "crop_pct": 0.8},
    {"size": 288, "crop_pct": 1.2},
    {"size": 288, "do_center_crop": False},
    {"size": 288, "crop_size": 200},
    {"size": 288, "crop_size": 201, "do_center_crop": True},
    {"size": 288, "crop_size": 320, "do_center_crop": True},
    {"size": 288, "crop_size": {"height": 200, "width": 250}, "do_center_crop": True},
    {"size": {"height": 300, "width": 400}, "crop_size": {"height": 150, "width": 200}, "do_center_crop": True},
    {"do_resize": False},
    {"do_resize": False, "do_center_crop": False},
    {"size": 288, "do_pad": True},
    {"size": 288, "do_pad": True, "pad_size": {"height": 1400, "width": 1400}},
    {"size": 288, "size_divisor": 7},
    *({"size": 288, "resample": number} for number in range(6)),
    {"size": 288, "do_rescale": False},
    {"size": 288, "rescale_factor": 1 / 127.5, "rescale_offset": True},
    {"size": 288, "rescale_offset": True, "do_normalize": False, "include_top": False},
    {"size": 288, "do_normalize": False},
    {"size": 288, "do_normalize": True, "image_mean": [0.1, 0.2, 0.3], "image_std": [0.4, 0.5, 0.6]},
    {"size": 288, "do_flip_channel_order": False},
    {"size": 288, "do_flip_channel_order": True},
    {"size": 288, "do_flip_channels": True},
]


def _resize_across_first(image, size, resample=None, *, _resize=Image.Image.resize, **_):
    """In Pillow 12's order, which is Tercel's. Pillow 13 chooses an order by the sizes; see docs/frames.md."""
    return _resize(_resize(image, (size[0], image.height), resample), size, resample)


def _tensor_of_transformers(folder):
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    return lambda picture: np.asarray(processor(picture, return_tensors="np").pixel_values)


def _tensor_of_timm(config):
    transform = timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=config))
    return lambda picture: transform(picture).numpy()[None]


def _difference(files, reference, pictures):
    """In levels of a pixel. None if Tercel refuses the files, and NaN if only the reference does."""
    import tercel

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        onnx.save(onnx.parser.parse_model(_MODEL), Path(folder, "model.onnx"))
        for name, content in files.items():
            Path(folder, name).write_text(json.dumps(content))
        try:
            prepare = tercel.Classifier(folder).recipe.preprocess
        except tercel.Error as error:
            if "does not implement" not in str(error):
                raise
            return None
        try:
            expected = list(map(reference(folder), pictures))
        except (ValueError, TypeError):
            return np.nan
    level = 1 / (prepare.divisor * np.reshape(prepare.std, (-1, 1, 1)))
    pairs = zip((prepare(np.asarray(picture)) for picture in pictures), expected, strict=True)
    return max(
        np.abs((ours - theirs) / level).max() if ours.shape == theirs.shape else np.inf for ours, theirs in pairs
    )


def _of_class(name, changes, pictures):
    file = changes | {"image_processor_type": f"{name}ImageProcessor"}
    return _difference({"preprocessor_config.json": file}, _tensor_of_transformers, pictures)


def _of_saved_defaults(name, pictures):
    saved = json.loads(getattr(transformers, f"{name}ImageProcessorPil")().to_json_string())
    return _of_class(name, saved, pictures)


def _of_model_type(model_type, pictures):
    """For a file that names no class, the model's type decides."""
    file = {"size": 288}
    kind = getattr(transformers, IMAGE_PROCESSOR_MAPPING_NAMES[model_type].get("pil") or "", None)
    files = {"config.json": {"model_type": model_type}, "preprocessor_config.json": file}
    return _difference(files, lambda _: lambda picture: np.asarray(kind(**file)(picture).pixel_values), pictures)


def _of_timm(config, pictures):
    return _difference({"config.json": {"pretrained_cfg": config}}, lambda _: _tensor_of_timm(config), pictures)


def _timm_configs():
    """Each way of resizing that one of timm's pretrained models has, with that model's scaling."""
    configs = {}
    for name in timm.list_pretrained():
        config = timm.get_pretrained_cfg(name).to_dict()
        resizing = {key: config[key] for key in ("input_size", "crop_pct", "crop_mode", "interpolation")}
        if config["input_size"][0] == 3:
            configs.setdefault(str(resizing), resizing | {"mean": config["mean"], "std": config["std"]})
    return [{"num_classes": 3}, *configs.values()]


def _groups(pictures):
    """Yields a name, whether Tercel must take some of the group, and the difference for each file."""
    for name in _IMPLEMENTED:
        square = {"size": [288, 288]} if name == "RTDetr" else {}  # It takes no bare number.
        files = [changes | square if changes.get("size") == 288 else changes for changes in _CHANGES]
        differences = {str(file): _of_class(name, file, pictures) for file in files}
        yield name, True, differences | {"saved defaults": _of_saved_defaults(name, pictures)}
    classes = {name for kinds in IMAGE_PROCESSOR_MAPPING_NAMES.values() for name in kinds.values() if name}
    others = sorted({name.partition("ImageProcessor")[0] for name in classes} - set(_IMPLEMENTED))
    yield "Other classes", False, {name: _of_class(name, {}, pictures) for name in others}
    yield "Model types", True, {name: _of_model_type(name, pictures) for name in IMAGE_PROCESSOR_MAPPING_NAMES}
    yield "timm", True, {str(config): _of_timm(config, pictures) for config in _timm_configs()}


@mock.patch.object(Image.Image, "resize", _resize_across_first)
def compare(read):
    """Prints a table, and each file that gives another tensor. Returns whether there was any."""
    pictures = [Image.fromarray(read("chelsea.png")), Image.fromarray(read("astronaut.png")[:, 100:433])]
    wrong = []
    with Table("Pre-processing", ["Class", "Agree", "Refused", "Not valid", "Differ", "Levels"]) as table:
        for name, is_implemented, differences in _groups(pictures):
            taken = {file: levels for file, levels in differences.items() if levels is not None}
            close = [levels for levels in taken.values() if levels <= _MAX_LEVELS]
            far = [f"{name}: {file}: {levels:.2f} levels" for file, levels in taken.items() if levels > _MAX_LEVELS]
            counts = len(close), len(differences) - len(taken), len(taken) - len(close) - len(far), len(far)
            table.row(name, *map(str, counts), f"{max(close):.2f}" if close else "")
            wrong += far if close or not is_implemented else [f"{name}: no file agrees", *far]
    for line in wrong:
        print(line)
    return bool(wrong)
