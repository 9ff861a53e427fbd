#include "formats/onnx/library.h"

#include <algorithm>
#include <limits>
#include <set>

#include "formats/custom/custom.h"
#include "formats/onnx/operators.h"

namespace tercel::onnx {

Library::Library(const ModelProto& model, const Operators& added) : model_(model), added_(added) {
  const auto add_versions = [&](const FunctionProto* function, const std::vector<OperatorSet>& sets) {
    for (const auto& [domain, version] : sets) {
      versions_[{function, domain}] =
          static_cast<int>(std::clamp<int64_t>(version, 1, std::numeric_limits<int>::max()));
    }
  };
  add_versions(nullptr, model.operator_sets);
  for (const FunctionProto& function : model.functions) {
    functions_[{function.domain, function.name, function.overload}] = &function;
    add_versions(&function, function.operator_sets);
  }
  require_all_known();
}

const Operators::Entry* Library::find_custom(const NodeProto& node, const FunctionProto* function) const {
  return added_.entries().empty() ? nullptr : custom::find(added_, node.domain, node.op, version(node, function));
}

const SourceOperator* Library::find_operator(const NodeProto& node) {
  const auto& known = operators().entries();
  const auto found = node.domain.empty() ? known.find(node.op) : known.find(fmt::format("{}.{}", node.domain, node.op));
  return found != known.end() ? &found->second : nullptr;
}

const FunctionProto* Library::find_function(const NodeProto& node) const {
  const auto found = functions_.find({node.domain, node.op, node.overload});
  return found != functions_.end() ? found->second : nullptr;
}

int Library::version(const NodeProto& node, const FunctionProto* function) const {
  auto found = versions_.find({function, node.domain});
  if (found == versions_.end()) found = versions_.find({nullptr, node.domain});
  if (found != versions_.end()) return found->second;
  // Guessing here would change what operators mean. Other domains rarely have a second version.
  require(!node.domain.empty() || model_.ir_version < 3, "the model does not say which operator set it uses");
  return 1;
}

void Library::require_all_known() const {
  struct Body {
    const GraphProto* graph;
    const FunctionProto* function;
  };
  std::vector<Body> bodies{{&model_.graph, nullptr}};
  const auto add_subgraphs = [&](const std::vector<AttributeProto>& attributes, const FunctionProto* function) {
    for (const AttributeProto& attribute : attributes) {
      if (attribute.graph()) bodies.push_back({attribute.graph(), function});
    }
  };
  std::set<const FunctionProto*> called;
  std::set<std::pair<std::string_view, std::string_view>> missing;
  std::string list;
  for (size_t index = 0; index < bodies.size(); ++index) {
    const auto [graph, function] = bodies[index];
    for (const NodeProto& node : graph->nodes) {
      add_subgraphs(node.attributes, function);
      if (find_operator(node) || find_custom(node, function)) continue;
      if (const FunctionProto* callee = find_function(node)) {
        if (!called.insert(callee).second) continue;
        bodies.push_back({&callee->body, callee});
        add_subgraphs(callee->defaults, callee);
      } else if (missing.emplace(node.domain, node.op).second) {
        list += fmt::format("{}{} (domain {}, version {}, node '{}')", list.empty() ? "" : ", ", node.op,
                            node.domain.empty() ? "ai.onnx" : node.domain, version(node, function), node.name);
      }
    }
  }
  if (missing.empty()) return;
  // The weights of these operators are interleaved for one vector width, and the file does not say which.
  if (std::ranges::any_of(missing, [](const auto& name) { return name.first == "com.microsoft.nchwc"; })) {
    list +=
        "; ONNX Runtime laid this model out for one processor: use the original, or optimise it with "
        "ORT_ENABLE_EXTENDED";
  } else {
    list += custom::kAdvice;
  }
  for (const Operators::Entry& entry : added_.entries()) {
    if (std::ranges::none_of(missing, [&](const auto& name) { return name.second == entry.id.name; })) continue;
    list += fmt::format("; the {} that was given serves domain '{}' from version {}", entry.id.name, entry.id.domain,
                        entry.id.version);
  }
  const bool is_standard = std::ranges::any_of(missing, [](const auto& name) { return name.first.empty(); });
  fail(ErrorCode::unsupported, is_standard ? ErrorReason::unknown_operator : ErrorReason::other,
       "unsupported operator{}: {}", missing.size() > 1 ? "s" : "", list);
}

}  // namespace tercel::onnx
