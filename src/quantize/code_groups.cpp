#include "quantize/code_groups.h"

#include <ranges>

#include "quantize/moves.h"

namespace tercel::quantize {
namespace {

class GroupFinder {
 public:
  GroupFinder(const Survey& survey, std::span<const Product> products) : survey_(survey), index_(survey.index) {
    std::unordered_set<std::string_view> wanted;
    for (const Product& product : products) {
      products_[product.node] = &product;
      wanted.insert(product.input());
    }
    for (const NodeProto& node : std::views::reverse(index_.nodes())) {
      const bool is_wanted =
          std::ranges::any_of(node.outputs, [&](std::string_view name) { return wanted.contains(name); });
      if (!is_wanted || !is_move(node, survey)) continue;
      moves_.insert(&node);
      wanted.insert(moved_by(node).begin(), moved_by(node).end());
    }
    for (const Product& product : products) add_group_of(product.input());
    for (const NodeProto& node : index_.nodes()) {
      if (const std::string_view name = stored_for(node); !name.empty() && !taken_.contains(name)) add_alone(name);
    }
  }

  std::vector<CodeGroup> groups() && { return std::move(groups_); }

 private:
  std::vector<const Product*> products_reading(std::string_view name) const {
    std::vector<const Product*> found;
    for (const NodeProto* reader : index_.readers(name)) {
      if (products_.contains(reader)) found.push_back(products_.at(reader));
    }
    return found;
  }

  /// All that moves join to a tensor.
  CodeGroup joined_to(std::string_view first) {
    CodeGroup group;
    const auto take = [&](std::string_view name) {
      if (taken_.insert(name).second) group.members.push_back({name, !moves_.contains(index_.writer(name))});
    };
    const auto follow = [&](const NodeProto* node) {
      if (!moves_.contains(node) || std::ranges::count(group.moves, node) > 0) return;
      group.moves.push_back(node);
      std::ranges::for_each(moved_by(*node), take);
      std::ranges::for_each(node->outputs, take);
    };
    take(first);
    for (size_t next = 0; next < group.members.size(); ++next) {
      const std::string_view name = group.members[next].name;
      follow(index_.writer(name));
      for (const NodeProto* reader : index_.readers(name)) {
        if (std::ranges::count(moved_by(*reader), name) > 0) follow(reader);
      }
      std::ranges::copy(products_reading(name), std::back_inserter(group.products));
    }
    return group;
  }

  void add_group_of(std::string_view name) {
    if (taken_.contains(name)) return;
    CodeGroup group = joined_to(name);
    if (trace_channels(group, survey_)) return groups_.push_back(std::move(group));
    for (const CodeGroup::Member& member : group.members) {
      if (!products_reading(member.name).empty()) add_alone(member.name);
    }
  }

  void add_alone(std::string_view name) {
    taken_.insert(name);
    CodeGroup group{.members = {{name, true}}, .products = products_reading(name)};
    const int axis = group.products.empty() ? 1 : group.products.front()->axis;
    std::erase_if(group.products, [&](const Product* product) { return product->axis != axis; });
    trace_channels(group, survey_);
    groups_.push_back(std::move(group));
  }

  /// The convolution whose pass would also make this image, by an activation or the like. Null if there is none.
  const NodeProto* convolution_behind(std::string_view name) const {
    constexpr int kMaxSteps = 6;
    const NodeProto* node = index_.writer(name);
    for (int step = 0; step < kMaxSteps && node != nullptr; ++step) {
      if (products_.contains(node)) return node->op == "Conv" && survey_.shapes.at(name).rank() == 4 ? node : nullptr;
      const bool adds_constant = is_one_of(*node, {"Add"}) && index_.is_constant(node->inputs[1]);
      if (!adds_constant &&
          !is_one_of(*node, {"BatchNormalization", "Clip", "Div", "HardSwish", "LeakyRelu", "Mul", "Relu"}))
        break;
      node = index_.writer(node->inputs[0]);
    }
    return nullptr;
  }

  /// What has to wait in memory for this node: the earlier of two images that it adds, or an image that it scales by a
  /// function of the image's mean. Empty if nothing does.
  std::string_view stored_for(const NodeProto& node) const {
    if (is_one_of(node, {"Add"})) {
      const NodeProto* a = convolution_behind(node.inputs[0]);
      const NodeProto* b = convolution_behind(node.inputs[1]);
      if (a == nullptr || b == nullptr || a == b || taken_.contains(node.inputs[0]) || taken_.contains(node.inputs[1]))
        return {};
      const std::string_view earlier = node.inputs[a < b ? 0 : 1];
      return index_.readers(earlier).size() == 1 ? earlier : std::string_view();
    }
    if (!is_one_of(node, {"GlobalAveragePool", "ReduceMean"}) || convolution_behind(node.inputs[0]) == nullptr)
      return {};
    const auto scales = [](const NodeProto* reader) { return is_one_of(*reader, {"Mul"}); };
    return std::ranges::any_of(index_.readers(node.inputs[0]), scales) ? node.inputs[0] : std::string_view();
  }

  const Survey& survey_;
  const GraphIndex& index_;
  std::unordered_map<const NodeProto*, const Product*> products_;
  std::unordered_set<const NodeProto*> moves_;
  std::unordered_set<std::string_view> taken_;
  std::vector<CodeGroup> groups_;
};

}  // namespace

std::vector<CodeGroup> find_code_groups(const Survey& survey, std::span<const Product> products) {
  return GroupFinder(survey, products).groups();
}

}  // namespace tercel::quantize
