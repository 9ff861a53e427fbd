#pragma once

// ONNX's operators. To add one, write its function in the file of its family under operators/, and add a line to the
// table at the end of that file. Operator sets end there: an operator asks `version()` to tell its older forms apart.

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "lowering/lowering.h"

namespace tercel::onnx {

class OperatorTable {
 public:
  using Lower = decltype(SourceOperator::lower);
  using Execute = decltype(SourceOperator::execute);

  /// Outside the default domain, `name` is qualified: "com.microsoft.FusedConv".
  void add(std::string name, Lower lower, Execute execute = {}) {
    entries_.emplace(std::move(name), SourceOperator{std::move(lower), std::move(execute)});
  }

  const std::map<std::string, SourceOperator, std::less<>>& entries() const { return entries_; }

 private:
  std::map<std::string, SourceOperator, std::less<>> entries_;
};

/// Every operator that Tercel knows.
const OperatorTable& operators();

/// The element type for a `TensorProto.DataType`, if Tercel has one.
std::optional<DType> find_dtype(int64_t data_type);

/// The same, but throws, naming the type.
DType to_dtype(int64_t data_type);
int64_t data_type_of(DType dtype);

/// ONNX's name for it, or else its number.
std::string type_name(int64_t data_type);

}  // namespace tercel::onnx
