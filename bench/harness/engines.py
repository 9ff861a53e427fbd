"""Loads a model into each engine, at the engine's best settings for latency.

`threads=0` leaves the number to the engine. Every engine takes and returns NumPy arrays, and none
is made to copy what it can lend: an output is valid until the next run.
"""

# mypy: disable-error-code="import-not-found"

import importlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bench.harness import converters

Inputs = dict[str, NDArray[Any]]
Outputs = list[NDArray[Any]]
Run = Callable[[Inputs], Outputs]
Precision = Literal["f32", "f16", "int8"]


def apply(run: Run, inputs: Inputs) -> Outputs:
    return run(inputs)


def tercel(path: Path, threads: int, precision: Literal["f32", "f16"] = "f32") -> Run:
    import tercel

    model = tercel.Model(path, threads=threads, precision=precision)
    return lambda inputs: list(model.run(inputs).values())


def _tercel_singly(path: Path, threads: int) -> Run:
    """Takes a batch one image at a time."""
    import tercel

    shapes = {port.name: (1, *(port.shape or ())[1:]) for port in tercel.Model(path).inputs}
    model = tercel.Model(path, threads=threads, shapes=shapes)

    def run(inputs: Inputs) -> Outputs:
        images = zip(*(array[:, np.newaxis] for array in inputs.values()), strict=True)
        results = [model.run(dict(zip(inputs, image, strict=True))).values() for image in images]
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    return run


def _client(name: str, path: Path, threads: int) -> Run:
    run: Run = getattr(importlib.import_module("bench.harness.clients"), name)(path, threads)
    return run


def onnxruntime(path: Path, threads: int, exact: bool = False) -> Run:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.set_denormal_as_zero", "1")  # Tercel flushes denormals too.
    if exact:  # QDQ is computed in f32 as it is written, and the integer operators do not saturate.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)


def openvino(source: Any, threads: int, **arithmetic: object) -> Run:
    """The source is a path, or a model that OpenVINO has read."""
    import openvino as ov

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "CPU_DENORMALS_OPTIMIZATION": True,
    }
    model = ov.Core().compile_model(source, "CPU", settings | arithmetic)
    if "INFERENCE_PRECISION_HINT" in arithmetic:
        assert model.get_property("INFERENCE_PRECISION_HINT").get_type_name() == arithmetic["INFERENCE_PRECISION_HINT"]
    request = model.create_infer_request()
    return lambda inputs: list(request.infer(inputs, share_inputs=True, share_outputs=True).values())


# Left to itself, OpenVINO takes bf16 or f16 where the processor has them.
_openvino_f32 = partial(openvino, INFERENCE_PRECISION_HINT="f32")


def _openvino_exact(path: Path, threads: int) -> Run:
    """Computes FakeQuantize in f32 as it is written."""
    import openvino as ov

    model = ov.Core().read_model(path)
    count = len(model.outputs)
    # An output is not fused away. Fused, OpenVINO 2026.5 has been 20% off on FastestDet and 50% on Swin.
    for node in model.get_ops():
        if node.get_type_name() == "FakeQuantize":
            model.add_outputs(node.input_value(0))
        elif node.get_type_name().endswith("Convolution"):
            model.add_outputs(node.output(0))
    run = _openvino_f32(model, threads, LP_TRANSFORMS_MODE=False, DYNAMIC_QUANTIZATION_GROUP_SIZE=0)
    return lambda inputs: run(inputs)[:count]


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


def litert(path: Path, threads: int) -> Run:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=threads or None)  # It hands the layers to XNNPACK.
    interpreter.allocate_tensors()
    (input_port,) = interpreter.get_input_details()
    output_ports = interpreter.get_output_details()

    def run(inputs: Inputs) -> Outputs:  # It refuses to run while a view of its memory is held, so it has to copy.
        interpreter.set_tensor(input_port["index"], *inputs.values())
        interpreter.invoke()
        return [interpreter.get_tensor(port["index"]) for port in output_ports]

    return run


@dataclass(frozen=True)
class Engine:
    title: str
    module: str
    load: Callable[[Path, int], Run]
    #: Turns an ONNX file into the file that `load` takes.
    convert: Callable[[Path], Path] = lambda path: path
    reads_ir: bool = False
    #: Beside a quantised model, this engine is given the float model that it was made from.
    takes_original: bool = False


#: A name with a hyphen is another way to run the engine that is named before the hyphen.
ENGINES = {
    "tercel": Engine("Tercel", "tercel", tercel, reads_ir=True),
    "tercel-f16": Engine("Tercel f16", "tercel", partial(tercel, precision="f16"), reads_ir=True),
    "tercel-f32": Engine("Tercel f32", "tercel", tercel, reads_ir=True, takes_original=True),
    "tercel-singly": Engine("Tercel, singly", "tercel", _tercel_singly, reads_ir=True),
    "tercel-cpp": Engine("Tercel, C++", "tercel", partial(_client, "cpp"), reads_ir=True),
    "tercel-ort": Engine("Tercel as ORT", "tercel", partial(_client, "onnxruntime_stand_in")),
    "tercel-ov": Engine("Tercel as OV", "tercel", partial(_client, "openvino_stand_in"), reads_ir=True),
    "onnxruntime": Engine("ONNX Runtime", "onnxruntime", onnxruntime),
    "onnxruntime-exact": Engine("ONNX Runtime exact", "onnxruntime", partial(onnxruntime, exact=True)),
    "openvino": Engine("OpenVINO", "openvino", _openvino_f32, reads_ir=True),
    "openvino-default": Engine("OpenVINO default", "openvino", openvino, reads_ir=True),
    "openvino-exact": Engine("OpenVINO exact", "openvino", _openvino_exact, reads_ir=True),
    "ncnn": Engine("ncnn", "ncnn", ncnn, converters.to_ncnn),
    "mnn": Engine("MNN", "MNN", mnn, converters.to_mnn),
    "litert": Engine("LiteRT", "ai_edge_litert.interpreter", litert, converters.to_litert, takes_original=True),
}

#: The engines that are compared at each precision, at which "tercel" then runs.
LINEUPS: dict[Precision, list[str]] = {
    "f32": ["tercel", "onnxruntime", "openvino", "ncnn", "mnn"],
    "f16": ["tercel", "tercel-f32", "onnxruntime", "openvino", "openvino-default"],
    "int8": ["tercel", "tercel-f32", "onnxruntime", "openvino", "openvino-default", "litert"],
}

#: Other ways to call Tercel in f32, which are timed only if they are asked for.
OTHER_WAYS = ["tercel-singly", "tercel-cpp", "tercel-ort", "tercel-ov"]
