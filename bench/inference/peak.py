"""How near each engine comes to the processor's peak rate of multiply-adds."""

import math
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

from bench.harness.contest import Contest
from bench.harness.engines import ENGINES
from bench.harness.report import Table
from bench.harness.summary import Costs
from bench.models.store import UnavailableError, Workload

Shapes = Mapping[str, Sequence[int]]

# Highway 1.0 refuses to compile for the newest processors unless their extended target is asked for.
_FLAGS = ["-std=c++20", "-O3", "-march=native", "-DHWY_WANT_AVX3_DL"]


def _measure_peak(threads: int) -> float:
    """Operations a second of so many cores working at once."""
    source = Path(__file__).with_name("fma_peak.cpp")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / source.stem
        if subprocess.call([os.environ.get("CXX", "c++"), *_FLAGS, source, "-o", program]):
            raise UnavailableError(f"{source} does not compile")
        copies = [subprocess.Popen(program, stdout=subprocess.PIPE) for _ in range(threads)]
        return sum(float(copy.communicate()[0]) for copy in copies)


def _multiply_adds(node: onnx.NodeProto, shapes: Shapes) -> int:
    first, second, result = (shapes[name] for name in (*node.input[:2], node.output[0]))
    match node.op_type:
        case "Conv":
            return math.prod(result) * math.prod(second[1:])
        case "ConvTranspose":
            return math.prod(first) * math.prod(second[1:])
        case "Gemm":
            return math.prod(first) * result[1]
        case _:
            return math.prod(result) * first[-1]


@cache
def count_operations(workload: Workload) -> int:
    """Two for each multiply-add of the convolutions and matrix products, done the direct way."""
    model = onnx.load(workload.model)
    graph = model.graph
    products = [node for node in graph.node if node.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul")]

    # ONNX's shape inference gives up on computed shapes, so the model is made to report them.
    values = list({name for node in products for name in (*node.input[:2], node.output[0])})
    del graph.output[:]
    for name in values:
        graph.node.append(onnx.helper.make_node("Shape", [name], [f"shape of {name}"]))
        graph.output.append(onnx.helper.make_empty_tensor_value_info(f"shape of {name}"))
    options = ort.SessionOptions()
    options.log_severity_level = 3
    reported = ort.InferenceSession(model.SerializeToString(), options).run(None, dict(np.load(workload.inputs)))

    shapes = {name: shape.tolist() for name, shape in zip(values, reported, strict=True)}
    return 2 * sum(_multiply_adds(node, shapes) for node in products)


def report(contests: Sequence[Contest], latencies: Mapping[str, Costs], threads: int) -> None:
    peak = _measure_peak(threads)
    title = f"Share of the measured FMA peak of {peak / 1e9:.1f} GFLOP/s, threads: {threads}"
    with Table(title, ["Model", "GFLOP", *(ENGINES[engine].title for engine in contests[0].engines)]) as table:
        for contest in contests:
            operations = count_operations(contest.workload)
            shares = {engine: f"{operations / time / peak:.0%}" for engine, time in latencies[contest.name].items()}
            table.row(contest.name, f"{operations / 1e9:.2f}", *contest.cells(shares))
        table.note("Convolutions are counted as direct ones, so Winograd's method can pass 100%.")
