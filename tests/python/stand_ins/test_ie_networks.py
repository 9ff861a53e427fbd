"""The ie_* API: reading networks, their ports, and what IR files may hold."""

import ctypes as c

import numpy as np
import onnx
import pytest

from support import ie_api as ie
from support import text_models
from support.arrays import counting
from support.ie_api import Blob, code_of, get, read, status, tercel_only
from support.ir_text import Ir, gains, negate, rt_info

VERSIONS = pytest.mark.parametrize("version", [10, 11])


def onnx_model(graph):
    """In an operator set that OpenVINO 2023.0 reads."""
    model = onnx.load_from_string(text_models.model(graph))
    model.ir_version, model.opset_import[0].version = 8, 13
    return model.SerializeToString()


def converter(source, target):
    ir = Ir()
    return ir.results(ir.layer("Convert", "out", ir.parameter("data", (4,), source), destination_type=target))


def test_where_the_weights_are(tmp_path):
    path = gains((2,), [2, 3]).write(tmp_path / "net.xml")
    (tmp_path / "other").write_bytes(np.float32([4, 5]).tobytes())
    for weights, expected in (None, [2, 3]), ("", [2, 3]), (tmp_path / "other", [4, 5]):
        assert read(path, weights).request().run(1).tolist() == expected
    executable = get(ie.Executable, "core_load_network_from_file", ie.Core.create(), path, "CPU", None)
    assert executable.request().run(1).tolist() == [2, 3]
    assert ie.name("network_get_name", read(negate((2,)).write(tmp_path / "bare.xml"))) == "test"


XML = gains((2,), [2, 3]).xml()


@pytest.mark.parametrize(
    ("xml", "weights", "code"),
    [
        (None, bytes(8), -12),
        ("not a model", bytes(8), -12),
        (XML.replace('version="11"', 'version="7"'), bytes(8), -12),
        (XML.replace('version="11"', 'version="12"'), bytes(8), -12),
        (XML[:300], bytes(8), -1),
        (XML.replace("Multiply", "Frobnicate"), bytes(8), -1),
        (XML.replace('name="out"', 'name="data"'), bytes(8), -1),
        (XML, None, -1),
        (XML, bytes(7), -1),
    ],
    ids=["missing", "text", "version 7", "version 12", "truncated", "op", "twice", "no weights", "short weights"],
)
def test_files_that_cannot_be_read(tmp_path, xml, weights, code):
    path = tmp_path / "net.xml"
    if xml is not None:
        path.write_text(xml)
    if weights is not None:
        path.with_suffix(".bin").write_bytes(weights)
    assert code_of(read, path) == code
    assert code_of(get, ie.Executable, "core_load_network_from_file", ie.Core.create(), path, "CPU", None) == code


def test_reading_from_memory():
    core, content = ie.Core.create(), c.create_string_buffer(XML.encode() + b"<junk")
    weights = Blob.of(np.float32([2, 3]).view("u1"), ie.ANY)
    network = get(ie.Network, "core_read_network_from_memory", core, content, len(XML), weights)
    c.memset(content, 0, len(XML))
    weights.free()
    assert network.load(core=core).request().run(1).tolist() == [2, 3]


def test_onnx_names(tmp_path):
    content = onnx_model(
        "(float[2] zeta, float[2] w, float[2] alpha, float[2] Beta) => (float[2] y, float[2] X) <float[2] w = {1, 2}>"
        "{ y = Add(zeta, w) X = Add(alpha, Beta) }"
    )
    (tmp_path / "net.onnx").write_bytes(content)
    for network in read(content), read(tmp_path / "net.onnx"):
        assert ie.name("network_get_name", network) == "test"
        assert (network.names("input"), network.names("output")) == (["Beta", "alpha", "zeta"], ["X", "y"])
        request = network.request()
        request["zeta"].view()[...] = 5
        assert request.run(output="y").tolist() == [6, 7]


@VERSIONS
def test_ir_names(version):
    ir = Ir(version)
    zeta, alpha = ir.parameter("zeta", (4,), names="tensor"), ir.parameter("alpha", (1,))
    ir.parameter("Beta", (3,))
    split, port = ir.layer("Split", "split", zeta, ir.constant(0, "i8"), outputs=2, num_splits=2)
    twice = ir.layer("Negative", "Twice", zeta, names="negated")
    network = read(ir.results((split, port + 1), twice, twice, (split, port), alpha))
    assert network.names("input") == ["Beta", "alpha", "zeta"]
    assert network.names("output") == ["Twice", "alpha", "split.0", "split.1"]

    shapes = get(ie.InputShapes, "network_get_input_shapes", network)
    listed = [(entry.name, ie.shape_of(entry.shape)) for entry in shapes.shapes[: shapes.count]]
    assert listed == [(b"Beta", (3,)), (b"alpha", (1,)), (b"zeta", (4,))]
    status("network_input_shapes_free", c.byref(shapes))
    assert not shapes.shapes

    request = network.request()
    request["zeta"].view()[...] = [1, 2, 3, 4]
    request["alpha"].view()[...] = 9
    results = {name: request.run(output=name).tolist() for name in network.names("output")}
    assert results == {"Twice": [-1, -2, -3, -4], "alpha": [9], "split.0": [1, 2], "split.1": [3, 4]}
    for name in "tensor", "negated", "result6":
        assert [code_of(network.shape, side, name) for side in ("input", "output")] == [-5, -5]
        assert code_of(request.__getitem__, name) == -1


def test_wrong_ports():
    network = read(negate((1, 3, 2, 2)))
    for side in "input", "output":
        assert code_of(ie.name, f"network_get_{side}_name", network, 1) == -6
    for what in "input_precision", "input_layout", "input_resize_algorithm", "color_format":
        assert (code_of(network.get, what, "out"), status(f"network_set_{what}", network, "out", 0)) == (-5, -5)
    for what in "output_precision", "output_layout":
        assert (code_of(network.get, what, "data"), status(f"network_set_{what}", network, "data", 0)) == (-5, -5)


@tercel_only
def test_numbers_that_are_in_no_enum():
    network = read(negate((1, 3, 2, 2)))
    for what in "input_precision", "input_layout", "input_resize_algorithm", "color_format", "output_layout":
        assert [code_of(network.set, **{what: number}) for number in (-1, 1000)] == [-1, -1]


@pytest.mark.parametrize(
    ("rank", "layout"), list(enumerate([ie.SCALAR, ie.C, ie.NC, ie.CHW, ie.NCHW, ie.NCDHW, ie.BLOCKED]))
)
def test_default_layouts(rank, layout):
    shape = (2, 3, 4, 5, 1, 2)[:rank]
    network = read(negate(shape))
    assert (network.get("input_layout", "data"), network.get("output_layout", "out")) == (layout, layout)
    assert network.shape("input", "data") == network.shape("output", "out") == shape
    assert np.array_equal(network.request().run(counting(shape)), -counting(shape))


def test_a_layout_in_the_file_has_no_effect():
    info = rt_info("unheard_of", value=1)
    network = read(negate((1, 4, 5, 3), info=info, port_info=rt_info("layout", layout="[N,H,W,C]")))
    assert (network.get("input_layout", "data"), network.shape("input", "data")) == (ie.NCHW, (1, 4, 5, 3))


@pytest.mark.parametrize("side", ["input", "output"])
@pytest.mark.parametrize(("layout", "shape"), [(ie.NHWC, (2, 3, 4, 5)), (ie.NDHWC, (1, 2, 3, 4, 5)), (ie.CN, (2, 3))])
def test_a_layout_orders_memory_and_not_dims(side, layout, shape):
    network = read(negate(shape)).set(**{f"{side}_layout": layout})
    port = "data" if side == "input" else "out"
    request = network.request()
    assert network.get(f"{side}_layout", port) == request[port].number("get_layout") == layout
    assert network.shape(side, port) == request[port].shape() == shape
    assert np.array_equal(request.run(counting(shape)), -counting(shape))


def test_a_layout_must_fit_the_rank():
    network = read(negate((2, 3)))
    assert (code_of(network.set, input_layout=ie.NHWC), code_of(network.set, output_layout=ie.NHWC)) == (-1, -1)
    assert network.get("input_layout", "data") == ie.NC


@pytest.mark.parametrize(
    ("element_type", "as_input", "as_output"),
    [
        ("f16", ie.FP32, ie.FP32),
        ("f32", ie.FP32, ie.FP32),
        ("f64", ie.FP64, ie.FP32),
        ("bf16", ie.MIXED, ie.FP32),
        ("boolean", ie.MIXED, ie.FP32),
        ("i8", ie.I8, ie.FP32),
        ("u8", ie.U8, ie.FP32),
        ("i16", ie.I16, ie.FP32),
        ("u16", ie.U16, ie.FP32),
        ("i32", ie.I32, ie.I32),
        ("u32", ie.U32, ie.I32),
        ("i64", ie.I64, ie.I32),
        ("u64", ie.U64, ie.I32),
    ],
)
def test_default_precisions(element_type, as_input, as_output):
    assert read(converter(element_type, "f32")).get("input_precision", "data") == as_input
    network = read(converter("f32", element_type))
    assert network.get("output_precision", "out") == as_output
    assert network.request().run([0, 1, 1, 0]).tolist() == [0, 1, 1, 0]


@tercel_only
def test_a_boolean_input():
    request = read(converter("boolean", "f32")).request()
    assert request["data"].number("byte_size") == 4
    c.memmove(request["data"].address(), bytes([1, 0, 0, 1]), 4)
    assert request.run().tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("precision", ie.DTYPES)
def test_precisions_cast_and_never_scale(precision):
    dtype = np.dtype(ie.DTYPES[precision])
    assert read(negate((2,))).set(input_precision=precision).request().run([3, 100]).tolist() == [-3, -100]

    request = read(negate((6,))).set(output_precision=precision).request()
    if not ie.REFERENCE:
        assert request["out"].number("get_precision") == precision
    request["out"] = Blob.make(ie.C, (6,), precision)
    y = np.float32([0.5, 1.5, 2.5, 100.75, -4e4, 6e4])
    expected = y if dtype.kind == "f" else np.clip(np.rint(y), np.iinfo(dtype).min, np.iinfo(dtype).max)
    # OpenVINO does not saturate the wider unsigned types, nor the last of these bytes on a processor with only AVX2.
    compared = {ie.U8: 5, ie.U16: 4, ie.U32: 4, ie.U64: 4}.get(precision, 6) if ie.REFERENCE else 6
    assert request.run(-y)[:compared].tolist() == expected[:compared].tolist()


@pytest.mark.parametrize("precision", [ie.UNSPECIFIED, ie.MIXED, ie.Q78, ie.BIN, ie.CUSTOM])
def test_precisions_that_do_not_load(precision):
    assert code_of(read(negate((2,))).set(input_precision=precision).load) == -2


def test_reshape():
    ir = Ir()
    data, other = ir.parameter("data", (1, 3, 4, 4)), ir.parameter("other", (1,))
    shape = ir.layer("ShapeOf", "shape", data, opset=3, output_type="i64")
    flat = ir.layer("Reshape", "flat", data, shape, special_zero="False")
    network = read(ir.results(ir.layer("Add", "out", flat, other))).set(input_layout=ie.NHWC, input_precision=ie.U8)
    before = network.load()
    assert (network.reshape(), network.reshape(unknown=(5,)), network.reshape(data=(2, 3, 5, 6))) == (0, 0, 0)
    assert network.reshape(data=(1, 1, 1, 2), other=(3,)) == -1
    assert (network.shape("input", "other"), network.shape("output", "out")) == ((1,), (2, 3, 5, 6))
    assert (network.get("input_layout", "data"), network.get("input_precision", "data")) == (ie.NHWC, ie.U8)
    assert (before.request()["out"].shape(), network.request()["out"].shape()) == ((1, 3, 4, 4), (2, 3, 5, 6))
    assert network.reshape(data=(7, 2)) == 0
    assert (network.get("input_layout", "data"), network.get("output_layout", "out")) == (ie.NC, ie.NC)


@pytest.mark.parametrize(
    ("declared", "shown"), [("-1,3", (0, 3)), ("?,3", (0, 3)), ("1..8,3", (8, 3)), ("..8, 3", (8, 3)), ("...", (0,))]
)
def test_dynamic_dims(declared, shown):
    network = read(negate(declared))
    assert network.shape("input", "data") == shown
    assert declared == "..." or network.shape("output", "out") == shown
    assert code_of(network.load) == -1
    assert network.reshape(data=(9, 3)) == 0
    assert network.request().run(2).tolist() == [[-2] * 3] * 9


def test_a_detectors_output_follows_its_batch(shared):
    network = read(shared / "models/face-detection-retail-0004.xml")
    assert network.reshape(data=(2, 3, 300, 300)) == 0
    assert network.shape("output", "detection_out") == (1, 1, 400, 7)
    assert network.request().run(0, "detection_out").shape == (1, 1, 400, 7)


@VERSIONS
def test_the_structure_of_a_file(version):
    """Layers in any order, wrong dims at a port, a shared offset, f16 weights, and the ways that files spell."""
    ir = Ir(version)
    first, second = (ir.layer("Const", name, shape="2", element_type="f16", offset=0, size=4) for name in "ab")
    ir.weights = np.float16([2, -3]).tobytes()
    x = ir.parameter("data", "1, 2", port_info="<dim>77</dim>")
    for name, kind, weight in ("c", "ReLU", first), ("out", "Relu", second):
        factor = ir.layer("Convert", f"{name}/f32", weight, destination_type="f32")
        x = ir.layer(kind, name, ir.layer("Multiply", f"{name}/product", x, factor, stray="1"))
    ir.results(x).layers.reverse()
    ir.extra = '<meta_data><MO_version value="1"/></meta_data><rt_info/>'
    assert read(ir).request().run([1, -1]).tolist() == [[4, 0]]


@VERSIONS
def test_a_model_in_f16_throughout(version):
    result = read(negate((2,), "f16", version)).request().run([1.5, 2])
    assert (result.dtype, result.tolist()) == ("f4", [-1.5, -2])


@VERSIONS
def test_the_old_apis_order_and_type(version):
    ir = Ir(version)
    data = ir.parameter("data", (1, 4, 5, 3), info=rt_info("old_api_map_order", value="0, 2, 3, 1"))
    ir.parameter("count", (1,), "i64", info=rt_info("old_api_map_element_type", value="i32"))
    scaled = ir.layer("Multiply", "out", data, ir.constant([1, 2, 3]))
    network = read(ir.results(scaled, info=rt_info("old_api_map_order", value="0, 3, 1, 2")))
    shape, factors = ((1, 3, 4, 5), (3, 1, 1)) if version == 11 else ((1, 4, 5, 3), (3,))
    assert network.shape("input", "data") == network.shape("output", "out") == shape
    assert network.get("input_precision", "count") == (ie.I32 if version == 11 else ie.I64)
    assert np.array_equal(network.request().run(counting(shape)), counting(shape) * np.reshape([1, 2, 3], factors))


@VERSIONS
@pytest.mark.parametrize("is_plane", [False, True])
def test_a_mean_is_subtracted(version, is_plane):
    ir = negate((1, 2, 1, 2), version=version)
    ir.weights = np.float32([1, 2, 3, 4]).tobytes()
    means = ['offset="0" size="8"', 'offset="8" size="8"'] if is_plane else ['value="5"', 'value="6"']
    channels = "".join(f'<channel id="{index}"><mean {mean}/></channel>' for index, mean in enumerate(means))
    ir.extra = f'<pre-process reference-layer-name="data" mean-precision="FP32">{channels}</pre-process>'
    assert read(ir).request().run(10).ravel().tolist() == ([-9, -8, -7, -6] if is_plane else [-5, -5, -4, -4])
