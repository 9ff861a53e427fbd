#include <map>
#include <set>

#include "passes/rules.h"

namespace tercel::rules {
namespace {

// A product takes as long for one channel as for a vector of 16.
constexpr int64_t kMaxNarrowWidth = 12;
constexpr size_t kMaxMerged = 8;

bool is_narrow_conv(const Value& y) {
  return y.as<Conv>() && !y.is_constant() && y.as<Conv>()->groups == 1 && y.dim(3) <= kMaxNarrowWidth &&
         y.operand(1).is_constant() && y.operand(2).is_constant();
}

/// Names a convolution apart from its input, which a rewrite changes.
Fingerprint convolution_key(const Value& y) {
  const Conv& op = *y.as<Conv>();
  return Fingerprint::of(op.rows.as_dims(), op.columns.as_dims(), y.operand(1).fingerprint(),
                         y.operand(2).fingerprint());
}

}  // namespace

Graph merge_narrow_convs(Graph graph) {
  std::map<Fingerprint, std::vector<Value>> families;
  for (const Value& y : graph.values()) {
    if (!is_narrow_conv(y)) continue;
    const Conv& op = *y.as<Conv>();
    families[Fingerprint::of(y.operand(0).fingerprint(), op.rows.as_dims(), op.columns.as_dims())].push_back(y);
  }

  struct Share {
    Value weights;
    Value bias;
    int64_t start;
  };
  std::map<Fingerprint, Share> shares;
  for (const auto& [key, family] : families) {
    if (family.size() < 2 || family.size() > kMaxMerged) continue;
    const auto joint = [&members = family](size_t operand) {
      std::vector<Value> parts;
      parts.reserve(members.size());
      for (const Value& member : members) parts.push_back(member.operand(operand));
      return concat(parts, 0);
    };
    Share share{joint(1), joint(2), 0};
    for (const Value& member : family) {
      shares.emplace(convolution_key(member), share);
      share.start += member.dim(3);
    }
  }
  if (shares.empty()) return graph;

  // Each sibling makes the same joint convolution, and equal values are merged.
  return rewrite(std::move(graph), [&](const Site& site) {
    const Value& y = site.value;
    const auto found = is_narrow_conv(y) ? shares.find(convolution_key(y)) : shares.end();
    if (found == shares.end()) return Value();
    const Share& share = found->second;
    return slice({y.op(), {y.operand(0), share.weights, share.bias}}, 3, share.start, y.dim(3));
  });
}

Graph nest_concats(Graph graph) {
  std::set<Graph::Id> firsts;
  bool any_share = false;
  for (Graph::Id id = 0; id < graph.size(); ++id) {
    if (graph[id].as<Concat>() && !graph[id].is_constant()) any_share |= !firsts.insert(graph.operands(id)[0]).second;
  }
  if (!any_share) return graph;

  std::map<Fingerprint, Value> by_parts;
  return rewrite(std::move(graph), [&](const Site& site) {
    const Value& y = site.value;
    if (!y.as<Concat>()) return Value();
    Fingerprint so_far = Fingerprint::of(y.as<Concat>()->axis);
    std::vector<Value> parts;
    for (const Value& part : y.operands()) {
      so_far.add(part.fingerprint());
      parts.push_back(part);
      if (const auto known = by_parts.find(so_far); known != by_parts.end()) parts = {known->second};
    }
    return by_parts[so_far] = concat(parts, y.as<Concat>()->axis);
  });
}

}  // namespace tercel::rules
