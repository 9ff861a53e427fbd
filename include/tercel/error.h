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

/// Tells apart some faults of a model that have one `ErrorCode`. A later release may name one that is `other` today.
enum class ErrorReason {
  other,
  not_a_model,         ///< The model's own file cannot be read, or is in a format or a version of IR that is not known.
  empty_file,          ///< It has no bytes.
  damaged_file,        ///< It is in a known format, but does not parse.
  unknown_operator,    ///< One of ONNX's standard domain. An operator of another domain is `other`.
  malformed_node,      ///< An attribute or input is missing or has the wrong type, or the operator has no such output.
  undefined_input,     ///< A node reads a tensor that nothing defines.
  unreadable_weights,  ///< IR's .bin file cannot be read, or is too short.
};

/// The one exception that Tercel throws. Its message names the file, the node, what was expected and what came.
class TERCEL_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::exception_ptr cause = nullptr)
      : Error(code, ErrorReason::other, message, std::move(cause)) {}
  Error(ErrorCode code, ErrorReason reason, const std::string& message, std::exception_ptr cause = nullptr)
      : std::runtime_error(message), code_(code), reason_(reason), cause_(std::move(cause)) {}

  ErrorCode code() const noexcept { return code_; }
  ErrorReason reason() const noexcept { return reason_; }

  /// What a custom operator threw, unless that was an `Error` itself. Otherwise null.
  const std::exception_ptr& cause() const noexcept { return cause_; }

 private:
  ErrorCode code_;
  ErrorReason reason_;
  std::exception_ptr cause_;
};

}  // namespace tercel
