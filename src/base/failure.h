#pragma once

#include <cxxabi.h>

#include <exception>

#include "base/function_ref.h"
#include "tercel/error.h"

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

/// Whether an error says nothing about the model or its inputs. Code that tries something, and has another way if that
/// fails, must let such an error through: otherwise its result would depend on the moment.
inline bool is_circumstantial(const Error& error) {
  return error.code() == ErrorCode::out_of_memory || error.code() == ErrorCode::cancelled;
}

/// Runs `body`, and gives `reason` to any error of its that has none and is not circumstantial.
template <class Body>
decltype(auto) with_reason(ErrorReason reason, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (error.reason() != ErrorReason::other || is_circumstantial(error)) throw;
    throw Error(error.code(), reason, error.what(), error.cause());
  }
}

}  // namespace tercel
