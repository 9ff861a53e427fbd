#pragma once

#include <cstdint>

namespace tercel {

/// Keeps the lowering of a graph within the memory limit. One node can become a million values, and those are not
/// buffers, so nothing else counts them. A local variable; the innermost one counts.
class LoweringBudget {
 public:
  LoweringBudget();
  LoweringBudget(const LoweringBudget&) = delete;
  LoweringBudget& operator=(const LoweringBudget&) = delete;
  ~LoweringBudget();

  /// Called after each node, with how many tensors it put on its edges. Throws if the graph has outgrown the room.
  static void charge(std::int64_t handles);

 private:
  std::int64_t values_before_;
  std::int64_t handles_ = 0;
  LoweringBudget* outer_;
};

}  // namespace tercel
