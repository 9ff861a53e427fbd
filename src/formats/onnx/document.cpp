#include "formats/onnx/document.h"

#include <ranges>
#include <unordered_set>

#include "formats/onnx/external_data.h"
#include "formats/onnx/operators.h"

namespace tercel::onnx {
namespace {

std::unordered_set<std::string_view> initializer_names(const GraphProto& graph) {
  std::unordered_set<std::string_view> names;
  for (const TensorProto& tensor : graph.initializers) names.insert(tensor.name);
  for (const SparseTensorProto& tensor : graph.sparse_initializers) names.insert(tensor.values.name);
  return names;
}

}  // namespace

Document::Document(const std::filesystem::path& path) {
  const Buffer file = storage_->buffers.emplace_back(File(path).read_all());
  size_on_disk_ = file.size();
  model_ = parse_model(as_text(file));
  take_in_external_data(path);
  choose_prefix();
  // Subgraphs may have such inputs only before IR version 4.
  for_each_graph(graph(), [&](GraphProto& each) {
    if (&each != &graph() && model_.ir_version >= 4) return;
    const std::unordered_set constants = initializer_names(each);
    std::erase_if(each.inputs, [&](const ValueInfoProto& input) { return constants.contains(input.name); });
  });
  model_.ir_version = std::max<int64_t>(model_.ir_version, 4);
}

Document::Document(const Document& other)
    : storage_(std::make_shared<Storage>(Storage{other.storage_})),
      model_(other.model_),
      size_on_disk_(other.size_on_disk_),
      data_files_(other.data_files_),
      prefix_(other.prefix_),
      names_made_(other.names_made_) {
  for_each_graph(graph(), [](GraphProto& each) {
    for (NodeProto& node : each.nodes) {
      for (AttributeProto& attribute : node.attributes) {
        if (const GraphProto* inner = attribute.graph()) attribute.value = std::make_shared<GraphProto>(*inner);
      }
    }
  });
}

TensorProto Document::keep(const Tensor& tensor, std::string_view name) {
  storage_->buffers.push_back(tensor.buffer());
  return {.name = name,
          .data_type = data_type_of(tensor.dtype()),
          .dims = {tensor.shape().begin(), tensor.shape().end()},
          .bytes = as_text(tensor.buffer()).substr(0, tensor.byte_size())};
}

std::string_view Document::add_constant(const Tensor& tensor, GraphProto& graph) {
  return graph.initializers.emplace_back(keep(tensor, new_name())).name;
}

void Document::take_in_external_data(const std::filesystem::path& path) {
  const ModelFolder folder = ModelFolder::of(path);
  ExternalData files(folder);
  Original::Pieces pieces;
  const auto take_in = [&](TensorProto& tensor) {
    if (!tensor.is_external) return;
    const size_t size = TensorType{to_dtype(tensor.data_type), to_dims(tensor.dims)}.byte_size();
    tensor.bytes = as_text(storage_->buffers.emplace_back(files.read(tensor.external_data, size, pieces)));
    tensor.encoded = {};
    size_on_disk_ += size;
  };
  for_each_graph(graph(), [&](GraphProto& each) { for_each_tensor(each, take_in); });
  for (const auto& [extent, piece] : pieces) data_files_.insert(folder.find(extent.file));
}

void Document::choose_prefix() {
  const auto avoid = [&](std::string_view name) {
    // Lengthening it cannot make it suit a name that it did not.
    while (name.starts_with(prefix_))
      prefix_ += name.size() > prefix_.size() && name[prefix_.size()] == '_' ? '.' : '_';
  };
  for_each_graph(graph(), [&](GraphProto& each) {
    for (const ValueInfoProto& input : each.inputs) avoid(input.name);
    std::ranges::for_each(initializer_names(each), avoid);
    for (const NodeProto& node : each.nodes) std::ranges::for_each(node.outputs, avoid);
  });
}

void for_each_graph(GraphProto& graph, FunctionRef<void(GraphProto&)> visit) {
  visit(graph);
  for (const NodeProto& node : graph.nodes) {
    for (const AttributeProto& attribute : node.attributes) {
      if (GraphProto* inner = attribute.graph()) for_each_graph(*inner, visit);
    }
  }
}

void for_each_tensor(GraphProto& graph, FunctionRef<void(TensorProto&)> visit) {
  for (TensorProto& tensor : graph.initializers) visit(tensor);
  for (SparseTensorProto& tensor : graph.sparse_initializers) visit(tensor.values), visit(tensor.indices);
  for (const NodeProto& node : graph.nodes) {
    for (const AttributeProto& attribute : node.attributes) {
      if (const auto* tensor = std::get_if<std::shared_ptr<TensorProto>>(&attribute.value)) visit(**tensor);
    }
  }
}

Names names_read_by(const NodeProto& node) {
  Names names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    if (const GraphProto* inner = attribute.graph())
      names.insert(names.end(), inner->outer_names.begin(), inner->outer_names.end());
  }
  std::erase(names, "");
  return names;
}

void drop_unneeded(GraphProto& graph) {
  std::unordered_set<std::string_view> given;
  std::unordered_set<std::string_view> needed;
  for (const ValueInfoProto& input : graph.inputs) given.insert(input.name);
  for (const ValueInfoProto& output : graph.outputs) needed.insert(output.name);
  const auto must_be_made = [&](std::string_view name) { return needed.contains(name) && !given.contains(name); };

  std::vector<NodeProto> kept;
  for (NodeProto& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, must_be_made)) continue;
    for (const std::string_view name : names_read_by(node)) needed.insert(name);
    std::ranges::replace_if(node.outputs, [&](std::string_view name) { return given.contains(name); }, "");
    kept.push_back(std::move(node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  std::erase_if(graph.initializers, [&](const TensorProto& tensor) { return !must_be_made(tensor.name); });
  std::erase_if(graph.sparse_initializers,
                [&](const SparseTensorProto& tensor) { return !must_be_made(tensor.values.name); });
}

}  // namespace tercel::onnx
