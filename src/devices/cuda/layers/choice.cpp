// Which operators the GPU computes, and by which layer.

#include <algorithm>

#include "devices/cuda/layers/heads.h"
#include "passes/rewrite.h"

namespace tercel::cuda {
namespace {

using MakeLayer = MadeLayer (*)(Builder&);

/// Leaves 32-bit indices room to step past the end.
constexpr int64_t kMostElements = 1 << 30;

bool can_index(const Value& value) {
  return value.elements() <= kMostElements &&
         std::ranges::count_if(value.shape(), [](int64_t size) { return size > 1; }) <= kMaxAxes;
}

bool can_index(const Window& window) {
  return std::ranges::all_of(window.as_dims(), [](int64_t number) { return std::abs(number) < 1 << 14; });
}

/// A factor may have to be copied out to the result's batch.
bool can_index_factors(const Value& product) {
  const int64_t batch = product.elements() / product.dim(-1) / product.dim(-2);
  const int64_t depth = product.operand(0).dim(-1);
  return product.rank() <= kMaxAxes && batch * depth <= kMostElements / std::max(product.dim(-1), product.dim(-2));
}

bool is_step(const Value& y) {
  if (y.as<Unary>() || y.as<Binary>()) return is_real(y.dtype()) || y.dtype() == DType::boolean;
  if (y.as<Select>()) return is_read_as_float(y.dtype());
  return (y.as<Compare>() || y.as<Cast>()) && is_read_as_float(y.operand(0).dtype()) &&
         (is_real(y.dtype()) || y.dtype() == DType::boolean);
}

/// Null for what stays on the CPU.
MakeLayer find_head(const Value& y) {
  if (y.as<Transpose>() || y.as<Slice>() || y.as<Broadcast>()) return make_rearrangement;
  if (y.as<Concat>()) return make_concat;
  if (y.as<Pad>()) return make_pad;
  if (y.as<Gather>() || y.as<GatherElements>()) return make_gather;
  if (y.as<Select>()) return make_integer_step;
  if (y.as<ReadFrames>()) return make_frames;

  const Value& x = y.operand(0);
  if (y.as<Unary>() || y.as<Binary>() || y.as<Compare>() || y.as<Cast>()) {
    const auto is_known = [](DType dtype) { return is_real(dtype) || !is_float(dtype); };
    return is_known(x.dtype()) && is_known(y.dtype()) ? make_integer_step : nullptr;
  }
  if (!is_real(x.dtype())) return nullptr;
  const auto slides = [](const auto* op) { return op != nullptr && can_index(op->rows) && can_index(op->columns); };
  if (slides(y.as<Pool>()) || (slides(y.as<Conv>()) && is_depthwise(y))) return make_window;
  if (slides(y.as<Conv>())) return make_convolution;
  if (slides(y.as<ConvTranspose>())) return make_library_convolution;
  if (y.as<MatMul>()) return can_index_factors(y) ? make_library_matmul : nullptr;
  if (y.as<Reduce>()) return make_reduce;
  if (y.as<Softmax>() || y.as<Normalize>()) return make_rescale;
  if (y.as<Accumulate>()) return make_accumulate;
  if (const auto* op = y.as<TopK>()) return x.dim(op->axis) <= RankKernel::kMaxLength ? make_top_k : nullptr;
  if (y.as<Resample>()) return make_resample;
  // Scatter's updates take effect in order, and so do Recur's steps, each of which is too small to fill a GPU.
  return y.as<Blend>() ? make_blend : nullptr;
}

}  // namespace

Fusion::Role role_of(const Value& value) {
  const auto suits = [&](const Value& operand) {
    return can_index(operand) && (operand.elements() > 0 || value.as<Concat>());
  };
  if (!can_index(value) || !std::ranges::all_of(value.operands(), suits)) return Fusion::Role::none;
  if (is_step(value)) return Fusion::Role::step;
  return find_head(value) != nullptr ? Fusion::Role::head : Fusion::Role::none;
}

std::unique_ptr<const Layer> make_layer(LayerSite& site) {
  Builder builder(site);
  if (site.group().head < 0) {
    map_steps(builder);
    return builder.finish("");
  }
  MadeLayer attention = make_attention(builder);
  return attention != nullptr ? std::move(attention) : find_head(builder.head())(builder);
}

}  // namespace tercel::cuda
