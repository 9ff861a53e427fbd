#pragma once

// The kernels behind `run`, which sees to it that the result has elements and, unless the operator only moves them,
// that half-precision tensors arrive as f32.

#include <span>

#include "graph/ops.h"

namespace tercel::reference {

using Tensors = std::span<const Tensor>;

void compute(const Unary& op, Tensors in, const Tensor& out);
void compute(const Binary& op, Tensors in, const Tensor& out);
void compute(const Compare& op, Tensors in, const Tensor& out);
void compute(const Select& op, Tensors in, const Tensor& out);
void compute(const Cast& op, Tensors in, const Tensor& out);

void compute(const Quantize& op, Tensors in, const Tensor& out);
void compute(const Dequantize& op, Tensors in, const Tensor& out);
void compute(const Lookup& op, Tensors in, const Tensor& out);
/// `codes - zero` as i32.
Tensor centered(const Tensor& codes, const Tensor& zero);

void compute(const Input& op, Tensors in, const Tensor& out);
void compute(const Literal& op, Tensors in, const Tensor& out);
void compute(const Bitcast& op, Tensors in, const Tensor& out);
void compute(const Reshape& op, Tensors in, const Tensor& out);
void compute(const Transpose& op, Tensors in, const Tensor& out);
void compute(const Slice& op, Tensors in, const Tensor& out);
void compute(const Broadcast& op, Tensors in, const Tensor& out);
void compute(const Concat& op, Tensors in, const Tensor& out);
void compute(const Pad& op, Tensors in, const Tensor& out);

void compute(const Gather& op, Tensors in, const Tensor& out);
void compute(const GatherElements& op, Tensors in, const Tensor& out);
void compute(const Scatter& op, Tensors in, const Tensor& out);
void compute(const Blend& op, Tensors in, const Tensor& out);
void compute(const Resample& op, Tensors in, const Tensor& out);

void compute(const Reduce& op, Tensors in, const Tensor& out);
void compute(const Accumulate& op, Tensors in, const Tensor& out);
void compute(const TopK& op, Tensors in, const Tensor& out);
void compute(const Softmax& op, Tensors in, const Tensor& out);
void compute(const Normalize& op, Tensors in, const Tensor& out);

void compute(const MatMul& op, Tensors in, const Tensor& out);
void compute(const Attention& op, Tensors in, const Tensor& out);
void compute(const Recur& op, Tensors in, const Tensor& out);
void compute(const Conv& op, Tensors in, const Tensor& out);
void compute(const ConvTranspose& op, Tensors in, const Tensor& out);
void compute(const Pool& op, Tensors in, const Tensor& out);

void compute(const ReadFrames& op, Tensors in, const Tensor& out);

inline void compute(const Custom& op, Tensors in, const Tensor& out) { op.function(in, out, {}); }

}  // namespace tercel::reference
