"""The ie_* C API through ctypes, declared apart from Tercel's header. A call that fails raises `Failed`.

The tests that use it describe OpenVINO 2023.0.1 too. With TERCEL_IE_REFERENCE naming that release's libopenvino_c.so
they run on it, but for those marked `tercel_only`.
"""

import ctypes as c
import functools
import os
from pathlib import Path

import numpy as np
import pytest

from support.paths import COMPAT

REFERENCE = os.environ.get("TERCEL_IE_REFERENCE")
tercel_only = pytest.mark.skipif(bool(REFERENCE), reason="OpenVINO has a bug here, or lacks this")

ANY, NCHW, NHWC, NCDHW, NDHWC, OIHW = 0, 1, 2, 3, 4, 64
SCALAR, C, CHW, HW, NC, CN, BLOCKED = 95, 96, 128, 192, 193, 194, 200
MIXED, FP32, FP16, FP64, Q78, I16, U4, U8, I4, I8 = 0, 10, 11, 13, 20, 30, 39, 40, 49, 50
U16, I32, BIN, I64, U64, U32, CUSTOM, UNSPECIFIED = 60, 70, 71, 72, 73, 74, 80, 255
RAW, RGB, BGR, RGBX, BGRX, NV12, I420 = range(7)
NO_RESIZE, BILINEAR, AREA = range(3)

DTYPES = {FP16: "f2", FP32: "f4", FP64: "f8", I8: "i1", I16: "i2", I32: "i4", I64: "i8"}
DTYPES |= {U8: "u1", U16: "u2", U32: "u4", U64: "u8"}
MEMORY_ORDERS = {NHWC: (0, 2, 3, 1), NDHWC: (0, 2, 3, 4, 1), CN: (1, 0)}


def struct(name, /, **fields):
    return type(name, (c.Structure,), {"_fields_": list(fields.items())})


Dims = struct("Dims", ranks=c.c_size_t, dims=c.c_size_t * 8)
Description = struct("Description", layout=c.c_int, dims=Dims, precision=c.c_int)
Config = struct("Config", name=c.c_char_p, value=c.c_char_p, next=c.c_void_p)
InputShape = struct("InputShape", name=c.c_char_p, shape=Dims)
InputShapes = struct("InputShapes", shapes=c.POINTER(InputShape), count=c.c_size_t)
Version = struct("Version", major=c.c_size_t, minor=c.c_size_t, device=c.c_char_p, build=c.c_char_p, about=c.c_char_p)
Versions = struct("Versions", versions=c.POINTER(Version), count=c.c_size_t)
Devices = struct("Devices", devices=c.POINTER(c.c_char_p), count=c.c_size_t)


class Param(c.Union):
    _fields_ = (("text", c.c_char_p), ("numbers", c.c_uint * 3))


class Failed(Exception):
    pass


@functools.cache
def library():
    return c.CDLL(REFERENCE or str(COMPAT / "libinference_engine_c_api.so"))


def to_c(argument):
    if isinstance(argument, str | Path):
        return os.fsencode(argument)
    return c.c_int64(argument) if isinstance(argument, int) else argument


def status(function, *arguments):
    return getattr(library(), f"ie_{function}")(*map(to_c, arguments))


def call(function, *arguments):
    if code := status(function, *arguments):
        raise Failed(code)


def get(kind, function, *arguments):
    """Calls a function whose last parameter receives a `kind`."""
    result = kind()
    call(function, *arguments, c.byref(result))
    return result


def code_of(action, *arguments, **options):
    try:
        action(*arguments, **options)
    except Failed as failure:
        return failure.args[0]
    return 0


def dims(shape):
    return Dims(len(shape), (c.c_size_t * 8)(*shape, *[0xDEAD] * (8 - len(shape))))


def shape_of(result):
    return tuple(result.dims[: result.ranks])


def config(settings):
    """A list that ends as clients' lists do, in an entry of NULLs."""
    entries = (Config * (len(settings) + 1))()
    for index, (key, value) in enumerate(settings.items()):
        entries[index] = Config(key.encode(), str(value).encode(), c.addressof(entries[index + 1]))
    return entries


def text(function, *arguments):
    param = get(Param, function, *arguments)
    value = param.text.decode()
    status("param_free", c.byref(param))
    assert param.text is None
    return value


def name(function, *arguments):
    result = get(c.c_char_p, function, *arguments)
    value = result.value.decode()
    status("network_name_free", c.byref(result))
    assert result.value is None
    return value


class Handle(c.c_void_p):
    prefix = ""

    def free(self, how="free"):
        status(f"{self.prefix}_{how}", c.byref(self))
        assert self.value is None

    def __del__(self):
        self.free()


class Blob(Handle):
    prefix = "blob"

    @staticmethod
    def make(layout, shape, precision=FP32):
        return get(Blob, "blob_make_memory", c.byref(Description(layout, dims(shape), precision)))

    @staticmethod
    def of(values, layout=NCHW):
        """`values` has the blob's dims, whatever its layout."""
        precision = next(key for key, dtype in DTYPES.items() if values.dtype == dtype)
        blob = Blob.make(layout, values.shape, precision)
        if values.size:
            blob.view()[...] = values
        return blob

    @staticmethod
    def wrap(array, layout, precision, size=0):
        description = Description(layout, dims(array.shape), precision)
        return get(Blob, "blob_make_memory_from_preallocated", c.byref(description), array.ctypes.data, size)

    def number(self, function):
        return get(c.c_int, f"blob_{function}", self).value

    def shape(self):
        return shape_of(get(Dims, "blob_get_dims", self))

    def address(self, function="blob_get_buffer"):
        return get(c.c_void_p, function, self).value

    def view(self):
        shape = self.shape()
        order = MEMORY_ORDERS.get(self.number("get_layout"), range(len(shape)))
        memory = (c.c_byte * self.number("byte_size")).from_address(self.address())
        memory.blob = self
        values = np.frombuffer(memory, DTYPES[self.number("get_precision")])
        return values.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))

    def roi(self, image, x, y, width, height):
        return get(Blob, "blob_make_memory_with_roi", self, (c.c_size_t * 5)(image, x, y, width, height))


class Request(Handle):
    prefix = "infer_request"

    def __getitem__(self, port):
        return get(Blob, "infer_request_get_blob", self, port)

    def __setitem__(self, port, blob):
        call("infer_request_set_blob", self, port, blob)

    def set(self, port, blob):
        return status("infer_request_set_blob", self, port, blob)

    def infer(self):
        return status("infer_request_infer", self)

    def run(self, data=None, output="out"):
        """Takes a blob, or values for the request's own."""
        if isinstance(data, Blob):
            self["data"] = data
        elif data is not None:
            self["data"].view()[...] = data
        call("infer_request_infer", self)
        return self[output].view().copy()


class Executable(Handle):
    prefix = "exec_network"

    def request(self):
        return get(Request, "exec_network_create_infer_request", self)


class Network(Handle):
    prefix = "network"

    def names(self, side):
        count = get(c.c_size_t, f"network_get_{side}s_number", self).value
        return [name(f"network_get_{side}_name", self, index) for index in range(count)]

    def shape(self, side, port):
        return shape_of(get(Dims, f"network_get_{side}_dims", self, port))

    def get(self, what, port):
        return get(c.c_int, f"network_get_{what}", self, port).value

    def set(self, **choices):
        """For the ports `data` and `out`."""
        for what, value in choices.items():
            call(f"network_set_{what}", self, "out" if what.startswith("output") else "data", value)
        return self

    def reshape(self, **shapes):
        entries = (InputShape * len(shapes))(*(InputShape(key.encode(), dims(v)) for key, v in shapes.items()))
        return status("network_reshape", self, InputShapes(entries, len(shapes)))

    def load(self, device="CPU", core=None, **settings):
        return get(Executable, "core_load_network", core or self.core, self, device, config(settings))

    def request(self, **settings):
        return self.load(**settings).request()


class Core(Handle):
    prefix = "core"

    @staticmethod
    def create(plugins=""):
        return get(Core, "core_create", plugins)

    def read(self, model, weights=None):
        """Takes a path, an `Ir`, or bytes with their weights."""
        if isinstance(model, Path):
            network = get(Network, "core_read_network", self, model, weights)
        else:
            content, weights = (model, weights) if isinstance(model, bytes) else (model.xml().encode(), model.weights)
            blob = Blob.of(np.frombuffer(weights or b"", "u1"), ANY)
            network = get(Network, "core_read_network_from_memory", self, content, len(content), blob)
        network.core = self
        return network

    def configure(self, device="CPU", **settings):
        return status("core_set_config", self, config(settings), device)

    def setting(self, key, device="CPU"):
        return text("core_get_config", self, device, key)


def read(model, weights=None):
    return Core.create().read(model, weights)
