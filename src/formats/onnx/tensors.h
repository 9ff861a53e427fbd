#pragma once

#include <unordered_map>

#include "formats/onnx/external_data.h"
#include "formats/onnx/proto.h"
#include "graph/value.h"

namespace tercel::onnx {

/// Turns a model's tensors into constants, each once, however often its function is inlined.
class TensorReader {
 public:
  /// Large tensors stay in `original.model`, moved to be aligned, so it cannot be parsed again.
  TensorReader(Original& original, ExternalData external) : original_(original), external_(std::move(external)) {}

  Value read(const TensorProto& proto);
  Value read(const SparseTensorProto& proto);

 private:
  Tensor decode(const TensorProto& proto, const TensorType& type);
  Buffer aligned(std::string_view bytes, size_t alignment);

  Original& original_;
  ExternalData external_;
  std::unordered_map<const TensorProto*, Value> known_;
};

}  // namespace tercel::onnx
