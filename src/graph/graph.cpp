#include "graph/graph.h"

#include <fmt/ranges.h>

#include <iterator>
#include <memory_resource>
#include <unordered_map>

namespace tercel {

Graph::Graph(std::span<const Value> outputs) {
  constexpr size_t kUsualSize = 1024;
  std::pmr::monotonic_buffer_resource memory(64 * kUsualSize);
  std::pmr::unordered_map<Fingerprint, Id, Fingerprint::Hash> ids(kUsualSize, &memory);
  values_.reserve(kUsualSize);

  // A depth-first walk with a stack of its own, since graphs can be deeper than the thread's.
  struct Visit {
    const Value* value;
    size_t operands_seen;
  };
  std::vector<Visit> path;
  std::vector<Id> finished;  // The operands of the values on the path, as far as they are numbered.
  const auto reach = [&](const Value& value) {
    if (const auto known = ids.find(value.fingerprint()); known != ids.end()) {
      finished.push_back(known->second);
    } else {
      path.push_back({&value, 0});
    }
  };

  for (const Value& output : outputs) {
    reach(output);
    while (!path.empty()) {
      const Value& value = *path.back().value;
      const size_t count = value.is_constant() ? 0 : value.operands().size();
      if (path.back().operands_seen < count) {
        reach(value.operand(path.back().operands_seen++));
        continue;
      }
      operands_.insert(operands_.end(), finished.end() - count, finished.end());
      first_operand_.push_back(static_cast<int>(operands_.size()));
      finished.resize(finished.size() - count);
      finished.push_back(size());
      ids.emplace(value.fingerprint(), size());
      values_.push_back(value);
      path.pop_back();
    }
  }
  outputs_ = std::move(finished);

  uses_.resize(values_.size());
  for (const Id id : operands_) ++uses_[id];
  for (const Id id : outputs_) ++uses_[id];
}

std::string to_string(const Graph& graph) {
  std::string text;
  const auto out = std::back_inserter(text);
  auto print_field = [&]<class T>(std::string_view name, const T& field) {
    if constexpr (std::is_arithmetic_v<T>) {
      fmt::format_to(out, " {}={}", name, field);
    } else if constexpr (!std::is_same_v<T, Fingerprint>) {
      fmt::format_to(out, " {}={}", name, to_string(field));
    }
  };
  for (Graph::Id id = 0; id < graph.size(); ++id) {
    const Value& value = graph[id];
    fmt::format_to(out, "%{} = ", id);
    if (value.is_constant()) {
      text += "Constant";
    } else {
      std::visit(
          [&](const auto& op) {
            text += op.name;
            if (!value.operands().empty()) fmt::format_to(out, "(%{})", fmt::join(graph.operands(id), ", %"));
            op.fields(print_field);
          },
          value.op());
    }
    fmt::format_to(out, " : {}\n", to_string(value));
  }
  fmt::format_to(out, "return %{}\n", fmt::join(graph.outputs(), ", %"));
  return text;
}

}  // namespace tercel
