"""Classifying, detecting, filtering and drawing."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from tercel import _core
from tercel._arguments import byte_count, integer, real
from tercel._awaiting import in_thread
from tercel._cameras import Sources
from tercel._core import Error, Frame, FrameRegion, Preprocess
from tercel._files import is_encoded
from tercel._hub import Located, Source, locate
from tercel._lists import run_on_files
from tercel._media import Reading
from tercel._model import Model
from tercel._origin import Origin
from tercel._pictures import AnyPicture, is_batch, same_kind
from tercel._results import DecoderInput, Detection, Detections, Prediction
from tercel._video import Video

Decoder = Callable[[DecoderInput], Iterable[Detection]]
_Core = _core.Classifier | _core.Detector | _core.Filter


class Recipe(NamedTuple):
    """How a task uses its model. `settings` has each setting's value and where that came from."""

    input: str
    preprocess: Preprocess
    labels: list[str]
    settings: dict[str, tuple[str, str]]


class _Loading(NamedTuple):
    """A task's class in `_core`, and all that this is constructed from."""

    kind: Callable[["_Loading"], _Core]
    source: Located
    path: str
    threads: int
    device: str
    precision: str
    operators: _core.Operators | None
    memory_limit: int
    inputs: Mapping[str, ArrayLike]
    labels: list[str]
    settings: dict[str, str]

    def task_from(self, source: Located) -> _Core:
        return self.kind(self._replace(source=source))

    def model_from(self, source: Located) -> _core.Model:
        return self.task_from(source).model()


def _as_text(name: str, value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, str) or not isinstance(value, Iterable):
        return str(value)
    return ("x" if name in ("size", "keypoints") else ",").join(map(str, value))


def _loading(kind: Callable[[_Loading], _Core], source: Source, options: dict[str, Any]) -> _Loading:
    given = {name.replace("_", "-"): value for name, value in options.items() if value is not None}
    labels = [] if isinstance(given.get("labels", ""), str | os.PathLike) else given.pop("labels")
    if isinstance(labels, Mapping):
        names = {int(number): name for number, name in labels.items()}  # JSON's keys are text.
        labels = [names.get(number, "") for number in range(max(names, default=-1) + 1)]
    source = locate(source)
    return _Loading(
        kind,
        source,
        path="" if isinstance(source, bytes) else os.fsdecode(source),
        threads=integer("threads", given.pop("threads", 0)),
        device=given.pop("device", "cpu"),
        precision=given.pop("precision", "f32"),
        operators=given.pop("operators", None),
        memory_limit=byte_count("memory_limit", given.pop("memory-limit", 0)),
        inputs=given.pop("inputs", {}),
        labels=list(labels),
        settings={name: _as_text(name, value) for name, value in given.items()},  # All that is left.
    )


class Task:
    """A model with the recipe for using it. Any number of threads may use one; calls release the GIL.

    The source is a path, ONNX bytes or a Hugging Face name. The options are `threads`, `device`, `precision`,
    `operators` and `memory_limit`, as for `Model`; `inputs`, the values of the model's other inputs; `labels`, as a
    list or a file; and any setting, such as `preset="imagenet"`, `score=0.4` or `size=(640, 384)`.
    """

    model: Model
    _name: str

    def __init__(self, loading: _Loading) -> None:
        self._origin = Origin(loading.source, loading.operators)
        core = loading.kind(loading)
        self.recipe = Recipe(*core.recipe())
        # Every setting is spelled out, so that a copy in another process needs none of the files beside the model.
        settings = {name: text for name, (text, _) in self.recipe.settings.items() if text and name != "labels"}
        settings["task"] = self._name
        # A copy finds such a decoder again, and so goes on checking that it fits.
        if self.recipe.settings.get("decoder", ("", ""))[1] == "outputs' shapes":
            del settings["decoder"]
        self._settled = loading._replace(source=b"", path="", labels=self.recipe.labels, settings=settings)
        self._adopt(core)

    def __call__(self, source: AnyPicture) -> Any:
        raise NotImplementedError

    async def run_async(self, source: AnyPicture) -> Any:
        """What a call returns, computed on another thread. Cancelling stops the model."""
        return await in_thread(self, source)

    def video(
        self,
        path: Sources,
        *,
        every: int = 1,
        fps: float | None = None,
        keyframes: bool = False,
        track: bool = False,
        timeout: float | None = None,
        retries: int | None = None,
        options: Mapping[str, object] | None = None,
    ) -> Video:
        """The results for the frames of a file, a URL, a V4L2 device or "-", or of a list of them at once. Needs PyAV.

        A file is given by its path, as bytes, or open in binary mode. A picture is a video of one frame.
        A mapping gives each source a name to go by, in place of its address.
        The task gets frames 0, `every`, 2 * `every` ..., or else at most `fps` a second, only `keyframes`, or both.
        `track` gives a detector's objects ids. A live source that is silent for `timeout` seconds is connected to
        again, up to `retries` times in a row, by default without end. `options` are libav's.
        """
        task, tracking_score = self._for_tracking() if track else (self, None)
        return Video(task, path, Reading(every, fps, keyframes, timeout, retries, options or {}), tracking_score)

    def __repr__(self) -> str:
        prepare, labels = self.recipe.preprocess, len(self.recipe.labels)
        size = f"{prepare.width}x{prepare.height} {prepare.fit}" if prepare.width else "any size"
        return f"<{type(self).__name__} {self._origin}: {size}{f', {labels} labels' if labels else ''}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_task", "model")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._adopt(self._settled.task_from(self._origin.source))

    def _for_tracking(self) -> tuple["Task", float]:
        raise Error("only a detector's objects can be tracked")

    def _native_stage(self) -> _Core | None:
        """What a pipeline can run without Python. A subclass may have its own `__call__`."""
        return self._task if type(self) in (Classifier, Detector, Filter) else None

    def _run(self, core: _core.Classifier | _core.Detector, source: Any, shrink_for: Preprocess | None = None) -> Any:
        pictures = source if is_batch(source) else [source]
        if isinstance(pictures, list | tuple) and any(map(is_encoded, pictures)):
            results = run_on_files(core, pictures, self._batch(), shrink_for)
        else:
            results = core.run(source)
        return results if is_batch(source) else results[0]

    def _batch(self) -> int | None:
        """The number of pictures that the model takes, if that is fixed."""
        return next((port.shape[0] for port in self.model.inputs if port.name == self.recipe.input and port.shape), 1)

    def _adopt(self, core: _Core) -> None:
        self._task = core
        self.model = Model._around(core.model(), self._origin, self._settled.model_from)


class Classifier(Task):
    """Says what a picture shows. `Task` has the options."""

    _name = "classify"
    _task: _core.Classifier

    def __init__(self, source: Source, **options: Any) -> None:
        super().__init__(_loading(_core.Classifier, source, options))

    @overload
    def __call__(self, source: list[Any] | tuple[Any, ...]) -> list[list[Prediction]]: ...
    @overload
    def __call__(self, source: AnyPicture) -> list[Prediction]: ...
    def __call__(self, source: object) -> object:
        """The likeliest classes of a picture or a region, best first; or such a list for each of a list, in batches."""
        return self._run(self._task, source, self.recipe.preprocess)


class Detector(Task):
    """Finds objects. `Task` has the options.

    `decoder` is the name of a built-in one, or a function from a `DecoderInput` to candidates in the pixels of the
    image that the model saw. The detector drops weak and overlapping ones, maps the rest to the frame, and names them.
    """

    _name = "detect"
    _task: _core.Detector

    def __init__(self, source: Source, *, decoder: str | Decoder | None = None, **options: Any) -> None:
        function, name = (decoder, None) if callable(decoder) else (None, decoder)
        kind = functools.partial(_core.Detector, decoder=function)
        super().__init__(_loading(kind, source, {**options, "decoder": name}))

    @overload
    def __call__(self, source: list[Any] | tuple[Any, ...], *, score: float | None = None) -> list[Detections]: ...
    @overload
    def __call__(self, source: AnyPicture, *, score: float | None = None) -> Detections: ...
    def __call__(self, source: object, *, score: float | None = None) -> object:
        """The objects in a picture or a region, best first; or such a list for each of a list, in batches.

        `score` takes the place of the recipe's, for this call.
        """
        return self._run(self._task if score is None else self._task.with_score(real("score", score)), source)

    def _for_tracking(self) -> tuple["Detector", float]:
        """One on the same model that also gives the weak boxes that continue a track; and the score that begins one."""
        other, score = object.__new__(type(self)), self._task.score()
        vars(other).update(vars(self), _task=self._task.with_score(score / 2))
        return other, score


class Filter(Task):
    """Makes a picture from a picture, `scale` times as wide and high. `Task` has the options."""

    _name = "filter"
    _task: _core.Filter

    def __init__(self, source: Source, **options: Any) -> None:
        super().__init__(_loading(_core.Filter, source, options))
        self.scale = self._task.scale()

    def __call__(self, source: AnyPicture, out: AnyPicture = None) -> Any:
        """A new picture of the source's kind; or `out`, which it is written into."""
        target = out
        if getattr(out, "shape", ())[2:] == (4,) and out.dtype in (np.uint8, np.uint16):
            target = Frame(out, alpha="straight")  # Even if it is all zeros now.
        result = self._task.run(source, target)
        return same_kind(result, source) if out is None else out


def _with_id_in_label(result: Detection | Prediction) -> Detection | Prediction:
    if not isinstance(result, Detection) or result.id is None:
        return result
    return dataclasses.replace(result, label=f"#{result.id} {result.label or f'class {result.class_id}'}")


def _to_draw_on(picture: AnyPicture) -> Frame:
    """A file's deep samples may be counts that no viewer shows."""
    frame = Frame(picture)
    if is_encoded(picture) and frame.format.endswith(("16", "_f32")):
        return frame.converted("rgb" if frame.alpha == "ignored" else "rgba")
    return frame.copy()


def draw(
    picture: AnyPicture,
    results: Iterable[Detection] | Iterable[Prediction],
    *,
    scale: float = 1,
    labels: bool = True,
    in_place: bool = False,
) -> Any:
    """Draws detections or lists predictions, on a copy of the picture's own kind unless `in_place`, and returns that.

    `scale` sizes lines and text. Draw in place only on pixels that are yours: a video decoder goes on reading its own.
    """
    if isinstance(picture, FrameRegion):
        raise Error("results are in the pixels of the whole frame, so draw on that, not on a region")
    listed = [_with_id_in_label(each) for each in results]
    paint = _core.draw_predictions if listed and isinstance(listed[0], Prediction) else _core.draw_detections
    target = picture if in_place else _to_draw_on(picture)
    paint(target, listed, real("scale", scale), bool(labels))
    return picture if in_place else same_kind(target, picture)
