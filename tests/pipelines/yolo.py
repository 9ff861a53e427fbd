"""Ultralytics' architectures, exported and then run by its own package, which is AGPL and only run for comparison.

Their weights are random. Such a network magnifies a difference of one level in its input, so each picture has a size
that resizing takes every third pixel of.
"""

import os
import tempfile
from functools import partial

import numpy as np
import torch

from tests.pipelines.cases import Case, Found

_SETTINGS = tempfile.TemporaryDirectory()
_SIDE = 320
_ONNX = {"format": "onnx", "simplify": False, "opset": 17}
_CANDIDATES = slice(20, 60)
_NAMES = ["it's", 'a "b"', "back\\slash", "кошка", "no\xa0break", "a, b: {c}"]


def _package():
    """Imports it with its analytics, its syncing and its installing of packages off."""
    os.environ.update(
        OPENVINO_TELEMETRY_OPTOUT="1",
        YOLO_OFFLINE="1",
        YOLO_AUTOINSTALL="0",
        YOLO_VERBOSE="0",
        YOLO_CONFIG_DIR=_SETTINGS.name,
    )
    import ultralytics

    ultralytics.settings.update(sync=False)
    torch.jit.trace = torch.jit._trace.trace  # Its OpenVINO export needs the name, which PyTorch 2.16 no longer has.
    return ultralytics


@torch.no_grad()
def _enliven(network, picture):
    """Makes the outputs depend on the picture, with scores that neither vanish nor saturate."""
    for layer in network.model[-1].modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear) and layer.bias is not None:
            layer.weight.normal_(0, layer.weight[0].numel() ** -0.5)
            if len(layer.bias) == len(network.names):
                layer.bias.fill_(-2)
            elif isinstance(layer, torch.nn.Linear):
                # At full strength RT-DETR's decoder magnifies rounding, until ONNX Runtime disagrees with itself.
                layer.weight *= 0.3
    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    network.eval()
    for norm in norms:
        norm.train().momentum = 1
        norm.bias.fill_(0.5)
    sample = torch.from_numpy(picture.copy()).permute(2, 0, 1)[None] / 255
    sample = torch.nn.functional.interpolate(sample, (_SIDE, _SIDE))
    sample[..., : _SIDE // 8, :] = 114 / 255
    network(torch.cat([sample, sample.flip(2, 3)]))
    network.eval()


def _export(kind, architecture, checkpoint, picture, options):
    torch.manual_seed(0)
    model = kind(architecture)
    model.model.names = {i: _NAMES[i % len(_NAMES)] + str(i) for i in model.model.names}
    _enliven(model.model, picture)
    model.save(checkpoint)
    kind(checkpoint).export(imgsz=_SIDE, **(options if "format" in options else _ONNX | options))


def _objects(result):
    turned = result.obb is not None
    boxes = result.obb if turned else result.boxes
    # The package leaves RT-DETR's boxes uncut.
    outlines = (
        boxes.xyxyxyxy.numpy() if turned else boxes.xyxy.reshape(-1, 2, 2).numpy().clip(0, result.orig_shape[::-1])
    )
    return [
        Found(
            int(boxes.cls[i]),
            result.names[int(boxes.cls[i])],
            float(boxes.conf[i]),
            outlines[i],
            result.keypoints.data[i].numpy() if result.keypoints is not None else None,
            result.masks.data[i].numpy() > 0 if result.masks is not None else None,
        )
        for i in range(len(boxes))
    ]


def _case(architecture, name, folder, read, **options):
    is_rt_detr = "rtdetr" in architecture
    # An odd margin, but for masks: the package cuts their padding off in whole cells.
    picture = read("highway.jpg")[: 720 if "seg" in architecture else 693, -3 * _SIDE :]
    if is_rt_detr:
        picture = picture[-_SIDE:]
    kind = _package().RTDETR if is_rt_detr else _package().YOLO
    path = folder / (f"{name}_openvino_model" if "format" in options else f"{name}.onnx")
    if not path.exists():
        _export(kind, architecture, folder / f"{name}.pt", picture, options)

    def predict(score):
        return _objects(
            kind(str(path)).predict(picture[..., ::-1].copy(), imgsz=_SIDE, conf=score, retina_masks=True)[0]
        )

    # A threshold in the widest gap between scores, which no rounding crosses.
    scores = np.sort([found.score for found in predict(0.001)])[::-1][_CANDIDATES]
    gap = np.argmin(np.diff(scores))
    score = float(scores[gap : gap + 2].mean())
    return Case(path, [(picture, predict(score))], {"score": score})


_EMBEDDED = {"nms": True, "conf": 0.001}
_FREE = {"nms": False}

CASES = {
    "yolov5u": partial(_case, "yolov5n.yaml"),
    "yolov8": partial(_case, "yolov8n.yaml"),
    "yolo11-dynamic": partial(_case, "yolo11n.yaml", dynamic=True),
    "yolo11-seg": partial(_case, "yolo11n-seg.yaml"),
    "yolo11-pose": partial(_case, "yolo11n-pose.yaml"),
    "yolo11-obb": partial(_case, "yolo11n-obb.yaml"),
    "yolo11-nms": partial(_case, "yolo11n.yaml", **_EMBEDDED),
    "yolov10": partial(_case, "yolov10n.yaml", **_FREE),
    "yolo26": partial(_case, "yolo26n.yaml", **_FREE),
    "yolo26-seg": partial(_case, "yolo26n-seg.yaml", **_FREE),
    "yolo26-pose": partial(_case, "yolo26n-pose.yaml", **_FREE),
    "yolo26-obb": partial(_case, "yolo26n-obb.yaml", **_FREE),
    "rt-detr": partial(_case, "yolov8n-rtdetr.yaml"),
    "yolo11-ir": partial(_case, "yolo11n.yaml", format="openvino"),
    "yolo11-pose-ir": partial(_case, "yolo11n-pose.yaml", format="openvino"),
    "yolo26-seg-ir": partial(_case, "yolo26n-seg.yaml", format="openvino", **_FREE),
    "rt-detr-ir": partial(_case, "yolov8n-rtdetr.yaml", format="openvino"),
}
