"""Functions, subgraphs, sequences and shapes that depend on data, in the combinations that the node tests lack."""

import numpy as np
import pytest
import tercel

from support.onnx_oracle import assert_agrees, load, normal, parse

FUNCTION = '<domain: "local", opset_import: ["": 18, "local": 1]>'

# Functions


def test_functions_pass_attributes_on_and_have_defaults():
    model = parse(f"""(float[5] x) => (float[5] a, float[5] b, float[5] c) {{
        a = local.Outer<slope=0.5>(x)
        b = local.Leak(x)
        c = local.Outer<slope=2.0>(a)
    }}
    {FUNCTION} Outer <slope> (x) => (y) {{ t = local.Leak<alpha: float = @slope>(x) y = Add(t, x) }}
    {FUNCTION} Leak <alpha: float = 0.25> (x) => (t) {{ t = LeakyRelu<alpha: float = @alpha>(x) }}""")
    assert_agrees(model, {"x": normal(5)})


def test_a_function_has_its_own_operator_set_and_optional_inputs():
    model = parse("""(float[1,3] x) => (y) { y = local.Old(x) }
    <domain: "local", opset_import: ["": 11]> Old (x, low) => (y) { s = Squeeze<axes=[0]>(x) y = Clip(s, low) }""")
    np.testing.assert_array_equal(load(model).run({"x": normal(1, 3)})["y"], normal(1, 3)[0], strict=True)


def test_a_function_that_calls_itself():
    with pytest.raises(tercel.Error, match="a function calls itself"):
        load(parse(f"(float x) => (y) {{ y = local.F(x) }} {FUNCTION} F (x) => (y) {{ y = local.F(x) }}"))


def test_functions_that_call_each_other_through_a_branch():
    branches = "then_branch = a () => (r) { r = local.F(x) }, else_branch = b () => (r) { r = Neg(x) }"
    both = f"{FUNCTION} F (x) => (y) {{ y = local.G(x) }} {FUNCTION} G (x) => (y) {{ y = If(x) <{branches}> }}"
    with pytest.raises(tercel.Error, match="a function calls itself"):
        load(parse(f"(bool x) => (y) {{ y = local.F(x) }} {both}"))


def test_a_cycle_through_a_branch():
    branches = "then_branch = a () => (r) { r = Neg(y) }, else_branch = b () => (r) { r = Neg(x) }"
    with pytest.raises(tercel.Error, match="cycle through node"):
        load(parse(f"(float x, bool c) => (y) {{ y = If(c) <{branches}> }}"))


# If


def test_nested_branches_read_outer_values():
    text = """(float[N] x, bool p, bool q) => (float[?] y) {
        e = Exp(x)
        chosen = If(p) <
            then_branch = a () => (float[?] r) {
                n = Neg(x)
                r = If(q) <then_branch = c () => (float[?] s) { s = Mul(n, e) },
                           else_branch = d () => (float[?] s) { s = Concat<axis=0>(e, w) }>
            },
            else_branch = b () => (float[?] r) { r = Identity(w) }>
        y = Sin(chosen)
    }"""
    feeds = [{"x": normal(size), "p": p, "q": q} for size in (3, 0, 4) for p in (True, False) for q in (True, False)]
    assert_agrees(parse(text, w=normal(2)), *feeds)


def test_a_branch_on_a_shape_is_taken_while_lowering():
    text = """(float[N,M] x) => (y) {
        rows = Shape<end=1>(x)
        single = Equal(rows, one)
        y = If(single) <then_branch = a () => (r) { r = Squeeze(x, zero) }, else_branch = b () => (r) { r = Neg(x) }>
    }"""
    model = parse(text, one=[1], zero=[0])
    assert load(model, shapes={"x": [1, 3]}).outputs[0].shape == (3,)
    assert load(model, shapes={"x": [2, 3]}).outputs[0].shape == (2, 3)


def test_a_branch_that_is_never_taken_need_not_make_sense():
    text = """(float[2] x, bool p) => (float[2] y) {
        y = If(p) <then_branch = a () => (r) { r = Neg(x) }, else_branch = b () => (r) { [bad] r = Add(u, v) }>
    }"""
    model = load(parse(text, u=normal(2), v=normal(3)))
    np.testing.assert_array_equal(model.run({"x": normal(2), "p": np.array(True)})["y"], -normal(2))
    with pytest.raises(tercel.Error, match=r"node 'y' \(If\): node 'bad' \(Add\)"):
        model.run({"x": normal(2), "p": np.array(False)})


def test_a_known_branch_with_a_shape_that_depends_on_data():
    text = """(float[6] x) => (int64[?,?] y) {
        y = If(yes) <then_branch = a () => (int64[?,?] r) { p = Relu(x) r = NonZero(p) },
                     else_branch = b () => (int64[?,?] r) { r = NonZero(x) }>
    }"""
    assert_agrees(parse(text, yes=True), {"x": normal(6)}, {"x": -normal(6)}, {"x": np.zeros(6, "f4")})


# Loop and Scan


def test_a_loop_whose_state_grows_until_its_body_stops_it():
    text = """(float[?] x, int64 count, float bound) => (float[?] grown, float[?] sums) {
        grown, sums = Loop(count, yes, x) <
            body = turn (int64 i, bool go, float[?] old) => (bool on, float[?] new, float sum) {
                new = Concat<axis=0>(old, x)
                sum = ReduceSum<keepdims=0>(new)
                on = Less(sum, bound)
            }>
    }"""
    feeds = [{"x": np.float32([1, 2]), "count": n, "bound": np.float32(b)} for n, b in [(3, 99), (99, 14), (80, 999)]]
    assert_agrees(parse(text, yes=True), *feeds)


def test_a_loop_with_no_turns_gives_empty_stacks_of_the_right_shape():
    text = """(float[N] x, int64 count) => (last, all) {
        last, all = Loop(count, , x) <body = turn (i, go, old) => (go, new, old) { new = Add(old, x) }>
    }"""
    outputs = load(parse(text)).run({"x": normal(3), "count": np.array(0)})
    np.testing.assert_array_equal(outputs["last"], normal(3))
    assert (outputs["all"].dtype, outputs["all"].shape) == (np.float32, (0, 3))


def test_nested_loops_that_slice_by_their_counters():
    text = """(float[4,5] x, int64 rows, int64 columns) => (float[?,?] y) {
        y = Loop(rows, yes) <body = outer (int64 i, bool go) => (bool on, float[?] line) {
            on = Identity(go)
            row = Gather(x, i)
            line = Loop(columns, yes) <body = inner (int64 j, bool more) => (bool still, float sum) {
                still = Identity(more)
                end = Unsqueeze(j, zero)
                head = Slice(row, zero, end)
                sum = ReduceSum<keepdims=0>(head)
            }>
        }>
    }"""
    feeds = [{"x": normal(4, 5, seed=rows), "rows": rows, "columns": 5} for rows in (4, 2)]
    assert_agrees(parse(text, yes=True, zero=[0]), *feeds)


def test_a_stacked_output_that_changes_shape():
    text = """(float[1] x, int64 count) => (last, all) {
        last, all = Loop(count, , x) <body = turn (i, go, old) => (go, new, old) { new = Concat<axis=0>(old, x) }>
    }"""
    with pytest.raises(tercel.Error, match=r"\(Loop\): an output changes from f32\[1\] to f32\[2\]"):
        load(parse(text)).run({"x": normal(1), "count": np.array(2)})


@pytest.mark.parametrize("backwards", [0, 1])
def test_scan_along_any_axis_in_either_direction(backwards):
    text = f"""(float[3] start, float[3,N] a, float[N,3] b) => (float[3] last, float[3,N] all) {{
        last, all = Scan(start, a, b) <
            num_scan_inputs=2, scan_input_axes=[-1, 0], scan_input_directions=[{backwards}, 0],
            scan_output_axes=[1], scan_output_directions=[{1 - backwards}],
            body = turn (float[3] old, float[3] p, float[3] q) => (float[3] new, float[3] out) {{
                t = Mul(old, p)
                new = Add(t, q)
                out = Mul(new, start)
            }}>
    }}"""
    assert_agrees(parse(text), *({"start": normal(3), "a": normal(3, n), "b": normal(n, 3, seed=1)} for n in (4, 1)))


@pytest.mark.parametrize("backwards", [0, 1])
def test_the_first_form_of_scan_takes_a_batch_with_lengths(backwards):
    text = f"""(int64[2] lengths, float[2,3] start, float[2,4,3] x) => (float[2,3] last, float[2,4,3] all) {{
        last, all = Scan(lengths, start, x) <num_scan_inputs=1, directions=[{backwards}],
            body = turn (float[3] old, float[3] p) => (float[3] new, float[3] out) {{
                new = Add(old, p)
                out = Neg(new)
            }}>
    }}"""
    assert_agrees(parse(text, opset=8), {"lengths": [2, 4], "start": normal(2, 3), "x": normal(2, 4, 3)})


# Sequences and optionals


def test_a_loop_that_fills_a_sequence():
    text = """(float[N,3] x) => (float[?,?] y, int64 length) {
        rows = SplitToSequence<keepdims=0>(x)
        count = SequenceLength(rows)
        empty = SequenceEmpty<dtype=1>()
        filled = Loop(count, yes, empty) <
            body = turn (int64 i, bool go, seq(float[?]) old) => (bool on, seq(float[?]) new) {
                on = Identity(go)
                row = SequenceAt(rows, i)
                changed = Tanh(row)
                new = SequenceInsert(old, changed, front)
            }>
        shorter = SequenceErase(filled)
        length = SequenceLength(shorter)
        y = ConcatFromSequence<axis=1, new_axis=1>(shorter)
    }"""
    assert_agrees(parse(text, yes=True, front=0), {"x": normal(4, 3)}, {"x": normal(2, 3)})


def test_a_sequence_indexed_by_an_input():
    text = """(float[7] x, int64 i) => (float[?] y) { parts = SplitToSequence(x, size) y = SequenceAt(parts, i) }"""
    model = parse(text, size=3)
    assert_agrees(model, *({"x": normal(7), "i": i} for i in (0, 2, -2)))
    with pytest.raises(tercel.Error, match="a sequence of 3 has no position 3"):
        load(model).run({"x": normal(7), "i": np.array(3)})


def test_sequence_map():
    text = """(float[7] x, float k) => (float[?] y) {
        parts = SplitToSequence(x, size)
        mapped = SequenceMap(parts, k) <body = each (float[?] part, float factor) => (float[?] out) {
            soft = Softmax(part)
            out = Mul(soft, factor)
        }>
        y = ConcatFromSequence<axis=0>(mapped)
    }"""
    assert_agrees(parse(text, size=3), {"x": normal(7), "k": np.float32(3)})


def test_an_optional_that_a_branch_may_leave_empty():
    text = """(float[2] x, bool p) => (float[2] y) {
        maybe = If(p) <then_branch = a () => (o) { n = Neg(x) o = Optional(n) },
                       else_branch = b () => (o) { o = Optional() }>
        has = OptionalHasElement(maybe)
        y = If(has) <then_branch = c () => (r) { r = OptionalGetElement(maybe) }, else_branch = d () => (x) {}>
    }"""
    model = load(parse(text))
    for p, sign in (True, -1), (False, 1), (True, -1):
        np.testing.assert_array_equal(model.run({"x": normal(2), "p": np.array(p)})["y"], sign * normal(2))


# Shapes that depend on data


def test_a_plan_is_kept_only_for_the_values_that_it_read():
    text = """(float[12] x, int64[2] shape, int64[1] k) => (float[?,?] y) {
        matrix = Reshape(x, shape)
        more = Add(k, one)
        y, where = TopK(matrix, more)
    }"""
    feeds = [([3, 4], [1]), ([4, 3], [1]), ([4, 3], [2]), ([3, 4], [1])]
    assert_agrees(parse(text, one=[1]), *({"x": normal(12), "shape": shape, "k": k} for shape, k in feeds))


def test_selections_feed_further_work_even_when_empty():
    text = """(float[N] x) => (float[?] picked, float[?] distinct, int64[?] inverse, int64[?] counts) {
        mask = Greater(x, zero)
        places = NonZero(mask)
        rows = Transpose(places)
        gathered = GatherND(x, rows)
        compressed = Compress(x, mask)
        picked = Add(gathered, compressed)
        whole = Round(x)
        distinct, first, inverse, counts = Unique(whole)
    }"""
    assert_agrees(parse(text, zero=np.float32(0)), {"x": normal(30)}, {"x": -abs(normal(30))}, {"x": normal(7)})


@pytest.mark.parametrize("centres", [0, 1])
def test_non_max_suppression_of_many_boxes(centres):
    text = f"""(float[2,N,4] boxes, float[2,3,N] scores, int64[1] most, float[1] overlap, float[1] least)
        => (int64[?,3] y) {{
        y = NonMaxSuppression<center_point_box={centres}>(boxes, scores, most, overlap, least)
    }}"""
    given = {"boxes": abs(normal(2, 200, 4)), "scores": normal(2, 3, 200)}
    limits = [(1000, 0.3, 0), (5, 0.5, -9), (1000, 0, 1), (0, 0.5, 0), (10, 0.5, 9)]
    feeds = [given | {"most": [n], "overlap": np.float32([o]), "least": np.float32([s])} for n, o, s in limits]
    assert_agrees(parse(text), *feeds)
