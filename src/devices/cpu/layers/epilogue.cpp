#include "devices/cpu/layers/epilogue.h"

#include <cmath>
#include <map>

#include "passes/rewrite.h"
#include "reference/reference.h"

namespace tercel::cpu {
namespace {

// Room for all of a block's temporaries: a half of the smallest first-level cache.
constexpr int64_t kScratchFloats = 4096;

}  // namespace

std::vector<Fusion::Role> Epilogue::roles_in(const Graph& graph, const Kernels& kernels) {
  std::vector<Fusion::Role> roles(graph.size(), Fusion::Role::none);
  for (Graph::Id id = 0; id < graph.size(); ++id) {
    const Value& value = graph[id];
    if (value.is_constant() || value.dtype() != DType::f32 || value.elements() == 0 || !kernels.find_map(value.op()))
      continue;
    if (value.as<Select>()) {
      const Graph::Id condition = graph.operands(id)[0];
      const Value& test = graph[condition];
      const bool is_private = graph.uses(condition) == 1 && test.shape() == value.shape();
      if (!is_private || test.is_constant() || !test.as<Compare>() || test.operand(0).dtype() != DType::f32) continue;
      roles[condition] = Fusion::Role::inner_step;
    }
    roles[id] = Fusion::Role::step;
  }
  return roles;
}

class Epilogue::Compiler {
 public:
  Compiler(Epilogue& epilogue, const Graph& graph, const Fusion::Group& group, bool exact,
           FunctionRef<Operand(Graph::Id)> read)
      : out_(epilogue),
        graph_(graph),
        steps_(group.steps),
        result_(group.result()),
        stored_(group.head),
        exact_(exact),
        read_(read) {}

  /// Takes the steps that the head's kernel can do in registers.
  void take_finish() {
    if (next_takes_sum(stored_)) {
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
    if (stored_ >= 0) live_[stored_] = {Slot{}, graph_.uses(stored_)};
    while (!steps_.empty()) {
      const Value& value = graph_[steps_[0]];
      std::vector<Graph::Id> sources(graph_.operands(steps_[0]).begin(), graph_.operands(steps_[0]).end());
      MapKernel kernel = out_.kernels_->find_map(value.op());
      Graph::Id id = take(name_of(value.op()));
      if (is(value, BinaryKind::mul) && !value.operand(0).is_constant() && next_takes_sum(id)) {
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

  /// Whether the next step is of this kind and the only one to read `id`.
  bool next_continues(Graph::Id id, BinaryKind kind) const {
    return !steps_.empty() && is(graph_[steps_[0]], kind) && graph_.uses(id) == 1 &&
           std::ranges::count(graph_.operands(steps_[0]), id) == 1;
  }

  bool next_takes_sum(Graph::Id id) const { return !exact_ && next_continues(id, BinaryKind::add); }

  std::optional<float> next_bound(Graph::Id id, BinaryKind kind) const {
    return next_continues(id, kind) ? bound_in(graph_[steps_[0]], kind) : std::nullopt;
  }

  Graph::Id partner(Graph::Id step, Graph::Id id) const {
    const std::span operands = graph_.operands(step);
    return operands[operands[0] == id ? 1 : 0];
  }

  Graph::Id take(std::string_view name) {
    out_.names_ += out_.names_.empty() ? "" : ", ";
    out_.names_ += name;
    const Graph::Id id = steps_[0];
    steps_ = steps_.subspan(1);
    return id;
  }

  const Operand& operand(Graph::Id id) {
    const auto known = operands_.find(id);
    return known != operands_.end() ? known->second : operands_[id] = read_(id);
  }

  Slot source(Graph::Id id, bool may_be_number) {
    if (const auto found = live_.find(id); found != live_.end()) {
      if (--found->second.uses == 0) free_.push_back(found->second.slot);
      return found->second.slot;
    }
    const std::optional<double> number = may_be_number ? reference::scalar_value(graph_[id]) : std::nullopt;
    return number ? Slot{Slot::Kind::number, 0, static_cast<float>(*number)}
                  : Slot{Slot::Kind::operand, operand(id).index};
  }

  void emit(MapKernel kernel, std::span<const Graph::Id> sources, Graph::Id id) {
    Instruction instruction{kernel, static_cast<int>(sources.size())};
    for (size_t i = 0; i < sources.size(); ++i)
      instruction.sources[i] = source(sources[i], i > 0 || sources.size() == 2);
    if (id != result_) {
      if (free_.empty()) free_.push_back({Slot::Kind::temporary, out_.temporaries_++});
      instruction.target = free_.back();
      free_.pop_back();
      live_[id] = {instruction.target, graph_.uses(id)};
    }
    out_.program_.push_back(instruction);
  }

  Epilogue& out_;
  const Graph& graph_;
  std::span<const Graph::Id> steps_;
  Graph::Id result_;
  Graph::Id stored_;  ///< What the head's kernel leaves in the result's place.
  bool exact_;
  FunctionRef<Operand(Graph::Id)> read_;
  std::map<Graph::Id, Operand> operands_;
  std::map<Graph::Id, Live> live_;
  std::vector<Slot> free_;
};

Epilogue::Epilogue(const Graph& graph, const Fusion::Group& group, const Kernels& kernels, bool finishes, bool exact,
                   FunctionRef<Operand(Graph::Id)> read)
    : kernels_(&kernels) {
  Compiler compiler(*this, graph, group, exact, read);
  if (finishes) compiler.take_finish();
  compiler.take_rest();
}

Range Epilogue::spent_operands() const {
  const auto is_addend = [&](const Slot& slot) { return slot.kind == Slot::Kind::operand && slot.index == addend_; };
  const auto reads_addend = [&](const Instruction& step) { return std::ranges::any_of(step.sources, is_addend); };
  return addend_ < 0 || std::ranges::any_of(program_, reads_addend) ? Range() : Range{addend_, addend_ + 1};
}

Box flattened(const Box& box, std::span<const Image> operands, const Image& result) {
  const auto is_seamless = [&](const Image& image) { return image.is_seamless(box.columns.size()); };
  if (box.rows.size() == 1 || !is_seamless(result) || !std::ranges::all_of(operands, is_seamless)) return box;
  return {
      box.rows.from(box.rows.begin, 1), {box.columns.begin, box.columns.begin + box.extent().pixels()}, box.channels};
}

void Epilogue::apply(const Box& box, std::span<const Image> operands, const Image& result) const {
  if (program_.empty()) return;
  bool gathers = false;
  bool seamless = result.is_seamless(box.columns.size());
  for (const Instruction& instruction : program_) {
    for (const Slot& slot : instruction.sources) {
      if (slot.kind != Slot::Kind::operand) continue;
      gathers |= operands[slot.index].channel_stride != 1;
      seamless &= operands[slot.index].is_seamless(box.columns.size());
    }
  }
  const Box all = seamless ? flattened(box, {}, result) : box;
  if (program_.size() == 1 && !gathers) {
    for (int64_t y = all.rows.begin; y < all.rows.end; ++y)
      apply_to_block({{y, y + 1}, all.columns, all.channels}, operands, result);
    return;
  }
  const int64_t room = kScratchFloats / (std::max(temporaries_, 1) + (gathers ? 3 : 1));
  const int64_t channels = all.channels.size() <= room ? all.channels.size() : room / 16 * 16;
  const int64_t pixels = room / channels;
  for (int64_t y = all.rows.begin; y < all.rows.end; ++y) {
    for (int64_t x = all.columns.begin; x < all.columns.end; x += pixels) {
      for (int64_t c = all.channels.begin; c < all.channels.end; c += channels) {
        apply_to_block({{y, y + 1}, all.columns.from(x, pixels), all.channels.from(c, channels)}, operands, result);
      }
    }
  }
}

void Epilogue::apply_to_block(const Box& block, std::span<const Image> operands, const Image& result) const {
  constexpr int64_t kLine = 16;
  alignas(64) float scratch[kScratchFloats + 32 * kLine];
  const Extent extent = block.extent();
  const auto temporary = [&](int64_t index) {
    return Image::dense(scratch + index * round_up(extent.elements(), kLine), extent.columns, extent.channels);
  };
  const auto place = [&](const Slot& slot) {
    if (slot.kind == Slot::Kind::temporary) return temporary(slot.index);
    return (slot.kind == Slot::Kind::result ? result : operands[slot.index]).from(block);
  };

  for (const Instruction& instruction : program_) {
    const Image target = place(instruction.target);
    Mapping job{{}, target.at(0, 0, 0), target.pixel_stride, extent.columns, extent.channels};
    for (int i = 0; i < instruction.arity; ++i) {
      const Slot& slot = instruction.sources[i];
      if (slot.kind == Slot::Kind::number) {
        job.sources[i] = {&slot.number, 0, true};
        continue;
      }
      Image source = place(slot);
      const bool is_uniform = source.pixel_stride == 0 && (source.channel_stride == 0 || extent.channels == 1);
      const bool is_number = is_uniform && i > 0 && !job.sources[0].is_number;
      if (!is_number && source.channel_stride != 1) {
        const Image gathered = temporary(temporaries_ + i);
        kernels_->copy(source, gathered, extent);
        source = gathered;
      }
      job.sources[i] = {source.at(0, 0, 0), source.pixel_stride, is_number};
    }
    instruction.kernel(job);
  }
}

}  // namespace tercel::cpu
