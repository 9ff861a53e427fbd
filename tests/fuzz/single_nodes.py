"""One-node ONNX models, found by trying such inputs and attributes as a schema names until Tercel runs them."""

import random
import re

import numpy as np
import onnx
import tercel
from onnx.defs import OpSchema

RANDOM = random.Random(0)
DTYPES = {"float": "f4", "int64": "i8", "int32": "i4", "uint8": "u1", "int8": "i1", "bool": "?"}
SHAPES = [(4,), (3, 3), (2, 4), (2, 4, 4), (1, 4, 1), (1, 2, 4, 4), (2, 2, 2, 2), (1, 4, 2, 2), (1, 2, 2, 3, 3)]
TRIES, MODELS_OF_A_SCHEMA = 150, 3


def attribute_value(attribute):
    """None for a kind that is not made up."""
    count = RANDOM.choice([1, 2, 2, 4])
    words = re.findall(r"""["'`]([\w-]+)["'`]""", attribute.description) or ["none"]
    return {
        OpSchema.AttrType.INT: RANDOM.choice([0, 1, 1, 2, -1, 4]),
        OpSchema.AttrType.INTS: RANDOM.choices([0, 1, 1, 1, 2], k=count),
        OpSchema.AttrType.FLOAT: RANDOM.choice([0.5, 1.0, 2.0]),
        OpSchema.AttrType.FLOATS: [RANDOM.choice([1.0, 2.0])] * count,
        OpSchema.AttrType.STRING: RANDOM.choice(words),
    }.get(attribute.type)


def input_values(schema):
    """An array for each input, or None where it is left out."""
    first = RANDOM.choice(SHAPES)
    others = [
        first,
        first,
        first,
        (),
        (),
        (1,),
        (2,),
        first[1:2],
        first[-1:],
        (len(first),),
        (2 * len(first),),
        first[:1],
    ]
    dtypes, values = {}, []
    for formal in schema.inputs:
        allowed = [dtype for name, dtype in DTYPES.items() if f"tensor({name})" in formal.types] or ["f4"]
        dtype = dtypes.setdefault(formal.type_str, RANDOM.choice([allowed[0], *allowed]))
        for _ in range(2 if formal.option == OpSchema.FormalParameterOption.Variadic else 1):
            shape = RANDOM.choice([*others, RANDOM.choice(SHAPES)]) if values else first
            array = np.reshape(RANDOM.choices([0, 1, 1, 2], k=int(np.prod(shape))), shape).astype(dtype)
            is_absent = formal.option == OpSchema.FormalParameterOption.Optional and RANDOM.random() < 0.5
            values.append(None if is_absent else array)
    return values


def attempt(schema):
    """A model and its feed. Inputs after the first are weights more often than not."""
    values = input_values(schema)
    names = ["" if value is None else f"x{index}" for index, value in enumerate(values)]
    arrays = {name: value for name, value in zip(names, values, strict=True) if name}
    feed = {name: value for name, value in arrays.items() if name == "x0" or RANDOM.random() < 0.3}
    results = [f"y{index}" for index in range(RANDOM.randint(1, max(1, len(schema.outputs))))]
    chosen = [entry for entry in schema.attributes.values() if entry.required or RANDOM.random() < 0.4]
    node = onnx.helper.make_node(
        schema.name, names, results, **{entry.name: attribute_value(entry) for entry in chosen}
    )
    tensors = {name: onnx.numpy_helper.from_array(value, name) for name, value in arrays.items()}
    graph = onnx.helper.make_graph(
        [node],
        "",
        [onnx.helper.make_tensor_value_info(name, tensors[name].data_type, tensors[name].dims) for name in feed],
        [onnx.ValueInfoProto(name=name) for name in results],
        [tensor for name, tensor in tensors.items() if name not in feed],
    )
    opsets = [onnx.helper.make_opsetid("", schema.since_version)]
    return onnx.helper.make_model(graph, ir_version=10, opset_imports=opsets), feed


def models_of(schema):
    found = []
    for _ in range(TRIES):
        model, feed = attempt(schema)
        try:
            tercel.Model(model.SerializeToString(), 1).run(feed)
        except tercel.Error as error:
            if "unsupported operator" in str(error):
                return []
            continue
        found.append(model)
        if len(found) == MODELS_OF_A_SCHEMA:
            break
    return found or [model]


def single_nodes(schemas):
    return [model for schema in schemas if not schema.domain for model in models_of(schema)]
