"""Loads a model into each engine, at the engine's best settings for f32 latency.

`threads=0` leaves the number to the engine. Every engine takes and returns NumPy arrays, and none
is made to copy what it can lend: an output is valid until the next run.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness import converters

Inputs = dict[str, NDArray[Any]]
Outputs = list[NDArray[Any]]
Run = Callable[[Inputs], Outputs]


def apply(run: Run, inputs: Inputs) -> Outputs:
    return run(inputs)


def tercel(path: Path, threads: int) -> Run:
    import tercel

    model = tercel.Model(path, threads=threads)
    return lambda inputs: list(model.run(inputs).values())


def onnxruntime(path: Path, threads: int) -> Run:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.set_denormal_as_zero", "1")  # Tercel flushes denormals too.
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)


def openvino(path: Path, threads: int) -> Run:
    import openvino as ov

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "CPU_DENORMALS_OPTIMIZATION": True,
    }
    model = ov.Core().compile_model(path, "CPU", settings)
    # Left to itself, OpenVINO takes bf16 or f16 where the processor has them.
    assert model.get_property("INFERENCE_PRECISION_HINT") == ov.Type.f32
    request = model.create_infer_request()
    return lambda inputs: list(request.infer(inputs, share_inputs=True, share_outputs=True).values())


def ncnn(path: Path, threads: int) -> Run:
    import ncnn

    net = ncnn.Net()
    net.opt.use_vulkan_compute = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_packed = net.opt.use_bf16_storage = False
    if threads:
        net.opt.num_threads = threads
    if net.load_param(str(path)) or net.load_model(str(path.with_suffix(".bin"))):
        raise RuntimeError(f"ncnn cannot load {path}")
    output_names = [f"out{index}" for index in range(len(net.output_names()))]

    def run(inputs: Inputs) -> Outputs:  # ncnn's tensors have no batch axis.
        with net.create_extractor() as extractor:
            for index, array in enumerate(inputs.values()):
                extractor.input(f"in{index}", ncnn.Mat(array[0]))
            return [np.asarray(extractor.extract(name)[1])[np.newaxis] for name in output_names]

    return run


def mnn(path: Path, threads: int) -> Run:
    import MNN

    interpreter = MNN.Interpreter(str(path))
    session = interpreter.createSession({"precision": "high"} | ({"numThread": threads} if threads else {}))
    input_views = {name: port.getNumpyData() for name, port in interpreter.getSessionInputAll(session).items()}
    output_names = json.loads(path.with_suffix(".json").read_text())
    output_ports = [interpreter.getSessionOutput(session, name) for name in output_names]

    def on_host(port: Any) -> Any:
        shape = port.getShape()
        return MNN.Tensor(shape, MNN.Halide_Type_Float, np.zeros(shape, np.float32), MNN.Tensor_DimensionType_Caffe)

    results = [on_host(port) for port in output_ports]

    def run(inputs: Inputs) -> Outputs:
        for name, array in inputs.items():
            input_views[name][...] = array
        interpreter.runSession(session)
        for port, result in zip(output_ports, results, strict=True):
            port.copyToHostTensor(result)
        return [result.getNumpyData() for result in results]

    return run


@dataclass(frozen=True)
class Engine:
    title: str
    module: str
    load: Callable[[Path, int], Run]
    #: Turns an ONNX file into the file that `load` takes.
    convert: Callable[[Path], Path] = lambda path: path


ENGINES = {
    "tercel": Engine("Tercel", "tercel", tercel),
    "onnxruntime": Engine("ONNX Runtime", "onnxruntime", onnxruntime),
    "openvino": Engine("OpenVINO", "openvino", openvino),
    "ncnn": Engine("ncnn", "ncnn", ncnn, converters.to_ncnn),
    "mnn": Engine("MNN", "MNN", mnn, converters.to_mnn),
}
