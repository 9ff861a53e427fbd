#include "base/float_mode.h"
#include "devices/cpu/steps/step.h"
#include "reference/reference.h"

namespace tercel::cpu {
namespace {

class ReferenceStep final : public Step {
 public:
  ReferenceStep(const Value& value, std::span<const View> operands, const View& result)
      : op_(value.op()), origin_(value.origin()) {
    for (size_t i = 0; i < operands.size(); ++i)
      places_.push_back({operands[i].buffer, operands[i].offset, value.operand(i).type()});
    places_.push_back({result.buffer, result.offset, value.type()});
  }

  void run(const Run& run) const override {
    run.tensors.clear();
    for (const Place& place : places_) {
      std::byte* data = run.buffers[place.buffer] + place.offset * size_of(place.type.dtype);
      run.tensors.emplace_back(place.type.dtype, place.type.shape, Buffer::borrow(data, place.type.byte_size()));
    }
    const auto compute = [&] {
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

 private:
  struct Place {
    BufferId buffer;
    int64_t offset;
    TensorType type;
  };

  Op op_;
  std::string_view origin_;
  std::vector<Place> places_;  ///< The operands, then the result.
};

}  // namespace

std::unique_ptr<Step> make_reference_step(const Value& value, std::span<const View> operands, const View& result) {
  return std::make_unique<ReferenceStep>(value, operands, result);
}

}  // namespace tercel::cpu
