"""Trained ONNX models: each agrees with ONNX Runtime, and gives the values that the README beside it records."""

import math

import numpy as np
import onnx
import pytest
import tercel

from support.onnx_oracle import assert_close, session
from support.real_models import PIXELS, SCORE, bgr, nchw, resize


@pytest.fixture
def open_model(shared):
    """Gives a function from inputs to outputs, which checks every run against ONNX Runtime unless told not to."""

    def open_model(name, tolerance=1e-3, rewrite=lambda model: model):
        path = shared / "models" / f"{name}.onnx"
        ours, theirs = tercel.Model(path), session(rewrite(onnx.load(path)))

        def run(*arrays):
            feed = {port.name: np.asarray(array, port.dtype) for port, array in zip(ours.inputs, arrays, strict=True)}
            outputs = ours.run(feed)
            if tolerance is not None:
                for (name, got), expected in zip(outputs.items(), theirs.run(None, feed), strict=True):
                    assert_close(got, expected, tolerance, name)
            return outputs if len(outputs) > 1 else outputs.popitem()[1]

        return run

    return open_model


def imagenet(image):
    return (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


def size_of(image):
    return np.array(image.shape[1::-1])


def corners(centres, sizes):
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=-1)


def cells(columns, rows):
    return np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1).reshape(-1, 2)


def suppress(boxes, scores, least_score, most_overlap):
    def overlap(a, b):
        both = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
        return both / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - both)

    kept = []
    for index in np.argsort(-scores)[: (scores > least_score).sum()]:
        if all(overlap(boxes[index], boxes[other]) <= most_overlap for other in kept):
            kept.append(index)
    return kept


def assert_found(scores, boxes, expected):
    """`expected` has a score and four coordinates for each box."""
    np.testing.assert_allclose(scores, [row[0] for row in expected], rtol=0, atol=SCORE)
    np.testing.assert_allclose(boxes, [row[1:] for row in expected], rtol=0, atol=PIXELS)


def test_mnist(open_model, picture):
    [logits] = open_model("mnist")(nchw(picture("mnist_28.png")[..., :1]))
    assert np.argsort(-logits)[:2].tolist() == [8, 3]
    assert logits[[8, 3]] == pytest.approx([6080.63, 356.65], abs=0.1)


@pytest.mark.parametrize(("name", "classes"), [("chelsea.png", {285: 0.894, 281: 0.087}), ("coffee.png", {967: 1})])
def test_squeezenet(open_model, picture, name, classes):
    scores = open_model("squeezenet_fp16", tolerance=1e-2)(nchw(bgr(resize(picture(name), 224, 224)))).ravel()
    assert {label: float(scores[label]) for label in np.argsort(-scores)[: len(classes)]} == pytest.approx(
        classes, abs=SCORE
    )


@pytest.mark.parametrize(
    ("name", "face"), [("astronaut.png", (1, 179, 63, 269, 173)), ("street_480x270.png", (0.997, 104, 55, 146, 112))]
)
def test_ultraface(open_model, picture, name, face):
    image = picture(name)
    outputs = open_model("ultraface_rfb_320")(nchw((resize(image, 320, 240) - 127) / 128))
    scores, boxes = outputs["scores"][0, :, 1], outputs["boxes"][0] * np.tile(size_of(image), 2)
    kept = suppress(boxes, scores, 0.7, 0.3)
    assert_found(scores[kept], boxes[kept], [face])


def find_faces(yunet, image):
    padded = np.pad(bgr(image), [(0, -image.shape[0] % 32), (0, -image.shape[1] % 32), (0, 0)])
    outputs = yunet(nchw(padded))
    levels = []
    for stride in 8, 16, 32:
        label, presence, box, points = (outputs[f"{name}_{stride}"][0] for name in ["cls", "obj", "bbox", "kps"])
        grid = cells(*size_of(padded) // stride)
        boxes = corners(grid + box[:, :2], np.exp(box[:, 2:])) * stride
        levels.append((np.sqrt(label * presence)[:, 0], boxes, (points[:, :4] + np.tile(grid, 2)) * stride))
    scores, boxes, eyes = map(np.concatenate, zip(*levels, strict=True))
    kept = suppress(boxes, scores, 0.6, 0.3)
    return scores[kept], boxes[kept], eyes[kept]


def spell_out_sigmoids(model):
    """ONNX Runtime's own Sigmoid is only good to 1e-7, which is too coarse for an output that stays below 1e-4."""
    graph = model.graph
    graph.initializer.append(onnx.numpy_helper.from_array(np.float32(1), "one"))
    for node in [node for node in graph.node if node.op_type == "Sigmoid"]:
        [x], [y] = node.input, node.output
        graph.node.remove(node)
        steps = [("Neg", [x], f"{y}.1"), ("Exp", [f"{y}.1"], f"{y}.2"), ("Add", [f"{y}.2", "one"], f"{y}.3")]
        for operator, inputs, output in [*steps, ("Reciprocal", [f"{y}.3"], y)]:
            graph.node.append(onnx.helper.make_node(operator, inputs, [output]))
    return model


def test_yunet_at_two_sizes(open_model, picture):
    yunet = open_model("yunet_n_dynamic", rewrite=spell_out_sigmoids)
    scores, boxes, eyes = find_faces(yunet, picture("astronaut.png"))
    assert_found(scores, boxes, [(0.936, 178, 65, 269, 176)])
    np.testing.assert_allclose(eyes, [(203, 104, 248, 104)], rtol=0, atol=PIXELS)
    scores, boxes, _ = find_faces(yunet, picture("street_480x270.png"))
    assert_found(scores, boxes, [(0.940, 105, 56, 146, 114)])


def test_quantised_yunet(open_model, picture):
    # One code that rounds the other way changes all that follow, so only the result is compared.
    scores, boxes, _ = find_faces(open_model("yunet_n_qdq_int8", tolerance=None), picture("astronaut.png"))
    assert_found(scores, boxes, [(0.938, 180, 67, 270, 177)])


@pytest.mark.parametrize(
    ("name", "label", "objects"),
    [
        ("highway.jpg", "car", [(0.863, 1035, 404, 1278, 511), (0.818, 828, 416, 938, 494)]),
        ("street_480x270.png", "person", [(0.924, 44, 32, 215, 282)]),
    ],
)
def test_fastestdet(shared, open_model, picture, name, label, objects):
    image = picture(name)
    rows = open_model("fastestdet")(nchw(bgr(resize(image, 352, 352)) / 255)).reshape(85, -1).T
    scores = rows[:, 0] ** 0.6 * rows[:, 5:].max(axis=1) ** 0.4
    boxes = corners((cells(22, 22) + np.tanh(rows[:, 1:3])) / 22, 1 / (1 + np.exp(-rows[:, 3:5])))
    kept = suppress(boxes, scores, 0.65, 0.45)
    assert_found(scores[kept], boxes[kept] * np.tile(size_of(image), 2), objects)
    labels = (shared / "models" / "coco_labels.txt").read_text().splitlines()
    assert {labels[row[5:].argmax()] for row in rows[kept]} == {label}


def test_espcn(open_model, picture):
    luma = picture("astronaut.png")[:224, 144:368] @ [0.299, 0.587, 0.114] / 255
    [[large]] = open_model("espcn_x3")(luma[None, None])
    assert [large.mean(), large[336, 336], large[100, 500]] == pytest.approx([0.5998, 0.6940, 0.7664], abs=1e-3)


def test_espcn_refuses_a_size_that_it_would_scramble(shared):
    path = shared / "models" / "espcn_x3.onnx"
    assert tercel.Model(path, shapes={"input": [2, 1, 224, 224]}).outputs[0].shape == (2, 1, 672, 672)
    with pytest.raises(tercel.Error, match=r"espcn_x3.onnx: node '.+' \(Reshape\) has the model's own size built in"):
        tercel.Model(path, shapes={"input": [1, 1, 448, 448]})


def test_selfie_segmentation(open_model, picture):
    image = resize(picture("street_480x270.png"), 256, 144) / 255
    mask = open_model("selfie_segmentation_landscape")(image[None])[0, ..., 0]
    found = [mask.mean(), (mask > 0.5).mean(), mask[90, 68], mask[70, 200]]
    assert found == pytest.approx([0.2051, 0.205, 1, 0], abs=1e-3)


def test_blazeface(open_model, picture):
    blazeface = open_model("blazeface_front_e2e")
    image = nchw(resize(picture("astronaut.png"), 128, 128) / 255)
    for _ in range(2):
        rows = blazeface(image, 10, 0.3, 0.5)
        assert_found(rows[:, 16], rows[:, [1, 0, 3, 2]] * 512, [(0.883, 179, 79, 272, 172)])
        assert blazeface(image * 0, 10, 0.3, 0.5).shape == (0, 17)


def regions(mask):
    """The bounds of each 8-connected region, from the top down."""
    left = {(x, y) for y, x in np.argwhere(mask).tolist()}
    bounds = []
    while left:
        region = [left.pop()]
        for x, y in region:
            near = left & {(x + dx, y + dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1)}
            left -= near
            region.extend(near)
        bounds.append((*np.min(region, axis=0), *np.max(region, axis=0)))
    return sorted(bounds, key=lambda bound: bound[1])


def test_ppocr_finds_text(open_model, picture):
    detector = open_model("ppocr_v3_det_en")
    [[page]] = detector(nchw(imagenet(bgr(resize(picture("page.png"), 384, 192)))))
    assert page.mean() == pytest.approx(0.1660, abs=1e-3)
    lines = regions(page > 0.3)
    assert len(lines) == 7
    np.testing.assert_allclose(lines[0], (13, 17, 287, 27), rtol=0, atol=PIXELS)
    [[street]] = detector(nchw(imagenet(bgr(resize(picture("street_480x270.png"), 480, 288)))))
    np.testing.assert_allclose(regions(street > 0.3), [(350, 119, 407, 132), (356, 147, 396, 161)], rtol=0, atol=PIXELS)


def line_of_text(picture, width, height):
    return nchw(resize(picture("page.png")[8:36, :300], width, height) / 127.5 - 1)


def test_ppocr_tells_which_way_up(open_model, picture):
    line = line_of_text(picture, 192, 48)
    scores = open_model("ppocr_v2_cls")(np.concatenate([line, line[..., ::-1, ::-1]]))
    np.testing.assert_allclose(scores, [[1, 0], [0.004, 0.996]], rtol=0, atol=1e-3)


def test_ppocr_reads_a_line(shared, open_model, picture):
    alphabet = ["", *(shared / "models" / "ppocr_v2_rec_en.chars.txt").read_text().splitlines(), " "]
    [steps] = open_model("ppocr_v2_rec_en")(line_of_text(picture, 343, 32))
    best = steps.argmax(axis=1)
    kept = (np.diff(best, prepend=0) != 0) & (best != 0)
    assert len(steps) == 86
    assert "".join(alphabet[label] for label in best[kept]) == "Region-based segmentation"
    assert steps.max(axis=1)[kept].mean() == pytest.approx(0.999, abs=1e-3)


def test_silero_carries_its_state(open_model):
    vad = open_model("silero_vad_16k_op15")
    state = np.zeros((2, 1, 128))
    assert vad(np.zeros((1, 576)), state, 16000)["output"].item() == pytest.approx(0.001670, abs=1e-5)
    tone = np.concatenate([np.zeros(64), 0.5 * np.sin(2 * np.pi * 220 * np.arange(3 * 512) / 16000)])
    for start, expected in (0, 0.1233), (512, 0.1325), (1024, 0.0540):
        speech, state = vad(tone[None, start : start + 576], state, 16000).values()
        assert speech.item() == pytest.approx(expected, abs=1e-3)


def test_vittrack(open_model, picture):
    def square(box, scale, size):
        (x0, y0, x1, y1), margin = box, 512
        side = math.ceil(scale * math.sqrt((x1 - x0) * (y1 - y0)))
        left, top = (x0 + x1 - side) // 2, (y0 + y1 - side) // 2
        padded = np.pad(picture("astronaut.png"), [(margin, margin), (margin, margin), (0, 0)])
        crop = padded[margin + top :, margin + left :][:side, :side]
        return nchw(imagenet(resize(crop, size, size))), (left, top), side

    template, _, _ = square((178, 65, 269, 176), 2, 128)
    search, origin, side = square((198, 75, 289, 186), 4, 256)
    [[scores]], [sizes], [offsets] = open_model("vittrack")(template, search).values()
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(1, 17) / 17)
    scores = scores * np.outer(window, window)
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    assert (row, column) == (8, 7)
    box = corners(origin + ((column, row) + offsets[:, row, column]) / 16 * side, sizes[:, row, column] * side)
    assert_found([scores[row, column]], [box], [(0.825, 179, 66, 269, 175)])
