#pragma once

#include <cxxabi.h>

#include <exception>

#include "base/function_ref.h"

namespace tercel {

/// Runs `body`, and returns what it threw or null.
inline std::exception_ptr failure_of(FunctionRef<void()> body) {
  try {
    body();
    return nullptr;
  } catch (const abi::__forced_unwind&) {  // The thread was told to exit, which nothing may stop.
    throw;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace tercel
