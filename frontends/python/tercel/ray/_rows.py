"""What a file becomes: rows with the fields of the command's JSON."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tercel._core import Error
from tercel._folders import is_video
from tercel._media import Reading
from tercel._results import Detection, Mask
from tercel._tasks import Classifier, Detector
from tercel._video import Video
from tercel.ray._sources import as_text

_Row = dict[str, Any]
_ROWS_IN_A_TABLE = 1024
_FLOATS, _INTEGERS = pa.list_(pa.float32()), pa.list_(pa.int32())
_CLASS = [("class", pa.int32()), ("label", pa.string()), ("score", pa.float32())]
_SHAPES = [
    ("box", _FLOATS),
    ("keypoints", pa.list_(_FLOATS)),
    ("oriented", pa.struct([("center", _FLOATS), ("size", _FLOATS), ("angle", pa.float32())])),
    ("mask", pa.struct([("region", _INTEGERS), ("runs", _INTEGERS)])),
]


@dataclass(frozen=True)
class Answers:
    """A kind of job: its column, the task that it loads, and how that fills a picture's row."""

    column: str
    arrow_type: Any
    task: type[Classifier] | type[Detector]
    row_of: Callable[[Any, Any], _Row]
    more_columns: tuple[tuple[str, Any], ...] = ()

    @property
    def schema(self) -> Any:
        place = [("source", pa.string()), ("index", pa.int64()), ("timestamp", pa.float64())]
        return pa.schema([*place, (self.column, self.arrow_type), ("error", pa.string()), *self.more_columns])


def _class_of(found: Any) -> _Row:
    return {"class": found.class_id, "label": as_text(found.label) or None, "score": found.score}


def _runs_of(mask: Mask) -> _Row:
    """The numbers of pixels that are off and on in turn."""
    changes = np.flatnonzero(np.diff(mask.pixels.ravel(), prepend=False))
    return {"region": mask.region, "runs": np.diff([0, *changes, mask.pixels.size]).tolist()}


def _detection_of(found: Detection) -> _Row:
    turned = found.oriented
    return _class_of(found) | {
        "box": found.box,
        "keypoints": [list(point) for point in found.keypoints] or None,
        "oriented": turned and {"center": turned[:2], "size": turned[2:4], "angle": turned.angle},
        "mask": found.mask and _runs_of(found.mask),
    }


def _classes(classify: Classifier, picture: Any) -> _Row:
    return {"classes": [_class_of(likely) for likely in classify(picture)]}


def _detections(detect: Detector, picture: Any) -> _Row:
    objects = detect(picture)
    return {"detections": [_detection_of(found) for found in objects], "truncated": objects.truncated}


def _embedding(classify: Classifier, picture: Any) -> _Row:
    first, *_ = classify.model.run({**classify._settled.inputs, classify.recipe.input: picture}).values()
    return {"embedding": first.astype(np.float32).ravel()}


CLASSES = Answers("classes", pa.list_(pa.struct(_CLASS)), Classifier, _classes)
DETECTIONS = Answers(
    "detections", pa.list_(pa.struct(_CLASS + _SHAPES)), Detector, _detections, (("truncated", pa.bool_()),)
)
EMBEDDING = Answers("embedding", _FLOATS, Classifier, _embedding)


def _is_the_machines_fault(error: Error, file: str) -> bool:
    """Such an error ends the job. As a row, it would keep a later run from trying the file again."""
    return (
        error.code not in ("io", "invalid_argument")
        or getattr(error.__cause__, "errno", None) in (errno.EIO, errno.EMFILE, errno.ENOMEM, errno.ESTALE)
        or not os.path.isdir(os.path.dirname(file))
    )


class Stage:
    """Turns files into Arrow tables. It knows nothing of Ray."""

    def __init__(self, answers: Answers, task: Classifier | Detector, every: int) -> None:
        self._answers, self._task, self._every = answers, task, every
        self.model = task.model  # A video's pipeline takes its threads from this.

    def __call__(self, picture: Any) -> _Row:
        return self._answers.row_of(self._task, picture)

    def tables(self, files: Iterable[str]) -> Iterator[Any]:
        rows = (row for file in files for row in self._rows(file))
        while some := list(islice(rows, _ROWS_IN_A_TABLE)):
            yield pa.Table.from_pylist(some, self._answers.schema)

    def _rows(self, file: str) -> Iterator[_Row]:
        source = as_text(file)
        try:
            if not is_video(file):
                yield {"source": source, "index": 0, "timestamp": 0.0, **self(file)}
                return
            damaged = 0
            for result in Video(self, Path(file), Reading(self._every)):
                damaged += result.damaged
                yield {"source": source, "index": result.index, "timestamp": result.time, **result.value}
            if damaged:
                yield {"source": source, "error": f"{source}: the video is damaged, in {damaged} of its rows"}
        except Error as error:
            if _is_the_machines_fault(error, file):
                raise
            yield {"source": source, "error": as_text(str(error))}
