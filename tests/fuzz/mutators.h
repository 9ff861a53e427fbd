#pragma once

// Changes that leave a file well-formed, so that the time is spent on operators and kernels and not on syntax.

#include <string>
#include <string_view>

#include "choices.h"
#include "message.h"

namespace tercel::fuzz {

/// Each returns the file as it is if it cannot parse it.
using Mutator = std::string (*)(std::string_view file, Choices& choices);

std::string mutate_message(std::string_view bytes, Kind kind, Choices& choices);

inline std::string mutate_onnx(std::string_view file, Choices& choices) {
  return mutate_message(file, Kind::model, choices);
}

std::string mutate_ir(std::string_view file, Choices& choices);
std::string mutate_saved(std::string_view file, Choices& choices);

}  // namespace tercel::fuzz
