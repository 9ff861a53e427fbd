// Turning a group's steps into an epilogue's instructions.

#include "devices/cpu/layers/epilogue.h"

#include <cmath>
#include <map>
#include <set>

#include "passes/rewrite.h"
#include "reference/reference.h"

namespace tercel::cpu {
namespace {

MapKernel kernel_of(const Value& step, const Kernels& kernels) {
  if (step.as<Lookup>()) return kernels.look_up;
  const bool has_type = step.dtype() == DType::f32 || step.as<Quantize>() || step.as<Compare>() || step.as<Cast>();
  return has_type && !step.operands().empty() ? kernels.find_map(step.op(), step.operand(0).dtype()) : nullptr;
}

}  // namespace

std::vector<Fusion::Role> Epilogue::roles_in(const Graph& graph, const Kernels& kernels) {
  std::vector<Fusion::Role> roles(graph.size(), Fusion::Role::none);
  for (Graph::Id id = 0; id < graph.size(); ++id) {
    const Value& value = graph[id];
    if (value.is_constant() || value.as<Compare>() || value.elements() == 0 || !kernel_of(value, kernels)) continue;
    if (value.as<Select>()) {
      const Graph::Id condition = graph.operands(id)[0];
      const Value& test = graph[condition];
      const bool is_private = graph.uses(condition) == 1 && test.shape() == value.shape();
      if (is_private && !test.is_constant() && test.as<Compare>() && test.operand(0).dtype() == DType::f32)
        roles[condition] = Fusion::Role::inner_step;
    }
    roles[id] = is_code(value.dtype()) ? Fusion::Role::narrowing_step : Fusion::Role::step;
  }
  return roles;
}

class Epilogue::Compiler {
 public:
  Compiler(Epilogue& epilogue, const Graph& graph, const Fusion::Group& group, const Setting& setting,
           FunctionRef<Operand(Graph::Id)> read)
      : out_(epilogue),
        graph_(graph),
        steps_(group.steps),
        result_(group.result()),
        stored_(group.head),
        setting_(setting),
        read_(read) {}

  /// Takes the steps that the head's kernel can do in registers.
  void take_finish() {
    if (setting_.in_registers == InRegisters::sum_and_clamp && next_takes_sum(stored_)) {
      const Graph::Id other = partner(steps_[0], stored_);
      if (graph_[other].elements() > 1 && operand(other).has_adjacent_channels) {
        out_.addend_ = operand(other).index;
        stored_ = take("add");
      }
    }
    if (const std::optional<float> low = next_bound(stored_, BinaryKind::max)) {
      out_.low_ = *low;
      stored_ = take(*low == 0 ? "relu" : "max");
    }
    if (const std::optional<float> high = next_bound(stored_, BinaryKind::min)) {
      out_.high_ = *high;
      stored_ = take("min");
    }
  }

  void take_rest() {
    if (stored_ >= 0) live_[stored_] = {Slot{Slot::Kind::head, graph_[stored_].dtype()}, graph_.uses(stored_)};
    find_requantizers();
    while (!steps_.empty()) {
      const Value& value = graph_[steps_[0]];
      std::vector<Graph::Id> sources(graph_.operands(steps_[0]).begin(), graph_.operands(steps_[0]).end());
      MapKernel kernel = kernel_of(value, *out_.kernels_);
      if (value.as<Select>() && live_.contains(sources[0])) kernel = out_.kernels_->find_map(value.op(), DType::f32);
      const bool is_silent = absorbed_.contains(steps_[0]) && only_rescales(value);
      Graph::Id id = take(is_silent ? "" : name_in_profile(value));
      if (absorbed_.contains(id)) continue;
      if (const auto found = requantizer_of_.find(id); found != requantizer_of_.end()) {
        emit(nullptr, out_.requantizers_[found->second].sources(), id).requantizer = found->second;
        continue;
      }
      const bool widens_sums = value.as<Cast>() && value.operand(0).dtype() == DType::i32;
      if (widens_sums && next_continues(id, BinaryKind::mul) && next_takes_sum(steps_[0], 1)) {
        kernel = out_.kernels_->scale_sums;
        for (const std::string_view name : {"mul", "add"}) {
          sources.push_back(partner(steps_[0], id));
          id = take(name);
        }
      } else if (is(value, BinaryKind::mul) && !value.operand(0).is_constant() && next_takes_sum(id)) {
        kernel = out_.kernels_->multiply_add;
        sources.push_back(partner(steps_[0], id));
        id = take("add");
      } else if (bound_in(value, BinaryKind::max) && next_bound(id, BinaryKind::min)) {
        kernel = out_.kernels_->clamp;
        sources.push_back(partner(steps_[0], id));
        id = take("min");
      }
      emit(kernel, sources, id);
    }
  }

 private:
  struct Live {
    Slot slot;
    int uses;
  };

  static std::optional<float> bound_in(const Value& value, BinaryKind kind) {
    const std::optional<double> number = number_in(value, kind);
    return number && !std::isnan(*number) ? std::optional<float>(*number) : std::nullopt;
  }

  static std::string_view name_in_profile(const Value& step) {
    if (step.as<Quantize>()) return "quantize";
    if (step.as<Dequantize>()) return "dequantize";
    if (step.as<Cast>()) return step.dtype() == DType::f32 ? "to f32" : "to u8";
    return step.as<Lookup>() ? "look up" : name_of(step.op());
  }

  static bool only_rescales(const Value& step) {
    const bool is_linear = is(step, BinaryKind::mul) || is(step, BinaryKind::add);
    return step.as<Cast>() || step.as<Dequantize>() || (is_linear && step.operand(1).is_constant());
  }

  void find_requantizers() {
    const auto is_private = [&](Graph::Id id) { return graph_.uses(id) == 1 && std::ranges::count(steps_, id) == 1; };
    for (const Graph::Id id : steps_) {
      if (!graph_[id].as<Quantize>()) continue;
      std::optional<Requantizer> found = Requantizer::of(graph_, id, setting_.channels, is_private);
      // A number that comes straight from memory, such as an input, is divided as written and gets the very same code.
      if (!found || (found->steps().empty() && !is_private(found->sources()[0]))) continue;
      absorbed_.insert(found->steps().begin(), found->steps().end());
      requantizer_of_[id] = static_cast<int>(out_.requantizers_.size());
      out_.requantizers_.push_back(std::move(*found));
    }
  }

  /// Whether the next step, or one that many after it, is of this kind and the only one to read `id`.
  bool next_continues(Graph::Id id, BinaryKind kind, size_t later = 0) const {
    return later < steps_.size() && is(graph_[steps_[later]], kind) && graph_.uses(id) == 1 &&
           std::ranges::count(graph_.operands(steps_[later]), id) == 1 && !absorbed_.contains(steps_[later]);
  }

  bool next_takes_sum(Graph::Id id, size_t later = 0) const {
    return !setting_.exact && next_continues(id, BinaryKind::add, later);
  }

  std::optional<float> next_bound(Graph::Id id, BinaryKind kind) const {
    return next_continues(id, kind) ? bound_in(graph_[steps_[0]], kind) : std::nullopt;
  }

  Graph::Id partner(Graph::Id step, Graph::Id id) const {
    const std::span operands = graph_.operands(step);
    return operands[operands[0] == id ? 1 : 0];
  }

  Graph::Id take(std::string_view name) {
    out_.names_ += out_.names_.empty() || name.empty() ? "" : ", ";
    out_.names_ += name;
    const Graph::Id id = steps_[0];
    steps_ = steps_.subspan(1);
    return id;
  }

  const Operand& operand(Graph::Id id) {
    const auto known = operands_.find(id);
    return known != operands_.end() ? known->second : operands_[id] = read_(id);
  }

  /// A comparison's result is kept as f32.
  DType dtype_of(Graph::Id id) const { return graph_[id].dtype() == DType::boolean ? DType::f32 : graph_[id].dtype(); }

  /// Adds its place to `spent` if no later step reads it.
  Slot source(Graph::Id id, bool may_be_number, std::vector<Slot>& spent) {
    if (const auto found = live_.find(id); found != live_.end()) {
      const Slot& slot = found->second.slot;
      if (--found->second.uses == 0 && size_of(slot.dtype) == sizeof(float)) spent.push_back(slot);
      return slot;
    }
    const std::optional<double> number = may_be_number ? reference::scalar_value(graph_[id]) : std::nullopt;
    return number ? Slot{.kind = Slot::Kind::number, .number = static_cast<float>(*number)}
                  : Slot{Slot::Kind::operand, graph_[id].dtype(), operand(id).index};
  }

  Slot table(Graph::Id id) {
    out_.tables_.push_back(reference::evaluate(graph_[id]));
    return {Slot::Kind::table, DType::u8, static_cast<int>(out_.tables_.size()) - 1};
  }

  Instruction& emit(MapKernel kernel, std::span<const Graph::Id> sources, Graph::Id id) {
    Instruction instruction{kernel, static_cast<int>(sources.size())};
    const bool keeps_size = size_of(dtype_of(id)) == sizeof(float);
    std::vector<Slot> spent;
    for (size_t i = 0; i < sources.size(); ++i) {
      const bool may_be_number = kernel != nullptr && (i > 0 || sources.size() == 2);
      instruction.sources[i] = i == 1 && graph_[id].as<Lookup>()
                                   ? table(sources[i])
                                   : source(sources[i], may_be_number, keeps_size ? free_ : spent);
    }
    instruction.target.dtype = dtype_of(id);
    if (id != result_) {
      // Narrower elements go neither over their own sources, nor over the head, whose strides are not theirs.
      if (free_.empty() || !keeps_size) {
        free_.push_back({.kind = Slot::Kind::temporary, .index = out_.temporary_bytes_});
        out_.temporary_bytes_ += static_cast<int>(size_of(dtype_of(id)));
      }
      instruction.target = free_.back();
      instruction.target.dtype = dtype_of(id);
      free_.pop_back();
      live_[id] = {instruction.target, graph_.uses(id)};
    }
    free_.insert(free_.end(), spent.begin(), spent.end());
    return out_.program_.emplace_back(instruction);
  }

  Epilogue& out_;
  const Graph& graph_;
  std::span<const Graph::Id> steps_;
  Graph::Id result_;
  Graph::Id stored_;  ///< What the head's kernel leaves in the result's place.
  Setting setting_;
  FunctionRef<Operand(Graph::Id)> read_;
  std::map<Graph::Id, Operand> operands_;
  std::map<Graph::Id, Live> live_;
  std::vector<Slot> free_;
  std::map<Graph::Id, int> requantizer_of_;
  std::set<Graph::Id> absorbed_;
};

Epilogue::Epilogue(const Graph& graph, const Fusion::Group& group, const Kernels& kernels, const Setting& setting,
                   FunctionRef<Operand(Graph::Id)> read)
    : kernels_(&kernels) {
  Compiler compiler(*this, graph, group, setting, read);
  if (setting.in_registers != InRegisters::nothing) compiler.take_finish();
  compiler.take_rest();
}

Range Epilogue::spent_operands() const {
  const auto is_addend = [&](const Slot& slot) { return slot.kind == Slot::Kind::operand && slot.index == addend_; };
  const auto reads_addend = [&](const Instruction& step) { return std::ranges::any_of(step.sources, is_addend); };
  return addend_ < 0 || std::ranges::any_of(program_, reads_addend) ? Range() : Range{addend_, addend_ + 1};
}

}  // namespace tercel::cpu
