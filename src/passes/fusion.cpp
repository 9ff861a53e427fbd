#include "passes/fusion.h"

#include <algorithm>

namespace tercel {

// Users come before their operands here, so a value can join the group that all of its users are steps of. Of two
// candidates for head, the later wins, and the other's result is ready by then.
Fusion::Fusion(const Graph& graph, FunctionRef<Role(Graph::Id)> role_of) : membership_(graph.size(), -1) {
  constexpr int kUnread = -2;
  constexpr int kStored = -1;
  std::vector<int> reader(graph.size(), kUnread);
  for (const Graph::Id output : graph.outputs()) reader[output] = kStored;

  for (Graph::Id id = graph.size() - 1; id >= 0; --id) {
    const Role role = role_of(id);
    const bool is_head = role == Role::head || role == Role::head_in_place;
    if (role != Role::none) {
      const auto admits = [&](const Group& group) {
        const Value& result = graph[group.steps.front()];
        if (role == Role::head_in_place && result.dtype() != graph[id].dtype()) return false;
        if (role == Role::narrowing_step && (group.head >= 0 || group.steps.size() > kMaxSteps / 2)) return false;
        const bool has_room = is_head ? group.head < 0 : group.steps.size() < kMaxSteps;
        return role == Role::inner_step || (has_room && result.shape() == graph[id].shape());
      };
      const bool joins = reader[id] >= 0 && admits(groups_[reader[id]]);
      membership_[id] = joins ? reader[id] : static_cast<int>(groups_.size());
      Group& group = joins ? groups_[reader[id]] : groups_.emplace_back();
      if (is_head) {
        group.head = id;
      } else {
        group.steps.push_back(id);
      }
    }
    const int as_reader = role != Role::none && !is_head ? membership_[id] : kStored;
    for (const Graph::Id operand : graph.operands(id)) {
      reader[operand] = reader[operand] == kUnread || reader[operand] == as_reader ? as_reader : kStored;
    }
  }
  for (Group& group : groups_) std::ranges::reverse(group.steps);
}

}  // namespace tercel
