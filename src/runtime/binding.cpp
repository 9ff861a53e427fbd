#include "runtime/binding.h"

#include <algorithm>
#include <functional>

#include "base/float_mode.h"
#include "base/location.h"

namespace tercel {
namespace {

/// What one stage hands to the next stays on the device, unless it is so small that it may be a shape or a condition.
constexpr size_t kLargestForHost = 256;

bool fits(const Tensor& tensor, const Port& port) {
  const auto allowed = [](int64_t size, int64_t declared) { return declared == kDynamic || size == declared; };
  return tensor.dtype() == port.dtype && (!port.shape || std::ranges::equal(tensor.shape(), *port.shape, allowed));
}

bool overlap(const Tensor& a, const Tensor& b) {
  const std::less before;
  return !a.empty() && !b.empty() && before(a.data(), b.data() + b.byte_size()) &&
         before(b.data(), a.data() + a.byte_size());
}

Tensor checked(const Tensor& supplied, const TensorType& type, std::string_view name) {
  require_argument(type_of(supplied) == type, "output '{}' is {}, but the tensor supplied for it is {}", name, type,
                   type_of(supplied));
  return supplied;
}

}  // namespace

Binding::Binding(const Network::State& network, const FrameInputs& frame_inputs, Executor executor,
                 bool keeps_on_device)
    : network_(network),
      graph_(network.source->graph),
      executor_(std::move(executor)),
      keeps_on_device_(keeps_on_device),
      inputs_(graph_.inputs.size()),
      batches_(graph_.inputs.size()),
      outputs_(graph_.outputs.size()),
      edges_(graph_.constants.size()) {
  for (const FrameInput& input : frame_inputs) batches_[input.index].emplace(input);
  for (size_t index = 0; index < outputs_.size(); ++index) output_on_.emplace(graph_.outputs[index], index);
}

void Binding::set_input(std::string_view name, Tensor tensor) {
  const auto check = [&] {
    const std::span with_default = std::span(network_.source->inputs).subspan(network_.inputs.size());
    const auto overridden = std::ranges::find(with_default, name, &Port::name);
    const bool has_default = overridden != with_default.end();
    const size_t index = has_default ? network_.inputs.size() + (overridden - with_default.begin())
                                     : find_port(network_.inputs, name, "input");
    const Port& port = has_default ? *overridden : network_.inputs[index];
    require_argument(!batches_[index], "input '{}' has pre-processing attached, so it takes frames, not a tensor",
                     name);
    if (!fits(tensor, port)) {
      fail(ErrorCode::invalid_argument, "input '{}' should be {}, got {}", name, describe(port), type_of(tensor));
    }
    require_reachable(tensor.buffer().location(), name);
    inputs_[index] = std::move(tensor);
  };
  with_context(check, "{}", network_.source->name);
}

void Binding::set_frames(std::string_view name, std::span<const FrameRegion> frames) {
  const StandardFloatMode mode;
  const auto check = [&] {
    std::optional<FrameBatch>& batch = batches_[find_port(network_.inputs, name, "input")];
    if (!batch) fail(ErrorCode::invalid_argument, "input '{}' takes no frames, since it has no pre-processing", name);
    for (const FrameRegion& source : frames) require_reachable(source.frame.location(), name);
    with_context([&] { batch->assign(frames); }, "input '{}'", name);
  };
  with_context(check, "{}", network_.source->name);
}

void Binding::set_output(std::string_view name, Tensor tensor) {
  const auto check = [&] {
    require_reachable(tensor.buffer().location(), name);
    outputs_[find_port(network_.outputs, name, "output")].supplied = std::move(tensor);
  };
  with_context(check, "{}", network_.source->name);
}

void Binding::run(std::vector<StepProfile>* profile) {
  const StandardFloatMode mode;
  const MemoryLimit limit = executor_.memory().enter();
  const auto body = [&] {
    for (Output& output : outputs_) output.result.reset();
    std::ranges::fill(edges_, Datum());
    for (size_t index = 0; index < inputs_.size(); ++index) {
      if (batches_[index] && !batches_[index]->empty()) {
        batches_[index]->put_on(edges_);
      } else if (inputs_[index]) {
        edges_[graph_.inputs[index]] = *inputs_[index];
      } else if (index < network_.inputs.size()) {
        const Port& port = network_.inputs[index];
        fail(ErrorCode::invalid_argument, "input '{}' ({}) is missing", port.name, describe(port));
      }
    }
    require_no_overlap();
    executor_.run(graph_, edges_, [this](EdgeId edge, const TensorType& type) { return place(edge, type); }, profile);
    for (size_t index = 0; index < outputs_.size(); ++index) deliver(index);
  };
  with_context(body, "{}", network_.source->name);
}

const Tensor& Binding::output(size_t index) const {
  const std::string& model = network_.source->name;
  require_argument(index < outputs_.size(), "{}: there is no output {}; the model has {}", model, index,
                   outputs_.size());
  require_argument(outputs_[index].result.has_value(), "{}: there are no outputs until a run has succeeded", model);
  return *outputs_[index].result;
}

const Tensor& Binding::output(std::string_view name) const {
  return output(with_context([&] { return find_port(network_.outputs, name, "output"); }, "{}", network_.source->name));
}

void Binding::clear() {
  std::ranges::fill(inputs_, std::nullopt);
  for (std::optional<FrameBatch>& batch : batches_) {
    if (batch) batch->clear();
  }
  std::ranges::fill(edges_, Datum());
  executor_.clear();
  for (Output& output : outputs_) output.supplied = output.result = std::nullopt;
}

Tensor Binding::place(EdgeId edge, const TensorType& type) {
  const auto output = output_on_.find(edge);
  if (output == output_on_.end()) return recycle(allocated_[edge], type, type.byte_size() > kLargestForHost);
  const std::optional<Tensor>& supplied = outputs_[output->second].supplied;
  if (supplied) return checked(*supplied, type, network_.outputs[output->second].name);
  return recycle(allocated_[edge], type, keeps_on_device_);
}

// A result that no plan wrote for this output may be a weight or the caller's input, so the caller gets a copy.
void Binding::deliver(size_t index) {
  const EdgeId edge = graph_.outputs[index];
  const std::string& name = network_.outputs[index].name;
  const Tensor* tensor = std::get_if<Tensor>(&edges_[edge]);
  if (tensor == nullptr) fail(ErrorCode::unsupported, "output '{}' is not a tensor", name);

  Output& output = outputs_[index];
  const auto written = allocated_.find(edge);
  if (output.supplied) {
    output.result = checked(*output.supplied, type_of(*tensor), name);
  } else if (written != allocated_.end() && written->second.data() == tensor->data()) {
    output.result = *tensor;
  } else {
    output.result = recycle(output.spare, type_of(*tensor), keeps_on_device_);
  }
  if (output.result->data() != tensor->data()) executor_.copy(*tensor, *output.result);
}

const Tensor& Binding::recycle(Tensor& tensor, const TensorType& type, bool on_device) const {
  const Device& device = executor_.device();
  const Buffer& old = tensor.buffer();
  // Counting through a copy orders this thread after whichever released the buffer last.
  const bool unshared = std::shared_ptr(old.owner()).use_count() == 2;
  const size_t size = type.byte_size();
  const bool suits =
      size <= old.size() && size >= old.size() / 2 && old.location() == (on_device ? device.location() : Location());
  if (unshared && suits) return tensor = Tensor(type.dtype, type.shape, old);
  return tensor = Tensor(type.dtype, type.shape, on_device ? device.allocate(size) : Buffer::allocate(size));
}

void Binding::require_reachable(Location location, std::string_view name) const {
  const Location own = executor_.device().location();
  require_argument(is_host(location) || location == own, "'{}' is on {}, but this model runs on {}", name, location,
                   own);
}

void Binding::require_no_overlap() const {
  for (size_t index = 0; index < outputs_.size(); ++index) {
    const std::optional<Tensor>& supplied = outputs_[index].supplied;
    if (!supplied) continue;
    const auto clashes = [&](const std::optional<Tensor>& other) { return other && overlap(*supplied, *other); };
    const auto is_read = [&](const std::optional<FrameBatch>& batch) { return batch && batch->overlaps(*supplied); };
    require_argument(std::ranges::none_of(inputs_, clashes) && std::ranges::none_of(batches_, is_read) &&
                         std::ranges::none_of(std::span(outputs_).first(index), clashes, &Output::supplied),
                     "the tensor supplied for output '{}' overlaps an input or another output",
                     network_.outputs[index].name);
  }
}

}  // namespace tercel
