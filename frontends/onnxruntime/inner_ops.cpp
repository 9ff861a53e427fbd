// CreateOp and InvokeOp, with which a kernel runs a built-in operator. That becomes a model of one node.

#include <protozero/pbf_writer.hpp>

#include "api.h"
#include "kernel_calls.h"
#include "tercel/error.h"

// The numbers are the field numbers and attribute types of onnx.proto.

namespace tercel::ort {
namespace {

using Writer = protozero::pbf_writer;

NodeInfo::Attribute to_attribute(const void* data, int length, AttributeType type) {
  require_argument(length >= 0, "an attribute's length is negative");
  const auto items = [&]<class T>(const T* first) { return array_at(first, length); };
  const auto* integers = static_cast<const int64_t*>(data);
  const auto* numbers = static_cast<const float*>(data);
  const auto* texts = static_cast<const char* const*>(data);
  switch (type) {
    case AttributeType::integer: return array_at(integers, 1)[0];
    case AttributeType::integers: return std::vector<int64_t>(integers, integers + items(integers).size());
    case AttributeType::number: return double{array_at(numbers, 1)[0]};
    case AttributeType::numbers: return std::vector<double>(numbers, numbers + items(numbers).size());
    case AttributeType::text: return std::string(items(static_cast<const char*>(data)).data(), length);
    case AttributeType::texts: return std::vector<std::string>(texts, texts + items(texts).size());
  }
  throw Failure(Code::fail, "an attribute of that type cannot be made");
}

void write_attribute(const OpAttribute& attribute, Writer message) {
  message.add_string(1, attribute.name);
  const auto write = [&]<class T>(const T& value) {
    if constexpr (std::is_same_v<T, double>) message.add_float(2, static_cast<float>(value));
    if constexpr (std::is_same_v<T, int64_t>) message.add_int64(3, value);
    if constexpr (std::is_same_v<T, std::string>) message.add_string(4, value);
    if constexpr (std::is_same_v<T, std::vector<double>>) {
      message.add_int32(20, 6);
      for (const double item : value) message.add_float(7, static_cast<float>(item));
    }
    if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
      message.add_int32(20, 7);
      for (const int64_t item : value) message.add_int64(8, item);
    }
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      message.add_int32(20, 8);
      for (const std::string& item : value) message.add_string(9, item);
    }
  };
  std::visit(write, attribute.value);
}

std::string input_name(size_t index) { return fmt::format("input {}", index); }
std::string output_name(size_t index) { return fmt::format("output {}", index); }

/// `OrtOp`.
struct InnerOp {
  /// For inputs of these types, `undefined` for one that is left out, and of any shapes.
  Network network_for(const std::vector<ElementType>& types) const {
    std::string bytes;
    Writer model(bytes);
    model.add_int64(1, 10);
    write_graph(types, Writer(model, 7));
    {
      Writer operator_set(model, 8);
      operator_set.add_string(1, domain);
      operator_set.add_int64(2, version);
    }
    return Network::from_memory(std::as_bytes(std::span(bytes)));
  }

  void write_graph(const std::vector<ElementType>& types, Writer graph) const {
    write_node(types, Writer(graph, 1));
    for (size_t index = 0; index < types.size(); ++index) {
      if (types[index] == ElementType::undefined) continue;
      Writer input(graph, 11);
      input.add_string(1, input_name(index));
      Writer type(input, 2);
      Writer(type, 1).add_int32(1, static_cast<int>(types[index]));
    }
    for (size_t index = 0; index < output_count; ++index) Writer(graph, 12).add_string(1, output_name(index));
  }

  void write_node(const std::vector<ElementType>& types, Writer node) const {
    for (size_t index = 0; index < types.size(); ++index)
      node.add_string(1, types[index] != ElementType::undefined ? input_name(index) : "");
    for (size_t index = 0; index < output_count; ++index) node.add_string(2, output_name(index));
    node.add_string(3, name);
    node.add_string(4, name);
    node.add_string(7, domain);
    for (const OpAttribute& attribute : attributes) write_attribute(attribute, Writer(node, 5));
  }

  Model model_for(const std::vector<ElementType>& types, int threads) {
    const std::scoped_lock lock(mutex);
    if (const auto known = models.find(types); known != models.end()) return known->second;
    return models.emplace(types, Model(network_for(types), {.threads = threads})).first->second;
  }

  std::string name;
  std::string domain;
  int version;
  size_t input_count;
  size_t output_count;
  std::vector<OpAttribute> attributes;
  std::mutex mutex;
  std::map<std::vector<ElementType>, Model> models;
};

void invoke(InnerOp& op, std::span<const Value* const> inputs, std::span<Value* const> outputs, int threads) {
  require_argument(inputs.size() == op.input_count && outputs.size() == op.output_count,
                   "{} was made for {} inputs and {} outputs", op.name, op.input_count, op.output_count);
  std::vector<ElementType> types;
  std::map<std::string, Tensor> named;
  for (const Value* input : inputs) {
    if (input != nullptr) named[input_name(types.size())] = input->tensor;
    types.push_back(input != nullptr ? to_element_type(input->tensor.dtype()) : ElementType::undefined);
  }
  const std::vector<Tensor> results = op.model_for(types, threads).run(named);
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index] != nullptr) deliver(results[index], outputs[index]->tensor);
  }
}

}  // namespace

void serve_inner_ops(Api& api) {
  using enum Slot;
  api.serve(CreateOpAttr,
            [](std::string_view name, const void* data, int length, AttributeType type, OpAttribute*& out) {
              out = new OpAttribute{std::string(name), to_attribute(data, length, type)};
            });
  api.serve_release<OpAttribute>(ReleaseOpAttr);
  // The type constraints go unread, since the inputs bring their types.
  api.serve(CreateOp, [](const KernelInfo&, std::string_view name, std::string_view domain, int version, const void*,
                         const void*, int, const OpAttribute* const* attributes, int attribute_count, int input_count,
                         int output_count, InnerOp*& out) {
    require_argument(attribute_count >= 0 && input_count >= 0 && output_count >= 1, "a count is out of range");
    auto op = std::make_unique<InnerOp>(std::string(name), std::string(domain), version, input_count, output_count);
    for (const OpAttribute* attribute : array_at(attributes, attribute_count))
      op->attributes.push_back(Passed<const OpAttribute&>::from(attribute));
    op->network_for(std::vector(input_count, to_element_type(DType::f32)));  // Throws if there is no such operator.
    out = op.release();
  });
  api.serve_release<InnerOp>(ReleaseOp);
  api.serve(InvokeOp, [](const KernelCall& call, InnerOp& op, const Value* const* inputs, int input_count,
                         Value* const* outputs, int output_count) {
    invoke(op, array_at(inputs, input_count), array_at(outputs, output_count), call.context.threads());
  });
}

}  // namespace tercel::ort
