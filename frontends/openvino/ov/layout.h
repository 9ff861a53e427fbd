#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tercel/shape.h"

namespace tercel::openvino::ov {

/// Names for a tensor's axes: "NCHW" or "[N,C,H,W]". "?" is one axis without a name, and "..." any number of them.
class AxisNames {
 public:
  AxisNames() = default;
  explicit AxisNames(std::string_view text);

  bool empty() const { return names_.empty(); }
  std::string to_string() const;

  /// For each of these axes, its place among `other`'s. Those without a match there pair off in order.
  Shape places_in(const AxisNames& other, int rank) const;

 private:
  std::vector<std::string> expanded(int rank) const;

  std::vector<std::string> names_;
};

}  // namespace tercel::openvino::ov
