#pragma once

#include <cfenv>

namespace tercel {

/// While one exists, this thread rounds to nearest, keeps denormals and traps nothing, whatever the program has chosen.
/// Each public function that computes with floats begins with one.
class StandardFloatMode {
 public:
  StandardFloatMode() {
    fegetmode(&callers_);
    fesetmode(FE_DFL_MODE);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode() { fesetmode(&callers_); }

 private:
  femode_t callers_{};
};

}  // namespace tercel
