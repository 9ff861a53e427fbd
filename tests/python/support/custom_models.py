"""Models with operators of the domain acme, and libraries that supply them."""

import subprocess

import onnx.parser

from support.ir_text import Ir
from support.paths import DATA, ROOT

PROBE = DATA / "probe_operators.c"


def acme_model(graph, functions="", metadata=None):
    header = '<ir_version: 9, opset_import: ["": 19, "acme": 2, "local": 1]>'
    proto = onnx.parser.parse_model(f"{header} test {graph} {functions}")
    onnx.helper.set_model_props(proto, metadata or {})
    return proto.SerializeToString()


def acme_ir(path, kind, shape=(4,), version="extension", **data):
    """Writes y = kind(x), with that as the layer's version."""
    ir = Ir()
    ir.results(ir.layer(kind, "mine", ir.parameter("x", shape, names="x"), names="y", opset=0, **data))
    path.write_text(ir.xml().replace("opset0", version))
    return path


def build_library(source, path, *flags):
    """Links to nothing of Tercel's."""
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-fvisibility=hidden", "-Wl,--no-undefined"]
    command = ["cc", "-shared", "-fPIC", *strict, f"-I{ROOT}/include", *flags, source, "-o", path, "-lm"]
    subprocess.run(command, check=True)
    return path
