#include <optional>

#include "base/float_mode.h"
#include "devices/cpu/steps/step.h"
#include "reference/reference.h"

namespace tercel::cpu {
namespace {

/// A reference kernel takes about as long for an element as a tuned one does for this many vectors.
constexpr double kCostOfElement = 3;

/// An operation in a form that can be cut along the first axis of its result, and of the operands that `are_cut`.
struct Cutting {
  Op op;
  std::vector<Shape> shapes;  ///< The operands', then the result's.
  std::vector<bool> are_cut;
};

/// Each operand must have all of some leading axes, or none of them.
std::optional<Cutting> cut_elementwise(const Value& value) {
  const Shape& shape = value.shape();
  for (int axes = shape.rank(); axes > 0; --axes) {
    Cutting cutting{value.op()};
    const auto add = [&](const Shape& own) {
      const Shape full = joined(filled(shape.rank() - own.rank(), 1), own);
      const int64_t rows = subrange(full, 0, axes).elements();
      cutting.shapes.push_back(joined({rows}, subrange(full, axes, full.rank())));
      cutting.are_cut.push_back(rows == subrange(shape, 0, axes).elements());
      return rows == 1 || cutting.are_cut.back();
    };
    if (std::ranges::all_of(value.operands(), add, &Value::shape) && add(shape)) return cutting;
  }
  return {};
}

Cutting cut_gather(const Value& value, int axis) {
  const Shape& x = value.operand(0).shape();
  const int64_t outer = subrange(x, 0, axis).elements();
  const int64_t inner = subrange(x, axis + 1, x.rank()).elements();
  const int64_t count = value.operand(1).elements();
  if (outer == 1) return {Gather{0}, {{x[axis], inner}, {count}, {count, inner}}, {false, true, true}};
  return {Gather{1}, {{outer, x[axis], inner}, {count}, {outer, count, inner}}, {true, false, true}};
}

std::optional<Cutting> cut(const Value& value) {
  if (const auto* op = value.as<Gather>()) return cut_gather(value, op->axis);
  const bool is_plain =
      value.as<Unary>() || value.as<Binary>() || value.as<Compare>() || value.as<Select>() || value.as<Cast>();
  return is_plain ? cut_elementwise(value) : std::nullopt;
}

class ReferenceStep final : public Step {
 public:
  ReferenceStep(const Value& value, std::span<const View> operands, const View& result)
      : op_(value.op()), origin_(value.origin()) {
    for (size_t i = 0; i < operands.size(); ++i)
      places_.push_back({operands[i].buffer, operands[i].offset, value.operand(i).type()});
    places_.push_back({result.buffer, result.offset, value.type()});
    if (threads_worth(kCostOfElement * value.elements()) > 1) cutting_ = cut(value);
  }

  void run(const Run& run) const override {
    const int threads = std::min(run.team.size(), threads_worth(cost()));
    const auto compute = [&] {
      if (threads > 1)
        return run.team.for_each(threads, [&](int64_t index, int /*member*/) { compute_piece(run, index, threads); });
      run.tensors.clear();
      for (const Place& place : places_) run.tensors.push_back(place.tensor(run, place.type.shape, 0));
      const std::span operands = std::span(run.tensors).first(places_.size() - 1);
      if (const auto* custom = std::get_if<Custom>(&op_))
        return custom->function(operands, run.tensors.back(), {&run.team});
      const StandardFloatMode with_denormals;
      reference::run(op_, operands, run.tensors.back());
    };
    with_context(compute, "node '{}'", origin_);
  }

  StepProfile describe() const override {
    return {.node = std::string(origin_),
            .kernel = std::string(name_of(op_)),
            .output = to_string(places_.back().type),
            .reference = !std::holds_alternative<Custom>(op_)};
  }

  std::vector<BufferId> buffers() const override {
    std::vector<BufferId> used;
    used.reserve(places_.size());
    for (const Place& place : places_) used.push_back(place.buffer);
    return used;
  }

  double cost() const override { return cutting_ ? kCostOfElement * places_.back().type.shape.elements() : 0; }

 private:
  struct Place {
    Tensor tensor(const Run& run, const Shape& shape, int64_t first) const {
      std::byte* data = run.buffers[buffer] + (offset + first) * size_of(type.dtype);
      return {type.dtype, shape, Buffer::borrow(data, shape.elements() * size_of(type.dtype))};
    }

    BufferId buffer;
    int64_t offset;
    TensorType type;
  };

  void compute_piece(const Run& run, int64_t index, int64_t count) const {
    const Cutting& cutting = *cutting_;
    const Range rows = piece_of({0, cutting.shapes.back()[0]}, index, count);
    if (rows.empty()) return;
    std::array<Tensor, 4> tensors;
    for (size_t i = 0; i < places_.size(); ++i) {
      const Shape& whole = cutting.shapes[i];
      tensors[i] = cutting.are_cut[i] ? places_[i].tensor(run, with_dim(whole, 0, rows.size()),
                                                          whole.elements() / whole[0] * rows.begin)
                                      : places_[i].tensor(run, whole, 0);
    }
    const StandardFloatMode with_denormals;
    reference::run(cutting.op, std::span(tensors).first(places_.size() - 1), tensors[places_.size() - 1]);
  }

  Op op_;
  std::string_view origin_;
  std::vector<Place> places_;  ///< The operands, then the result.
  std::optional<Cutting> cutting_;
};

}  // namespace

std::unique_ptr<Step> make_reference_step(const Value& value, std::span<const View> operands, const View& result) {
  return std::make_unique<ReferenceStep>(value, operands, result);
}

}  // namespace tercel::cpu
