"""Classifiers and detectors on pictures that have to be decoded first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tercel import _core
from tercel._core import Error, Frame, Preprocess
from tercel._decoders import read_picture
from tercel._files import error_about, in_memory, is_encoded
from tercel._pictures import AnyPicture, as_frame
from tercel._pipeline import Pipeline

_Core = _core.Classifier | _core.Detector

_USUAL_BATCH = 4
_UNTIL_STOPPER_IS_ASKED = 0.05


def run_on_files(
    core: _Core, pictures: Sequence[AnyPicture], fixed_batch: int | None, shrink_for: Preprocess | None
) -> list[Any]:
    """Each of the task's threads decodes a batch of files and then runs the model on it, so few are ever in memory."""
    threads = core.model().threads
    batch = fixed_batch or min(_USUAL_BATCH, -(-len(pictures) // threads))
    if len(pictures) <= batch:
        return _run_batch(core, pictures, shrink_for)
    # Open files and images may share their state, so they are read on this thread.
    jobs: dict[int, list[AnyPicture]] = {}

    def run_job(number: Frame) -> list[Any]:
        return _run_batch(core, jobs.pop(int.from_bytes(number.planes[0], "little")), shrink_for)

    results: list[Any] = []
    with Pipeline(run_job, threads=threads) as pipeline:

        def take_result() -> None:
            while not (output := pipeline.next(_UNTIL_STOPPER_IS_ASKED)):
                _core.Stopper.check()
            results.extend(output.value)

        for first in range(0, len(pictures), batch):
            _core.Stopper.check()
            number = Frame(np.array([[first]], "<u8").view(np.uint8))  # A pipeline takes only frames.
            while not pipeline.has_room(number):
                take_result()
            jobs[first] = [_for_any_thread(picture) for picture in pictures[first : first + batch]]
            pipeline.submit(number, copy=False)
        while len(results) < len(pictures):
            take_result()
    return results


def _for_any_thread(picture: AnyPicture) -> AnyPicture:
    if hasattr(picture, "read"):
        return in_memory(picture)
    return picture if is_encoded(picture) or isinstance(picture, _core.FrameRegion) else as_frame(picture)


def _run_batch(core: _Core, pictures: Sequence[AnyPicture], shrink_for: Preprocess | None) -> list[Any]:
    frames = [read_picture(each, shrink_for=shrink_for) if is_encoded(each) else each for each in pictures]
    try:
        return core.run(frames)
    except Error as error:
        if error.code != "invalid_argument":
            raise
        failure = error
    for picture, frame in zip(pictures, frames, strict=True):  # To learn whose fault it is.
        try:
            core.run(frame)
        except Error as error:
            raise error_about(picture, error, error.code) if is_encoded(picture) else error from None
    raise failure
