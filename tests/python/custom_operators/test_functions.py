"""Custom operators that are Python functions."""

import gc
import os
import subprocess
import sys
import threading
import traceback
import weakref

import numpy as np
import pytest
import tercel
from numpy.testing import assert_allclose, assert_array_equal
from tercel import TensorSpec

from support.arrays import counting
from support.custom_models import acme_ir, acme_model
from support.ir_text import Ir
from support.text_models import DTYPES, tensor_type
from support.toy_tasks import RECIPE, quartered

X = np.float32([1, 2, 3, 4])
PLAIN = acme_model("(float[N] x) => (float[N] y) { [mine] y = acme.Mine(x) }")


def operators_of(function, infer=None, domain="acme", name="Mine"):
    operators = tercel.Operators()
    operators.add(domain, name, infer=infer)(function)
    return operators


def run(source, operators, x=X):
    return tercel.Model(source, operators=operators).run({"x": x})["y"]


@pytest.fixture(params=[None, lambda x: x], ids=["between stages", "planned"])
def rule(request):
    return request.param


@pytest.fixture
def mine(rule):
    """Makes a function the operator acme.Mine, without a shape rule and with one."""
    return lambda function: operators_of(function, rule)


def test_it_sees_the_models_layout_between_convolutions(mine):
    weights = ",".join(map(str, range(-8, 8)))
    graph = """(float[1,4,H,W] x) => (float[1,4,H,W] y) <float[4,4,1,1] w = {%s}, int64 axis = {3}>
        { a = Conv(x, w) b = %s c = Conv(b, w) y = Add(c, a) }"""
    model = tercel.Model(acme_model(graph % (weights, "acme.Mine(a)")), operators=mine(lambda a: a.cumsum(3)))
    built_in = tercel.Model(acme_model(graph % (weights, "CumSum(a, axis)")))
    for shape in [(1, 4, 5, 7), (1, 4, 33, 2)]:
        x = {"x": counting(shape) % 3}
        assert_allclose(model.run(x)["y"], built_in.run(x)["y"], rtol=1e-6)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_it_sees_the_models_own_types(mine, dtype):
    def reverse(a):
        assert a.dtype == dtype
        return a[::-1]

    port = tensor_type(dtype, (5,))
    source = acme_model(f"({port} x) => ({port} y) {{ a = Transpose(x) b = acme.Mine(a) y = Transpose(b) }}")
    x = counting((5,), dtype)
    assert_array_equal(run(source, mine(reverse), x), x[::-1], strict=True)


def test_halves_are_rounded_for_it(mine):
    source = acme_model("(float16[1] x) => (float16[1] y) { a = Sqrt(x) b = acme.Mine(a) y = Sub(b, x) }")
    x = np.float16([2])
    assert_array_equal(run(source, mine(np.negative), x), -np.sqrt(x) - x, strict=True)


@pytest.mark.parametrize("infer", [None, lambda *inputs: [inputs[0], inputs[0], TensorSpec("i8", ())]])
def test_optional_and_variadic_inputs_and_outputs(infer):
    def total(first, absent, *rest):
        assert absent is None
        return first + sum(rest), None, np.int64(len(rest))

    source = acme_model("(float[4] x) => (float[4] y, int64 n) { y, , n = acme.Mine(x, , x, x, x) }")
    outputs = tercel.Model(source, operators=operators_of(total, infer)).run({"x": X})
    assert_array_equal(outputs["y"], 4 * X, strict=True)
    assert_array_equal(outputs["n"], np.int64(3), strict=True)


def test_a_rule_gives_the_ports_and_gets_attributes():
    source = acme_model("(float[N,3] x) => (y) { y = acme.Mine<times=2>(x) }")
    operators = operators_of(
        lambda x, times: np.tile(x, times).astype("u1"),
        lambda x, times: TensorSpec(np.uint8, (x.shape[0], x.shape[1] * times)),
    )
    (port,) = tercel.Model(source, operators=operators).outputs
    assert (port.dtype, port.shape) == (np.uint8, (None, 6))
    assert run(source, operators, X[None, :3]).tolist() == [[1, 2, 3, 1, 2, 3]]


def test_a_rule_may_leave_the_shape_to_the_run():
    source = acme_model("(float[4] x) => (float[?] y) { a = acme.Mine(x) y = Neg(a) }")
    model = tercel.Model(source, operators=operators_of(lambda x: x[x > 2], lambda x: None))
    assert [model.run({"x": X * scale})["y"].tolist() for scale in (1, 0, 2)] == [[-3, -4], [], [-4, -6, -8]]


def test_onnx_attributes():
    seen = {}

    def note(x, *, whole: float, single: list[int], absent=7, **others):
        seen.update(others, whole=whole, single=single, absent=absent)
        return x

    attributes = 'i=3, f=0.5, s="12", is=[1,2], fs=[0.25], ss=["a","ü"], t=int32[1,2] {5,6}, whole=2, single=9'
    run(acme_model(f"(float[4] x) => (float[4] y) {{ y = acme.Mine<{attributes}>(x) }}"), operators_of(note))
    assert_array_equal(seen.pop("t"), np.int32([[5, 6]]), strict=True)
    wanted = {"f": 0.5, "fs": [0.25], "i": 3, "is": [1, 2], "s": "12", "ss": ["a", "ü"]}
    assert repr(seen) == repr(wanted | {"whole": 2.0, "single": [9], "absent": 7})


def test_ir_attributes_are_what_they_spell_or_are_annotated_as(tmp_path):
    seen = {}

    def note(x, *, id: str, axes: list[int], scale: "float", flag: bool, words: list[str] | None = None, **others):
        seen.update(others, id=id, axes=axes, scale=scale, flag=flag, words=words)
        return -x

    data = {"i": 3, "f": 0.5, "s": "a, b", "is": (1, 2), "fs": (1, 0.25)}
    path = acme_ir(tmp_path / "m.xml", "Mine", id="007", axes=1, scale=2, flag="True", words="a, b", **data)
    assert_array_equal(run(path, operators_of(note)), -X)
    guessed = {"f": 0.5, "fs": [1.0, 0.25], "i": 3, "is": [1, 2], "s": "a, b"}
    assert repr(seen) == repr(guessed | {"id": "007", "axes": [1], "scale": 2.0, "flag": True, "words": ["a", "b"]})


def test_an_ir_layer_goes_by_its_name_unless_that_is_ambiguous_or_built_in(tmp_path):
    operators = operators_of(lambda x: x + 1)
    operators.add("other", "Mine")(lambda x: x + 2)
    operators.add("other", "Mine", 2)(lambda x: x + 3)
    operators.add("acme", "Negative")(lambda x: x + 4)
    path = tmp_path / "m.xml"
    assert run(acme_ir(path, "Mine", version="acme"), operators)[0] == 2
    assert run(acme_ir(path, "Mine", version="other"), operators)[0] == 4
    with pytest.raises(tercel.Error, match=r"'acme' and 'other' both have an operator Mine.*'extension'"):
        run(acme_ir(path, "Mine"), operators)
    assert run(acme_ir(path, "Negative"), operators)[0] == 5
    assert run(acme_ir(path, "Negative", version="opset1"), operators)[0] == -1
    operators.add("opset1", "Negative")(lambda x: x + 5)
    assert run(path, operators)[0] == 6
    with pytest.raises(tercel.Error, match=r"unsupported operator: Theirs .*custom-operators\.md"):
        run(acme_ir(path, "Theirs"), operators)


def test_an_ir_layer_with_weights_and_several_outputs(tmp_path):
    ir = Ir()
    layer, port = ir.layer("Mine", "mine", ir.parameter("x", (4,)), ir.constant([10]), outputs=2)
    path = ir.results((layer, port + 1), (layer, port)).write(tmp_path / "m.xml")
    outputs = tercel.Model(path, operators=operators_of(lambda x, w: (x + w, x * w))).run({"x": X})
    assert_array_equal(list(outputs.values()), [X * 10, X + 10])


def test_it_replaces_a_built_in_operator():
    source = acme_model("(float[4] x) => (float[4] y) { y = Relu(x) }")
    assert_array_equal(run(source, operators_of(np.square, domain="", name="Relu")), X * X)


def test_a_class_is_constructed_once_for_each_node_wherever_that_is():
    made = []

    class Add:
        def __init__(self, amount):
            self.amount = amount
            made.append((amount, weakref.ref(self)))

        def __call__(self, x):
            return x + self.amount

        def infer(self, x):
            return x

    graph = """(float[N] x, bool c) => (float[N] y) <int64 turns = {3}> {
        a = local.Wrap<amount=1>(x)
        b = local.Wrap<amount=10>(a)
        d = If(c) <then_branch = t () => (r) { r = acme.Mine<amount=100>(b) },
                   else_branch = e () => (r) { r = acme.Mine<amount=200>(b) }>
        y = Loop(turns, , d) <body = l (i, go, v) => (go, w) { w = acme.Mine<amount=1000>(v) }>
    }"""
    function = """<domain: "local", opset_import: ["acme": 1]>
        Wrap <amount> (p) => (q) { q = acme.Mine<amount: int = @amount>(p) }"""
    model = tercel.Model(acme_model(graph, function), operators=operators_of(Add))
    gc.collect()
    assert_array_equal(model.run({"x": X, "c": True})["y"], X + 3111)
    assert_array_equal(model.run({"x": X[:2], "c": False})["y"], X[:2] + 3211)
    assert sorted(amount for amount, _ in made) == [1, 10, 100, 200, 1000]
    del model
    gc.collect()
    assert [kernel() for _, kernel in made] == [None] * 5


def test_it_may_keep_and_change_its_arrays(mine):
    kept = []

    def in_place(a):
        a *= 2
        kept.append(a)
        return a

    source = acme_model("(float[4] x) => (float[4] y) { a = Neg(x) b = acme.Mine(a) y = Add(a, b) }")
    model = tercel.Model(source, operators=mine(in_place))
    assert_array_equal([model.run({"x": x})["y"] for x in (X, 10 * X)], [-3 * X, -30 * X])
    del model
    assert_array_equal(kept, [-2 * X, -20 * X])


def test_an_exception_fails_one_run_and_keeps_its_traceback(mine):
    def picky(x):
        if x[0] == 0:
            raise ValueError("not zero, bitte schön")
        return x

    model = tercel.Model(PLAIN, operators=mine(picky))
    with pytest.raises(tercel.Error, match=r"node 'mine'.*: ValueError: not zero, bitte schön$") as failure:
        model.run({"x": 0 * X})
    assert traceback.extract_tb(failure.value.__cause__.__traceback__)[-1].name == "picky"
    assert_array_equal(model.run({"x": X})["y"], X)


def test_ctrl_c_is_not_an_error(mine):
    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(PLAIN, mine(interrupted))


def takes_a_word(x, size: str):
    return x


@pytest.mark.parametrize(
    ("function", "infer", "message"),
    [
        (lambda x, other: x, None, "missing a required argument: 'other'"),
        (lambda: X, None, "too many positional arguments"),
        (takes_a_word, None, "attribute 'size' should be a string, but is an integer"),
        (lambda x: None, None, "did not write output 0"),
        (lambda x: [1, 2], None, "returns an array or a tuple of them, not int"),
        (lambda x: x * 1j, None, "real numbers"),
        (lambda x: x.astype("f8"), lambda x: x, r"as f64\[4\], but its shape rule said f32\[4\]"),
        (lambda x: x, lambda x: x.shape, "a shape rule returns a TensorSpec"),
        (lambda x: x, lambda x: TensorSpec("f4", (-1,)), r"the shape rule gives output 0 the shape \[-1\]"),
        (lambda x: x, lambda x: TensorSpec("f4", (None,)), "TypeError"),
        (lambda x: x, lambda x: TensorSpec("f4", (2**70,)), "."),
        (lambda x: x, lambda x: TensorSpec("f4", (2**40, 2**40)), "too many elements"),
    ],
)
def test_mistakes_name_the_node(function, infer, message):
    source = acme_model("(float[4] x) => (float[4] y) { [mine] y = acme.Mine<size=1>(x) }")
    with pytest.raises(tercel.Error, match=f"node 'mine'.*{message}"):
        run(source, operators_of(function, infer))


def test_wrong_registrations():
    with pytest.raises(TypeError, match="callable"):
        operators_of(3)
    with pytest.raises(tercel.Error, match="needs a name"):
        operators_of(abs, name="")
    with pytest.raises(TypeError, match=r"tercel\.Operators"):
        tercel.Model(PLAIN, operators={"Mine": abs})


def test_a_subgraph_is_refused():
    source = acme_model("(float[4] x) => (float[4] y) { y = acme.Mine(x) <body = b () => (r) { r = Neg(x) }> }")
    with pytest.raises(tercel.Error, match="cannot have a subgraph"):
        run(source, operators_of(abs))


def test_threads_and_requests_are_inside_one_kernel_at_once(mine):
    together = threading.Barrier(2, timeout=60)

    def meet(x):
        together.wait()
        return -x

    model = tercel.Model(PLAIN, operators=mine(meet))
    request = tercel.Request(model)
    request.start({"x": X})
    assert_array_equal(model.run({"x": X[:3]})["y"], -X[:3])
    request.wait()
    assert_array_equal(request.outputs["y"], -X)


def test_a_request_reports_the_cause_and_can_be_dropped_under_way(mine):
    model = tercel.Model(PLAIN, operators=mine(lambda x: {}[len(x)]))
    errors = []
    request = tercel.Request(model)
    request.start({"x": X}, lambda _, error: errors.append(error))
    with pytest.raises(tercel.Error, match="KeyError: 4"):
        request.wait()
    assert isinstance(errors[0].__cause__, KeyError)
    for _ in range(20):
        tercel.Request(model).start({"x": X})


def test_a_task_in_a_pipeline_fails_only_the_frame_that_raised(mine):
    def no_green(means):
        if (means[:, 1] > 0).any():
            raise ValueError("green")
        return means

    graph = "(float[N,3,8,8] x) => (float[N,3] y) { a = GlobalAveragePool(x) b = Flatten(a) y = acme.Mine(b) }"
    source = acme_model(graph, metadata=RECIPE | {"tercel.activation": "none"})
    with tercel.Pipeline(tercel.Classifier(source, operators=mine(no_green)), queue_frames=30) as pipeline:
        for index in range(30):
            pipeline.submit(quartered(index % 3, index % 3))
        outputs = [pipeline.next() for _ in range(30)]
    found = [str(output.error.__cause__) if output.error else output.value[0].class_id for output in outputs]
    assert found == [0, "green", 2] * 10


def test_python_exits_while_kernels_run():
    program = """if True:
        from custom_operators.test_functions import *
        began = threading.Event()
        model = tercel.Model(PLAIN, operators=operators_of(lambda x: began.set() or -x, lambda x: x))
        requests = [tercel.Request(model) for _ in range(3)]
        for request in requests:
            request.start({"x": X}, lambda request, error: error or request.start())
        began.wait()"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", program]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, env=environment)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("name", ["ultraface_rfb_320.onnx", "face-detection-retail-0004.xml"])
def test_replacing_every_relu_of_a_real_model_changes_nothing(shared, rule, name):
    calls = []

    def relu(x):
        calls.append(x.shape)
        return np.maximum(x, 0)

    operators = tercel.Operators()
    for domain, kind in ("", "Relu"), ("opset1", "ReLU"):
        operators.add(domain, kind, infer=rule)(relu)
    built_in = tercel.Model(shared / "models" / name)
    (port,) = built_in.inputs
    inputs = {port.name: np.random.default_rng(0).random(port.shape, "f4")}
    found = tercel.Model(shared / "models" / name, operators=operators).run(inputs)
    assert len(calls) > 20
    for output, wanted in built_in.run(inputs).items():
        assert_allclose(found[output], wanted, atol=1e-4)
