#include "formats/custom/custom.h"

#include <algorithm>

#include "base/failure.h"
#include "base/gpu_access.h"
#include "formats/custom/context.h"
#include "lowering/lowering.h"
#include "reference/reference.h"

namespace tercel::custom {
namespace {

using Outputs = std::vector<KernelContext::State::Output>;

/// Runs the user's code, which may throw anything, and lets out only what `with_context` can name a node in.
void guarded(FunctionRef<void()> body) {
  const std::exception_ptr failure = failure_of(body);
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(ErrorCode::invalid_argument, error.what(), failure);
  } catch (...) {
    throw Error(ErrorCode::invalid_argument, "the kernel threw something that is not a std::exception", failure);
  }
}

/// A core operator has one result, so a planned node's several outputs lie side by side in a block of bytes.
class Block {
 public:
  explicit Block(std::vector<TensorType> parts) : parts_(std::move(parts)) {
    constexpr int64_t kAlignment = 64;
    for (const TensorType& part : parts_) {
      offsets_.push_back(size_);
      require(part.byte_size() < INT64_MAX / 2 - size_, "an output of {} is too large", part);
      size_ += round_up(static_cast<int64_t>(part.byte_size()), kAlignment);
    }
  }

  const std::vector<TensorType>& parts() const { return parts_; }
  TensorType type() const { return parts_.size() == 1 ? parts_[0] : TensorType{DType::u8, {size_}}; }

  Tensor part(const Tensor& whole, size_t index) const {
    const TensorType& type = parts_[index];
    return {type.dtype, type.shape,
            Buffer::borrow(whole.data() + offsets_[index], type.byte_size(), {}, whole.buffer().location())};
  }

 private:
  std::vector<TensorType> parts_;
  std::vector<int64_t> offsets_;
  int64_t size_ = 0;
};

/// One node's kernel. Plans share it, since they may outlive the graph that they were lowered from.
class BoundKernel : public std::enable_shared_from_this<BoundKernel> {
 public:
  BoundKernel(const Operators::Factory& factory, NodeInfo info) : info_(std::move(info)) {
    guarded([&] { kernel_ = factory(info_); });
    require_argument(kernel_ != nullptr, "the operator made no kernel");
  }

  bool runs_on_gpu() const { return kernel_->runs_on_gpu(); }

  std::vector<TensorType> outline(const NodeLowering& node) const {
    std::vector<std::optional<TensorSpec>> inputs(node.input_count());
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (node.has_input(index)) inputs[index] = {node.exact_input(index).dtype(), node.exact_input(index).shape()};
    }
    OutputSpecs specs;
    guarded([&] { specs = kernel_->infer(inputs); });
    if (specs.empty()) return {};
    std::vector<TensorType> types(node.output_count(), {DType::u8, {0}});
    for (size_t index = 0; index < types.size(); ++index) {
      require_argument(index < specs.size() || !node.wants_output(index), "the shape rule gives no output {}", index);
      if (index >= specs.size()) continue;
      require_argument(specs[index].dtype <= DType::f64, "the type for output {} is not one of DType's", index);
      require_argument(std::ranges::all_of(specs[index].shape, [](int64_t size) { return size >= 0; }),
                       "the shape rule gives output {} the shape {}", index, specs[index].shape);
      types[index] = {specs[index].dtype, specs[index].shape};
    }
    return types;
  }

  Lowered lower(const NodeLowering& node) const {
    const auto block = std::make_shared<const Block>(outline(node));
    std::vector<Value> operands;
    for (size_t index = 0; index < node.input_count(); ++index) {
      if (node.has_input(index)) operands.push_back(node.exact_input(index));
    }
    // A reader would take the results of constant inputs for weights, and a plan skips a step that writes nothing.
    if (block->parts().empty() || std::ranges::all_of(operands, &Value::is_constant) ||
        block->type().byte_size() == 0) {
      throw DependsOnData();
    }
    const auto call = [self = shared_from_this(), block](std::span<const Tensor> in, const Tensor& out,
                                                         const Custom::Site& site) {
      self->run_planned(in, *block, out, site);
    };
    const Value whole(Custom{call, identity(-1), block->type(), runs_on_gpu()}, operands);
    if (node.output_count() == 1) return Lowered::exactly({whole});

    std::vector<Traced> outputs;
    for (int index = 0; index < std::ssize(block->parts()); ++index) {
      const auto extract = [block, index](std::span<const Tensor> in, const Tensor& out, const Custom::Site& site) {
        const std::byte* part = block->part(in[0], index).data();
        if (site.gpu != nullptr) return site.gpu->copy(out.data(), part, out.byte_size());
        std::copy_n(part, out.byte_size(), out.data());
      };
      outputs.emplace_back(Value(Custom{extract, identity(index), block->parts()[index], true}, {whole}));
    }
    return Lowered::exactly(std::move(outputs));
  }

  std::vector<Datum> execute(const HostCall& call) const {
    std::vector<const Tensor*> inputs(call.inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (call.has_input(index)) inputs[index] = &call.tensor(index);
    }
    std::vector<Datum> results;
    const Custom::Site site{.threads = call.threads, .gpu = call.gpu};
    for (const auto& output : run(std::move(inputs), Outputs(info_.outputs.size()), site)) {
      results.push_back(output.tensor ? Datum(*output.tensor) : Datum());
    }
    return results;
  }

 private:
  /// Differs from node to node, so that two with the same inputs are not merged.
  Fingerprint identity(int part) const { return Fingerprint::of(reinterpret_cast<std::uintptr_t>(this), part); }

  void run_planned(std::span<const Tensor> operands, const Block& block, const Tensor& result,
                   const Custom::Site& site) const {
    std::vector<const Tensor*> inputs;
    inputs.reserve(info_.inputs.size());
    const Tensor* next = operands.data();
    for (const std::string& name : info_.inputs) inputs.push_back(name.empty() ? nullptr : next++);
    Outputs outputs(info_.outputs.size());
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (!info_.outputs[index].empty()) outputs[index].tensor = block.part(result, index);
    }
    run(std::move(inputs), std::move(outputs), site);
  }

  Outputs run(std::vector<const Tensor*> inputs, Outputs outputs, const Custom::Site& site) const {
    KernelContext::State state{info_, site, std::move(inputs), std::move(outputs)};
    KernelContext context(state);
    guarded([&] { kernel_->run(context); });
    for (size_t index = 0; index < state.outputs.size(); ++index) {
      require_argument(state.outputs[index].asked_for || info_.outputs[index].empty(),
                       "the kernel did not write output {}", index);
    }
    return std::move(state.outputs);
  }

  NodeInfo info_;
  std::unique_ptr<const Kernel> kernel_;
};

}  // namespace

const Operators::Entry* find(const Operators& operators, std::string_view domain, std::string_view name, int version) {
  const Operators::Entry* best = nullptr;
  for (const Operators::Entry& entry : operators.entries()) {
    if (entry.id.name != name || entry.id.domain != domain || entry.id.version > version) continue;
    if (best == nullptr || entry.id.version > best->id.version) best = &entry;
  }
  return best;
}

const Operators::Entry* find_layer(const Operators& operators, std::string_view opset, std::string_view name,
                                   bool exactly) {
  constexpr int kNewest = std::numeric_limits<int>::max();
  const Operators::Entry* found = opset.empty() ? nullptr : find(operators, opset, name, kNewest);
  if (found != nullptr || exactly) return found;
  for (const Operators::Entry& entry : operators.entries()) {
    if (entry.id.name != name) continue;
    if (found != nullptr && found->id.domain != entry.id.domain) {
      fail(ErrorCode::invalid_argument, "the domains '{}' and '{}' both have an operator {}, and the layer is of '{}'",
           found->id.domain, entry.id.domain, name, opset);
    }
    found = find(operators, entry.id.domain, name, kNewest);
  }
  return found;
}

void attach_kernel(const Operators::Entry& entry, NodeInfo info, SourceNode& node) {
  const auto kernel = std::make_shared<const BoundKernel>(entry.factory, std::move(info));
  node.own_meaning = std::make_shared<const SourceOperator>(
      SourceOperator{.lower = [kernel](NodeLowering& lowering) { return kernel->lower(lowering); },
                     .execute = [kernel](const HostCall& call) { return kernel->execute(call); },
                     .outline = [kernel](NodeLowering& lowering) { return kernel->outline(lowering); },
                     .runs_on_gpu = kernel->runs_on_gpu()});
  node.meaning = node.own_meaning.get();
}

decltype(NodeInfo::attributes) public_attributes(const SourceNode& node) {
  const auto convert = []<class T>(const T& value) -> NodeInfo::Attribute {
    if constexpr (std::is_same_v<T, Value>) {
      return reference::evaluate(value).clone();
    } else if constexpr (std::is_same_v<T, std::shared_ptr<const SourceGraph>>) {
      fail(ErrorCode::unsupported, "a custom operator cannot have a subgraph");
    } else {
      return value;
    }
  };
  decltype(NodeInfo::attributes) attributes;
  for (const auto& [name, value] : node.attributes) attributes.emplace(name, std::visit(convert, value));
  return attributes;
}

}  // namespace tercel::custom
