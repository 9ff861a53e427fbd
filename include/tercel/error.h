#pragma once

#include <stdexcept>
#include <string>

#include "tercel/export.h"

namespace tercel {

enum class ErrorCode {
  invalid_argument,  ///< The caller passed a wrong name, type, shape or value.
  invalid_model,     ///< The model is damaged or contradicts itself.
  unsupported,       ///< The model is sound, but needs something that Tercel lacks.
  io,                ///< A file could not be read or written.
  out_of_memory,
  device,     ///< The device is missing or failed.
  cancelled,  ///< The caller cancelled the run.
};

/// The one exception that Tercel throws. Its message names the file, the node, what was expected and what came.
class TERCEL_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace tercel
