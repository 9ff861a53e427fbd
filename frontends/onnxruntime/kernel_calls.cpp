#include "kernel_calls.h"

#include "api.h"
#include "tercel/error.h"

namespace tercel::ort {
namespace {

using Integers = std::vector<int64_t>;
using Numbers = std::vector<double>;

const NodeInfo::Attribute& find_attribute(const NodeInfo& node, std::string_view name) {
  const auto found = node.attributes.find(name);
  require(found != node.attributes.end(), Code::fail, "attribute '{}' is missing", name);
  return found->second;
}

/// Unlike Tercel's own API, this one takes no integer for a float. IR's text is whatever is asked for.
template <class T>
bool has_type(const NodeInfo& node, std::string_view name) {
  const NodeInfo::Attribute& value = find_attribute(node, name);
  return std::holds_alternative<T>(value) || std::holds_alternative<NodeInfo::Untyped>(value);
}

template <class T>
T attribute(const KernelInfo& info, std::string_view name) {
  require(has_type<T>(info.node, name), Code::fail, "attribute '{}' has another type", name);
  return info.node.get<T>(name);
}

template <class List>
List list_attribute(const KernelInfo& info, std::string_view name) {
  return has_type<List>(info.node, name) ? info.node.get<List>(name) : List();
}

template <class T>
const T& item(const std::vector<T>& items, size_t index) {
  require_argument(index < items.size(), "the node has no port {}, only {} of that kind", index, items.size());
  return items[index];
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string attribute_bytes(const OpAttribute& given, AttributeType type) {
  const KernelInfo holder{.node = {.attributes = {{given.name, given.value}}}};
  switch (type) {
    case AttributeType::integer: return bytes_of(Integers{attribute<int64_t>(holder, given.name)});
    case AttributeType::integers: return bytes_of(attribute<Integers>(holder, given.name));
    case AttributeType::number: return bytes_of(std::vector{static_cast<float>(attribute<double>(holder, given.name))});
    case AttributeType::numbers: {
      const auto numbers = attribute<Numbers>(holder, given.name);
      return bytes_of(std::vector<float>(numbers.begin(), numbers.end()));
    }
    case AttributeType::text: return attribute<std::string>(holder, given.name);
    case AttributeType::texts: {
      std::string joined;
      for (const std::string& text : attribute<std::vector<std::string>>(holder, given.name)) joined += text + '\0';
      return joined;
    }
  }
  throw Failure(Code::invalid_argument, "an attribute of that type cannot be read as bytes");
}

void serve_attributes(Api& api) {
  using enum Slot;
  api.serve(KernelInfoGetAttribute_float, [](const KernelInfo& info, std::string_view name, float& out) {
    out = static_cast<float>(attribute<double>(info, name));
  });
  api.serve(KernelInfoGetAttribute_int64,
            [](const KernelInfo& info, std::string_view name, int64_t& out) { out = attribute<int64_t>(info, name); });
  api.serve(KernelInfoGetAttribute_string,
            [](const KernelInfo& info, std::string_view name, char* buffer, size_t& size) {
              copy_text_out(attribute<std::string>(info, name), buffer, size);
            });
  api.serve(KernelInfoGetAttributeArray_float,
            [](const KernelInfo& info, std::string_view name, float* buffer, size_t& size) {
              copy_out(list_attribute<Numbers>(info, name), buffer, size);
            });
  api.serve(KernelInfoGetAttributeArray_int64,
            [](const KernelInfo& info, std::string_view name, int64_t* buffer, size_t& size) {
              copy_out(list_attribute<Integers>(info, name), buffer, size);
            });
  api.serve(KernelInfoGetAttribute_tensor,
            [](const KernelInfo& info, std::string_view name, Allocator& allocator, Value*& out) {
              const auto tensor = attribute<Tensor>(info, name);
              const Value copy = allocate_value(allocator, tensor.dtype(), tensor.shape());
              deliver(tensor, copy.tensor);
              out = new Value(copy);
            });
  api.serve(ReadOpAttr, [](const OpAttribute& given, AttributeType type, char* buffer, size_t room, size_t& size) {
    const std::string bytes = attribute_bytes(given, type);
    size = bytes.size();
    require_argument(room >= size, "attribute '{}' has {} bytes, and the buffer {}", given.name, size, room);
    std::ranges::copy(bytes, array_at(buffer, size).begin());
  });
}

void serve_kernel_infos(Api& api) {
  using enum Slot;
  api.serve(CopyKernelInfo, [](const KernelInfo& info, KernelInfo*& out) { out = new KernelInfo(info); });
  api.serve_release<KernelInfo>(ReleaseKernelInfo);
  api.serve(KernelInfo_GetInputCount, [](const KernelInfo& info, size_t& out) { out = info.inputs.size(); });
  api.serve(KernelInfo_GetOutputCount, [](const KernelInfo& info, size_t& out) { out = info.outputs.size(); });
  api.serve(KernelInfo_GetInputName, [](const KernelInfo& info, size_t index, char* buffer, size_t& size) {
    copy_text_out(item(info.node.inputs, index), buffer, size);
  });
  api.serve(KernelInfo_GetOutputName, [](const KernelInfo& info, size_t index, char* buffer, size_t& size) {
    copy_text_out(item(info.node.outputs, index), buffer, size);
  });
  api.serve(KernelInfo_GetInputTypeInfo, [](const KernelInfo& info, size_t index, TensorInfo*& out) {
    out = new TensorInfo(item(info.inputs, index));
  });
  api.serve(KernelInfo_GetOutputTypeInfo, [](const KernelInfo& info, size_t index, TensorInfo*& out) {
    out = new TensorInfo(item(info.outputs, index));
  });
  api.serve(KernelInfo_GetNodeName,
            [](const KernelInfo& info, char* buffer, size_t& size) { copy_text_out(info.node.name, buffer, size); });
  api.serve(KernelInfo_GetLogger, [](const KernelInfo& info, const Logger*& out) { out = &info.logger; });
  api.serve(KernelInfoGetAllocator, [](const KernelInfo& info, int memory_type, Allocator*& out) {
    out = &allocator_for({.is_cuda = info.runs_on_gpu && memory_type == 0});
  });
}

Value* make_output(KernelCall& call, size_t index, const Shape& shape) {
  if (index >= call.outputs.size() || call.context.node().outputs[index].empty()) return nullptr;
  try {
    const Tensor tensor = call.context.output(index, to_dtype(call.output_types[index]), shape);
    return call.outputs[index] ? &*call.outputs[index] : &call.outputs[index].emplace(value_of(tensor));
  } catch (const Error& error) {
    throw Failure(Code::fail, error.what());
  }
}

void serve_contexts(Api& api) {
  using enum Slot;
  api.serve(KernelContext_GetInputCount, [](const KernelCall& call, size_t& out) { out = call.inputs.size(); });
  api.serve(KernelContext_GetOutputCount, [](const KernelCall& call, size_t& out) { out = call.outputs.size(); });
  api.serve(KernelContext_GetInput, [](const KernelCall& call, size_t index, const Value*& out) {
    out = call.context.has_input(index) ? &*call.inputs[index] : nullptr;
  });
  api.serve(KernelContext_GetOutput, [](KernelCall& call, size_t index, const int64_t* dims, size_t rank, Value*& out) {
    out = make_output(call, index, to_shape(dims, rank));
  });
  api.serve(KernelContext_GetGPUComputeStream, [](const KernelCall& call, void*& out) { out = call.context.stream(); });
  api.serve(KernelContext_GetLogger, [](const KernelCall& call, const Logger*& out) { out = &call.logger; });
  api.serve(KernelContext_ParallelFor,
            [](const KernelCall& call, void (*body)(void*, size_t), size_t count, size_t, void* data) {
              require_argument(body != nullptr, "the function is NULL");
              call.context.parallel_for(static_cast<int64_t>(count), [&](int64_t task) { body(data, task); });
            });

  api.serve(ShapeInferContext_GetInputCount, [](const ShapeCall& call, size_t& out) { out = call.inputs.size(); });
  api.serve(ShapeInferContext_GetInputTypeShape,
            [](const ShapeCall& call, size_t index, const TensorInfo*& out) { out = &item(call.inputs, index); });
  api.serve(ShapeInferContext_GetAttribute, [](ShapeCall& call, std::string_view name, const OpAttribute*& out) {
    require_argument(call.node.attributes.contains(name), "attribute '{}' is missing", name);
    out = &call.lent.emplace_back(OpAttribute{std::string(name), find_attribute(call.node, name)});
  });
  api.serve(ShapeInferContext_SetOutputTypeShape, [](ShapeCall& call, size_t index, const TensorInfo& info) {
    if (index >= call.outputs.size()) return;
    call.outputs[index] = info;
    call.outputs[index].has_shape = true;
  });
}

}  // namespace

void serve_kernel_calls(Api& api) {
  serve_attributes(api);
  serve_kernel_infos(api);
  serve_contexts(api);
}

}  // namespace tercel::ort
