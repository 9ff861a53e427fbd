"""Ids for objects."""

from collections.abc import Iterable
from dataclasses import replace

from tercel import _core
from tercel._arguments import real
from tercel._results import Detection, Detections


class Tracker:
    """Gives the objects of one video ids that last from frame to frame, by where their boxes are and how they move.

    An object that scores more than `score` begins a track, and a weaker one can only continue one. An object that is
    out of sight for up to `memory` seconds gets its id back.
    """

    def __init__(self, score: float = 0.5, memory: float = 1.0) -> None:
        self._core = _core.Tracker(real("score", score), real("memory", memory))

    def update(self, detections: Iterable[Detection], time: float) -> Detections:
        """Takes the next frame's objects and its time in seconds. Returns copies of those that have an `id`."""
        listed = list(detections)
        ids = self._core.update(listed, real("time", time))
        followed = Detections(replace(found, id=number) for found, number in zip(listed, ids, strict=True) if number)
        followed.truncated = isinstance(detections, Detections) and detections.truncated
        return followed

    def reset(self) -> None:
        """Forgets every object, as after a cut. No id is given out again."""
        self._core.reset()
