"""The small trained detectors of the shared folder, as OpenCV and ONNX Runtime or OpenVINO run them."""

from functools import partial

import av
import cv2
import numpy as np
import onnxruntime

from bench.models.store import shared_file
from tests.pipelines.cases import PICTURES, Case, Found

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_BLAZEFACE_LIMITS = {
    "max_output_boxes": np.array(10),
    "iou_threshold": np.array(0.3, "f4"),
    "score_threshold": np.array(0.5, "f4"),
}


def _engine(path):
    """A function from an HWC image and any other inputs to the outputs by name."""
    if path.suffix == ".xml":
        import openvino

        compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return lambda image: {"rows": compiled(_planar(image))[0]}
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Fused integer kernels round differently from what a quantised file says.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    picture, names = session.get_inputs()[0].name, [port.name for port in session.get_outputs()]
    return lambda image, **more: dict(zip(names, session.run(None, {picture: _planar(image), **more}), strict=True))


def _planar(image):
    return np.ascontiguousarray(image.transpose(2, 0, 1)[None], "f4")


def _resized(picture, *size):
    # OpenCV's quicker bilinear filter is a level off in a tenth of the values, which moves weak scores.
    return cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR_EXACT).astype("f4")


def _cells(rows, columns):
    return np.indices((rows, columns))[::-1].reshape(2, -1).T


def _corners(centres, sizes):
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def _objects(picture, boxes, scores, classes, threshold, iou=1.0, points=None):
    """Boxes and points are fractions of the picture."""
    size = picture.shape[1::-1]
    boxes, classes = boxes.reshape(-1, 2, 2) * size, np.broadcast_to(classes, scores.shape)
    rectangles = np.hstack([boxes[:, 0], boxes[:, 1] - boxes[:, 0]])
    found = []
    for i in cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), threshold, iou):
        found.append(Found(int(classes[i]), "", scores[i], boxes[i].clip(0, size)))
        if points is not None:
            found[-1].keypoints = np.insert(points[i].clip(0, 1) * size, 2, 1, axis=1)
    return found


def _ultraface(run, picture):
    out = run((_resized(picture, 320, 240) - 127) / 128)
    return _objects(picture, out["boxes"][0], out["scores"][0, :, 1], 1, 0.7, 0.3)


def _fastestdet(run, picture):
    (grid,) = run(_resized(picture, 352, 352)[..., ::-1] / 255).values()
    c = grid.reshape(85, -1).T
    boxes = _corners((_cells(22, 22) + np.tanh(c[:, 1:3])) / 22, 1 / (1 + np.exp(-c[:, 3:5])))
    return _objects(picture, boxes, c[:, 0] ** 0.6 * c[:, 5:].max(1) ** 0.4, c[:, 5:].argmax(1), 0.65, 0.45)


def _yunet(run, picture):
    height, width, _ = picture.shape
    padded = np.pad(picture[..., ::-1], [(0, -height % 32), (0, -width % 32), (0, 0)])
    out, levels = run(padded), []
    for stride in 8, 16, 32:
        cls, obj, box, points = (out[f"{name}_{stride}"][0] for name in ["cls", "obj", "bbox", "kps"])
        cells, cell = _cells(padded.shape[0] // stride, padded.shape[1] // stride), stride / np.array([width, height])
        corners = _corners((cells + box[:, :2]) * cell, np.exp(box[:, 2:]) * cell)
        levels.append((corners, np.sqrt(cls * obj)[:, 0], (cells[:, None] + points.reshape(-1, 5, 2)) * cell))
    boxes, scores, points = map(np.concatenate, zip(*levels, strict=True))
    return _objects(picture, boxes, scores, 0, 0.6, 0.3, points)


def _letterboxed(picture, side, fill, share_before):
    """A square BGR image, and a function from its boxes to fractions of the picture."""
    size = np.round(np.array(picture.shape[1::-1]) * side / max(picture.shape[:2])).astype(int)
    x, y = ((side - size) * share_before).astype(int)
    image = np.full((side, side, 3), fill, "f4")
    image[y : y + size[1], x : x + size[0]] = _resized(picture, *size)[..., ::-1]
    return image, lambda boxes: (boxes - [x, y, x, y]) / np.tile(size, 2)


def _of_each_class(picture, boxes, scores, threshold, iou):
    return [each for c, column in enumerate(scores.T) for each in _objects(picture, boxes, column, c, threshold, iou)]


def _pyramid(side):
    """Each cell's corner and stride, in pixels."""
    levels = [np.insert(_cells(side // stride, side // stride), 2, 1, axis=1) * stride for stride in (8, 16, 32)]
    return np.hsplit(np.concatenate(levels), [2])


def _yolox(run, picture):
    image, in_picture = _letterboxed(picture, 416, 114, 0)
    ((rows,),), (corner, stride) = run(image).values(), _pyramid(416)
    boxes = _corners(corner + rows[:, :2] * stride, np.exp(rows[:, 2:4]) * stride)
    best = rows[:, 5:] == rows[:, 5:].max(1, keepdims=True)
    return _of_each_class(picture, in_picture(boxes), rows[:, 4:5] * rows[:, 5:] * best, 0.3, 0.45)


def _nanodet(run, picture):
    image, in_picture = _letterboxed(picture, 320, 0, 0.5)
    out = run((image - (103.53, 116.28, 123.675)) / (57.375, 57.12, 58.395))
    scores, logits = (np.vstack([out[f"{part}_pred_stride_{s}"][0] for s in (8, 16, 32)]) for part in ("cls", "dis"))
    weights, (corner, stride) = np.exp(logits.reshape(-1, 4, 8)), _pyramid(320)
    sides = weights @ np.arange(8) / weights.sum(2) * stride
    boxes = np.tile(corner + stride / 2, 2) + sides * [-1, -1, 1, 1]
    return _of_each_class(picture, in_picture(boxes), scores, 0.36, 0.6)


def _ssd(size, run, picture):
    rows = run(_resized(picture, *size)[..., ::-1])["rows"][0, 0]
    rows = rows[np.logical_and.accumulate(rows[:, 0] >= 0)]
    return _objects(picture, rows[:, 3:], rows[:, 2], rows[:, 1], 0.5)


def _faces_in(rows):
    rows = rows.reshape(-1, 17)
    return rows[:, [1, 0, 3, 2]], rows[:, 16]


def _blazeface(run, picture):
    (rows,) = run(_resized(picture, 128, 128) / 255, **_BLAZEFACE_LIMITS).values()
    return _objects(picture, *_faces_in(rows), 0, 0.5)


def _lines_in(output):
    """The regions of a map of text, each scored by its mean. Specks under three pixels across are left out."""
    chances = output[0, 0]
    _, regions, extents, _ = cv2.connectedComponentsWithStats(np.uint8(chances > 0.3))
    lines = 1 + np.flatnonzero(extents[1:, 2:4].min(1) >= 3)
    starts, sizes = extents[lines, :2], extents[lines, 2:4]
    boxes = np.hstack([starts, starts + sizes]) / np.tile(chances.shape[::-1], 2)
    return boxes, np.array([chances[regions == line].mean() for line in lines])


def _ppocr(run, picture):
    image = _resized(picture, *(side + -side % 32 for side in picture.shape[1::-1]))[..., ::-1]
    (output,) = run((image / 255 - _IMAGENET["mean"]) / _IMAGENET["std"]).values()
    return _objects(picture, *_lines_in(output), 0, 0.6)


def _decoder(boxes_and_scores):
    def decode(seen):
        import tercel

        boxes, scores = boxes_and_scores(seen.outputs[0])
        return map(tercel.Detection, boxes * np.tile([seen.width, seen.height], 2), scores)

    return decode


def _case(model, pipeline, _name, _folder, read, where="models", **settings):
    path = shared_file(f"{where}/{model}")
    run = _engine(path)
    with av.open(shared_file("media/highway.mp4")) as video:
        frame = next(video.decode(video=0))
    sources = [(picture, picture) for picture in map(read, [*PICTURES, "page.png", "plate.png"])]
    sources.append((frame.to_ndarray(format="rgb24"), frame))
    return Case(path, [(source, pipeline(run, rgb)) for rgb, source in sources], settings, 3, 0.02)


# No built-in decoder reads the last two, so they show what a caller's own gets.
_TEXT = {"size": "frame", "stride": 32, "channel_order": "bgr", "score": 0.6, **_IMAGENET}
CASES = {
    "fastestdet": partial(_case, "fastestdet.onnx", _fastestdet),
    "ultraface": partial(_case, "ultraface_rfb_320.onnx", _ultraface),
    "yunet": partial(_case, "yunet_n_dynamic.onnx", _yunet),
    "yunet-int8": partial(_case, "yunet_n_qdq_int8.onnx", _yunet),
    "yolox": partial(_case, "yolox_nano.onnx", _yolox, where="field/models"),
    # At the usual 0.35, a car in the video is on the edge: it scores 0.352 from RGB bytes, and 0.345 from YUV.
    "nanodet": partial(_case, "nanodet_m_320.onnx", _nanodet, where="field/models", score=0.36),
    "ssd-retail": partial(_case, "face-detection-retail-0004.xml", partial(_ssd, (300, 300))),
    "ssd-adas": partial(_case, "face-detection-adas-0001.xml", partial(_ssd, (672, 384))),
    "blazeface": partial(
        _case,
        "blazeface_front_e2e.onnx",
        _blazeface,
        decoder=_decoder(_faces_in),
        preset="0..1",
        inputs=_BLAZEFACE_LIMITS,
    ),
    "ppocr": partial(_case, "ppocr_v3_det_en.onnx", _ppocr, decoder=_decoder(_lines_in), **_TEXT),
}
