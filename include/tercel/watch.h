#pragma once

#include <chrono>
#include <functional>

#include "tercel/export.h"

namespace tercel {

/// Lets a thread break off the loads and runs that it is blocked in, of any model or task. While a watch lives, they
/// call `check` between their steps, at most once in a `period`. What it throws ends them, and a model stays usable.
///
/// A watch is a local variable. Several may be nested.
class TERCEL_API Watch {
 public:
  Watch(std::chrono::milliseconds period, std::function<void()> check);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// Calls the checks that are due on this thread. A slow custom operator may do so too.
  static void poll();

 private:
  std::chrono::milliseconds period_;
  std::chrono::milliseconds due_;
  std::function<void()> check_;
  Watch* outer_;
};

}  // namespace tercel
