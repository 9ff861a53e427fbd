"""Reading IR: the forms that real files take, and one clear error for a bad one."""

import random
import re

import numpy as np
import pytest
import tercel

from support.ir_oracle import assert_agrees, feed_of, op, ov, save
from support.onnx_oracle import normal

XML = """<?xml version="1.0"?>
<net name="scaled" version="11">
  <layers>
    <layer id="0" name="x" type="Parameter" version="opset1">
      <data shape="1,2,1,2" element_type="f32"/>
      <output><port id="0"/></output>
    </layer>
    <layer id="1" name="factors" type="Const" version="opset1">
      <data element_type="f32" shape="2" offset="4" size="8"/>
      <output><port id="1"/></output>
    </layer>
    <layer id="2" name="product" type="Multiply" version="opset1">
      <data auto_broadcast="numpy"/>
      <input><port id="0"/><port id="1"/></input>
      <output><port id="2"/></output>
    </layer>
    <layer id="7" name="y" type="ReLU" version="opset1">
      <input><port id="0"/></input>
      <output><port id="1"/></output>
    </layer>
    <layer id="4" name="y/sink" type="Result" version="opset1">
      <input><port id="0"/></input>
    </layer>
  </layers>
  <edges>
    <edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
    <edge from-layer="1" from-port="1" to-layer="2" to-port="1"/>
    <edge from-layer="2" from-port="2" to-layer="7" to-port="0"/>
    <edge from-layer="7" from-port="1" to-layer="4" to-port="0"/>
  </edges>
</net>
"""
WEIGHTS = np.float32([9, 2, -3]).tobytes()
X = np.float32([1, 2, 3, -4]).reshape(1, 2, 1, 2)
Y = [2, 0, 6, 12]


@pytest.fixture
def write(tmp_path):
    def write(xml=XML, weights=WEIGHTS, name="net"):
        (tmp_path / f"{name}.xml").write_bytes(xml if isinstance(xml, bytes) else xml.encode())
        if weights is not None:
            (tmp_path / f"{name}.bin").write_bytes(weights)
        return tmp_path / f"{name}.xml"

    return write


def result_of(path, x=X, **options):
    return tercel.Model(path, **options).run({"x": x})["y"].ravel().tolist()


def assert_refused(path, message):
    with pytest.raises(tercel.Error, match=f"^{re.escape(str(path))}: .*{message}") as caught:
        tercel.Model(path)
    assert "\n" not in str(caught.value)


def with_layers_reversed(xml):
    layers = re.findall(r"<layer .*?</layer>", xml, re.DOTALL)
    return re.sub(r"<layer .*?</layer>", lambda _: layers.pop(), xml, flags=re.DOTALL)


SAME_MODEL = {
    "as it is": XML,
    "version 10": XML.replace('version="11"', 'version="10"'),
    "from Windows": ("\ufeff" + XML.replace("\n", "\r\n")),
    "UTF-16": XML.encode("utf-16"),
    "no declaration": "\n<!-- edited -->" + XML.split("\n", 1)[1],
    "other spellings": XML.replace("ReLU", "Relu").replace("1,2,1,2", "1, 2, 1, 2").replace("numpy", "NUMPY"),
    "stray attributes": XML.replace("<data auto", '<data dilations="1.0,1.0" eta="" auto'),
    "unsorted": with_layers_reversed(XML),
    "open sizes": XML.replace("1,2,1,2", "?,1..8,-1,..4"),
    "open rank": XML.replace("1,2,1,2", "..."),
}


@pytest.mark.parametrize("form", SAME_MODEL)
def test_forms_of_one_model(write, form):
    assert result_of(write(SAME_MODEL[form])) == Y


def test_weights_are_found_by_the_last_suffix_alone(write):
    assert result_of(write(name="réseau v1.2")) == Y


def test_nothing_reads_the_files_after_loading(write):
    model = tercel.Model(write())
    write("", b"")
    assert model.run({"x": X})["y"].ravel().tolist() == Y


def test_version_10_in_half_precision_takes_and_gives_f32(write):
    xml = XML.replace('version="11"', 'version="10"').replace("f32", "f16")
    model = tercel.Model(write(xml, np.float16([0, 0, 2, -3]).tobytes()))
    assert model.inputs[0].dtype == model.outputs[0].dtype == np.float32
    assert model.run({"x": X + 4096})["y"].ravel().tolist() == [8194, 0, 8198, 0]


def test_a_mean_is_subtracted(write):
    channels = '<channel id="1"><mean value="2"/></channel><channel id="0"><mean value="-1"/></channel>'
    path = write(XML.replace("</net>", f'<pre-process reference-layer-name="x">{channels}</pre-process></net>'))
    assert result_of(path) == [4, 0, 2, 18]


def test_shapes_can_be_overridden(write):
    assert result_of(write(), np.float32([[1, -1]]), shapes={"x": (1, 2)}) == [2, 3]


def test_names_and_metadata(write):
    xml = XML.replace('<output><port id="0"/>', r'<output><port id="0" names="pixels,a\,b"/>')
    xml = xml.replace("</net>", '<rt_info><model_info><labels value="cat dog"/></model_info></rt_info></net>')
    model = tercel.Model(write(xml))
    assert (model.inputs[0].name, model.metadata) == ("a,b", {"model_info/labels": "cat dog"})


def test_an_input_keeps_its_own_name_among_others(write):
    assert result_of(write(XML.replace('<output><port id="0"/>', '<output><port id="0" names="/Cast_0,x"/>'))) == Y


def test_a_model_without_weights_needs_no_bin(tmp_path):
    path = save(tmp_path, op.relu, X)
    path.with_suffix(".bin").unlink()
    assert tercel.Model(path).run(feed_of(X)).popitem()[1].ravel().tolist() == [1, 2, 3, 0]


@pytest.mark.parametrize("stored", ["f16", "bf16", "i8", "u8", "i4", "u4"])
def test_compressed_weights(tmp_path, stored):
    codes = np.arange(15 * 21).reshape(15, 21) % 16 - (0 if stored[0] == "u" else 8)
    weights = op.convert(op.constant(codes.astype(np.float32), getattr(ov.Type, stored)), np.float32)
    assert_agrees(save(tmp_path, lambda x: op.add(x, weights), normal(15, 21)), feed_of(normal(15, 21)))


def test_dynamic_shapes(tmp_path):
    def build(x):
        return op.reshape(x, op.roll(op.shape_of(x), np.int64([1]), np.int64([0])), False)

    assert_agrees(save(tmp_path, build, X, dynamic=True), feed_of(X), feed_of(normal(3, 1, 4, 5)))


def test_all_missing_operators_are_named_at_once(write):
    path = write(XML.replace('"Multiply" version="opset1"', '"Add" version="extension"').replace("ReLU", "Shimmer"))
    assert_refused(path, r"unsupported operators: Add \(extension, node 'product'\), Shimmer \(opset1, node 'y'\)")


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12\n"


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (None, "net.bin: cannot open the file: No such file"),
        (b"", "net.bin: the file is truncated"),
        (WEIGHTS[:-1], "net.bin: the file is truncated: it has 11 bytes, but 8 are needed at offset 4"),
        (LFS_POINTER, "net.bin: this is a Git LFS pointer"),
    ],
)
def test_bad_weights(write, weights, message):
    assert_refused(write(weights=weights), message)


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ("", "the file is empty"),
        (XML[:400], "the XML is damaged at line 11"),
        (LFS_POINTER, "this is a Git LFS pointer"),
        ("<!DOCTYPE html><html></html>", "this is an HTML page"),
        ("<opencv_storage/>", "this is not OpenVINO IR"),
        ("404: Not Found", "this is not XML"),
    ],
)
def test_files_that_are_not_ir(write, xml, message):
    assert_refused(write(xml), message)


def test_the_weights_in_place_of_the_model(write):
    assert_refused(write().with_suffix(".bin"), "these are only the weights: the model is .*net.xml")


def test_weights_stay_in_the_models_folder(write, tmp_path):
    """Unless the model is a link to the same place, as in a download cache."""
    model, folder = write(), tmp_path / "unpacked"
    folder.mkdir()
    (folder / "net.bin").symlink_to(model.with_suffix(".bin"))
    (folder / "net.xml").write_bytes(model.read_bytes())
    assert_refused(folder / "net.xml", "a link leads out of the model's folder")
    (folder / "net.xml").unlink()
    (folder / "net.xml").symlink_to(model)
    assert [port.name for port in tercel.Model(folder / "net.xml").inputs] == ["x"]


def test_xml_in_memory():
    with pytest.raises(tercel.Error, match="give the path of an OpenVINO IR model"):
        tercel.Model(XML.encode())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('version="11"', 'version="7"', "this is IR version 7, and only 10 and 11 are read"),
        ('offset="4"', 'offset="-4"', "node 'factors' .*offset -4 is negative"),
        ('offset="4"', 'offset="9223372036854775807"', "node 'factors' .*truncated"),
        ('offset="4"', 'offset="four"', "'offset' of <data> is 'four', not an integer"),
        ('size="8"', 'size="4"', r"f32\[2\] needs 8 bytes, but its size is given as 4"),
        ('shape="2"', 'shape="4611686018427387904"', "node 'factors'"),
        ('shape="2"', 'shape="?"', "a constant cannot have shape"),
        ('element_type="f32" shape', 'element_type="nf4" shape', "element type 'nf4' is not supported"),
        ("1,2,1,2", "1,two", "input 'x': '1,two' is not a shape"),
        ("1,2,1,2", "1,3", r"node 'product' \(Multiply\): .*\[1,3\]"),
        ('from-layer="0" from-port="0"', 'from-layer="7" from-port="1"', "the graph has a cycle through node"),
        ('from-layer="0"', 'from-layer="9"', "output port 0 of layer 9, which does not exist"),
        ('to-layer="2" to-port="1"', 'to-layer="2" to-port="0"', "two edges lead to port 0 of layer 2"),
        ('<edge from-layer="0"', '<gone from-layer="0"', "no edge leads to input 0 of layer 'product'"),
        ('id="7"', 'id="2"', "two layers have id 2"),
    ],
)
def test_bad_graphs(write, old, new, message):
    assert_refused(write(XML.replace(old, new)), message)


def test_a_damaged_file_runs_or_names_itself(tmp_path, write):
    def build(x):
        y = op.group_convolution(x, normal(2, 2, 1, 1, 2), [1, 1], [1, 1], [1, 1], [1, 1])
        y = op.max_pool(y, [2, 2], [1, 1], [0, 0], [0, 0], [2, 2]).output(0)
        y = op.interpolate(y, np.float32([1, 1, 2, 2]), "linear_onnx", "scales")
        return op.topk(
            op.strided_slice(y, np.int64([0, 1]), np.int64([1, 3]), np.int64([1, 1]), [0], [0]), 1, 1, "max", "value"
        )

    source = save(tmp_path, build, X)
    pieces, weights = source.read_text().split('"'), source.with_suffix(".bin").read_bytes()
    choose = random.Random(0).choice
    refusals = []
    for _ in range(500):
        damaged = list(pieces)
        damaged[choose(range(1, len(pieces), 2))] = choose(["", "0", "1", "-1", "3", "0,0", "x", "i32", str(2**62)])
        path = write('"'.join(damaged), weights)
        try:
            tercel.Model(path)
        except tercel.Error as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < 500
    assert all(message.startswith(f"{path}: ") for message in refusals)
