"""The stand-in for ONNX Runtime through ctypes: any function of its table, by name."""

import ctypes as c
import re

from support.paths import COMPAT, ROOT

STAND_IN = COMPAT / "libonnxruntime.so"
#: The name of each function in order, and whether it returns a status.
SLOTS = {
    name: kind == "STATUS"
    for kind, name in re.findall(r"^(\w+)\((\w+)\)$", (ROOT / "frontends/onnxruntime/slots.inc").read_text(), re.M)
}
FAIL, INVALID_ARGUMENT, RUNTIME_EXCEPTION, NOT_IMPLEMENTED = 1, 2, 6, 9


def table_and_release(path):
    get_base = c.CDLL(str(path)).OrtGetApiBase
    get_base.restype = c.POINTER(c.c_void_p)
    release = c.CFUNCTYPE(c.c_char_p)(get_base()[1])().decode()
    return c.CFUNCTYPE(c.POINTER(c.c_size_t), c.c_uint32)(get_base()[0])(int(release.split(".")[1])), release


def call(name, *arguments, result=c.c_void_p):
    """Any further arguments are NULL."""
    function = table_and_release(STAND_IN)[0][list(SLOTS).index(name)]
    return c.CFUNCTYPE(result, *[c.c_void_p] * 12)(function)(*arguments, *[None] * (12 - len(arguments)))


def code_of(status):
    code = call("GetErrorCode", status, result=c.c_int)
    call("ReleaseStatus", status)
    return code


def make(name, *arguments):
    made = c.c_void_p()
    assert code_of(call(name, *arguments, c.byref(made))) == 0
    return made
