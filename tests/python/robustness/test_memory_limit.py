"""A model cannot take more memory than it is allowed, or than the machine has."""

import pickle
import re

import numpy as np
import pytest
import tercel

from support.onnx_oracle import load, parse

MB = 1 << 20
ZEROS = parse("(int64[1] count) => (y) { y = ConstantOfShape(count) }")


def zeros(model, size):
    return model.run({"count": np.int64([size // 4])})["y"]


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_results_count_until_they_are_released(device):
    model = load(
        parse("(float[1] x, int64[1] count) => (y) { y = Expand(x, count) }"), memory_limit=10 * MB, device=device
    )
    feed = {"x": np.float32([7]), "count": np.int64([MB // 4])}
    held = []
    with pytest.raises(tercel.Error, match=f"the memory limit is {10 * MB}$"):
        held.extend(model.run(feed)["y"] for _ in range(11))
    assert 8 <= len(held) <= 10
    held.clear()
    for _ in range(30):
        assert np.array_equal(model.run(feed)["y"], np.full(MB // 4, 7))


def test_the_default_is_what_the_machine_has():
    model = load(ZEROS)
    with pytest.raises(tercel.Error, match="all that this machine or container has"):
        zeros(model, 1 << 46)
    assert zeros(model, 8).tolist() == [0, 0]


def test_a_copy_keeps_the_limit():
    copy = pickle.loads(pickle.dumps(load(ZEROS, memory_limit=MB)))
    with pytest.raises(tercel.Error, match="memory limit"):
        zeros(copy, 2 * MB)


def test_reading_keeps_to_the_limit(cli, tmp_path):
    path = tmp_path / "model.onnx"
    graph = "(float[1,3,8,8] x) => (y) { s = ReduceSum(w) y = Add(x, s) }"
    path.write_bytes(parse(graph, w=np.ones(MB // 2, "f4")).SerializeToString())
    for kind in tercel.Model, tercel.Filter:
        with pytest.raises(tercel.Error, match=r"model\.onnx: cannot allocate .* the memory limit is 1048576"):
            kind(path, memory_limit=MB)
    assert "the memory limit is 1048576" in cli("bench", path, "--memory-limit", "1M", status=1).stderr
    cli("bench", path, "--memory-limit", "3M", "--runs", 1)
    cli("bench", path, "--memory-limit", "much", status=2)
    cli("bench", path, "--memory-limit=-1", status=2)
    assert "a whole size" in cli("bench", path, "--memory-limit=1.5G", status=2).stderr


def test_inputs_that_the_command_makes_up_count(cli, tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(parse("(float[N] x) => (y) { y = Shape(x) }").SerializeToString())
    assert (
        "the memory limit is 1048576" in cli("bench", path, "--shape=x=1000000", "--memory-limit=1M", status=1).stderr
    )


def test_models_without_a_limit_share_the_machines():
    def in_use():
        with pytest.raises(tercel.Error, match="all that this machine") as refusal:
            zeros(load(ZEROS), 1 << 50)
        return int(re.search(r"(\d+) are in use", str(refusal.value))[1])

    held = zeros(load(ZEROS), 8 * MB)
    assert in_use() >= held.nbytes


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("port", "x", "body"),
    [
        ("uint8[1,N]", np.ones((1, MB), "u1"), "k = Constant<value_ints=[2]>() y, i = TopK(x, k)"),
        ("uint8[1,N]", np.ones((1, MB), "u1"), "y = Unique<axis=0>(x)"),
        ("float[1,N]", np.ones((1, MB // 2), "f4"), "y = Unique<axis=0>(x)"),
    ],
    ids=["top", "unique-bytes", "unique-floats"],
)
def test_what_is_sorted_must_fit(device, port, x, body):
    model = parse(f"({port} x) => (y) {{ {body} }}")
    assert load(model, memory_limit=32 * MB, device=device).run({"x": x})["y"].all()
    with pytest.raises(tercel.Error, match="the memory limit is"):
        load(model, memory_limit=7 * MB, device=device).run({"x": x})
