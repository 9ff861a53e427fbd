#include "formats/order.h"

#include "base/error.h"

namespace tercel {

// A depth-first search, with a stack of its own because a chain of nodes can be very long.
std::vector<int> topological_order(std::vector<std::vector<int>> sources, FunctionRef<std::string_view(int)> name_of) {
  enum class State { waiting, on_path, placed };
  std::vector<State> states(sources.size(), State::waiting);
  std::vector<int> path;
  const auto enter = [&](int node) {
    require(states[node] != State::on_path, "the graph has a cycle through node '{}'", name_of(node));
    if (states[node] == State::placed) return;
    states[node] = State::on_path;
    path.push_back(node);
  };
  std::vector<int> order;
  order.reserve(sources.size());
  for (int root = 0; root < std::ssize(sources); ++root) {
    for (enter(root); !path.empty();) {
      const int node = path.back();
      if (sources[node].empty()) {
        states[node] = State::placed;
        order.push_back(node);
        path.pop_back();
      } else {
        enter(sources[node].back());
        sources[node].pop_back();
      }
    }
  }
  return order;
}

}  // namespace tercel
