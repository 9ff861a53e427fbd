#pragma once

#include <cfenv>
#include <cstdint>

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

/// While one exists, this thread's arithmetic treats denormals as zero. They cost up to a hundred cycles each.
class FlushDenormals {
 public:
  FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  std::uint64_t saved_mode_;
};

}  // namespace tercel
