"""What is past a limit of docs/limits.md is refused by name, within a cap on memory."""

import io
import resource
import struct

import numpy as np
import pytest

from support.ir_text import negate
from support.onnx_oracle import parse
from support.protobuf_bytes import field, saved_network

CAP = 1 << 30
FUNCTION = '<domain: "local", opset_import: ["": 18, "local": 1]>'
NODES = 500_001


def text(graph, **weights):
    return parse(graph, **weights).SerializeToString()


def with_graph(fields):
    return field(1, 10) + field(7, fields) + field(8, field(2, 18))


def many_nodes():
    return with_graph(field(1, field(1, b"x") + field(2, b"y") + field(4, b"Neg")) * NODES)


def nested_graphs():
    graph = b""
    for _ in range(66):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return with_graph(graph)


def functions(body, count):
    """Function i has that body, in which `G` is function i + 1."""
    calls = "".join(f"{FUNCTION} F{i} (x) => (y) {{ {body.replace('G', f'local.F{i + 1}')} }}" for i in range(count))
    return text(f"(float x) => (y) {{ y = local.F0(x) }} {calls} {FUNCTION} F{count} (x) => (y) {{ y = Neg(x) }}")


def many_layers():
    ir = negate((1,))
    ir.layers += ['<layer id="0" type="Negative" version="opset1"/>'] * NODES
    return ir.xml().encode()


def nested_bodies():
    xml = negate((1,)).xml()
    body = xml[xml.index("<layers>") : xml.index("</net>")]
    for _ in range(34):
        body = f'<layers><layer id="0" type="Loop" version="opset5"><body>{body}</body></layer></layers>'
    return xml.replace("</layers>", body.removeprefix("<layers>").replace('id="0"', 'id="99"', 1), 1).encode()


def endless(output):
    graph = f"() => (y) {{ y = Loop(most, yes) <body = b (int64 i, bool c) => (c, r) {{ {output} }}> }}"
    return text(graph, most=(1 << 63) - 1, yes=True, row=np.zeros(1000, "f4"))


def splits():
    """Each of a few nodes becomes a hundred thousand."""
    nodes = " ".join(f"s{i} = SplitToSequence(x) x{i} = ConcatFromSequence<axis=0>(s{i})" for i in range(100))
    return text(f"(float[100000] x) => (y) {{ {nodes} y = Sum({','.join(f'x{i}' for i in range(100))}) }}")


MODELS = {
    "rank": (lambda: text(f"(float[{','.join('1' * 13)}] x) => (y) {{ y = Neg(x) }}"), "at most 12 axes"),
    "computed rank": (lambda: text("(float[1] x) => (y) { y = Reshape(x, s) }", s=[1] * 13), "at most 12 axes"),
    "long list": (
        lambda: text("(float[1] x) => (y) { s = Expand(one, n) y = Reshape(x, s) }", one=[1], n=[1 << 30]),
        "should be a short list",
    ),
    "IR rank": (lambda: negate((1,) * 13).xml().encode(), "at most 12 axes"),
    "elements": (lambda: text("(float[4294967296,4294967296] x) => (y) { y = Neg(x) }"), "too many elements"),
    "nested graphs": (nested_graphs, "nest more than 64 deep"),
    "nested functions": (lambda: functions("y = G(x)", 65), "nest more than 64 deep"),
    "IR nesting": (nested_bodies, "nest more than 32 deep"),
    "nodes": (many_nodes, "more than 500000 nodes"),
    "inlined nodes": (lambda: functions("t = G(x) y = G(t)", 40), "more than 500000 nodes"),
    "IR nodes": (many_layers, "more than 500000 nodes"),
    "saved nodes": (lambda: saved_network(many_nodes()), "more than 500000 nodes"),
    "saved IR nodes": (lambda: saved_network(many_layers()), "more than 500000 nodes"),
    "empty weights": (lambda: with_graph(field(5, b"") * 5_000_000), "more than 256 MB"),
    "saved changes": (lambda: saved_network(with_graph(b""), field(3, field(1, 1)) * 1001), "at most 1000 changes"),
    "saved ports": (lambda: saved_network(with_graph(b""), field(3, field(2, b"") * NODES)), "more than 500000 nodes"),
    "machine's memory": (
        lambda: text("(float[1] x) => (y) { y = Expand(x, n) }", n=[1 << 44]),
        "all that this machine",
    ),
}

# These are past a limit of 64 MiB.
GREEDY = {
    "result": lambda: text("(float[1] x) => (y) { y = Expand(x, n) }", n=[1 << 25]),
    "weight": lambda: text("(float[1] x) => (y) { w = ConstantOfShape(n) y = Add(x, w) }", n=[1 << 25]),
    "table": lambda: text('(float[2] x) => (y) { y = Pad<mode="edge">(x, p) }', p=[0, 1 << 25]),
    "lowering": splits,
    "tall image": lambda: text(
        "(float[1,1,2,8] x) => (y) { t = Tile(x, n) c = Conv(t, w) d = Conv(c, v) y = ReduceMax(d) }",
        n=[1, 1, 1 << 36, 1],
        w=np.ones((8, 1, 3, 3), "f4"),
        v=np.ones((8, 8, 3, 3), "f4"),
    ),
    "empty slices": lambda: text("(int64[1099511627776,0] x) => (y) { y = Unique<axis=0>(x) }"),
    "samples": lambda: text(
        "(float[1,1,4,4] x) => (y) { y = RoiAlign<output_height=4096, sampling_ratio=4096>(x, box, i) }",
        box=np.float32([[0, 0, 3, 3]]),
        i=[0],
    ),
    "XML": lambda: b'<net version="11">' + b"<a/>" * 5_000_000 + b"</net>",
    "loop of new tensors": lambda: endless("f = Cast<to=1>(i) r = Add(row, f)"),
    "loop of one tensor": lambda: endless("r = Identity(row)"),
}


def array_header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return file.getvalue()


ARRAYS = {
    "rank": (array_header((1,) * 13), "at most 12 axes"),
    "elements": (array_header((1 << 32, 1 << 32)), "too many elements"),
    "memory": (array_header((1 << 44,)), "memory limit"),
    "header": (b"\x93NUMPY\2\0" + struct.pack("<I", 1 << 31), "claims 2147483648 bytes"),
}


@pytest.fixture
def refusal(cli, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))

    def run(model, *flags):
        (tmp_path / "model").write_bytes(model)
        return cli("bench", "model", "--threads=1", *flags, status=1, cwd=tmp_path, preexec_fn=cap).stderr

    return run


@pytest.mark.parametrize(("make", "message"), MODELS.values(), ids=MODELS)
def test_a_model_past_a_limit(refusal, make, message):
    said = refusal(make())
    assert said.startswith("tercel: model: ")
    assert message in said


@pytest.mark.parametrize("make", GREEDY.values(), ids=GREEDY)
def test_a_model_past_the_memory_limit(refusal, make):
    said = refusal(make(), "--memory-limit=64M")
    assert said.startswith("tercel: model: ")
    assert "the memory limit is 67108864" in said


@pytest.mark.parametrize(("content", "message"), ARRAYS.values(), ids=ARRAYS)
def test_an_array_past_a_limit(refusal, tmp_path, content, message):
    (tmp_path / "x.npy").write_bytes(content)
    said = refusal(text("(float[N] x) => (y) { y = Neg(x) }"), "--input=x=x.npy")
    assert said.startswith("tercel: x.npy: ")
    assert message in said
