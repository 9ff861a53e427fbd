// Each of these is a strided copy or a few.

#include <cstring>

#include "reference/kernels.h"
#include "reference/walk.h"

namespace tercel::reference {
namespace {

void copy_bytes(const Tensor& from, const Tensor& to) {
  if (from.data() != to.data()) std::memcpy(to.data(), from.data(), to.byte_size());
}

}  // namespace

void compute(const Input& op, Tensors /*in*/, const Tensor& /*out*/) {
  fail(ErrorCode::invalid_argument, "input {} is given, not computed", op.index);
}

void compute(const Literal& op, Tensors /*in*/, const Tensor& out) { copy_bytes(op.tensor, out); }

void compute(const Bitcast& /*op*/, Tensors in, const Tensor& out) { copy_bytes(in[0], out); }

void compute(const Reshape& /*op*/, Tensors in, const Tensor& out) { copy_bytes(in[0], out); }

void compute(const Transpose& op, Tensors in, const Tensor& out) {
  View source = view_of(in[0]);
  source.strides = permuted(source.strides, op.order);
  copy_strided(out.shape(), source, view_of(out));
}

void compute(const Slice& op, Tensors in, const Tensor& out) {
  View source = view_of(in[0]).from(op.starts);
  for (int axis = 0; axis < op.steps.rank(); ++axis) source.strides[axis] *= op.steps[axis];
  copy_strided(out.shape(), source, view_of(out));
}

void compute(const Broadcast& op, Tensors in, const Tensor& out) {
  copy_strided(op.shape, view_of(in[0], op.shape), view_of(out));
}

void compute(const Concat& op, Tensors in, const Tensor& out) {
  View target = view_of(out);
  for (const Tensor& part : in) {
    copy_strided(part.shape(), view_of(part), target);
    target.data += part.shape()[op.axis] * target.strides[op.axis] * target.element_size;
  }
}

void compute(const Pad& op, Tensors in, const Tensor& out) {
  const View target = view_of(out);
  copy_strided(out.shape(), view_of(in[1], out.shape()), target);
  if (!in[0].empty()) copy_strided(in[0].shape(), view_of(in[0]), target.from(op.before));
}

}  // namespace tercel::reference
