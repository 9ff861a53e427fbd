#include "lowering/budget.h"

#include <utility>

#include "base/memory_budget.h"
#include "graph/value.h"
#include "graph/value_count.h"

namespace tercel {
namespace {

thread_local LoweringBudget* innermost = nullptr;

}  // namespace

LoweringBudget::LoweringBudget() : values_before_(values_made()), outer_(std::exchange(innermost, this)) {}

LoweringBudget::~LoweringBudget() { innermost = outer_; }

void LoweringBudget::charge(std::int64_t handles) {
  if (innermost == nullptr) return;
  innermost->handles_ += handles;
  const std::int64_t values = values_made() - innermost->values_before_;
  require_room(values * kBytesOfValue + innermost->handles_ * std::int64_t{sizeof(Value)}, 1);
}

}  // namespace tercel
