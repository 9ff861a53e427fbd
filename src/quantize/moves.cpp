#include "quantize/moves.h"

#include <numeric>
#include <set>

#include "base/elements.h"
#include "quantize/around_axis.h"

namespace tercel::quantize {
namespace {

using Member = CodeGroup::Member;

bool picks_elements(const NodeProto& node, const Survey& survey) {
  if (is_one_of(node, {"Resize"})) {
    return onnx::attribute_or<std::string_view>(node, "mode", "nearest") == "nearest" &&
           onnx::attribute_or<double>(node, "extrapolation_value", 0) == 0;
  }
  if (is_one_of(node, {"Pad"})) {
    if (node.inputs.size() < 3 || node.inputs[2].empty()) return true;
    return survey.index.is_constant(node.inputs[2]) &&
           to_vector<float>(constant_named(node.inputs[2], survey.document, survey.options)) == std::vector{0.0F};
  }
  if (is_one_of(node, {"Dropout", "MaxPool"})) return node.outputs.size() == 1;
  return is_one_of(node, {"Concat", "DepthToSpace", "Flatten", "Gather", "Identity", "Reshape", "Slice", "SpaceToDepth",
                          "Split", "Squeeze", "Transpose", "Unsqueeze"});
}

/// Each element is 1 more than its channel's number in the group, which leaves 0 for padding.
Tensor marked(const Member& source, const Shape& shape) {
  Tensor marks(DType::f32, shape);
  AroundAxis(shape, source.axis).for_each_run(marks.values<float>(), [&](int64_t place, std::span<float> run) {
    std::ranges::fill(run, static_cast<float>(source.channels[place] + 1));
  });
  return marks;
}

/// Empty if some place on the axis has the marks of several channels.
std::vector<int> channels_along(const Tensor& marks, int axis) {
  std::vector<int> channels(marks.shape()[axis], CodeGroup::kPadding);
  bool is_mixed = false;
  AroundAxis(marks.shape(), axis).for_each_run(marks.values<float>(), [&](int64_t place, std::span<float> run) {
    for (const float mark : run) {
      if (mark <= 0) continue;
      is_mixed |= channels[place] != CodeGroup::kPadding && channels[place] != static_cast<int>(mark) - 1;
      channels[place] = static_cast<int>(mark) - 1;
    }
  });
  return is_mixed ? std::vector<int>() : channels;
}

/// An axis on which channels repeat has others merged into it, whose sizes may change from run to run.
bool has_repeats(std::vector<int> channels) {
  std::erase(channels, CodeGroup::kPadding);
  return std::set(channels.begin(), channels.end()).size() < channels.size();
}

/// Returns whether every reader of a move's result has an axis.
bool place_channels(Member& member, const Tensor& marks, const CodeGroup& group, const GraphIndex& index) {
  member.axis = 0;
  member.channels.clear();
  if (const auto product = std::ranges::find(group.products, member.name, &Product::input);
      product != group.products.end()) {
    member.axis = (*product)->axis;
    member.channels = channels_along(marks, member.axis);
    // If all its channels seem to be one of several, the sources were marked along some other axis.
    const auto is_first = [&](int channel) { return channel == member.channels.front(); };
    const bool is_one_of_several =
        member.channels.size() > 1 && group.channels > 1 && std::ranges::all_of(member.channels, is_first);
    return !member.channels.empty() && !is_one_of_several;
  }
  const auto needs_no_scales = [&](const NodeProto* reader) {
    return reader->op == "Shape" || std::ranges::count(group.moves, reader) > 0;
  };
  if (std::ranges::all_of(index.readers(member.name), needs_no_scales)) return true;
  for (member.axis = 0; member.axis < marks.shape().rank(); ++member.axis) {
    member.channels = channels_along(marks, member.axis);
    if (!member.channels.empty() && !has_repeats(member.channels)) return true;
  }
  return false;
}

/// Sources that no product reads have their channels first, or with `are_last` last.
bool trace(CodeGroup& group, bool are_last, const Survey& survey) {
  Tensors sources;
  Names results;
  group.channels = 0;
  for (Member& member : group.members) {
    if (!member.is_source) {
      results.push_back(member.name);
      continue;
    }
    const Shape& shape = survey.shapes.at(member.name);
    const auto product = std::ranges::find(group.products, member.name, &Product::input);
    member.axis = product != group.products.end() ? (*product)->axis
                  : are_last                      ? shape.rank() - 1
                                                  : std::min(shape.rank() - 1, 1);
    member.channels.resize(shape[member.axis]);
    std::iota(member.channels.begin(), member.channels.end(), group.channels);
    group.channels += static_cast<int>(member.channels.size());
    if (!group.moves.empty()) sources[std::string(member.name)] = marked(member, shape);
  }
  if (results.empty()) return true;

  const Part moves(survey.document, results, survey.options, sources);
  sources.insert(survey.sample.begin(), survey.sample.end());  // Shapes may come from anywhere.
  const Tensors marks = moves(sources);
  return std::ranges::all_of(group.members, [&](Member& member) {
    return member.is_source || place_channels(member, marks.at(std::string(member.name)), group, survey.index);
  });
}

}  // namespace

bool is_move(const NodeProto& node, const Survey& survey) {
  if (!picks_elements(node, survey)) return false;
  const auto elements = [&](std::string_view name) {
    const auto shape = survey.shapes.find(name);
    return shape != survey.shapes.end() && shape->second.rank() > 0 ? shape->second.elements() : 0;
  };
  int64_t taken = 0;
  int64_t given = 0;
  for (const std::string_view name : moved_by(node)) {
    if (elements(name) == 0) return false;
    taken += elements(name);
  }
  for (const std::string_view name : node.outputs) {
    if (elements(name) == 0 || survey.index.is_exposed(name)) return false;
    given += elements(name);
  }
  // A small part, such as a class token, is better off with ranges of its own.
  return 10 * given >= taken;
}

bool trace_channels(CodeGroup& group, const Survey& survey) {
  if (!trace(group, false, survey) && !trace(group, true, survey)) return false;
  for (Member& member : group.members) member.axes_after = survey.shapes.at(member.name).rank() - 1 - member.axis;
  const auto has_its_axis = [&](const Product* product) {
    return group.member(product->input()).axis == product->axis;
  };
  return std::ranges::all_of(group.products, has_its_axis);
}

}  // namespace tercel::quantize
