"""The time for many pictures through `tercel.ray`, against a local pipeline on the same cores."""

import logging
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import ray
import ray.data
import tercel
import tercel.ray
from PIL import Image

from bench.harness.agreement import DisagreementError
from bench.harness.report import Table
from bench.models import store

_PICTURES = 2000
_RECIPE = {"fit": "crop", "resample": "linear", "channel_order": "rgb", "divisor": 255, "mean": 0.5, "std": 0.5}

#: The best class for each file.
_Job = Callable[[Path, Path], dict[str, int]]


def _write_pictures(folder: Path) -> None:
    """Each is another 500x375 part of a photo."""
    photo = Image.open(store.shared_file("media/coffee.png")).convert("RGB")
    for number in range(_PICTURES):
        x, y = number % 100, number // 100
        photo.crop((x, y, x + 500, y + 375)).save(folder / f"{number:04}.jpg")


def _locally(model: Path, pictures: Path) -> dict[str, int]:
    with tercel.Pipeline(tercel.Classifier(model, **_RECIPE)) as pipeline:
        return {str(output.tag): output.value[0].class_id for output in pipeline.map(sorted(pictures.iterdir()))}


def _on_ray(model: Path, pictures: Path) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as output:
        rows = tercel.ray.classify(model, pictures, output, **_RECIPE).take_all()
    return {row["source"]: row["classes"][0]["class"] for row in rows}


def _timed(job: _Job, model: Path, pictures: Path) -> tuple[float, dict[str, int]]:
    start = time.perf_counter()
    classes = job(model, pictures)
    return time.perf_counter() - start, classes


def _measure(model: Path, pictures: Path, rounds: int, table: Table) -> None:
    name, turns = model.stem, []
    for _ in range(rounds):
        (local, expected), (spread, found) = (_timed(job, model, pictures) for job in (_locally, _on_ray))
        if found != expected:
            raise DisagreementError(f"{name}: Ray's rows differ from the local pipeline's")
        turns.append((local, spread, _timed(_on_ray, model, pictures / "0000.jpg")[0]))
    local, spread, fixed = map(statistics.median, zip(*turns, strict=True))
    table.row(name, f"{local:.1f}", f"{spread:.1f}", f"{spread / local:.2f}x", f"{fixed:.1f}")


def report(models: Iterable[Path], rounds: int) -> None:
    cores = len(os.sched_getaffinity(0))
    ray.init(num_cpus=cores, include_dashboard=False, logging_level=logging.WARNING, log_to_driver=False)
    ray.data.DataContext.get_current().enable_progress_bars = False
    columns = ["Model", "Local pipeline", "Ray", "Ray / local", "Ray, 1 picture"]
    with (
        tempfile.TemporaryDirectory() as folder,
        Table(f"Seconds for {_PICTURES} JPEGs, on {cores} cores", columns) as table,
    ):
        _write_pictures(Path(folder))
        for model in models:
            _measure(model, Path(folder), rounds, table)
        table.note(f"Ray {ray.__version__}, already running. Its time includes starting the actors, and Parquet.")


if __name__ == "__main__":
    report(map(Path, sys.argv[2:]), int(sys.argv[1]))
