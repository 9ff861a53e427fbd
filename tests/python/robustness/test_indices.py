"""An index that comes from data is checked, on the tuned kernels and the plain ones."""

import numpy as np
import pytest
import tercel

from support.onnx_oracle import load, normal, parse

X = normal(2, 3, 4, 4)

# Each reads the number `i`, and needs it to be 0 or 1.
CHECKED = {
    "Gather": "y = Gather(x, i)",
    "Gather of weights": "y = Gather(w, i)",
    "Gather between layers": "r = Relu(x) g = Gather(r, i) y = Softmax(g)",
    "GatherElements": "j = Reshape(i, ones) y = GatherElements(x, j)",
    "GatherND": "j = Concat<axis=0>(i, i) y = GatherND(x, j)",
    "ScatterElements": "j = Reshape(i, ones) u = ReduceMax(x) y = ScatterElements(x, j, u)",
    "ScatterND": "j = Concat<axis=0>(i, i, i, i) u = ReduceMax<keepdims=0>(x) y = ScatterND(x, j, u)",
    "MaxUnpool": "j = Reshape(i, ones) u = ReduceMax(x) y = MaxUnpool<kernel_shape=[2,1]>(u, j)",
    "RoiAlign": "y = RoiAlign(x, box, i)",
    "MaxRoiPool": "f = Cast<to=1>(i) g = Unsqueeze(f, zero) r = Concat<axis=1>(g, box)"
    " y = MaxRoiPool<pooled_shape=[2,2]>(x, r)",
    "SequenceAt": "s = SequenceConstruct(x, w) y = SequenceAt(s, i)",
}


def model_of(body, device):
    weights = {"w": X, "ones": [1, 1, 1, 1], "zero": [0], "box": np.float32([[0, 0, 3, 3]])}
    return load(parse(f"(float[2,3,4,4] x, int64[1] i) => (y) {{ {body} }}", **weights), device=device)


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("body", CHECKED.values(), ids=CHECKED)
def test_an_index_out_of_range_is_refused_and_the_model_goes_on(body, device):
    model = model_of(body, device)
    expected = model.run({"x": X, "i": np.int64([1])})["y"]
    for index in 2, -3, 1 << 32, (1 << 63) - 1, -(1 << 63):
        with pytest.raises(tercel.Error, match=r"node '\w+'.*(out of range|no image|no position)"):
            model.run({"x": X, "i": np.int64([index])})
    np.testing.assert_array_equal(model.run({"x": X, "i": np.int64([1])})["y"], expected)


@pytest.mark.parametrize("corner", [-1e30, 1e30, np.inf, np.nan])
def test_a_region_outside_the_image_reads_nothing(corner):
    graph = "(float[2,3,4,4] x, float[1,4] box) => (y) { y = RoiAlign<sampling_ratio=2>(x, box, image) }"
    pooled = load(parse(graph, image=[0])).run({"x": X, "box": np.full((1, 4), corner, "f4")})["y"]
    np.testing.assert_array_equal(pooled, np.zeros((1, 3, 1, 1)))
