"""Runs a model through Tercel's C++ API and through its stand-ins, from the build that TERCEL_BUILD names."""

# mypy: disable-error-code="import-not-found"

import ctypes
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from bench.harness.engines import Inputs, Outputs, Run
from bench.models.store import BUILD, ROOT

_STAND_INS = BUILD / "lib/tercel/compat"

#: Runs on the inputs that it was made for, and returns the address of each output.
Step = Callable[[], list[int | None]]


def _as_run(path: Path, bind: Callable[[Inputs, list[str]], Step]) -> Run:
    """The Python module tells the outputs' names and types, so a client has only to find their data."""
    import tercel

    bound: Inputs | None = None
    step: Step
    like: Inputs

    def run(inputs: Inputs) -> Outputs:
        nonlocal bound, step, like
        if inputs is not bound:
            bound, like = inputs, tercel.Model(path).run(inputs)
            step = bind(inputs, list(like))
        return [_view(address or 0, array) for address, array in zip(step(), like.values(), strict=True)]

    return run


def _view(address: int, like: NDArray[Any]) -> NDArray[Any]:
    return np.ndarray(like.shape, like.dtype, memoryview((ctypes.c_char * like.nbytes).from_address(address)))


def _described(array: NDArray[Any]) -> tuple[object, ...]:
    return c_void_p(array.ctypes.data), c_size_t(array.nbytes), array.ctypes.shape, c_size_t(array.ndim)


def _made(function: Callable[..., int | None], *arguments: object) -> c_void_p:
    """Calls a function whose last argument is its result."""
    result = c_void_p()
    _check(function(*arguments, byref(result)))
    return result


def _check(status: int | None) -> None:
    if status:
        raise RuntimeError("a call to the stand-in failed")


def cpp(path: Path, threads: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-std=c++20", "-O2", "-shared", "-fPIC", f"-I{ROOT}/include", f"-Wl,-rpath,{BUILD}/lib"]
        files = [Path(__file__).with_name("cpp_client.cpp"), BUILD / "lib/libtercel.so"]
        subprocess.check_call([os.environ.get("CXX", "c++"), *flags, *map(str, files), "-o", f"{folder}/client.so"])
        library = ctypes.CDLL(f"{folder}/client.so")
    library.open_model.restype = library.output.restype = c_void_p
    client = c_void_p(library.open_model(os.fsencode(path), threads))

    def bind(inputs: Inputs, outputs: list[str]) -> Step:
        for name, array in inputs.items():
            library.set_input(client, name.encode(), *_described(array))

        def step() -> list[int | None]:
            library.run(client)
            return [library.output(client, c_size_t(index)) for index in range(len(outputs))]

        return step

    return _as_run(path, bind)


def _ort_functions() -> dict[str, Callable[..., int | None]]:
    def table_at(address: int) -> Any:
        return ctypes.cast(address, ctypes.POINTER(ctypes.CFUNCTYPE(c_void_p)))

    library = ctypes.CDLL(str(_STAND_INS / "libonnxruntime.so.1"))
    library.OrtGetApiBase.restype = c_void_p
    table = table_at(table_at(library.OrtGetApiBase())[0](1))
    names = re.findall(r"^\w+\((\w+)\)$", (ROOT / "frontends/onnxruntime/slots.inc").read_text(), re.M)
    return {name: table[slot] for slot, name in enumerate(names)}


def onnxruntime_stand_in(path: Path, threads: int) -> Run:
    api = _ort_functions()
    options = _made(api["CreateSessionOptions"])
    _check(api["SetIntraOpNumThreads"](options, threads))
    session = _made(api["CreateSession"], _made(api["CreateEnv"], 3, b"bench"), os.fsencode(path), options)
    memory = _made(api["CreateCpuMemoryInfo"], 0, 0)

    def bind(inputs: Inputs, outputs: list[str]) -> Step:
        def tensor(array: NDArray[Any]) -> c_void_p:
            element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            return _made(api["CreateTensorWithDataAsOrtValue"], memory, *_described(array), element)

        input_names, output_names = (
            (ctypes.c_char_p * len(names))(*map(str.encode, names)) for names in (inputs, outputs)
        )
        given = input_names, (c_void_p * len(inputs))(*map(tensor, inputs.values())), c_size_t(len(inputs))
        results = (c_void_p * len(outputs))()

        def step() -> list[int | None]:
            for index, result in enumerate(results):  # As most programs do, it has each run allocate its outputs.
                api["ReleaseValue"](c_void_p(result))
                results[index] = None
            _check(api["Run"](session, None, *given, output_names, c_size_t(len(outputs)), results))
            return [_made(api["GetTensorMutableData"], c_void_p(result)).value for result in results]

        return step

    return _as_run(path, bind)


def openvino_stand_in(path: Path, threads: int) -> Run:
    api = ctypes.CDLL(str(_STAND_INS / "libopenvino_c.so.2640"))
    core = _made(api.ov_core_create)
    model = _made(api.ov_core_read_model, core, os.fsencode(path), None)
    compiled = c_void_p()
    setting = b"INFERENCE_NUM_THREADS", b"%d" % threads
    _check(api.ov_core_compile_model(core, model, b"CPU", c_size_t(len(setting)), byref(compiled), *setting))
    request = _made(api.ov_compiled_model_create_infer_request, compiled)

    def address_of(port: c_void_p) -> int | None:
        tensor = _made(api.ov_infer_request_get_tensor_by_const_port, request, port)
        data = _made(api.ov_tensor_data, tensor)
        api.ov_tensor_free(tensor)
        return data.value

    def bind(inputs: Inputs, outputs: list[str]) -> Step:
        for name, array in inputs.items():
            _view(address_of(_made(api.ov_model_const_input_by_name, model, name.encode())) or 0, array)[...] = array
        ports = [_made(api.ov_model_const_output_by_index, model, c_size_t(index)) for index in range(len(outputs))]

        def step() -> list[int | None]:
            _check(api.ov_infer_request_infer(request))
            return [address_of(port) for port in ports]

        return step

    return _as_run(path, bind)
