"""The CUDA provider in the stand-in for ONNX Runtime, on the simulated GPU."""

import ctypes as c

import numpy as np
import pytest

from support import ort_models
from support.ort_api import FAIL, INVALID_ARGUMENT, NOT_IMPLEMENTED, RUNTIME_EXCEPTION, STAND_IN, call, code_of, make
from support.simulated_gpu import address_of, enqueue, on_gpu, use_simulated_gpu

FLOAT, CPU_INPUT = 1, -2
X = np.float32([1, 2, 3])


@pytest.fixture(autouse=True)
def plugin(monkeypatch):
    use_simulated_gpu(monkeypatch)


def function(result, body):
    return c.CFUNCTYPE(result, *[c.c_void_p] * body.__code__.co_argcount)(body)


def floats(value):
    return c.cast(make("GetTensorData", value), c.POINTER(c.c_float))


def memory_name(value):
    return c.string_at(make("MemoryInfoGetName", make("GetTensorMemoryInfo", value)))


class Scale:
    """An `OrtCustomOp` of version 13: y = x * factor[0], with the factor on the host."""

    def __init__(self, provider):
        self.seen, self.pending = [], []
        self.texts = [c.create_string_buffer(text) for text in (b"Scale", provider)]
        self.functions = [
            function(c.c_void_p, lambda op, api, info: 1),
            function(c.c_void_p, lambda op: c.addressof(self.texts[0])),
            function(c.c_void_p, lambda op: c.addressof(self.texts[1])),
            function(c.c_int, lambda op, index: FLOAT),
            function(c.c_size_t, lambda op: 2),
            function(c.c_int, lambda op, index: FLOAT),
            function(c.c_size_t, lambda op: 1),
            function(None, lambda kernel, context: self.compute(context)),
            function(None, lambda kernel: None),
            function(c.c_int, lambda op, index: 0),
            function(c.c_int, lambda op, index: 0),
            function(c.c_int, lambda op, index: CPU_INPUT if index else 0),
        ]
        self.struct = (c.c_void_p * 13)(13, *(c.cast(each, c.c_void_p) for each in self.functions))

    def compute(self, context):
        values = [make("KernelContext_GetInput", context, index) for index in (0, 1)]
        values.append(make("KernelContext_GetOutput", context, 0, X.ctypes.shape, 1))
        stream = make("KernelContext_GetGPUComputeStream", context).value
        self.seen.append((stream is not None, *map(memory_name, values)))
        x, factor, y = floats(values[0]), floats(values[1])[0], floats(values[2])

        def kernel():
            for index in range(3):
                y[index] = x[index] * factor

        self.pending.append(enqueue(stream, kernel) if stream else kernel())


def cuda_options(**settings):
    options, cuda = make("CreateSessionOptions"), make("CreateCUDAProviderOptions")
    keys, values = ((c.c_char_p * len(settings))(*map(str.encode, side)) for side in (settings, settings.values()))
    assert code_of(call("UpdateCUDAProviderOptions", cuda, keys, values, len(settings))) == 0
    assert code_of(call("SessionOptionsAppendExecutionProvider_CUDA_V2", options, cuda)) == 0
    call("ReleaseCUDAProviderOptions", cuda)
    return options


def tensor(address, memory=b"Cpu"):
    info = make("CreateMemoryInfo", memory, 0, 0, 0)
    return make("CreateTensorWithDataAsOrtValue", info, address, X.nbytes, X.ctypes.shape, 1, FLOAT)


def run(body, options, *operators, x=None, y=None):
    """The status code of a failure, or else the output."""
    domain = make("CreateCustomOpDomain", b"test")
    for operator in operators:
        call("CustomOpDomain_Add", domain, operator.struct)
    call("AddCustomOpDomain", options, domain)
    model = ort_models.parse(f"(float[3] x) => (float[3] y) {{ {body} }}").SerializeToString()
    env, session, output = make("CreateEnv", 2, b"test"), c.c_void_p(), y or c.c_void_p()
    code = code_of(call("CreateSessionFromArray", env, model, len(model), options, c.byref(session)))
    names = [c.byref(c.c_char_p(name)) for name in (b"x", b"y")]
    ports = names[0], c.byref(x or tensor(X.ctypes.data)), 1, names[1], 1, c.byref(output)
    code = code or code_of(call("Run", session, None, *ports))
    call("ReleaseSession", session)
    call("ReleaseEnv", env)
    return code or (y or floats(output)[:3])


def providers():
    names, count = c.POINTER(c.c_char_p)(), c.c_int()
    assert code_of(call("GetAvailableProviders", c.byref(names), c.byref(count))) == 0
    return names[: count.value]


def test_each_way_to_append_the_provider_takes_tensors_on_the_gpu():
    assert providers() == [b"CUDAExecutionProvider", b"CPUExecutionProvider"]
    plain, short = make("CreateSessionOptions"), make("CreateSessionOptions")
    assert code_of(call("SessionOptionsAppendExecutionProvider_CUDA", plain, bytes(64))) == 0
    assert c.CDLL(str(STAND_IN)).OrtSessionOptionsAppendExecutionProvider_CUDA(short, 0) == 0
    for options in plain, short, cuda_options(cudnn_conv_algo_search="HEURISTIC"):
        x, y = on_gpu(X), on_gpu(0 * X)
        run("y = Neg(x)", options, x=tensor(address_of(x), b"Cuda"), y=tensor(address_of(y), b"Cuda"))
        assert list(y.numpy()) == [-1, -2, -3]


def test_the_providers_options_apply():
    x = on_gpu(X)
    assert run("y = Neg(x)", cuda_options(device_id="1")) == [-1, -2, -3]
    assert run("y = Neg(x)", cuda_options(device_id="1"), x=tensor(address_of(x), b"Cuda")) == INVALID_ARGUMENT
    assert run("y = Neg(x)", cuda_options(gpu_mem_limit="8")) == RUNTIME_EXCEPTION
    allocator = c.byref(c.c_void_p())
    assert (
        code_of(call("CreateAllocator", None, make("CreateMemoryInfo", b"Cuda", 0, 0, 0), allocator)) == NOT_IMPLEMENTED
    )


def test_a_stream_of_the_callers_is_refused():
    plain = (c.c_int * 16)()
    plain[6] = 1  # has_user_compute_stream
    status = call("SessionOptionsAppendExecutionProvider_CUDA", make("CreateSessionOptions"), plain)
    assert code_of(status) == NOT_IMPLEMENTED
    key, value = (c.byref(c.c_char_p(text)) for text in (b"user_compute_stream", b"4096"))
    status = call("UpdateCUDAProviderOptions", make("CreateCUDAProviderOptions"), key, value, 1)
    assert code_of(status) == NOT_IMPLEMENTED


def test_without_a_gpu_the_provider_is_refused_and_the_options_stay_usable(monkeypatch):
    monkeypatch.setenv("TERCEL_CUDA_PLUGIN", "nothing.so")
    assert providers() == [b"CPUExecutionProvider"]
    options = make("CreateSessionOptions")
    status = call("SessionOptionsAppendExecutionProvider_CUDA", options, bytes(64))
    assert b"there is no CUDA plugin" in call("GetErrorMessage", status, result=c.c_char_p)
    assert code_of(status) == code_of(call("CreateCUDAProviderOptions", c.byref(c.c_void_p()))) == FAIL
    assert run("y = Neg(x)", options) == [-1, -2, -3]


def test_a_sessions_provider_chooses_among_an_operators_kernels():
    body = "a = Neg(x) f = Add(x, x) b = test.Scale(a, f) y = Neg(b)"
    for_cpu, for_cuda = Scale(b"CPUExecutionProvider"), Scale(b"CUDAExecutionProvider")
    assert run(body, cuda_options(), for_cpu, for_cuda) == [2, 4, 6]
    assert (for_cpu.seen, for_cuda.seen) == ([], [(True, b"Cuda", b"Cpu", b"Cuda")])
    assert run(body, cuda_options(), for_cpu) == run(body, make("CreateSessionOptions"), for_cuda, for_cpu) == [2, 4, 6]
    assert for_cpu.seen == [(False, b"Cpu", b"Cpu", b"Cpu")] * 2
    assert run(body, make("CreateSessionOptions"), for_cuda) == NOT_IMPLEMENTED
