"""Models in Hugging Face's form, with their configuration files beside them, as Transformers and timm run them."""

import os
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from transformers.models.rt_detr.modeling_rt_detr import RTDetrObjectDetectionOutput

from bench.models.export import export
from bench.models.recipe import Recipe
from tests.pipelines.cases import PICTURES, Case, Found

_BOTH_FILES = ["config.json", "preprocessor_config.json"]


def _repository(recipe, folder, files):
    path = folder / recipe.architecture.split("/")[-1] / "model.onnx"
    path.parent.mkdir(exist_ok=True)
    if not path.exists():
        export(recipe, path)
    for name in files:
        shutil.copyfile(hf_hub_download(recipe.architecture.removeprefix("hf-hub:"), name), path.parent / name)
    return path


def _optimum(repository, folder):
    """The folder that Optimum writes, as it is. Optimum needs an older Transformers, so it runs by itself."""
    path = folder / f"optimum-{repository.split('/')[-1]}"
    if not (path / "model.onnx").exists():
        command = [sys.executable, "-m", "optimum.exporters.onnx", "--model", repository, path]
        environment = os.environ | {"PYTHONPATH": os.environ["TERCEL_OPTIMUM"]}
        subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
    return path


def _processor(repository):
    return transformers.AutoImageProcessor.from_pretrained(repository, backend="pil")


def _classes(path, picture, logits, names):
    scores, classes = logits[0].softmax(0).topk(3)
    best = [
        Found(i, names(i), score, np.zeros((2, 2))) for i, score in zip(classes.tolist(), scores.tolist(), strict=True)
    ]
    return Case(path, [(picture, best)], {"top": 3}, max_score=0.02, task="classify")


def _objects(processor, network, picture, threshold):
    outputs = network(processor(Image.fromarray(picture), return_tensors="pt").pixel_values)
    (result,) = processor.post_process_object_detection(outputs, threshold, [picture.shape[:2]])
    # Transformers leaves boxes uncut.
    corners = result["boxes"].reshape(-1, 2, 2).numpy().clip(0, picture.shape[1::-1])
    objects = zip(result["labels"].tolist(), result["scores"].tolist(), corners, strict=True)
    return [Found(i, network.config.id2label[i], score, box) for i, score, box in objects]


@torch.no_grad()
def _detr(_, folder, read, *, by_optimum=False):
    repository = "facebook/detr-resnet-50"
    recipe = Recipe("transformers", repository, (1, 3, 160, 160), trained=True, other_shape=(1, 3, 192, 224))
    processor, network = _processor(repository), transformers.DetrForObjectDetection.from_pretrained(repository)
    expected = [(picture, _objects(processor, network, picture, 0.8)) for picture in map(read, PICTURES)]
    path = _optimum(repository, folder) if by_optimum else _repository(recipe, folder, _BOTH_FILES)
    return Case(path, expected, {"score": 0.8}, max_pixels=3, max_score=0.02)


class _RtDetrStandIn(torch.nn.Module):
    """One random layer, with the inputs and outputs of Transformers' RT-DETR."""

    def __init__(self, queries, classes):
        super().__init__()
        self.config = transformers.RTDetrConfig(num_labels=classes, num_queries=queries)
        self.weights = torch.randn(3 * 4 * 4, queries * (classes + 4)) / 4

    def forward(self, pixel_values):
        blocks = torch.nn.functional.avg_pool2d(pixel_values, 160).flatten(1)
        rows = (blocks @ self.weights).reshape(1, self.config.num_queries, -1)
        return RTDetrObjectDetectionOutput(logits=rows[..., 4:], pred_boxes=rows[..., :4].sigmoid())


@torch.no_grad()
def _rt_detr(name, folder, read):
    torch.manual_seed(0)
    processor, network, path = (
        transformers.RTDetrImageProcessorPil(),
        _RtDetrStandIn(20, 5),
        folder / name / "model.onnx",
    )
    processor.save_pretrained(path.parent)
    network.config.save_pretrained(path.parent)
    torch.onnx.export(network, (torch.zeros(1, 3, 640, 640),), path, dynamo=False)
    expected = [(picture, _objects(processor, network, picture, 0.5)) for picture in map(read, PICTURES)]
    return Case(path, expected, {"score": 0.5}, max_pixels=3, max_score=0.02)


@torch.no_grad()
def _vit(_, folder, read):
    repository, picture = "google/vit-base-patch16-224", read("chelsea.png")
    path = _repository(Recipe("transformers", repository, (1, 3, 224, 224), trained=True), folder, _BOTH_FILES)
    network = transformers.ViTForImageClassification.from_pretrained(repository)
    logits = network(**_processor(repository)(Image.fromarray(picture), return_tensors="pt")).logits
    return _classes(path, picture, logits, network.config.id2label.get)


@torch.no_grad()
def _optimum_resnet(_, folder, read):
    repository, picture = "microsoft/resnet-50", read("chelsea.png")
    network = transformers.ResNetForImageClassification.from_pretrained(repository)
    logits = network(**_processor(repository)(Image.fromarray(picture), return_tensors="pt")).logits
    return _classes(_optimum(repository, folder), picture, logits, network.config.id2label.get)


@torch.no_grad()
def _timm(_, folder, read):
    repository, picture = "hf-hub:timm/resnet18.a1_in1k", read("chelsea.png")
    path = _repository(Recipe("timm", repository, (1, 3, 224, 224), trained=True), folder, ["config.json"])
    network = timm.create_model(repository, pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return _classes(path, picture, network(prepare(Image.fromarray(picture))[None]), lambda _: "")


CASES = {
    "detr": _detr,
    "detr-sigmoid": _rt_detr,
    "vit": _vit,
    "timm-resnet18": _timm,
    "optimum-detr": partial(_detr, by_optimum=True),
    "optimum-resnet50": _optimum_resnet,
}
