#pragma once

#include <vector>

#include "base/function_ref.h"
#include "graph/graph.h"

namespace tercel {

/// Which values a device can compute in one pass over memory: some element-wise steps on one shape, and before them at
/// most one other operation, their head. Only a group's last value is ever stored.
class Fusion {
 public:
  enum class Role {
    none,
    head,
    /// A head that writes where the group's result goes, so both have one element type.
    head_in_place,
    step,
    /// A step whose result is so cheap to store that it ends a group, unless the next has room for all of that one.
    narrowing_step,
    /// A step whose result cannot be stored. It must have one user, a step of the same shape.
    inner_step,
  };

  struct Group {
    Graph::Id head = -1;
    /// In order of computation.
    std::vector<Graph::Id> steps;

    Graph::Id result() const { return steps.empty() ? head : steps.back(); }
  };

  /// No group has more steps than this, not counting inner ones.
  static constexpr int kMaxSteps = 12;

  Fusion(const Graph& graph, FunctionRef<Role(Graph::Id)> role_of);

  /// Null for a value without a role.
  const Group* group_of(Graph::Id id) const { return membership_[id] < 0 ? nullptr : &groups_[membership_[id]]; }

 private:
  std::vector<Group> groups_;
  std::vector<int> membership_;
};

}  // namespace tercel
