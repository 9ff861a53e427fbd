"""Checks the CUDA device against the CPU, and times it against PyTorch. `scripts/gpu-check` runs this.

Each timed call starts from a tensor on the GPU, leaves its result there, and waits for it. PyTorch has cuDNN's
autotuning, the better of its two memory layouts, and weights in the precision that is measured.
"""

import argparse
import copy
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
import onnx.numpy_helper
import tercel
import torch
from numpy.typing import NDArray

from bench.harness import agreement
from bench.harness.report import Table
from bench.models import export, networks, pictures, store
from bench.models.recipe import Recipe

Precision = Literal["f32", "tf32", "f16"]
Run = Callable[[], Any]

_PRECISIONS = ("f32", "tf32", "f16")
_TORCHVISION = ("resnet50", "mobilenet_v2", "vit_b_16")
_ESPCN = "espcn_x3"

#: By batch size, how many times quicker than eager PyTorch, and than PyTorch under CUDA graphs, Tercel is to be.
_TARGETS = {1: (2.0, 1.1), 32: (1.0, 1.0)}

_ROUNDS = 5
_SECONDS_A_ROUND = 0.02


@dataclass(frozen=True)
class _Subject:
    """One network, as each engine takes it."""

    name: str
    file: Path
    network: Any
    picture_shape: tuple[int, ...]


def _exported(name: str, folder: Path) -> _Subject:
    recipe = Recipe("torchvision", name, other_shape=(2, 3, 224, 224))
    file = folder / f"{name}.onnx"
    # The exporter does not know PyTorch's fused attention layer.
    torch.backends.mha.set_fastpath_enabled(False)
    export.export(recipe, file)
    network = export.build(recipe).network
    torch.backends.mha.set_fastpath_enabled(True)
    return _Subject(name, file, network, recipe.shape[1:])


def _espcn(file: Path) -> _Subject:
    graph = onnx.load(file).graph
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    names = [name for node in graph.node if node.op_type == "Conv" for name in node.input[1:]]
    network = networks.Espcn().eval().requires_grad_(False)
    for parameter, name in zip(network.parameters(), names, strict=True):
        parameter.copy_(torch.tensor(weights[name]))
    return _Subject(_ESPCN, file, network, (1, 224, 224))


def _pytorch_runs(network: Any, images: Any, precision: Precision, layout: Any) -> tuple[Run, Run]:
    """Eager, and as a CUDA graph."""
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision != "f32"
    dtype = torch.float16 if precision == "f16" else torch.float32
    network = copy.deepcopy(network).to("cuda", dtype, memory_format=layout)
    images = images.to(dtype=dtype, memory_format=layout)

    def eager() -> Any:
        result = network(images)
        torch.cuda.synchronize()
        return result

    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            eager()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = network(images)

    def replay() -> Any:
        graph.replay()
        torch.cuda.synchronize()
        return result

    return eager, replay


def _milliseconds(runs: Mapping[str, Run]) -> dict[str, float]:
    """The median of each, from rounds in which they take turns."""
    samples: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(_ROUNDS):
        for name, run in runs.items():
            run()
            end = time.perf_counter() + _SECONDS_A_ROUND
            while (start := time.perf_counter()) < end:
                run()
                samples[name].append(1e3 * (time.perf_counter() - start))
    return {name: statistics.median(times) for name, times in samples.items()}


def _error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    return float(np.abs(actual.astype(np.float64) - expected).max() / np.abs(expected).max())


def _measure(subject: _Subject, batch: int, precisions: list[Precision], table: Table) -> bool:
    """Adds a row for each precision, and returns whether all results were right."""
    pixels = pictures.synthetic((batch, *subject.picture_shape))
    on_cpu = tercel.Model(subject.file)
    name = on_cpu.inputs[0].name
    [expected] = on_cpu.run({name: pixels}).values()
    images = torch.from_numpy(pixels).cuda()

    def tercel_run(precision: Precision) -> Run:
        model = tercel.Model(subject.file, device="cuda", precision=precision, keep_on_device=True)
        return lambda: next(iter(model.run({name: images}).values()))

    all_right = True
    for precision in precisions:
        runs = {"tercel": tercel_run(precision)}
        for layout in (torch.contiguous_format, torch.channels_last):
            runs[f"eager {layout}"], runs[f"graph {layout}"] = _pytorch_runs(subject.network, images, precision, layout)
        # The first run is direct, the second is recorded and the third replayed.
        error = float(np.max([_error(runs["tercel"]().numpy(), expected) for _ in range(3)]))
        peer_error = _error(runs[f"graph {torch.channels_last}"]().cpu().numpy(), expected)
        # How much a lower precision costs depends on the network, so PyTorch's own error sets the scale.
        allowed = agreement.TOLERANCE if precision == "f32" else min(max(agreement.TOLERANCE, 4 * peer_error), 0.1)
        is_right = error <= allowed and peer_error <= allowed
        all_right &= is_right

        times = _milliseconds(runs)
        peers = [min(ms for run, ms in times.items() if run.startswith(kind)) for kind in ("eager", "graph")]
        ratios = [peer / times["tercel"] for peer in peers]
        is_quick = all(ratio >= target for ratio, target in zip(ratios, _TARGETS[batch], strict=True))
        table.row(
            f"{subject.name}, {batch}, {precision}",
            f"{times['tercel']:.3f}",
            *(f"{ratio:.2f}x" for ratio in ratios),
            f"{error:.0e} ({peer_error:.0e})",
            "WRONG" if not is_right else "met" if is_quick else "missed",
        )
    return all_right


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.inference.gpu", description=__doc__)
    parser.add_argument("-m", "--models", nargs="+", choices=(*_TORCHVISION, _ESPCN), default=[_ESPCN, *_TORCHVISION])
    parser.add_argument("--batches", nargs="+", type=int, choices=_TARGETS, default=list(_TARGETS))
    parser.add_argument("--precisions", nargs="+", choices=_PRECISIONS, default=list(_PRECISIONS))
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    torch.backends.cudnn.benchmark = True
    espcn = store.SHARED / "models" / f"{_ESPCN}.onnx"

    title = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    columns = ["Model, batch, precision", "Tercel, ms", "Over eager", "Over graphs", "Error (peer's)", "Target"]
    all_right = True
    with Table(title, columns) as table, tempfile.TemporaryDirectory() as folder, torch.no_grad():
        table.note("Errors are against Tercel's CPU device, as a share of the output's largest magnitude.")
        for name in arguments.models:
            if name == _ESPCN and not espcn.is_file():
                table.note(f"{name} is left out, since {espcn} is missing.")
                continue
            subject = _espcn(espcn) if name == _ESPCN else _exported(name, Path(folder))
            for batch in arguments.batches:
                all_right &= _measure(subject, batch, arguments.precisions, table)
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
