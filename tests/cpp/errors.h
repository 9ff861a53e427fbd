#pragma once

#include <gmock/gmock.h>

#include <string>

#include "base/function_ref.h"
#include "tercel/error.h"

namespace tercel {

/// The message of the error that `body` throws, which must have this code.
inline std::string message_of(ErrorCode code, FunctionRef<void()> body) {
  try {
    body();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

}  // namespace tercel
