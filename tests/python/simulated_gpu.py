"""The plugin that plays a GPU on the host, and the real one."""

import ctypes as c
import os
from pathlib import Path

import pytest

LIBRARIES = Path(os.environ.get("TERCEL_BUILD", Path(__file__).parents[2] / "build")).resolve() / "lib"
SIMULATED = LIBRARIES / "libtercel_simulated_gpu.so"
REAL = LIBRARIES / "tercel/libtercel_cuda.so"
SIDE_STREAM = 0x1000


def use_simulated_gpu(monkeypatch):
    if not SIMULATED.exists():
        pytest.skip(f"needs {SIMULATED}, which is built with the C++ tests")
    monkeypatch.setenv("TERCEL_CUDA_PLUGIN", str(SIMULATED))


def enqueue(stream, work):
    """Has `work` called as a kernel would run, once something waits for the stream. Keep the result until then."""
    callback = c.CFUNCTYPE(None, c.c_void_p)(lambda _: work())
    c.CDLL(str(SIMULATED)).simulated_gpu_enqueue(c.c_void_p(stream), callback, None)
    return callback
