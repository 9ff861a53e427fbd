#pragma once

#include <optional>

#include "devices/cuda/layers/step_chain.h"

namespace tercel::cuda {

inline int64_t pack_width(DType dtype) { return kPackBytes / static_cast<int64_t>(size_of(dtype)); }

/// Whether a view's last axis is aligned runs of that many adjacent elements.
bool has_whole_runs(const View& view, int64_t width);

inline bool has_packs(const Builder& builder, const View& view) {
  return has_whole_runs(view, pack_width(builder.dtype(view)));
}

/// A view as [rows, columns], if its columns are adjacent.
std::optional<View> as_rows(const View& view, int64_t columns);
Rows rows_of(Builder& builder, const View& rows);

/// As many of a group's steps as a `FixedEpilogue` can do, on rows of that many columns.
class FixedSteps {
 public:
  /// For the head's value, to which `bias` has yet to be added.
  FixedSteps(Builder& builder, int64_t columns, const View& bias = {})
      : FixedSteps(builder, StepChain(builder, builder.group().head), builder.head().dtype(), columns, bias) {}
  FixedSteps(Builder& builder, StepChain chain, DType dtype, int64_t columns, const View& bias = {});

  bool is_complete() const { return done_ == builder_.group().steps.size(); }
  bool works_in_packs() const { return epilogue_.has_packs; }

  /// Calls `launch` with the epilogue, and then has the interpreter do the steps that are left.
  void run(FunctionRef<void(const FixedEpilogue&)> launch);

 private:
  Builder& builder_;
  int64_t columns_;
  View terms_[4];  ///< Scale, bias, residual and skip, as rows.
  FixedEpilogue epilogue_;
  size_t done_ = 0;
};

/// Applies `epilogue` to the sum of `parts` tensors that follow each other, of which `rows` is the first.
void map_rows(Builder& builder, const View& rows, FixedEpilogue epilogue, int64_t parts = 1);

/// Does all that is left of a group from `start` in memory, if a fixed epilogue can.
bool try_fixed_map(Builder& builder, const View& start, StepChain chain, const View& bias = {});

/// The same for a copy in rows of that many columns.
bool try_fixed_copy(Builder& builder, const View& from, const View& to, int64_t columns);

}  // namespace tercel::cuda
