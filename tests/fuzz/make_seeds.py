"""Writes the fuzzer's first inputs to FOLDER/onnx, ir, npy and saved: `make_seeds.py FOLDER`.

They are the small models that our own tests load, and one-node models for the ONNX operators that those leave out.
It needs the `tercel` package and tests/python on the path.
"""

import collections
import contextlib
import hashlib
import io
import os
import random
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
import tercel
from rare_nodes import rare_nodes
from single_nodes import single_nodes

from support.protobuf_bytes import field, saved_network, varint

TESTS = Path(__file__).resolve().parents[1] / "python"
MODULES = [
    "ir_models/test_files.py",
    "ir_models/test_operators.py",
    "onnx_models/test_control_flow.py",
    "onnx_models/test_files.py",
    "onnx_models/test_*_operators.py",
]
MOST_BYTES = 12_000
CASES_OF_A_TEST = 12
RANDOM = random.Random(0)


class Recorder:
    """A pytest plugin that keeps the models which the tests load."""

    def __init__(self):
        self.onnx, self.ir = [], []

    def pytest_collection_modifyitems(self, items):
        cases = collections.defaultdict(list)
        for item in items:
            cases[item.function].append(item)
        # The cases of a table of operators all differ. Those of a product of attributes are many, and alike.
        items[:] = [
            item
            for group in cases.values()
            for item in (
                RANDOM.sample(group, min(CASES_OF_A_TEST, len(group)))
                if "attributes" in group[0].fixturenames
                else group
            )
        ]

    @pytest.fixture(autouse=True)
    def record(self, monkeypatch):
        load = tercel.Model.__init__

        def load_and_record(model, source, *arguments, **options):
            with contextlib.suppress(OSError, TypeError, ValueError, ElementTree.ParseError):
                self.add(source)
            load(model, source, *arguments, **options)

        monkeypatch.setattr(tercel.Model, "__init__", load_and_record)

    def add(self, source):
        if isinstance(source, bytes):
            self.onnx.append(source)
        elif Path(source).is_file() and Path(source).suffix == ".onnx":
            self.onnx.append(Path(source).read_bytes())
        elif Path(source).is_file() and Path(source).stat().st_size < 10 * MOST_BYTES:
            weights = Path(source).with_suffix(".bin")
            self.ir.append((compact(Path(source).read_bytes()), weights.read_bytes() if weights.is_file() else b""))


def compact(xml):
    """Without blanks, and the sizes of input ports, which nothing reads."""
    net = ElementTree.fromstring(xml)
    for port in net.findall(".//layer/input/port"):
        del port[:]
    for element in net.iter():
        element.text, element.tail = (element.text or "").strip(), ""
    return ElementTree.tostring(net)


def edit(kind, port):
    """A reshape, a conversion or a further output, as docs/saved-networks.md has them."""
    dims = [-1 if dim is None else dim for dim in port.shape or ()]
    fields = field(1, port.name.encode(errors="surrogateescape"))
    if kind == 1:
        fields += field(2, b"".join(map(varint, dims)))
    if kind in (2, 3):
        fields += field(3, RANDOM.choice([b"u8", b"i32", b"f16", b"f32"]))
        fields += field(4, bytes(RANDOM.sample(range(len(dims)), len(dims))))
        fields += field(5, 1.0) + field(6, 2.0) + field(7, RANDOM.randrange(2))
    return field(3, field(1, kind) + field(2, fields))


def saved(model, weights=None):
    """With some changes."""
    manifest, pieces = field(4, field(1, b"key") + field(2, b"text")), []
    if weights is not None:
        for data in ElementTree.fromstring(model).iterfind(".//layer[@type='Const']/data"):
            offset, size = int(data.get("offset")), int(data.get("size"))
            manifest += field(2, field(1, b"") + field(2, offset) + field(3, size))
            pieces.append(weights[offset : offset + size])
    loaded = tercel.Model(saved_network(model, manifest, pieces))
    kinds = RANDOM.choices([1, 2, 3, 4], k=3)
    edits = b"".join(edit(kind, RANDOM.choice(loaded.inputs if kind < 3 else loaded.outputs)) for kind in kinds)
    return saved_network(model, manifest + edits, pieces)


def arrays():
    for dtype in "?", "u1", "i2", ">i4", "u8", "f2", ">f4", "f8":
        for shape, order, version in ((), "C", (1, 0)), ((2, 0), "C", (2, 0)), ((2, 3, 4), "F", (3, 0)):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ones(shape, dtype, order), version)
            yield file.getvalue()


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        if len(file) <= MOST_BYTES:
            (folder / hashlib.sha1(file).hexdigest()).write_bytes(file)


def main(folder):
    os.environ["TERCEL_SHARED"] = os.devnull  # Real models are not ours.
    recorder = Recorder()
    modules = [str(path) for pattern in MODULES for path in TESTS.glob(pattern)]
    pytest.main(["-q", "--tb=no", "-rN", *modules], plugins=[recorder])
    made = [*single_nodes(onnx.defs.get_all_schemas_with_history()), *rare_nodes()]
    models = recorder.onnx + [model.SerializeToString() for model in made]
    write(folder / "onnx", models)
    write(folder / "ir", (xml + b"\0" + weights for xml, weights in recorder.ir))
    write(folder / "npy", arrays())
    for parts in RANDOM.sample([(model,) for model in models], 400) + RANDOM.sample(recorder.ir, 100):
        with contextlib.suppress(tercel.Error, IndexError, TypeError, ValueError):  # Many are meant to be refused.
            write(folder / "saved", [saved(*parts)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
