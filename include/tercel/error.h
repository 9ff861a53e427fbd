#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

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
  Error(ErrorCode code, const std::string& message, std::exception_ptr cause = nullptr)
      : std::runtime_error(message), code_(code), cause_(std::move(cause)) {}

  ErrorCode code() const noexcept { return code_; }

  /// What a custom operator threw, unless that was an `Error` itself. Otherwise null.
  const std::exception_ptr& cause() const noexcept { return cause_; }

 private:
  ErrorCode code_;
  std::exception_ptr cause_;
};

}  // namespace tercel
