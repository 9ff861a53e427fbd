"""OpenVINO's operators, one small model at a time, against OpenVINO itself."""

import itertools

import numpy as np
import pytest
import tercel

from support.arrays import floats, ints
from support.ir_oracle import assert_agrees, feed_of, layer, op, ov, save
from support.onnx_oracle import normal

each = pytest.mark.parametrize
PICTURE = normal(2, 4, 7, 9)
CUBE = normal(3, 4, 5)


def uniform(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).random(shape, np.float32)


@pytest.fixture
def check(tmp_path):
    def check(build, *arrays, tolerance=1e-5, **options):
        arrays = [np.asarray(array) for array in arrays]
        return assert_agrees(save(tmp_path, build, *arrays, **options), feed_of(*arrays), tolerance=tolerance)

    return check


# Element-wise

ON_ANY_NUMBER = """abs asinh atan ceiling cos cosh erf exp floor hsigmoid hswish mish negative relu sigmoid sign sin
    sinh softplus softsign swish tan tanh"""
ON_PAIRS = """add subtract multiply divide minimum maximum squared_difference mod floor_mod equal not_equal less
    less_equal greater greater_equal"""


@each("name", ON_ANY_NUMBER.split())
def test_functions(check, name):
    check(getattr(op, name), CUBE * 2)


@each(("name", "shift"), [("acos", 0), ("asin", 0), ("atanh", 0), ("acosh", 1), ("log", 1), ("sqrt", 0)])
def test_functions_with_a_domain(check, name, shift):
    check(getattr(op, name), uniform(20) + shift)


@each("dtype", [np.float32, np.int32])
@each("name", ON_PAIRS.split())
def test_pairs_broadcast(check, name, dtype):
    check(getattr(op, name), np.array([[-7], [-2], [0], [3], [9]], dtype), np.array([-4, -2, 3], dtype))


@each("name", ["bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift"])
def test_bits(check, name):
    check(lambda a, b: op.bitwise_not(getattr(op, name)(a, b)), np.int32([[5], [12], [200]]), np.int32([0, 1, 6]))


@each("name", ["logical_and", "logical_or", "logical_xor"])
def test_logic(check, name):
    check(lambda a, b: op.logical_not(getattr(op, name)(a, b)), [[True], [False]], [True, False])


def test_numbers_that_are_not_finite(check):
    def build(x):
        tests = [op.is_finite(x), op.is_nan(x), op.is_inf(x), op.is_inf(x, {"detect_negative": False})]
        return [test.output(0) for test in tests]

    check(build, floats(0, np.inf, -np.inf, np.nan))


ON_A_CUBE = {
    "clamp": lambda x: op.clamp(x, -0.5, 1),
    "elu": lambda x: op.elu(x, 0.7),
    "selu": lambda x: op.selu(x, floats(1.6), floats(1.05)),
    "gelu": lambda x: op.gelu(x, "erf"),
    "gelu by tanh": lambda x: op.gelu(x, "tanh"),
    "old gelu": lambda x: layer("Gelu", 2, x),
    "hard sigmoid": lambda x: op.hard_sigmoid(x, np.float32(0.3), np.float32(0.4)),
    "swish": lambda x: op.swish(x, np.float32(1.7)),
    "prelu by channel": lambda x: op.prelu(x, normal(4)),
    "prelu by column": lambda x: op.prelu(x, normal(5)),
    "power": lambda x: op.power(op.abs(x), np.float32(1.5)),
    "select": lambda x: op.select(CUBE[0] > 0, x, np.float32(3)),
    "convert": lambda x: op.convert(op.multiply(x, np.float32(9)), np.int32),
    "convert like": lambda x: op.convert_like(op.multiply(x, np.float32(9)), ints(1)),
    "identity": op.identity,
    "shape": lambda x: op.shape_of(x, "i32"),
    "reshape": lambda x: op.reshape(x, ints(0, -1, 2), special_zero=True),
    "unsqueeze and squeeze": lambda x: op.squeeze(op.unsqueeze(x, ints(0, -1, 2)), ints(0, -1)),
    "squeeze all": lambda x: op.squeeze(op.unsqueeze(x, ints(0, 2))),
    "broadcast": lambda x: op.broadcast(x, ints(2, 3, 4, 5)),
    "broadcast both ways": lambda x: op.broadcast(x, ints(2, 1, 1, 1), broadcast_spec="BIDIRECTIONAL"),
    "broadcast by map": lambda x: op.broadcast(x, ints(3, 2, 4, 5), ints(0, 2, 3), "EXPLICIT"),
    "tile": lambda x: op.tile(x, ints(2, 1, 3, 1)),
    "tile the last axes": lambda x: op.tile(x, ints(2)),
    "transpose": lambda x: op.transpose(x, ints(1, 2, 0)),
    "transpose all": lambda x: op.transpose(x, ints()),
    "concat": lambda x: op.concat([x, op.relu(x)], -2),
    "split": lambda x: op.split(x, 1, 2),
    "split unevenly": lambda x: op.variadic_split(x, -1, ints(1, -1, 2)),
    "slice": lambda x: op.slice(x, ints(-1, 1), ints(-100, 100), ints(-2, 2), ints(2, 1)),
    "slice scatter": lambda x: op.slice_scatter(x, normal(3, 2, 5), ints(0), ints(4), ints(2), ints(1)),
    "strided slice": lambda x: op.strided_slice(x, ints(1, 3, 0), ints(0, 0, 4), ints(1, -1, 2), [0, 0, 1], [1, 1, 0]),
    "strided slice with all masks": lambda x: op.strided_slice(
        x,
        ints(0, 0, -2, 1),
        ints(0, 0, 0, 4),
        ints(1, 1, 1, 1),
        [0] * 4,
        [0] * 4,
        [1, 0, 0, 0],
        [0, 0, 1, 0],
        [0, 1, 0, 0],
    ),
    "roll": lambda x: op.roll(x, ints(2, -7), ints(0, -1)),
    "reverse": lambda x: layer("Reverse", 1, x, ints(0, 2), mode="index"),
    "reverse by mask": lambda x: layer("Reverse", 1, x, [False, True, True], mode="mask"),
    "reverse sequences": lambda x: op.reverse_sequence(x, ints(4, 1, 3), 0, 1),
    "gather": lambda x: op.gather(x, np.int32([[0, -1], [2, 2]]), 1),
    "gather in batches": lambda x: op.gather(x, np.int32([[0, -1], [2, 2], [4, 1]]), 2, batch_dims=1),
    "gather elements": lambda x: op.gather_elements(x, np.argsort(CUBE, 1)[:, :2], 1),
    "gather by coordinates": lambda x: op.gather_nd(x, np.int64([[[0, 1]], [[3, 4]], [[2, 0]]]), batch_dims=1),
    "gather by coordinates, old": lambda x: layer("GatherND", 5, x, np.argsort(CUBE)[..., :1], batch_dims=2),
    "scatter": lambda x: op.scatter_update(x, np.int64([[3], [0]]), normal(3, 2, 1, 5), 1),
    "scatter by coordinates": lambda x: op.scatter_nd_update(x, np.int64([[2, 1], [0, 3]]), normal(2, 5)),
    "running sum": lambda x: op.cumsum(x, 1, exclusive=True, reverse=True),
    "softmax": lambda x: op.softmax(x, -2),
    "log softmax": lambda x: op.log_softmax(x, 1),
    "l2 with a sum": lambda x: op.normalize_l2(x, ints(1), 0.5, "add"),
    "l2 with a floor": lambda x: op.normalize_l2(x, ints(1), 3, "max"),
    "matmul": lambda x: op.matmul(x, normal(6, 4), True, True),
    "matmul by a vector": lambda x: op.matmul(x, normal(5), False, True),
    "einsum": lambda x: op.einsum([x, op.constant(normal(5, 3, 2))], "abc,cad->db"),
}


@each("name", ON_A_CUBE)
def test_on_a_cube(check, name):
    check(ON_A_CUBE[name], CUBE, tolerance=1e-4 if "gelu" in name else 1e-5)


@each("mode", ["half_to_even", "half_away_from_zero"])
def test_round(check, mode):
    check(lambda x: op.round(x, mode), floats(-2.5, -1.5, -0.4, 0.5, 1.5, 2.5, 2.6))


@each("levels", [2, 255, 256])
def test_fake_quantize(check, levels):
    low, high = -uniform(1, 4, 1, 1), uniform(1, 4, 1, 1, seed=1) + 1
    check(lambda x: op.fake_quantize(x, low, high, low * 2, high + 1, levels), PICTURE)


def test_fake_quantize_as_a_threshold(tmp_path):
    x = floats(-3, 0.25, 0.3)
    path = save(tmp_path, lambda x: op.fake_quantize(x, floats(0.25), floats(0.25), floats(-1), floats(1), 2), x)
    assert tercel.Model(path).run(feed_of(x)).popitem()[1].tolist() == [-1, -1, 1]


# Making tensors


def test_range_follows_its_inputs(tmp_path):
    scalars = [np.float32(1), np.float32(4), np.float32(0.5)]
    path = save(tmp_path, lambda *bounds: op.range(*bounds, "f32"), *scalars)
    assert_agrees(path, feed_of(*scalars), feed_of(*floats(5, -3, -2)))


@each(("pattern", "copies", "shape"), [([0, -1], True, (0, 12)), ([0, -1], False, (0, 1)), ([2, -1], True, (2, 0))])
def test_reshaping_nothing(check, pattern, copies, shape):
    assert check(lambda x: op.reshape(x, ints(*pattern), copies), normal(0, 3, 4))[0].shape == shape


def test_eye(check):
    check(lambda x: op.add(x, op.eye(np.int32(4), np.int32(5), np.int32(-1), "f32", np.int32([3]))), CUBE)


@each("mode", ["ignore_negative", "normalize"])
def test_one_hot(check, mode):
    check(lambda x: op.one_hot(x, 4, np.float32(5), np.float32(-1), 1, mode), np.int32([[0, 3, -1], [4, 1, 2]]))


# Along axes


@each("keep", [False, True])
@each("name", ["sum", "mean", "prod", "min", "max", "l1", "l2", "logical_and", "logical_or"])
def test_reductions(check, name, keep):
    check(lambda x: getattr(op, f"reduce_{name}")(x, ints(-1, 0), keep), CUBE > -1.5 if "logical" in name else CUBE)


@each(("mode", "sort", "count"), [("max", "value", 2), ("min", "index", 3)])
def test_top_k(check, mode, sort, count):
    check(lambda x: op.topk(x, count, 1, mode, sort, "i64"), CUBE)


@each("from_data", [True, False])
@each("reduction", ["sum", "prod", "min", "max", "mean"])
def test_scatter_elements(check, reduction, from_data):
    indices = np.int64([[[0, 0, 3]], [[-1, 2, 4]]])
    check(lambda x, y: op.scatter_elements_update(x, indices, y, 2, reduction, from_data), CUBE, normal(2, 1, 3))


@each("reduction", ["sum", "sub", "prod", "min", "max"])
def test_scatter_by_coordinates(check, reduction):
    check(lambda x, y: op.scatter_nd_update(x, np.int64([[2], [0], [2]]), y, reduction), CUBE, normal(3, 4, 5, seed=1))


@each("mode", ["constant", "edge", "reflect", "symmetric"])
def test_pad(check, mode):
    fill = np.float32(7) if mode == "constant" else None
    check(lambda x: op.pad(x, ints(0, 2, -1), ints(1, -1, 3), mode, fill), CUBE)


# On pictures

ON_A_PICTURE = {
    "batch norm": lambda x: op.batch_norm_inference(
        x, normal(4), normal(4, seed=1), normal(4, seed=2), uniform(4), 0.1
    ),
    "group norm": lambda x: op.group_normalization(x, normal(4), normal(4, seed=1), 2, 0.1),
    "mvn": lambda x: op.mvn(x, ints(-1), True, 0.1, "inside_sqrt"),
    "mvn outside the root": lambda x: op.mvn(x, ints(2, 3), True, 0.1, "outside_sqrt"),
    "mvn without the variance": lambda x: op.mvn(x, ints(1, 2, 3), False, 0.1, "inside_sqrt"),
    "old mvn": lambda x: layer("MVN", 2, x, across_channels=True, normalize_variance=True, eps=1e-9),
    "grn": lambda x: op.grn(x, 0.1),
    "lrn across channels": lambda x: op.lrn(x, ints(1), 0.3, 0.75, 2, 3),
    "lrn within channels": lambda x: op.lrn(x, ints(2, 3), 0.3, 0.75, 2, 3),
    "shuffle": lambda x: op.shuffle_channels(x, -1, 3),
    "depth to space": lambda x: op.depth_to_space(op.tile(x, ints(2, 1, 1)), "depth_first", 2),
    "space to depth": lambda x: op.space_to_depth(op.tile(x, ints(3, 1)), "blocks_first", 3),
    "space to batch": lambda x: op.space_to_batch(x, ints(1, 1, 2, 3), ints(0, 0, 1, 2), ints(0, 0, 0, 1)),
    "batch to space": lambda x: op.batch_to_space(
        op.tile(x, ints(3, 1, 1, 1)), ints(1, 1, 3, 2), ints(0, 0, 1, 2), ints(0, 0, 0, 1)
    ),
    "patches": lambda x: op.extract_image_patches(x, [2, 3], [2, 1], [1, 2], "same_lower"),
    "adaptive mean": lambda x: op.adaptive_avg_pool(x, ints(3, 11)),
    "global mean": lambda x: op.adaptive_avg_pool(x, ints(1, 1)),
    "adaptive maximum": lambda x: op.adaptive_max_pool(x, np.int32([4, 3]), "i32"),
    "global maximum": lambda x: op.adaptive_max_pool(x, np.int32([1, 1]), "i32"),
}


@each("name", ON_A_PICTURE)
def test_on_a_picture(check, name):
    check(ON_A_PICTURE[name], PICTURE)


def test_col2im(check):
    check(lambda x: op.col2im(x, ints(4, 5), ints(2, 2), [1, 2], [1, 1], [0, 1], [0, 0]), normal(2, 8, 9))


PADDINGS = ["explicit", "valid", "same_upper", "same_lower"]


@each("padding", PADDINGS)
@each(("convolve", "weights"), [(op.convolution, (6, 4, 2, 3)), (op.group_convolution, (2, 3, 2, 2, 3))])
def test_convolution(check, convolve, weights, padding):
    check(lambda x: convolve(x, normal(*weights), [2, 1], [1, 0], [2, 1], [1, 2], padding), PICTURE)


@each("shape", [(2, 3, 8), (1, 3, 4, 5, 6)])
def test_convolution_in_other_dimensions(check, shape):
    ones = [1] * (len(shape) - 2)
    check(lambda x: op.convolution(x, normal(2, 3, *[3 for _ in ones]), ones, ones, ones, ones), normal(*shape))


@each("size", [None, [14, 27], [15, 28]])
@each("padding", PADDINGS)
@each(("kind", "weights"), [("", (4, 3, 3, 4)), ("Group", (2, 2, 3, 3, 4))])
def test_transposed_convolution(check, kind, weights, padding, size):
    inputs = [normal(*weights)] + ([size] if size else [])
    window = {
        "strides": [2, 3],
        "dilations": [1, 1],
        "pads_begin": [1, 0],
        "pads_end": [0, 2],
        "output_padding": [1, 0],
    }
    check(lambda x: layer(f"{kind}ConvolutionBackpropData", 1, x, *inputs, auto_pad=padding, **window), PICTURE)


POOLING = {"kernel": [3, 2], "strides": [2, 2], "pads_begin": [1, 0], "pads_end": [0, 0]}


@each("rounding", ["floor", "ceil"])
@each("padding", PADDINGS)
@each(("kind", "more"), [("MaxPool", {}), ("AvgPool", {"exclude-pad": True}), ("AvgPool", {"exclude-pad": False})])
def test_pooling(check, kind, more, padding, rounding):
    check(lambda x: layer(kind, 1, x, auto_pad=padding, rounding_type=rounding, **POOLING, **more), PICTURE)


@each("axis", [0, 1, 2])
def test_max_pool_with_places(check, axis):
    check(lambda x: op.max_pool(x, [2, 2], [1, 2], [1, 1], [1, 1], [2, 2], "ceil_torch", axis=axis), PICTURE)


@each("exclude", [False, True])
def test_average_pool_as_pytorch_rounds(check, exclude):
    window = {"kernel": [2, 3], "strides": [2, 3], "pads_begin": [1, 1], "pads_end": [1, 1], "exclude-pad": exclude}
    check(lambda x: layer("AvgPool", 14, x, rounding_type="ceil_torch", **window), PICTURE)


COORDINATES = ["half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners"]


@each("coordinates", COORDINATES)
@each("mode", ["linear", "linear_onnx", "cubic"])
def test_interpolation(check, mode, coordinates):
    options = {"coordinate_transformation_mode": coordinates, "axes": ints(2, 3)}
    check(lambda x: op.interpolate(x, ints(12, 4), mode, "sizes", **options), PICTURE)


@each("coordinates", COORDINATES)
@each("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"])
def test_nearest_neighbours(check, rounding, coordinates):
    options = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    check(lambda x: op.interpolate(x, floats(1, 1, 2, 0.5), "nearest", "scales", **options), PICTURE)


@each("mode", ["bilinear_pillow", "bicubic_pillow"])
def test_antialiasing(check, mode):
    options = {"antialias": True, "cube_coeff": -0.5, "axes": ints(2, 3)}
    check(lambda x: op.interpolate(x, ints(3, 4), mode, "sizes", **options), PICTURE)


def test_linear_antialiasing(tmp_path):
    # OpenVINO's CPU plugin ignores the attribute. The middle is (4 + 2 * 9 + 3 * 16 + 2 * 25 + 36) / 9.
    x = np.arange(9, dtype=np.float32) ** 2
    path = save(tmp_path, lambda x: op.interpolate(x, ints(3), "linear", "sizes", antialias=True), x)
    assert tercel.Model(path).run(feed_of(x)).popitem()[1] == pytest.approx([2.5, 156 / 9, 46.5])


def test_interpolation_with_sizes_and_scales(check):
    options = {"mode": "linear_onnx", "shape_calculation_mode": "scales", "pads_begin": [0, 0, 1, 0], "pads_end": [0]}
    check(lambda x: layer("Interpolate", 4, x, ints(1, 1), floats(1.7, 1 / 3), ints(2, 3), **options), PICTURE)


@each("corners", [False, True])
@each("mode", ["nearest", "linear", "cubic"])
def test_old_interpolation(check, mode, corners):
    options = {"axes": [2, 3], "mode": mode, "align_corners": corners, "pads_begin": [0], "pads_end": [0]}
    check(lambda x: layer("Interpolate", 1, x, ints(12, 4), **options), PICTURE)


@each("corners", [False, True])
@each(("mode", "outside"), [("bilinear", "zeros"), ("nearest", "border"), ("bicubic", "reflection")])
def test_grid_sample(check, mode, outside, corners):
    options = {"mode": mode, "padding_mode": outside, "align_corners": corners}
    check(lambda x, grid: op.grid_sample(x, grid, options), PICTURE, normal(2, 3, 5, 2))


def test_deformable_convolution(check):
    def build(x, offsets, mask):
        window = [1, 1], [0, 0], [0, 0], [1, 1]
        options = {"group": 2, "deformable_group": 2, "bilinear_interpolation_pad": True}
        return op.deformable_convolution(x, offsets, normal(6, 2, 2, 2), *window, mask, **options)

    check(build, PICTURE, normal(2, 16, 6, 8), uniform(2, 8, 6, 8))


REGIONS = np.float32([[0, 1, 9, 11], [3.3, 2.5, 16, 7], [5, 5, 5.5, 5.5]])


@each("alignment", ["asymmetric", "half_pixel_for_nn", "half_pixel"])
@each(("mode", "samples"), [("avg", 0), ("avg", 2), ("max", 2)])
def test_roi_align(check, mode, samples, alignment):
    check(lambda x, boxes: op.roi_align(x, boxes, ints(1, 0, 1), 2, 3, samples, 0.5, mode, alignment), PICTURE, REGIONS)


def test_roi_pooling(check):
    check(lambda x, boxes: op.roi_pooling(x, boxes, [2, 3], 0.5), PICTURE, np.c_[floats(1, 0, 1), REGIONS])


# Sequences


@each("mask", [None, normal(4, 6), normal(2, 1, 4, 6) > -1, "causal"])
def test_attention(check, mask):
    options = {"causal": True} if isinstance(mask, str) else {"attention_mask": mask}
    if isinstance(mask, np.ndarray):
        options["scale"] = np.float32(0.3)
    arrays = normal(2, 3, 4, 8), normal(2, 3, 6, 8), normal(2, 3, 6, 5)
    check(lambda *inputs: op.scaled_dot_product_attention(*inputs, **options), *arrays)


CELLS = [
    ("LSTM", 4, 4, {"activations": ["sigmoid", "tanh", "tanh"]}),
    ("GRU", 3, 3, {"activations": ["sigmoid", "tanh"], "linear_before_reset": False}),
    ("GRU", 3, 4, {"activations": ["sigmoid", "tanh"], "linear_before_reset": True}),
    ("RNN", 1, 1, {"activations": ["relu"]}),
]


@each("lengths", [[4, 4], [2, 4]])
@each("direction", ["forward", "reverse", "bidirectional"])
@each(("cell", "gates", "biases", "more"), CELLS)
def test_recurrent_layers(check, cell, gates, biases, more, direction, lengths):
    count = 2 if direction == "bidirectional" else 1
    weights = normal(count, gates * 3, 5), normal(count, gates * 3, 3), normal(count, biases * 3)
    states = [normal(2, count, 3, seed=seed) for seed in range(2 if cell == "LSTM" else 1)]
    options = {"hidden_size": 3, "direction": direction, **more}
    check(lambda *x: layer(f"{cell}Sequence", 5, *x, lengths, *weights, **options), normal(2, 4, 5), *states)


@each(("cell", "gates", "biases", "more"), CELLS)
def test_recurrent_cells(check, cell, gates, biases, more):
    weights = normal(gates * 3, 5), normal(gates * 3, 3), normal(biases * 3)
    states = [normal(2, 3, seed=seed) for seed in range(2 if cell == "LSTM" else 1)]
    check(lambda *x: layer(f"{cell}Cell", 4, *x, *weights, hidden_size=3, **more), normal(2, 5), *states)


@each("merge", [False, True])
def test_ctc(check, merge):
    mask = (np.arange(12)[:, None] < [12, 7, 0]).astype(np.float32)
    check(lambda x, live: op.ctc_greedy_decoder(x, live, merge), normal(12, 3, 3), mask)
    check(lambda x, n: op.ctc_greedy_decoder_seq_len(x, n, np.int32([1]), merge), normal(2, 12, 3), np.int32([12, 7]))


# Detection

PRIOR_BOXES = [
    {"min_size": [16, 30], "max_size": [38, 50], "aspect_ratio": [2, 3], "flip": True, "step": 8, "variance": [0.1]},
    {"min_size": [16], "max_size": [38], "aspect_ratio": [1, 2], "min_max_aspect_ratios_order": False, "clip": True},
    {"min_size": [0.2, 0.4], "aspect_ratio": [1, 2, 0.5], "scale_all_sizes": False, "step": -1},
    {"fixed_size": [16, 33], "density": [2, 3], "fixed_ratio": [2], "step": 8, "variance": [0.1, 0.1, 0.2, 0.2]},
    {"fixed_size": [16], "density": [2], "aspect_ratio": [2], "flip": True, "step": 8},
]


@each("attributes", PRIOR_BOXES)
def test_prior_box(check, attributes):
    check(lambda: layer("PriorBox", 8, ints(3, 4), ints(48, 64), offset=0.5, **attributes))


@each("steps", [{}, {"step": 12}, {"step_w": 10, "step_h": 14}])
def test_prior_box_clustered(check, steps):
    sizes = {"width": [9, 25.5], "height": [15, 40], "variance": [0.1, 0.1, 0.2, 0.2]}
    check(lambda: layer("PriorBoxClustered", 1, ints(3, 4), ints(48, 64), offset=0.5, clip=True, **sizes, **steps))


def corners(*shape):
    low = uniform(*shape, 2) * 0.7
    return np.concatenate([low, low + 0.2 + uniform(*shape, 2, seed=1) * 0.3], axis=-1)


DETECTIONS = [
    {},
    {"code_type": "caffe.PriorBoxParameter.CORNER", "clip_before_nms": True},
    {"share_location": False, "background_label_id": 2},
    {"variance_encoded_in_target": True, "clip_after_nms": True},
    {"keep_top_k": [-1], "top_k": 5},
    {"keep_top_k": [200], "confidence_threshold": 0.8},
    {"decrease_label_id": True},
]


@each("changes", DETECTIONS)
def test_detection_output(check, changes):
    attributes = {"code_type": "caffe.PriorBoxParameter.CENTER_SIZE", "normalized": True, "share_location": True}
    attributes |= {"keep_top_k": [12], "top_k": 20, "nms_threshold": 0.4, "confidence_threshold": 0.3, **changes}
    rows = [corners(30).ravel(), np.tile(floats(0.1, 0.1, 0.2, 0.2), 30)]
    priors = np.stack(rows[:1] if "variance_encoded_in_target" in changes else rows)[None]
    offsets = normal(2, 120 if attributes["share_location"] else 360) * 0.3
    (found,) = check(lambda *x: layer("DetectionOutput", 8, *x, priors, **attributes), offsets, uniform(2, 90))
    assert (found[0, 0, :, 2] > 0).sum() > 5


@each("descending", [False, True])
@each("encoding", ["corner", "center"])
@each("opset", [4, 9])
def test_non_max_suppression(check, opset, encoding, descending):
    limits = np.int64(6), np.float32(0.3), np.float32(0.4)
    options = {"box_encoding": encoding, "sort_result_descending": descending, "output_type": "i64"}
    check(lambda *x: layer("NonMaxSuppression", opset, *x, *limits, **options), corners(2, 12), uniform(2, 3, 12))


def test_an_overlap_that_equals_the_threshold_suppresses(check):
    boxes, limits = np.float32([[[0, 0, 1, 2], [0, 0, 1, 1]]]), (np.int64(9), np.float32(0.5))
    assert check(lambda *x: op.non_max_suppression(*x, *limits), boxes, np.float32([[[0.9, 0.8]]]))[2] == 1


@each("softmax", [False, True])
def test_region_yolo(check, softmax):
    check(lambda x: op.region_yolo(x, 4, 3, 2, softmax, [0, 1], 1, 3), normal(2, 16, 3, 4))


def test_reorg_yolo(check):
    check(lambda x: op.reorg_yolo(x, [2]), normal(2, 8, 4, 6))


def test_non_zero(check):
    check(lambda x: op.non_zero(x, "i32"), CUBE > 1)


@each(("axis", "ordered"), [(None, True), (None, False), (0, True)])
def test_unique(check, axis, ordered):
    check(lambda x: op.unique(x, axis, ordered), np.float32([[3, 1], [0, 1], [3, 1], [0, 2]]))


# Bodies


def body(build, *arrays):
    inputs = [op.parameter(array.shape, array.dtype) for array in arrays]
    return ov.Model(build(*inputs), inputs)


def test_if_takes_the_branch_that_each_run_asks_for(tmp_path):
    def build(condition, x, y):
        yes = body(lambda a, b: [op.subtract(a, b), op.relu(a)], CUBE, CUBE)
        no = body(lambda b: [op.exp(b), op.abs(b)], CUBE)
        node = op.if_op(condition)
        node.set_then_body(yes)
        node.set_else_body(no)
        node.set_input(x.output(0), yes.get_parameters()[1], None)
        node.set_input(y.output(0), yes.get_parameters()[0], no.get_parameters()[0])
        return [node.set_output(yes.get_results()[index], no.get_results()[1 - index]) for index in range(2)]

    path = save(tmp_path, build, np.True_, CUBE, CUBE)
    assert_agrees(path, *[feed_of(condition, CUBE, CUBE**2) for condition in (True, False, True)])


@each("bounds", [(0, 1, 1, -1), (-1, -1, 1, 0), (0, 2, 2, -1)])
def test_tensor_iterator(check, bounds):
    def build(x, start):
        inner = body(lambda part, state: [op.add(op.tanh(state), part)], CUBE[:, : bounds[2]], CUBE[:, : bounds[2]])
        (part, state), result = inner.get_parameters(), inner.get_results()[0].output(0)
        node = op.tensor_iterator()
        node.set_body(inner)
        node.set_sliced_input(part, x.output(0), *bounds, 1)
        node.set_merged_input(state, start.output(0), result)
        return [node.get_iter_value(result, -1), node.get_concatenated_slices(result, *bounds, 1)]

    check(build, CUBE, normal(3, bounds[2], 5))


@pytest.fixture
def loop(tmp_path):
    """Adds the counter to x0 at most x1 times, while the sum is below 20, and gives the last sum and all of them."""

    def step(counter, total):
        total = op.add(total, op.convert(counter, np.float32))
        return [op.less(total, floats(20)), total]

    def build(x, count):
        inner = body(step, ints(0), floats(0))
        result = inner.get_results()[1].output(0)
        node = op.loop(count, op.constant(np.array([True])))
        node.set_function(inner)
        node.set_special_body_ports([0, 0])
        node.set_merged_input(inner.get_parameters()[1], x.output(0), result)
        return [node.get_iter_value(result, -1), node.get_concatenated_slices(result, 0, 1, 1, -1, 0)]

    return save(tmp_path, build, floats(0), ints(0))


def test_loop(loop):
    assert_agrees(loop, *[feed_of(floats(x), ints(count)) for x, count in itertools.product([1, 18], [3, 100, -1])])


def test_loop_that_never_runs(loop):
    last, sums = tercel.Model(loop).run(feed_of(floats(5), ints(0))).values()
    assert (last.tolist(), sums.shape) == ([5], (0,))
