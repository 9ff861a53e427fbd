#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tercel/classifier.h"
#include "tercel/detector.h"
#include "tercel/frame.h"

namespace tercel::cli {

/// What a model made of a frame: a classifier's, a detector's or a filter's result.
using Answer = std::variant<std::vector<Prediction>, std::vector<Detection>, Frame>;

/// Which frame an answer is about.
struct Moment {
  std::string_view source;
  bool in_video = false;
  std::int64_t index = 0;
  double timestamp = 0;  ///< In seconds.
};

/// One line.
std::string as_json(const Moment& moment, const Answer& answer);

/// A heading, and a line for each class or object.
std::string as_text(const Moment& moment, const Answer& answer);

}  // namespace tercel::cli
