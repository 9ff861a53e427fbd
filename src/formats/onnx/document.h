#pragma once

#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>
#include <string>
#include <unordered_map>

#include "base/function_ref.h"
#include "formats/onnx/proto.h"

namespace tercel::onnx {

/// By the tensor's name.
using Shapes = std::unordered_map<std::string_view, Shape>;

/// An ONNX model that can be changed and written again. It owns what its messages are views of, and copies share that,
/// so they are cheap.
class Document {
 public:
  /// Takes in the weights that are in other files. Inputs that have an initializer become constants.
  explicit Document(const std::filesystem::path& path);
  Document(const Document& other);
  Document& operator=(const Document&) = delete;
  Document(Document&&) = default;
  Document& operator=(Document&&) = default;
  ~Document() = default;

  ModelProto& model() { return model_; }
  const ModelProto& model() const { return model_; }
  GraphProto& graph() { return model_.graph; }
  const GraphProto& graph() const { return model_.graph; }

  /// The bytes that were read.
  std::uint64_t size_on_disk() const { return size_on_disk_; }

  /// The other files that it was read from.
  const std::set<std::filesystem::path>& data_files() const { return data_files_; }

  /// A view that lasts as long as the document.
  std::string_view keep(std::string text) { return storage_->texts.emplace_back(std::move(text)); }

  /// A name that no tensor has.
  std::string_view new_name() { return keep(prefix_ + std::to_string(names_made_++)); }

  /// A tensor that lasts as long as the document.
  TensorProto keep(const Tensor& tensor, std::string_view name);

  /// Returns the name of a new initializer of `graph`, which is this document's or one of its subgraphs.
  std::string_view add_constant(const Tensor& tensor, GraphProto& graph);

 private:
  struct Storage {
    std::shared_ptr<const Storage> inherited;
    std::deque<std::string> texts;
    std::vector<Buffer> buffers;
  };

  void take_in_external_data(const std::filesystem::path& path);
  void choose_prefix();

  std::shared_ptr<Storage> storage_ = std::make_shared<Storage>();
  ModelProto model_;
  std::uint64_t size_on_disk_ = 0;
  std::set<std::filesystem::path> data_files_;
  std::string prefix_ = "q";
  int64_t names_made_ = 0;
};

/// Visits a graph, and then those inside it.
void for_each_graph(GraphProto& graph, FunctionRef<void(GraphProto&)> visit);

/// Visits the tensors of one graph, with those of its nodes' attributes.
void for_each_tensor(GraphProto& graph, FunctionRef<void(TensorProto&)> visit);

/// What a node reads, with what its subgraphs do. Absent inputs are left out.
Names names_read_by(const NodeProto& node);

/// Drops the nodes and initializers that no output needs, and those that would make one of the graph's inputs.
void drop_unneeded(GraphProto& graph);

/// Null if the node has no such attribute, or if it is no `T`.
template <class T>
const T* find_attribute(const NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &AttributeProto::name);
  return found == node.attributes.end() ? nullptr : std::get_if<T>(&found->value);
}

template <class T>
T attribute_or(const NodeProto& node, std::string_view name, const std::type_identity_t<T>& otherwise) {
  const T* value = find_attribute<T>(node, name);
  return value != nullptr ? *value : otherwise;
}

}  // namespace tercel::onnx
