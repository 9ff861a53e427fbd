#pragma once

// The details of an ONNX file that only ONNX Runtime's API shows.

#include <filesystem>
#include <map>
#include <string_view>

#include "values.h"

namespace tercel::ort {

/// `OrtModelMetadata`.
struct Metadata {
  std::string producer;
  std::string graph_name;
  std::string domain;
  std::string description;
  std::string graph_description;
  std::int64_t version = INT64_MAX;  ///< What ONNX Runtime reports for a file that has none.
  std::map<std::string, std::string> entries;
};

struct Description {
  bool is_onnx = false;  ///< If not, the rest is empty.
  Metadata metadata;     ///< Without the entries, which a `Network` has.
  std::map<std::string, TensorInfo, std::less<>> declared;
  std::vector<std::string> inputs;       ///< Those that have no initializer.
  std::vector<std::string> overridable;  ///< Inputs that have one.
};

Description describe_model(std::string_view bytes);
Description describe_model_file(const std::filesystem::path& path);

}  // namespace tercel::ort
