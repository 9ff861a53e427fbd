#pragma once

// ONNX Runtime's custom operators as Tercel's own.

#include "custom_op.h"
#include "options.h"
#include "status.h"
#include "tercel/error.h"
#include "tercel/operators.h"

namespace tercel::ort {

/// What a model's kernels share.
struct Surroundings {
  Logger logger;
  std::optional<Provider> provider;  ///< The session's. A library that Tercel itself loads has none.

  /// With inputs of open sizes the engine only tries the graph, and keeps quiet about a node that refuses its inputs.
  std::mutex mutex;
  std::optional<Failure> refusal;
};

void add_custom_ops(const SessionOptions& options, const std::shared_ptr<Surroundings>& surroundings,
                    Operators& operators);

/// The code that a kernel failed with, if that is what `error` reports.
std::optional<Code> kernel_code(const Error& error);

}  // namespace tercel::ort
