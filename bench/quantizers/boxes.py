"""Objects from two detectors' raw outputs, and their mean average precision. All engines' results go through this."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

#: A row for each object: x0, y0, x1, y1, class and score.
Objects = NDArray[np.float64]

_LEAST_SCORE = 0.01
_MOST_OBJECTS = 100
_SAME_OBJECT = 0.5
_THRESHOLDS = np.linspace(0.5, 0.95, 10)


def _overlaps(box: Objects, others: Objects) -> NDArray[np.float64]:
    shared = np.clip(np.minimum(box[2:4], others[:, 2:4]) - np.maximum(box[:2], others[:, :2]), 0, None).prod(1)
    areas = (box[2:4] - box[:2]).prod() + (others[:, 2:4] - others[:, :2]).prod(1)
    return np.asarray(shared / np.maximum(areas - shared, 1e-12))


def _suppressed(centres: Objects, sizes: Objects, classes: NDArray[np.intp], scores: Objects) -> Objects:
    rest = np.column_stack([centres - sizes / 2, centres + sizes / 2, classes, scores])[np.argsort(-scores)]
    rest = rest[rest[:, 5] > _LEAST_SCORE]
    kept: list[Objects] = []
    while len(rest) and len(kept) < _MOST_OBJECTS:
        kept.append(best := rest[0])
        rest = rest[1:][(_overlaps(best, rest[1:]) <= _SAME_OBJECT) | (rest[1:, 4] != best[4])]
    return np.reshape(kept, (-1, 6))


def _cells(side: int) -> NDArray[np.int64]:
    return np.indices((side, side))[::-1].reshape(2, -1).T


def from_fastestdet(output: NDArray[np.float32], side: int) -> Objects:
    rows = output[0].reshape(output.shape[1], -1).T.astype(np.float64)
    centres = (_cells(output.shape[2]) + np.tanh(rows[:, 1:3])) * side / output.shape[2]
    scores = rows[:, 0].clip(0) ** 0.6 * rows[:, 5:].max(1).clip(0) ** 0.4
    return _suppressed(centres, side / (1 + np.exp(-rows[:, 3:5])), rows[:, 5:].argmax(1), scores)


def from_yolox(output: NDArray[np.float32], side: int) -> Objects:
    rows = output[0].astype(np.float64)
    grids = {stride: _cells(side // stride) for stride in (8, 16, 32)}
    strides = np.concatenate([np.full((len(cells), 1), stride) for stride, cells in grids.items()])
    centres = (rows[:, :2] + np.concatenate(list(grids.values()))) * strides
    return _suppressed(centres, np.exp(rows[:, 2:4]) * strides, rows[:, 5:].argmax(1), rows[:, 4] * rows[:, 5:].max(1))


def _hits(found: Objects, truth: Objects) -> NDArray[np.bool_]:
    """For each object, best first, and each threshold."""
    hits = np.zeros((len(found), len(_THRESHOLDS)), bool)
    free = np.ones((len(_THRESHOLDS), len(truth)), bool)
    for index, box in enumerate(found if len(truth) else []):
        overlaps = _overlaps(box, truth) * (truth[:, 4] == box[4]) * free
        hits[index] = overlaps.max(1) >= _THRESHOLDS
        free[hits[index], overlaps.argmax(1)[hits[index]]] = False
    return hits


def mean_average_precision(found: Sequence[Objects], truths: Sequence[Objects]) -> float:
    """COCO's, in points: over the classes, 101 recalls, and overlaps from 0.5 to 0.95."""
    objects, classes = np.concatenate(found), np.concatenate(truths)[:, 4]
    order = np.argsort(-objects[:, 5], kind="stable")
    hits = np.concatenate([_hits(*pair) for pair in zip(found, truths, strict=True)])[order]
    precisions = []
    for class_id, count in zip(*np.unique(classes, return_counts=True), strict=True):
        for right in hits[objects[order, 4] == class_id].cumsum(0).T:
            best_from = np.maximum.accumulate((right / np.arange(1, len(right) + 1))[::-1])[::-1]
            precisions.append(np.append(best_from, 0)[np.searchsorted(right / count, np.linspace(0, 1, 101))].mean())
    return 100 * float(np.mean(precisions))
