#pragma once

#include <unordered_map>

#include "formats/onnx/external_data.h"
#include "formats/onnx/proto.h"
#include "graph/value.h"

namespace tercel::onnx {

/// Turns a model's tensors into constants, each once, however often its function is inlined.
class TensorReader {
 public:
  /// `file` holds the model's bytes. Large tensors stay in it, moved to be aligned, so it cannot be parsed again.
  /// If it is empty, the bytes are the caller's and all tensors are copied.
  TensorReader(Buffer file, ExternalData external) : file_(std::move(file)), external_(std::move(external)) {}

  Value read(const TensorProto& proto);
  Value read(const SparseTensorProto& proto);

 private:
  Tensor decode(const TensorProto& proto);
  Buffer aligned(std::string_view bytes, size_t alignment) const;

  Buffer file_;
  ExternalData external_;
  std::unordered_map<const TensorProto*, Value> known_;
};

}  // namespace tercel::onnx
