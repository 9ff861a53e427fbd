"""Long use of small models, and what the process holds meanwhile."""

import ctypes
import gc
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser

from bench.harness.probe import status_bytes
from bench.long_use import large_graphs

#: Heights and widths are from 1 to this, and batches of 1 or 2.
_SIDE = 48
SHAPES = 2 * _SIDE**2
_RECIPE: dict[str, Any] = {"fit": "stretch", "resample": "linear", "channel_order": "rgb", "divisor": 255}


class _HeapCounts(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = [
        (name, ctypes.c_size_t)
        for name in "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost".split()  # noqa: SIM905
    ]


@dataclass(frozen=True)
class Holdings:
    resident_bytes: int
    allocated_bytes: int
    threads: int
    files: int


def _classifier() -> onnx.ModelProto:
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        small (float[N, 3, H, W] x) => (float[N, 8] y) {
            first = Conv<pads = [1, 1, 1, 1]>(x, a)
            active = Relu(first)
            second = Conv<pads = [1, 1, 1, 1]>(active, b)
            mean = GlobalAveragePool(second)
            y = Flatten(mean)
        }""")
    random = np.random.default_rng(0)
    for name, shape in {"a": (16, 3, 3, 3), "b": (8, 16, 3, 3)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.random(shape, np.float32) - 0.5, name))
    return model


class Soak:
    """Each method that works checks its results: the same input has to give the same bits as the first time."""

    def __init__(self, folder: Path) -> None:
        import tercel

        self._tercel = tercel
        nodes = list(large_graphs.FORMS["Residual blocks"](30))
        self._files = [write(nodes, folder) for write in large_graphs.WRITERS.values()] + [folder / "small.onnx"]
        onnx.save(_classifier(), self._files[-1])
        self._model = tercel.Model(self._files[-1], threads=2)
        self._request = tercel.Request(self._model)
        self._random = np.random.default_rng(0)
        self._pixels = self._random.random((2, 3, _SIDE, _SIDE), np.float32)
        self._digests = np.zeros(SHAPES + len(self._files), np.int64)

    def holdings(self) -> Holdings:
        gc.collect()
        count = ctypes.CDLL(None).mallinfo2
        count.restype = _HeapCounts
        heap = count()
        threads, files = (len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd"))
        return Holdings(status_bytes("VmRSS"), heap.uordblks + heap.hblkhd, threads, files)

    def infer(self, count: int) -> None:
        """Each shape is drawn at random, and run ten times: nine by the model, and once by a request."""
        for number in self._random.integers(SHAPES, size=count // 10):
            batch, height, width = np.add(np.unravel_index(number, (2, _SIDE, _SIDE)), 1)
            inputs = {"x": self._pixels[:batch, :, :height, :width].copy()}
            self._request.start(inputs)
            results = [self._model.run(inputs) for _ in range(9)]
            self._request.wait()
            for outputs in [*results, self._request.outputs]:
                self._check(number, outputs["y"].tobytes())

    def load(self, count: int) -> None:
        """In turn: an ONNX model, an IR model, and a classifier in a pipeline."""
        inputs = {large_graphs.INPUT: self._pixels.reshape(-1)[:64].reshape(large_graphs.SHAPE)}
        picture = (self._pixels[0, 0] * 255).astype(np.uint8)
        for turn in range(count):
            number = turn % len(self._files)
            if number < len(large_graphs.WRITERS):
                request = self._tercel.Request(self._tercel.Model(self._files[number]))
                request.start(inputs)
                request.wait()
                (result,) = (output.tobytes() for output in request.outputs.values())
            else:
                classify = self._tercel.Classifier(self._files[number], size=(32, 32), **_RECIPE)
                with self._tercel.Pipeline(classify) as pipeline:
                    result = repr([output.value for output in pipeline.map([picture])]).encode()
            self._check(SHAPES + number, result)

    def _check(self, number: int, result: bytes) -> None:
        if self._digests[number] not in (0, hash(result)):
            raise ValueError(f"input {number} gave other bits than before")
        self._digests[number] = hash(result)
