"""Resizing, sampling, convolution and pooling, in combinations and operator sets that the node tests leave out."""

import numpy as np
import pytest
import tercel

from onnx_models.nodes import check_node, each, run_node
from support.arrays import floats, ints
from support.onnx_oracle import assert_close, normal

COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
TARGETS = [
    (floats(1, 1, 2, 3),),
    (floats(1, 1, 0.7, 1.7),),
    (floats(1, 1, 0.5, 0.25),),
    (None, ints(2, 3, 23, 5)),
    (None, ints(2, 3, 1, 28)),
    (None, ints(2, 3, 10, 21)),
]


@each(
    coordinate_transformation_mode=COORDINATES,
    nearest_mode=["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"],
)
def test_resize_to_nearest(attributes):
    for target in TARGETS:
        check_node("Resize", normal(2, 3, 10, 14), None, *target, **attributes)


@each(mode=["linear", "cubic"], coordinate_transformation_mode=COORDINATES, antialias=[0, 1])
def test_resize_with_a_filter(attributes):
    for target in TARGETS:
        check_node("Resize", normal(2, 3, 10, 14), None, *target, **attributes)


@each(cubic_coeff_a=[-0.5, -0.75], antialias=[0, 1])
def test_resize_excluding_the_outside(attributes):
    for target in TARGETS:
        check_node("Resize", normal(2, 3, 10, 14), None, *target, mode="cubic", exclude_outside=1, **attributes)


@each(mode=["nearest", "linear", "cubic"], coordinate_transformation_mode=["tf_crop_and_resize"])
def test_resize_of_a_region(attributes):
    region = floats(0, 0, -0.21, 0.3, 1, 1, 0.8, 1.27)
    check_node("Resize", normal(2, 3, 10, 14), region, None, ints(2, 3, 7, 17), extrapolation_value=9.0, **attributes)


@each(mode=["nearest", "linear"])
def test_older_resizing(attributes):
    x = normal(2, 3, 10, 14)
    check_node("Upsample", x, opset=7, scales=[1.0, 1.0, 2.0, 1.5], **attributes)
    check_node("Upsample", x, floats(1, 1, 2.3, 3), opset=9, **attributes)
    check_node("Resize", x, floats(1, 1, 0.6, 1.5), opset=10, **attributes)
    check_node("Resize", x, floats(), floats(), ints(2, 3, 7, 20), opset=11, **attributes)
    shifted = {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    check_node("Resize", x, floats(), floats(1, 1, 2, 0.6), opset=11, **shifted)


def test_resize_along_other_axes():
    check_node("Resize", normal(1, 2, 3, 4, 5), None, floats(1, 1, 2, 1.5, 0.7), mode="linear")
    check_node("Resize", normal(1, 5, 6, 3), None, floats(1, 2, 1.5, 1), mode="linear")
    check_node("Resize", np.arange(12, dtype=np.uint8).reshape(3, 4), None, None, ints(7), axes=[-1])


def test_interpolated_bytes_round_and_saturate():
    x = np.array([0, 0, 255, 255], np.uint8)
    [exact] = run_node("Resize", x.astype(np.float32), None, None, ints(9), mode="cubic")
    [y] = run_node("Resize", x, None, None, ints(9), mode="cubic")
    assert exact.min() < -1
    assert_close(y, exact.round().clip(0, 255).astype(np.uint8))


@each(mode=["nearest", "linear", "cubic"], padding_mode=["zeros", "border", "reflection"], align_corners=[0, 1])
def test_grid_sample(attributes):
    check_node("GridSample", normal(2, 3, 5, 7), normal(2, 6, 9, 2) * 1.5, **attributes)
    if attributes["mode"] != "cubic":
        check_node("GridSample", normal(2, 3, 4, 5, 3), normal(2, 3, 2, 6, 3) * 1.5, **attributes)


@each(padding_mode=["zeros", "border", "reflection"])
def test_grid_sample_survives_wild_coordinates(attributes):
    grid = floats(np.inf, 0, np.nan, -np.inf, 1e30, 1e30, 0, 0).reshape(1, 1, 4, 2)
    [y] = run_node("GridSample", np.full((1, 1, 3, 3), 5, np.float32), grid, **attributes)
    assert y[0, 0, 0, 2:].tolist() == [0 if attributes["padding_mode"] == "zeros" else 5, 5]


@each(align_corners=[0, 1])
def test_affine_grid(attributes):
    check_node("AffineGrid", normal(2, 2, 3), ints(2, 3, 5, 4), **attributes)
    check_node("AffineGrid", normal(2, 3, 4), ints(2, 3, 2, 5, 4), **attributes)


@each(group=[1, 2], offset_group=[1, 3], strides=[[2, 1]], dilations=[[1, 2]], pads=[[1, 0, 1, 2]])
def test_deformable_convolution(attributes):
    x, weights = normal(2, 6, 7, 6), normal(4, 6 // attributes["group"], 3, 2)
    taps = 6 * attributes["offset_group"]
    check_node("DeformConv", x, weights, normal(2, 2 * taps, 4, 6) * 2, **attributes)
    check_node("DeformConv", x, weights, normal(2, 2 * taps, 4, 6), normal(4), normal(2, taps, 4, 6), **attributes)


BOXES = floats([1, 2, 17, 12], [-6, -3, 9, 8], [15, 10, 40, 30], [4.2, 4.2, 4.4, 4.3], [50, 50, 60, 60])


@each(mode=["avg", "max"], sampling_ratio=[0, 2], output_height=[3], output_width=[2], spatial_scale=[0.5])
def test_roi_align(attributes):
    inputs = normal(2, 5, 9, 11), BOXES, ints(0, 1, 1, 0, 1)
    check_node("RoiAlign", *inputs, opset=10, **attributes)
    for shift in ["half_pixel", "output_half_pixel"]:
        check_node("RoiAlign", *inputs, opset=16, coordinate_transformation_mode=shift, **attributes)


@each(pooled_shape=[[2, 3], [1, 1]], spatial_scale=[0.5, 1.0])
def test_max_roi_pool(attributes):
    check_node(
        "MaxRoiPool", normal(2, 5, 9, 11), np.column_stack([floats(0, 1, 1, 0, 1), BOXES]), opset=17, **attributes
    )


def window(rank, padding, **lists):
    """Attributes for `rank` spatial axes, from lists for three."""
    attributes = {name: values[:rank] for name, values in lists.items()}
    return attributes | ({"auto_pad": padding} if padding else {"pads": [1, 0, 1][:rank] + [0, 1, 1][:rank]})


RANKS = pytest.mark.parametrize("rank", [1, 2, 3])
PADDINGS = pytest.mark.parametrize("padding", [None, "VALID", "SAME_UPPER", "SAME_LOWER"])


def images(rank):
    return normal(2, 4, *(8, 7, 9)[:rank])


@RANKS
@PADDINGS
@each(group=[1, 2, 4])
def test_convolution(rank, padding, attributes):
    sliding = window(rank, padding, strides=[2, 1, 3], dilations=[1, 1, 1] if padding else [2, 2, 1])
    weights = normal(8, 4 // attributes["group"], *(3, 2, 3)[:rank])
    check_node("Conv", images(rank), weights, normal(8), **sliding, **attributes)


@RANKS
@PADDINGS
@each(group=[1, 2])
def test_transposed_convolution(rank, padding, attributes):
    sliding = window(
        rank, padding, strides=[2, 1, 3], dilations=[2, 1, 1], output_padding=[1, 0, 0] if not padding else [0] * 3
    )
    weights = normal(4, 3, *(3, 2, 4)[:rank])
    check_node("ConvTranspose", images(rank), weights, normal(3 * attributes["group"]), **sliding, **attributes)


@each(output_shape=[[16, 14], [17, 13], [15, 15]], auto_pad=[None, "SAME_UPPER", "SAME_LOWER"])
def test_transposed_convolution_to_a_shape(attributes):
    check_node("ConvTranspose", images(2), normal(4, 3, 3, 3), strides=[2, 2], **attributes)


@RANKS
@PADDINGS
@each(ceil_mode=[0, 1])
def test_pooling(rank, padding, attributes):
    attributes = attributes | window(rank, padding, kernel_shape=[3, 2, 4], strides=[2, 2, 3])
    check_node("MaxPool", images(rank), **attributes)
    check_node("MaxPool", images(rank), outputs=2, storage_order=rank % 2, **attributes)
    check_node("LpPool", images(rank), p=3, **attributes)
    for counts in [0, 1]:
        check_node("AveragePool", images(rank), count_include_pad=counts, **attributes)


@RANKS
@each(ceil_mode=[0, 1])
def test_dilated_pooling(rank, attributes):
    attributes = attributes | window(rank, None, kernel_shape=[3, 2, 2], strides=[3, 2, 3], dilations=[2, 3, 2])
    check_node("MaxPool", images(rank), outputs=2, **attributes)
    check_node("AveragePool", images(rank), count_include_pad=1 - attributes["ceil_mode"], **attributes)


def test_what_overhangs_counts_only_in_a_dilated_window():
    ones = np.ones((1, 1, 10), np.float32)
    attributes = {"kernel_shape": [3], "strides": [3], "ceil_mode": 1, "count_include_pad": 1}
    assert_close(run_node("AveragePool", ones, **attributes)[0], floats([[1, 1, 1, 1]]))
    assert_close(run_node("AveragePool", ones, dilations=[2], **attributes)[0], floats([[1, 1, 2 / 3]]))


def test_col2im_with_every_attribute():
    check_node("Col2Im", normal(2, 12, 18), ints(6, 7), ints(3, 2), strides=[2, 1], dilations=[1, 2], pads=[1, 0, 1, 1])


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("Resize", [None, floats(1, 1, 2)], "3 scales do not suit 4 axes"),
        ("Resize", [None, floats(1, 1, 2, -1)], "a factor of -1"),
        ("Resize", [None, floats(1, 1, 2, 1e30)], "past the limit"),
        ("Resize", [], "either scales or sizes"),
        ("GridSample", [normal(2, 3, 3, 3)], "is not a grid for"),
        ("DeformConv", [normal(1, 4, 1, 1), normal(2, 2, 3, 3)], "does not have 2 numbers for each tap"),
        ("RoiAlign", [BOXES[:1], ints(2)], "no image 2 in a batch of 2"),
        ("RoiAlign", [floats([0, 0, 1e20, 1]), ints(0)], "more than 4096 samples"),
    ],
)
def test_nonsense_is_refused(op, inputs, message):
    with pytest.raises(tercel.Error, match=f"'subject'.*{message}"):
        run_node(op, images(2), *inputs)
