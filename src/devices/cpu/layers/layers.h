#pragma once

// The operators that have tuned kernels. To add one: write its layer in this folder, and list it in `find_layer`.

#include "devices/cpu/layers/layer.h"
#include "devices/cpu/layers/stack.h"

namespace tercel::cpu {

using MakeLayer = std::unique_ptr<Layer> (*)(LayerSite& site);

/// Null if `value` needs the reference kernel.
MakeLayer find_layer(const Value& value);

/// Whether the layer for `head` can give its element-wise steps a result that lies apart from theirs.
bool leaves_result_apart(const Value& head);

/// Which results an outlier spoils that it would not spoil in direct sums. An outlier is an infinity, a NaN, or a
/// number so large that its rounding error drowns the others.
enum class OutlierReach { none, inside_window, outside_window };

/// For the `compute` of the layer that `value` gets. Its `compute_directly` spoils none.
OutlierReach reach_of_outliers(const Value& value, const Kernels& kernels);

std::unique_ptr<Layer> make_direct_conv(LayerSite& site);
std::unique_ptr<Layer> make_depthwise_conv(LayerSite& site);

// The methods of a dense convolution estimate their times in vector multiplications, for one group of one image.

/// For multiplying `rows` rows by that many vectors of weights, which have to be fetched meanwhile.
double product_cost(double weight_vectors, double rows);
/// The same for codes. Their layers are so quick that the weights of one run come from further away.
double integer_product_cost(double weight_vectors, double rows, const DotKernels& dots, int lanes);
/// The same by way of 16-bit integers, for rows made of `runs` runs.
double narrow_product_cost(int64_t runs, int64_t run, int64_t outputs, double rows, const Kernels& kernels);

/// The share of a direct convolution's time that is expected to remain if it skips zeros, or 1 if it should not try.
double skipping_share(const Value& conv, const Kernels& kernels);

/// Whether a convolution or a pooling can have a pixel in each lane.
bool suits_planes(const Value& value);
/// For all groups of a convolution or a pooling. It is infinite if the method does not suit.
double planar_cost(const Value& value, const Kernels& kernels);
std::unique_ptr<Layer> make_planar(LayerSite& site);

bool suits_winograd(const Conv& op, int64_t taps);
struct WinogradChoice {
  const WinogradKernels* kernels = nullptr;  ///< Null if the convolution is not one for this method.
  bool is_narrow = false;
  double cost = std::numeric_limits<double>::infinity();
};
/// A model's first product is never narrow here, since its weights must be recovered exactly for outliers.
WinogradChoice best_winograd(const Value& conv, const Kernels& kernels, bool is_first);
std::unique_ptr<Layer> make_winograd_conv(LayerSite& site);
/// Winograd's method for a stride of 2. The cost is infinite if it does not suit.
double polyphase_cost(const Value& conv, const Kernels& kernels);
std::unique_ptr<Layer> make_polyphase_conv(LayerSite& site);
/// Whether paired products are estimated to be quicker than plain ones.
bool gains_by_pairs(const Value& conv, const Kernels& kernels);
std::unique_ptr<Layer> make_paired_conv(LayerSite& site);
double narrow_conv_cost(const Value& conv, const Kernels& kernels);
std::unique_ptr<Layer> make_narrow_conv(LayerSite& site);

/// For convolutions of codes whose weights are constant.
std::unique_ptr<Layer> make_integer_conv(LayerSite& site);
bool suits_integer_depthwise(const Value& conv);
std::unique_ptr<Layer> make_integer_depthwise_conv(LayerSite& site);
/// Null if it would not be quicker.
std::unique_ptr<Layer> make_integer_winograd_conv(LayerSite& site, double cost_to_beat);
std::unique_ptr<Layer> make_integer_matmul(LayerSite& site);
/// Asks for the two matrices of a `MatMul`.
void read_factors(LayerSite& site);
std::unique_ptr<Layer> make_matmul(LayerSite& site);
std::unique_ptr<Layer> make_pool(LayerSite& site);
std::unique_ptr<Layer> make_resample(LayerSite& site);
std::unique_ptr<Layer> make_frame_reader(LayerSite& site);
bool suits_recurrence(const Value& value);
std::unique_ptr<Layer> make_recurrence(LayerSite& site);
std::unique_ptr<Layer> make_attention(LayerSite& site);
std::unique_ptr<Layer> make_blend(LayerSite& site);

/// An operation along consecutive axes, whose lines lie `along` the channels of an image, or else along its columns.
struct LineShapes {
  Shape input;
  Shape result;
  bool along;
};

/// Asks for the operand.
LineShapes read_lines(LayerSite& site, const Dims& axes);
std::unique_ptr<Layer> make_top_k(LayerSite& site);
/// For Reduce, Softmax and Normalize.
std::unique_ptr<Layer> make_lines(LayerSite& site);
/// For element-wise steps without a head.
std::unique_ptr<Layer> make_map(LayerSite& site);
std::unique_ptr<Layer> make_copy(const Kernels& kernels, const Extent& extent, DType dtype);

/// Cuts `box` into bands of about `floats` elements, and at least `rows` rows, so that a band is still in the cache
/// when its element-wise steps run.
template <class Body>
void for_each_band(const Box& box, int64_t floats, int64_t rows, const Body& body) {
  const Extent extent = box.extent();
  const int64_t count = std::clamp<int64_t>(extent.elements() / floats, 1, std::max<int64_t>(extent.rows / rows, 1));
  for (int64_t band = 0; band < count; ++band) body(Box{piece_of(box.rows, band, count), box.columns, box.channels});
}

/// What all methods of convolution have in common.
Layer::Traits conv_traits(const LayerSite& site, const Stack& stack, std::string kernel, const Epilogue& epilogue);

/// Such as "conv 3x3 + add, relu".
std::string with_steps(std::string kernel, const Epilogue& epilogue);

/// Such as "3x3/2".
std::string describe(const Window& rows, const Window& columns);

}  // namespace tercel::cpu
