"""What the quantiser makes of each kind of graph."""

import numpy as np
import onnx
import pytest
import tercel

from support.custom_models import acme_model
from support.onnx_oracle import normal
from support.quantized_models import assert_integer_products
from support.quantizing import PAD, arrays, errors_of, relative_error, save, weights
from support.simulated_gpu import use_simulated_gpu

pytestmark = pytest.mark.usefixtures("folder")

SHAPE = (1, 16, 12, 12)
# Channels whose sizes differ by 1,000 times, which the next layer makes up for.
SIZES = np.geomspace(0.03, 30, 16, dtype="f4")
CONSTANTS = {
    "w": weights(16, 16, 1, 1),
    "v": weights(16, 16, 3, 3),
    "u": weights(16, 16, 1, 1, seed=1),
    "half": weights(16, 8, 1, 1),
    "double": weights(16, 32, 1, 1),
    "wide": weights(16, 64, 1, 1),
    "depthwise": weights(16, 1, 3, 3),
    "grouped": weights(16, 4, 3, 3),
    "transposed": weights(16, 24, 2, 2),
    "line": weights(16, 16, 3),
    "matrix": weights(16, 16),
    "tall": weights(24, 16 * 144).T.copy(),
    "uneven": weights(16, 16, 1, 1) * SIZES[:, None, None, None],
    "evening": weights(16, 16, 1, 1, seed=1) / SIZES[:, None, None],
    "evening_depthwise": weights(16, 1, 3, 3) / SIZES[:, None, None, None],
    "b": normal(16),
    "positive": np.abs(normal(16)) + np.float32(0.5),
    "twice": np.float32([1, 1, 2, 2]),
    "zero": np.float32(0),
    "six": np.float32(6),
    "borders": np.int64([0, 0, 0, 0, 0, 0, 1, 1]),
    "shuffled": np.int64([1, 2, 8, 12, 12]),
    "image": np.int64(SHAPE),
    "rows": np.int64([1, 16, 144]),
    "none": np.int64(0),
}

# Each has the number of its products, and a body from x to y.
GRAPHS = {
    "residual": (3, f"a = Conv(x, w, b) r = Relu(a) c = Conv{PAD}(r, v) s = Add(c, r) t = Relu(s) y = Conv(t, u)"),
    "two branches": (3, f"a = Conv(x, w) c = Conv{PAD}(x, v) s = Add(a, c) y = Conv(s, u)"),
    "batch norm": (
        2,
        "a = Conv(x, w) n = BatchNormalization(a, b, b, b, positive) c = Clip(n, zero, six) y = Conv(c, u)",
    ),
    "depthwise": (3, f"a = Conv(x, w) h = HardSwish(a) d = Conv<group=16>(h, depthwise, b) y = Conv{PAD}(d, v)"),
    "grouped": (2, "a = Conv(x, uneven) r = Relu(a) y = Conv<group=4, dilations=[2,2]>(r, grouped)"),
    "transposed": (2, "a = Conv(x, uneven) r = Relu(a) y = ConvTranspose<strides=[2,2]>(r, transposed)"),
    "uneven channels": (2, "a = Conv(x, uneven) g = Sigmoid(a) s = Mul(a, g) y = Conv(s, evening)"),
    "uneven depthwise": (2, "a = Conv(x, uneven) y = Conv<group=16>(a, evening_depthwise)"),
    "concatenation": (3, "a = Conv(x, w) c = Conv(x, uneven) j = Concat<axis=1>(a, c) y = Conv(j, double)"),
    "split": (
        3,
        "a = Conv(x, w) p, q = Split<axis=1, num_outputs=2>(a) c = Conv(p, half) d = Conv(q, half) y = Sub(c, d)",
    ),
    "shuffle": (
        2,
        """a = Conv(x, uneven) r = Reshape(a, shuffled) t = Transpose<perm=[0,2,1,3,4]>(r)
            s = Reshape(t, image) y = Conv(s, u)""",
    ),
    "pool and resize": (
        2,
        'a = Conv(x, uneven) p = MaxPool<kernel_shape=[2,2]>(a) r = Resize(p, "", twice) y = Conv(r, evening)',
    ),
    "padding": (2, "a = Conv(x, uneven) p = Pad(a, borders) y = Conv(p, evening)"),
    "padding with six": (2, "a = Conv(x, w) p = Pad(a, borders, six) y = Conv(p, u)"),
    "space to depth": (2, "a = Conv(x, uneven) s = SpaceToDepth<blocksize=2>(a) y = Conv(s, wide)"),
    "rows joined": (3, "a = Conv(x, w) c = Conv(x, uneven) j = Concat<axis=2>(a, c) y = Conv(j, u)"),
    "moved and added": (2, "a = Conv(x, uneven) p = MaxPool<kernel_shape=[2,2]>(a) c = Conv(p, u) y = Add(c, p)"),
    "flattened": (2, "a = Conv(x, uneven) f = Flatten(a) y = Gemm(f, tall)"),
    "one axis": (2, "r = Reshape(x, rows) a = Conv(r, line) y = Conv<dilations=[2]>(a, line, b)"),
    "tokens": (
        2,
        """t = Transpose<perm=[0,2,3,1]>(x) a = MatMul(t, matrix)
            n = LayerNormalization(a, positive) y = MatMul(n, matrix)""",
    ),
    "identities": (2, "i = Identity(x) a = Conv(i, uneven) j = Identity(a) y = Conv(j, evening)"),
    "computed weights": (1, "t = Transpose<perm=[1,0,2,3]>(w) y = Conv(x, t)"),
    "sequence": (
        2,
        "s = SplitToSequence<axis=0>(x) a = Conv(x, w) f = SequenceAt(s, none) c = Add(a, f) y = Conv(c, u)",
    ),
}


def model_of(body, opset=18, outputs="float[A,B,C,D] y", inputs="float[1,16,12,12] x"):
    constants = {name: value for name, value in CONSTANTS.items() if name in body}
    return save("float.onnx", f"({inputs}) => ({outputs}) {{ {body} }}", opset, 7 if opset < 13 else 10, **constants)


def quantize(**options):
    return tercel.quantize("float.onnx", arrays(48, *SHAPE), "int8.onnx", **options)


def error_on(**feed):
    return errors_of("float.onnx", "int8.onnx", feed or {"x": normal(*SHAPE)})


@pytest.mark.parametrize("name", GRAPHS)
def test_every_product_becomes_integer(name, cli):
    products, body = GRAPHS[name]
    model_of(body, outputs={"flattened": "float[A,B] y", "one axis": "float[A,B,C] y"}.get(name, "float[A,B,C,D] y"))
    assert len(quantize().integer_layers) == products
    assert error_on() < 0.04
    assert_integer_products(cli, "int8.onnx", products)


def test_squeeze_and_excite():
    model_of(
        """a = Conv(x, uneven) m = GlobalAveragePool(a) s = Conv(m, evening) g = Sigmoid(s)
            e = Mul(a, g) y = Conv(e, evening)"""
    )
    assert len(quantize().integer_layers) >= 2
    assert error_on() < 0.04


@pytest.mark.parametrize("name", ["residual", "concatenation", "pool and resize", "tokens"])
def test_the_result_runs_on_a_gpu(name, monkeypatch):
    use_simulated_gpu(monkeypatch)
    model_of(GRAPHS[name][1])
    quantize()
    got, expected = (
        tercel.Model("int8.onnx", device=device).run({"x": normal(*SHAPE)})["y"] for device in ("cuda", "cpu")
    )
    assert relative_error(got, expected) < 0.005


def test_a_float_layer_with_8_bit_weights_runs_on_openvino():
    text = f"""(float[4,16,64,64] x) => (float[4,64] y) {{
        a = Conv{PAD}(x, v) m = GlobalMaxPool(a) f = Flatten(m) y = Gemm(f, w)
    }}"""
    sizes = np.tile(SIZES, 4)
    save(
        "float.onnx",
        text,
        v=weights(64, 16, 3, 3) * sizes[:, None, None, None],
        w=weights(64, 64) / np.sqrt(sizes[:, None]),
    )
    report = tercel.quantize("float.onnx", arrays(18, 4, 16, 64, 64), "int8.onnx", max_loss=5)
    assert report.cheap_layers == ["y"]
    assert report.bytes_after < 0.35 * report.bytes_before
    x = normal(4, 16, 64, 64)
    core = pytest.importorskip("openvino").Core()
    assert core.compile_model("int8.onnx", "CPU")(x)[0].shape == (4, 64)
    # Left to itself, it would round the input of such a layer too.
    exact = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    got = core.compile_model("int8.onnx", "CPU", exact)(x)[0]
    assert relative_error(got, tercel.Model("int8.onnx").run({"x": x})["y"]) < 0.02


def test_open_sizes_stay_open():
    model_of(GRAPHS["pool and resize"][1], inputs="float[N,16,H,W] x")
    quantize()
    assert error_on(x=normal(3, 16, 7, 21)) < 0.04


def test_factors_never_lie_along_an_open_axis():
    text = "(float[1,T,16] x) => (float[1,16] y) { a = Relu(x) g = Gather<axis=1>(a, last) y = Gemm(g, matrix) }"
    save("float.onnx", text, last=np.int64(-1), matrix=CONSTANTS["matrix"])
    growing = np.float32([[2], [1.5], [1]])
    tercel.quantize("float.onnx", [each * growing for each in arrays(90, 1, 3, 16)], "int8.onnx")
    assert error_on(x=normal(1, 7, 16)) < 0.04


def test_half_precision():
    body = f"""a = Conv(x, w) one = Constant<value=float16 {{15360}}>() s = Add(a, one)
        c = Cast<to=10>(s) y = Conv{PAD}(c, v)"""
    halves = {name: CONSTANTS[name].astype("f2") for name in "wv"}
    save("float.onnx", f"(float16[1,16,12,12] x) => (float16[1,16,12,12] y) {{ {body} }}", **halves)
    report = tercel.quantize("float.onnx", [each.astype("f2") for each in arrays(48, *SHAPE)], "int8.onnx")
    assert len(report.integer_layers) == 2
    assert error_on(x=normal(*SHAPE).astype("f2")) < 0.04


def test_an_inner_output_keeps_its_floats():
    model_of(
        "a = Conv(x, w) p = MaxPool<kernel_shape=[2,2]>(a) y = Conv(p, u)", outputs="float[A,B,C,D] y, float[A,B,E,F] p"
    )
    quantize()
    assert error_on() < 0.04
    assert len(np.unique(tercel.Model("int8.onnx").run({"x": normal(*SHAPE)})["p"])) > 256


def test_a_subgraph_reads_what_it_did():
    branch = "branch () => (float[A,B,C,D] z) {{ z = {}(p, c) }}"
    model_of(f"""a = Conv(x, w) p = MaxPool<kernel_shape=[2,2]>(a) c = Conv(p, u)
        top = ReduceMax<keepdims=0>(x) test = Greater(top, zero)
        i = If<then_branch={branch.format("Add")}, else_branch={branch.format("Sub")}>(test)
        y = Conv(i, u)""")
    assert len(quantize().integer_layers) == 3
    assert error_on() < 0.04


OLD_NODES = {
    7: """p = Upsample<scales=[1.0,1.0,2.0,2.0], mode="linear">(a)
        y = BatchNormalization<spatial=1>(p, b, b, b, positive)""",
    8: "y = ImageScaler<scale=0.5>(a)",
    9: """p = Slice<starts=[1], ends=[9], axes=[2]>(a) q = Pad<pads=[0,0,1,0,0,0,2,0], value=1.5>(p)
        y = Upsample(q, twice)""",
    10: "p = Clip<max=1.0>(a) q = Dropout<ratio=0.5>(p) r = Softmax<axis=2>(q) y = Resize(r, shrinking)",
    11: """p, q = Split<axis=1, split=[4,12]>(a) r = ReduceSum<axes=[1]>(q)
        s = Squeeze<axes=[1]>(r) y = Unsqueeze<axes=[0]>(s)""",
    12: "p = LogSoftmax(a) y = Softmax<axis=3>(p)",
}


@pytest.mark.parametrize("opset", OLD_NODES)
def test_old_operator_sets_are_restated(opset):
    constants = CONSTANTS | {"shrinking": np.float32([1, 1, 0.6, 0.6])}
    save(
        "float.onnx",
        f"(float[1,16,12,12] x) => (float[A,B,C,D] y) {{ a = Conv(x, w) {OLD_NODES[opset]} }}",
        opset,
        4,
        **constants,
    )
    quantize()
    assert onnx.load("int8.onnx").opset_import[0].version == 13
    assert error_on() < 0.04


def test_weights_in_other_files_and_among_the_inputs():
    model = onnx.load(model_of("y = Conv(x, v)"))
    model.graph.input.append(onnx.helper.make_tensor_value_info("v", onnx.TensorProto.FLOAT, (16, 16, 3, 3)))
    onnx.save(model, "float.onnx", save_as_external_data=True, location="weights.data", size_threshold=0)
    report = quantize()
    assert report.bytes_before > CONSTANTS["v"].nbytes > 2 * report.bytes_after
    assert [port.name for port in onnx.load("int8.onnx").graph.input] == ["x"]
    assert error_on() < 0.04


def test_new_names_avoid_the_models_own():
    model_of("q0 = Conv(x, w) q_1 = Relu(q0) q1 = Conv(q_1, u) y = Neg(q1)")
    quantize()
    assert error_on() < 0.04


def test_a_custom_operator_stays():
    model = onnx.load_from_string(
        acme_model("(float[1,16,12,12] x) => (float[1,16,12,12] y) { a = Conv(x, w) d = acme.Twice(a) y = Conv(d, w) }")
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(CONSTANTS["w"], "w"))
    onnx.save(model, "float.onnx")
    operators = tercel.Operators()
    operators.add("acme", "Twice")(lambda x: 2 * x)
    assert len(quantize(operators=operators).integer_layers) == 2
    got, expected = (
        tercel.Model(path, operators=operators).run({"x": normal(*SHAPE)})["y"] for path in ("int8.onnx", "float.onnx")
    )
    assert relative_error(got, expected) < 0.04


def test_weights_keep_within_the_bounds_of_16_bit_sums():
    heavy = np.random.default_rng(0).standard_t(2, (16, 16, 3, 3)).astype("f4")
    text = f"""(float[1,16,12,12] x) => (float[1,16,12,12] y) {{ a = Conv{PAD}(x, heavy)
        c = Conv(a, odd) y = Conv(c, few) }}"""
    save("float.onnx", text, heavy=heavy, odd=np.abs(weights(5, 16, 1, 1)), few=weights(16, 5, 1, 1))
    quantize()
    stored = [onnx.numpy_helper.to_array(each) for each in onnx.load("int8.onnx").graph.initializer]
    codes = {each.shape: each.astype(int) for each in stored if each.dtype == "i1" and each.ndim == 4}
    assert np.abs(codes.pop((16, 5, 1, 1))).max() == 64
    assert len(codes) == 2
    for each in codes.values():
        runs = each.reshape(len(each), 2, 2, 2, 2, -1)
        assert 120 <= max(runs.clip(0).sum((2, 4)).max(), (-runs).clip(0).sum((2, 4)).max()) <= 128
