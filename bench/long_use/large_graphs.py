"""Graphs of several forms with any number of nodes, as ONNX and as OpenVINO IR. Each takes one small image."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

INPUT = "x"
SHAPE = (1, 4, 4, 4)
_FILTER = np.eye(4, dtype=np.float32).reshape(4, 4, 1, 1) / 2


@dataclass(frozen=True)
class Node:
    """Its result has its name. A `Conv` also reads a filter of its own."""

    name: str
    operator: str
    inputs: list[str]


def _convolutions(count: int) -> Iterator[Node]:
    last = INPUT
    for index in range(count):
        yield Node(f"n{index}", "Relu" if index % 2 else "Conv", [last])
        last = f"n{index}"


def _residual_blocks(count: int) -> Iterator[Node]:
    last = INPUT
    for index in range(count // 3):
        yield Node(f"a{index}", "Conv", [last])
        yield Node(f"b{index}", "Add", [f"a{index}", last])
        yield Node(last := f"c{index}", "Tanh", [f"b{index}"])


def _formula(count: int) -> Iterator[Node]:
    last = INPUT
    for index in range(count):
        yield Node(f"n{index}", "Tanh", [last]) if index % 2 else Node(f"n{index}", "Add", [last, INPUT])
        last = f"n{index}"


def _outputs(count: int) -> Iterator[Node]:
    yield from (Node(f"n{index}", "Conv", [INPUT]) for index in range(count))


def _branches(count: int) -> Iterator[Node]:
    yield from _outputs(count - 1)
    yield Node("all", "Concat", [f"n{index}" for index in range(count - 1)])


def _skips(count: int) -> Iterator[Node]:
    yield from _convolutions(count // 2)
    last = INPUT
    for index in reversed(range(count // 2)):
        yield Node(f"up{index}", "Add", [last, f"n{index}"])
        last = f"up{index}"


def _stages(count: int) -> Iterator[Node]:
    """The size of each `NonZero` depends on data, so each ends a stage."""
    last = INPUT
    for index in range(count // 4):
        yield Node(f"a{index}", "NonZero", [last])
        yield Node(f"b{index}", "Cast", [f"a{index}"])
        yield Node(f"c{index}", "ReduceMean", [f"b{index}"])
        yield Node(last := f"d{index}", "Add", [INPUT, f"c{index}"])


FORMS: dict[str, Callable[[int], Iterator[Node]]] = {
    "Convolutions in a row": _convolutions,
    "Residual blocks": _residual_blocks,
    "One element-wise formula": _formula,
    "Branches of one concatenation": _branches,
    "Nested skip connections": _skips,
    "Every node an output": _outputs,
    "A stage for every 4 nodes": _stages,
}


def _unread(nodes: list[Node]) -> list[str]:
    read = {name for node in nodes for name in node.inputs}
    return [node.name for node in nodes if node.name not in read]


def write_onnx(nodes: list[Node], folder: Path) -> Path:
    attributes: dict[str, dict[str, int]] = {"Concat": {"axis": 1}, "Cast": {"to": onnx.TensorProto.FLOAT}}
    made, filters = [], []
    for index, node in enumerate(nodes):
        inputs = node.inputs
        if node.operator == "Conv":
            filters.append(numpy_helper.from_array(_FILTER + np.float32(index * 1e-6), f"{node.name}.filter"))
            inputs = [*inputs, filters[-1].name]
        made.append(helper.make_node(node.operator, inputs, [node.name], node.name))
        made[-1].attribute.extend(helper.make_attribute(*pair) for pair in attributes.get(node.operator, {}).items())
    image = helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, SHAPE)
    outputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in _unread(nodes)]
    graph = helper.make_graph(made, "large", [image], outputs, filters)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), folder / "large.onnx")
    return folder / "large.onnx"


#: Where IR differs from ONNX: the type of layer, and its attributes.
_LAYERS = {
    "Cast": ("Convert", 'destination_type="f32"'),
    "Concat": ("Concat", 'axis="1"'),
    "Conv": ("Convolution", 'strides="1,1" dilations="1,1" pads_begin="0,0" pads_end="0,0"'),
    "NonZero": ("NonZero", 'output_type="i64"'),
    "ReduceMean": ("ReduceMean", 'keep_dims="true"'),
    "Relu": ("ReLU", ""),
}


def write_ir(nodes: list[Node], folder: Path) -> Path:
    numbers: dict[str, int] = {}
    layers, edges = [], []
    weights = bytearray()

    def add(name: str, kind: str, data: str, inputs: list[str]) -> None:
        number = numbers[name] = len(numbers)
        for port, source in enumerate(inputs, 1):
            edges.append(f'<edge from-layer="{numbers[source]}" from-port="0" to-layer="{number}" to-port="{port}"/>')
        ports = "".join(f'<port id="{port + 1}"/>' for port in range(len(inputs)))
        output = "" if kind == "Result" else f'<output><port id="0" precision="FP32" names="{name}"/></output>'
        opening = f'<layer id="{number}" name="{name}" type="{kind}" version="opset{3 if kind == "NonZero" else 1}">'
        layers.append(f"{opening}<data {data}/><input>{ports}</input>{output}</layer>")

    def constant(name: str, values: np.typing.NDArray[np.generic], element: str) -> str:
        place = f'offset="{len(weights)}" size="{values.nbytes}"'
        add(name, "Const", f'shape="{",".join(map(str, values.shape))}" element_type="{element}" {place}', [])
        weights.extend(values.tobytes())
        return name

    add(INPUT, "Parameter", f'shape="{",".join(map(str, SHAPE))}" element_type="f32"', [])
    axes = constant("axes", np.array([0, 1], np.int64), "i64")
    for index, node in enumerate(nodes):
        further = [axes] if node.operator == "ReduceMean" else []
        if node.operator == "Conv":
            further = [constant(f"{node.name}.filter", _FILTER + np.float32(index * 1e-6), "f32")]
        add(node.name, *_LAYERS.get(node.operator, (node.operator, "")), node.inputs + further)
    for name in _unread(nodes):
        add(f"{name}.result", "Result", "", [name])
    (folder / "large.bin").write_bytes(weights)
    body = f"<layers>{''.join(layers)}</layers><edges>{''.join(edges)}</edges>"
    (folder / "large.xml").write_text(f'<net name="large" version="11">{body}</net>')
    return folder / "large.xml"


WRITERS = {"ONNX": write_onnx, "IR": write_ir}
