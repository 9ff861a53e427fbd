"""FFmpeg's upscaling through ONNX Runtime, and the same program on Tercel's stand-in."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from bench.harness.report import Table
from bench.models import store
from bench.stand_ins.ffmpeg import FEW_FRAMES, TERCEL, Engine, Job, race

ONNX_RUNTIME = Engine("ONNX Runtime", "libonnxruntime")

_SIZES = (224, 224), (640, 360)


def _espcn_for(source: Path, target: Path, width: int, height: int) -> Path:
    """The file is for 224x224, and spells that out in its ports and its two reshapes."""
    model = onnx.load(source)
    sizes = {224: (height, width), 672: (3 * height, 3 * width)}
    for port in model.graph.input[0], model.graph.output[0]:
        rows, columns = port.type.tensor_type.shape.dim[2:]
        rows.dim_value, columns.dim_value = sizes[rows.dim_value]
    for constant in (node.attribute[0].t for node in model.graph.node if node.op_type == "Constant"):
        shape = onnx.numpy_helper.to_array(constant).tolist()
        constant.CopyFrom(onnx.numpy_helper.from_array(np.array([*shape[:-2], *sizes[shape[-1]]])))
    onnx.save(model, target)
    return target


def upscaling(shared: Path, folder: Path, width: int, height: int) -> Job:
    """A few frames that pan over a photograph, through ESPCN, which triples their width and height."""
    photo = Image.open(shared / "media/highway.jpg").convert("YCbCr").resize((width + 2 * FEW_FRAMES, height))
    with (folder / "video.yuv").open("wb") as video:
        for index in range(FEW_FRAMES):
            y, u, v = photo.crop((2 * index, 0, 2 * index + width, height)).split()
            video.write(y.tobytes() + u.reduce(2).tobytes() + v.reduce(2).tobytes())
    model = _espcn_for(shared / "models/espcn_x3.onnx", folder / "espcn.onnx", width, height)
    return Job(folder / "video.yuv", width, height, "yuv420p", f"dnn_processing=dnn_backend=onnx:model={model}")


def report(thread_counts: Sequence[int]) -> None:
    if not (program := os.environ.get("TERCEL_FFMPEG_ONNX")):
        raise store.UnavailableError("TERCEL_FFMPEG_ONNX should name an FFmpeg that is built as in docs/onnxruntime.md")
    shared = store.shared_file("models/espcn_x3.onnx").parents[1]
    columns = ["Video", "Threads", "Tercel", "ONNX Runtime", "Ratio", "Short run, ms"]
    with tempfile.TemporaryDirectory() as folder, Table("FFmpeg's upscaling, frames a second", columns) as table:
        for width, height in _SIZES:
            job = upscaling(shared, Path(folder), width, height)
            for threads in thread_counts:
                limited = replace(job, filters=f"{job.filters}:threads_per_operation={threads}")
                cells = race(limited, Path(program), [TERCEL, ONNX_RUNTIME], seconds=2, trial_loops=2)
                table.row(f"{width}x{height} to {3 * width}x{3 * height}", str(threads), *cells)
