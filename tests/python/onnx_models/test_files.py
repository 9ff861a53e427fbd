"""Reading ONNX files: the forms that they come in, their external weights, and what is said of bad ones."""

import gzip
import os
import pickle
import random
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
import tercel
from onnx import TensorProto, helper

from support.onnx_oracle import load, normal, parse
from support.text_models import DTYPES

X = normal(40)
W = normal(40, seed=1)


def adder():
    return parse("(float[40] x) => (float[40] y) { y = Add(x, w) }", w=W)


def assert_adds(model):
    np.testing.assert_array_equal(model.run({"x": X})["y"], X + W)


def assert_refused(source, message):
    name = "model in memory" if isinstance(source, bytes) else str(source)
    with pytest.raises(tercel.Error, match=f"^{re.escape(name)}: .*{message}"):
        tercel.Model(source)


def constant(tensor):
    output = helper.make_value_info(tensor.name, onnx.TypeProto())
    return helper.make_model(helper.make_graph([], "test", [], [output], [tensor]))


@pytest.fixture
def path(tmp_path):
    (tmp_path / "folder").mkdir()
    return tmp_path / "folder" / "model.onnx"


# Files that are not models


def test_a_missing_file(path):
    assert_refused(path, "No such file")


def test_a_folder(path):
    assert_refused(path.parent, "directory")


def test_a_named_pipe_is_not_waited_for(path):
    os.mkfifo(path)
    assert_refused(path, "not a regular file")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "git lfs pull"),
        (b"\n<!DOCTYPE html>\n<html>", "HTML page"),
        (b"PK\x03\x04archive/data.pkl", "zip archive"),
        (pickle.dumps({"weight": [1.0]}, protocol=2), "pickle"),
        (pickle.dumps({"weight": [1.0]}, protocol=4), "pickle"),
        (gzip.compress(b"model", mtime=0), "gzip"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b'\x10\0\0\0\0\0\0\0{"weight": {}}  ', "safetensors"),
        (b"\x89PNG\r\n\x1a\n" + bytes(40), "not an ONNX model"),
        (b"Entry not found", "not an ONNX model"),
        (bytes(1000), "not an ONNX model"),
        (onnx.numpy_helper.from_array(W).SerializeToString(), "not an ONNX model|damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_taken_for_a_model(path, content, message):
    path.write_bytes(content)
    assert_refused(path, f"({message})")
    assert_refused(content, f"({message})")


def test_a_model_that_is_cut_anywhere():
    model = adder()
    del model.opset_import[1:]
    content = model.SerializeToString()
    for length in range(2, len(content)):
        assert_refused(content[:length], "truncated")


def test_damage_is_an_error_or_another_model():
    text = """(float[2,3] x, bool c) => (float[?,?] y) {
        t = local.Twice(x)
        y = If(c) <then_branch = a () => (r) { r = Transpose<perm=[1,0]>(t) },
                   else_branch = b () => (r) { r = MatMul(t, w) }>
    }
    <domain: "local", opset_import: ["": 18]> Twice (a) => (b) { b = Add(a, a) }"""
    content = parse(text, w=normal(3, 12)).SerializeToString()
    generator = random.Random(0)
    refused = 0
    for _ in range(3000):
        damaged = bytearray(content)
        damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        try:
            tercel.Model(damaged, threads=1).run({"x": normal(2, 3), "c": np.array(generator.random() < 0.5)})
        except tercel.Error:
            refused += 1
    assert 0 < refused < 3000


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Add(x, nothing)", "'nothing' is read, but nothing defines it"),
        ("y = Add(x, z) z = Neg(y)", "cycle through node"),
        ("y = Neg(x) y = Abs(x)", "two values are named 'y'"),
        ("y = Add(x)", r"node 'y' \(Add\): input 1 is missing"),
        ("[head] y = MatMul(x, x)", r"node 'head' \(MatMul\): .*f32\[2,3\]"),
        ('y = Concat<axis="one">(x, x)', "attribute 'axis' has the wrong type"),
        ("y = Cast<to=8>(x)", "element type string is not supported"),
    ],
)
def test_a_graph_that_makes_no_sense(body, message):
    assert_refused(parse(f"(float[2,3] x) => (float[2,3] y) {{ {body} }}").SerializeToString(), message)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "needs 12 bytes, but it has 8"),
        ({"dims": [1 << 40]}, "0 elements do not match"),
        ({"dims": [-1]}, r"the shape \[-1\]"),
    ],
)
def test_a_weight_that_contradicts_its_shape(fields, message):
    model = constant(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields))
    assert_refused(model.SerializeToString(), f"tensor 'w': .*{message}")


# Missing operators


def test_all_missing_operators_are_listed_once():
    model = parse("""(float[2] x, bool c) => (float[2] y) {
        [first] a = Frobnicate(x)
        [second] b = Frobnicate(a)
        [call] d = local.Wrap(b)
        y = If(c) <then_branch = a () => (r) { [inner] r = com.microsoft.Guess(d) },
                   else_branch = b () => (r) { r = Neg(d) }>
    }
    <domain: "local", opset_import: ["acme": 3]> Wrap (a) => (b) { [wrapped] b = acme.Custom(a) }
    <domain: "local", opset_import: ["acme": 3]> Unused (a) => (b) { b = acme.Other(a) }""")
    with pytest.raises(tercel.Error) as refusal:
        load(model)
    assert str(refusal.value) == (
        "model in memory: unsupported operators: Frobnicate (domain ai.onnx, version 18, node 'first'), "
        "Custom (domain acme, version 3, node 'wrapped'), Guess (domain com.microsoft, version 1, node 'inner')"
        "; you can add your own: see docs/custom-operators.md in Tercel's source"
    )


# The forms of a sound model


@pytest.mark.parametrize(("ir_version", "opset"), [(3, 7), (10, 21), (99, 999)])
def test_version_numbers_alone_refuse_nothing(ir_version, opset):
    model = adder()
    model.ir_version = ir_version
    model.opset_import[0].version = opset
    assert_adds(load(model))


def test_the_default_domain_may_be_spelled_out():
    model = adder()
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"
    assert_adds(load(model))


def test_nodes_may_come_in_any_order():
    assert_adds(load(parse("(float[40] x) => (float[40] y) { y = Sub(x, b) b = Neg(a) a = Identity(w) }", w=W)))


def test_a_long_chain_of_nodes():
    model = parse("(float[2] v0) => (float[2] v30001) {}")
    model.graph.node.extend(helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(30001)))
    np.testing.assert_array_equal(load(model).run({"v0": X[:2]})["v30001"], -X[:2])


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_weights_of_every_type_at_every_alignment(path, dtype, raw):
    values = np.arange(-80, 80).astype(dtype)
    data_type = helper.np_dtype_to_tensor_dtype(dtype)
    model = constant(helper.make_tensor("w", data_type, [160], values.tobytes() if raw else values, raw))
    for shift in range(8):
        model.producer_name = "." * shift
        onnx.save(model, path)
        for source in path, path.read_bytes():
            np.testing.assert_array_equal(tercel.Model(source).run({})["w"], values, strict=True)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_weights(indices):
    model = parse("(float[2,3] x) => (float[2,3] y) { y = Add(x, w) }")
    values = onnx.numpy_helper.from_array(np.float32([7, 9]), "w")
    sparse = helper.make_sparse_tensor(values, onnx.numpy_helper.from_array(np.int64(indices)), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    assert load(model).run({"x": np.ones((2, 3), "f4")})["y"].tolist() == [[1, 8, 1], [1, 1, 10]]


def test_a_weight_that_is_also_an_input_is_a_default():
    model = load(parse("(float[40] w, float[40] x) => (float[40] y) { n = Neg(w) y = Sub(x, n) }", w=W))
    assert [port.name for port in model.inputs] == ["x"]
    assert_adds(model)
    np.testing.assert_array_equal(model.run({"x": X, "w": X})["y"], X + X)
    assert_adds(model)


def test_a_default_may_have_no_name():
    model = adder()
    model.graph.input.append(helper.make_tensor_value_info("", TensorProto.FLOAT, [1]))
    model.graph.initializer.append(helper.make_tensor("", TensorProto.FLOAT, [1], [0]))
    assert_adds(load(model))


def test_two_inputs_with_no_name():
    model = adder()
    model.graph.input.extend([helper.make_tensor_value_info("", TensorProto.FLOAT, [1])] * 2)
    assert_refused(model.SerializeToString(), "two inputs are named ''")


def test_outputs_may_be_inputs_weights_or_the_same_value():
    outputs = load(parse("(float[40] x) => (x, w, a, b) { a = Neg(x) b = Identity(a) }", w=W)).run({"x": X})
    np.testing.assert_array_equal(list(outputs.values()), [X, W, -X, -X])
    assert not np.shares_memory(outputs["x"], X)
    assert not np.shares_memory(outputs["a"], outputs["b"])


@pytest.mark.parametrize(("declared", "found"), [("2,3", (3, 2)), ("N,3", (3, None))])
def test_declared_outputs_are_only_hints(declared, found):
    model = load(parse(f"(float[{declared}] x) => (int64[7] y) {{ y = Transpose(x) }}"))
    assert (model.outputs[0].dtype, model.outputs[0].shape) == (np.float32, found)
    assert model.run({"x": normal(2, 3)})["y"].shape == (3, 2)


def gathering(size):
    return parse("(int64[1] i) => (float[1] y) { y = Gather(w, i) }", w=np.ones(size // 4, "f4"))


def multiplying(size):
    """Its weights are packed, and the originals must go meanwhile."""
    weights = {f"w{i}": np.full((512, 512), i, "f4") for i in range(size >> 20)}
    steps = " ".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(len(weights)))
    return parse(f"(float[1,512] x0) => (float[1,512] x{len(weights)}) {{ {steps} }}", **weights)


@pytest.mark.parametrize("make", [gathering, multiplying])
@pytest.mark.parametrize("external", [False, True])
def test_loading_makes_one_copy_of_the_weights(path, external, make):
    size = 64 << 20
    model = make(size)
    onnx.save(model, path, save_as_external_data=external)
    script = """if True:
        import re, sys, tercel
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
        before = peak()
        tercel.Model(sys.argv[1])
        print(peak() - before)"""
    assert int(subprocess.check_output([sys.executable, "-c", script, path])) < 1.25 * size


# External data


def with_external(**description):
    model = adder()
    weight = model.graph.initializer[0]
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    for key, value in description.items():
        weight.external_data.add(key=key, value=str(value))
    return model.SerializeToString()


@pytest.mark.parametrize("one_file", [False, True])
def test_external_data_is_read_once(path, one_file):
    onnx.save(adder(), path, save_as_external_data=True, all_tensors_to_one_file=one_file, size_threshold=0)
    model = tercel.Model(path)
    files = list(path.parent.iterdir())
    assert len(files) == 2
    for file in files:
        file.write_bytes(b"")
    assert_adds(model)


def test_external_data_at_an_odd_offset_in_a_subfolder(path, monkeypatch):
    (path.parent / "data").mkdir()
    (path.parent / "data" / "w.bin").write_bytes(bytes(3) + W.tobytes() + bytes(9))
    path.write_bytes(with_external(location="./data/w.bin", offset=3))
    assert_adds(tercel.Model(path))
    monkeypatch.chdir(path.parent)
    assert_adds(tercel.Model(path.name))


def test_a_model_and_its_data_may_both_be_links_into_one_folder(path, tmp_path):
    (tmp_path / "blobs").mkdir()
    for name, content in {"model.onnx": with_external(location="w.bin"), "w.bin": W.tobytes()}.items():
        (tmp_path / "blobs" / f"{name}.blob").write_bytes(content)
        (path.parent / name).symlink_to(f"../blobs/{name}.blob")
    assert_adds(tercel.Model(path))


@pytest.mark.parametrize("location", ["../w.bin", "data/../../w.bin", "{outside}/w.bin", "link.bin", "up/w.bin"])
def test_external_data_stays_in_the_models_folder(path, tmp_path, location):
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    (path.parent / "link.bin").symlink_to("../w.bin")
    (path.parent / "up").symlink_to("..")
    path.write_bytes(with_external(location=location.format(outside=tmp_path)))
    assert_refused(path, "out of the model's folder")


@pytest.mark.parametrize(
    ("description", "content", "message"),
    [
        ({"location": "other.bin"}, W.tobytes(), "external data 'other.bin': .*No such file"),
        ({"location": "w.bin"}, W.tobytes()[:-1], "external data 'w.bin': the file is truncated"),
        ({"location": "w.bin", "offset": 2**64 - 1}, W.tobytes(), "truncated"),
        ({"location": "w.bin", "offset": -4}, W.tobytes(), "the offset '-4'"),
        ({"location": "w.bin", "length": 16}, W.tobytes(), "needs 160 bytes"),
        ({"location": "w.bin"}, b"version https://git-lfs.github.com/spec/v1\n".ljust(160), "'w.bin': .*git lfs pull"),
        ({}, b"", "no location"),
    ],
    ids=["missing", "short", "far", "negative", "length", "lfs", "nowhere"],
)
def test_bad_external_data(path, description, content, message):
    (path.parent / "w.bin").write_bytes(content)
    path.write_bytes(with_external(**description))
    assert_refused(path, f"tensor 'w': .*{message}")


def test_a_model_in_memory_reads_no_files(path, monkeypatch):
    (path.parent / "w.bin").write_bytes(W.tobytes())
    monkeypatch.chdir(path.parent)
    assert_refused(with_external(location="w.bin"), "load the model by its path")


# Overriding shapes


def test_an_override_reaches_the_outputs():
    network = parse("(float[1,1,8,8] x) => (float[1,2,6,6] y) { y = Conv(x, w) }", w=normal(2, 1, 3, 3))
    assert load(network, shapes={"x": [3, 1, 10, 12]}).outputs[0].shape == (3, 2, 8, 10)
    assert load(network, shapes={"x": [1, 1, None, 12]}).outputs[0].shape == (1, 2, None, 10)


@pytest.mark.parametrize("batch", ["1", "N"])
@pytest.mark.parametrize("last", ["Neg", "NonZero"])
def test_an_override_that_a_reshape_would_turn_into_a_batch(batch, last):
    text = f"(float[{batch},4,6,6] x) => (y) {{ r = Relu(x) [shuffle] s = Reshape(r, shape) y = {last}(s) }}"
    network = parse(text, shape=[-1, 2, 2, 6, 6])
    assert load(network, shapes={"x": [3, 4, 6, 6]}).inputs[0].shape == (3, 4, 6, 6)
    for shape in [1, 4, 12, 12], [2, 4, 6, 12], [4, 4, 3, 3], [1, 4, None, None]:
        with pytest.raises(tercel.Error, match=r"node 'shuffle' \(Reshape\) has the model's own size built in"):
            load(network, shapes={"x": shape})


def test_an_override_may_lengthen_a_list_of_boxes():
    network = parse("(float[1,6,6,4] x) => (y) { y = Reshape(x, shape) }", shape=[-1, 4])
    assert load(network, shapes={"x": [1, 12, 12, 4]}).outputs[0].shape == (144, 4)


def test_an_override_that_the_weights_do_not_fit():
    with pytest.raises(tercel.Error, match=r"node 'y' \(Add\)"):
        load(adder(), shapes={"x": [41]})
