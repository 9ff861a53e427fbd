#pragma once

// A model as its file describes it, in terms common to all formats: what a reader makes and lowering consumes.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/value.h"
#include "tercel/network.h"

namespace tercel {

/// What flows along an edge of a source graph: nothing, a tensor, or a sequence of them.
template <class T>
using Bundle = std::variant<std::monostate, T, std::vector<T>>;
using Traced = Bundle<Value>;  ///< While lowering.
using Datum = Bundle<Tensor>;  ///< While running.

/// A bundle's tensors: none, one or many.
template <class T>
std::span<const T> items(const Bundle<T>& bundle) {
  if (const T* one = std::get_if<T>(&bundle)) return {one, 1};
  if (const auto* many = std::get_if<std::vector<T>>(&bundle)) return *many;
  return {};
}

/// A bundle of the same form, with `change` applied to each tensor.
template <class T, class Change, class Changed = std::invoke_result_t<Change, const T&>>
Bundle<Changed> map_items(const Bundle<T>& bundle, const Change& change) {
  if (const T* one = std::get_if<T>(&bundle)) return change(*one);
  if (std::holds_alternative<std::monostate>(bundle)) return {};
  std::vector<Changed> changed;
  for (const T& item : items(bundle)) changed.push_back(change(item));
  return changed;
}

/// Numbers a source graph's edges from 0.
using EdgeId = int;
/// In place of an optional input or output that a node leaves out.
inline constexpr EdgeId kNoEdge = -1;

struct SourceGraph;
class NodeLowering;
struct Lowered;

using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               std::vector<std::string>, Value, std::shared_ptr<const SourceGraph>>;

struct SourceNode;

/// What a node gets when it runs by itself, between two stages.
struct HostCall {
  const SourceNode& node;
  std::span<const Datum> inputs;  ///< On the host, in the model's own types; not to be written to.
  /// Runs one of the node's subgraphs, with plans that are cached like the model's own.
  std::function<std::vector<Datum>(const SourceGraph&, std::vector<Datum>)> run;
  int threads = 1;           ///< The most that the node may use.
  GpuAccess* gpu = nullptr;  ///< For a node that `runs_on_gpu`, in a model on one. The inputs are then there instead.

  /// Throws if that input is absent or a sequence.
  const Tensor& tensor(size_t index) const;
  bool has_input(size_t index) const { return index < inputs.size() && inputs[index].index() != 0; }

  /// For an input with exactly one element; nothing if it is absent.
  std::optional<int64_t> optional_integer(size_t index) const;
  std::optional<float> optional_float(size_t index) const;
};

/// Throws unless the tensor has exactly one element. `what` is its name in the message.
int64_t only_integer(const Tensor& tensor, std::string_view what);

inline bool is_true(const Tensor& condition) { return only_integer(condition, "the condition") != 0; }

/// The meaning of one of a format's operators. It has either function, or both.
struct SourceOperator {
  /// Expresses a node in core operators.
  std::function<Lowered(NodeLowering&)> lower;

  /// Runs a node whose shapes or control flow depend on data. With `lower` too, this serves when that needs the
  /// elements of something that is not a constant.
  std::function<std::vector<Datum>(const HostCall&)> execute;

  /// For a node that has to `execute`: its results' types, where those follow from its inputs' types.
  std::function<std::vector<TensorType>(NodeLowering&)> outline;

  /// Whether `execute` can take tensors that lie on a GPU.
  bool runs_on_gpu = false;
};

struct SourceNode {
  std::string name;  ///< Never empty.
  std::string op;    ///< The format's name for the operator.
  int version = 0;   ///< The operator set that the node is read under.
  const SourceOperator* meaning = nullptr;
  std::vector<EdgeId> inputs;
  std::vector<EdgeId> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
  std::shared_ptr<const SourceOperator> own_meaning;  ///< Keeps a custom operator's `meaning`, and its kernel, alive.

  bool has(std::string_view attribute) const { return attributes.contains(attribute); }

  /// Throws if the attribute is missing or not a `T`.
  template <class T>
  const T& get(std::string_view attribute) const {
    const auto found = attributes.find(attribute);
    require_well_formed(found != attributes.end(), "attribute '{}' is missing", attribute);
    const T* value = std::get_if<T>(&found->second);
    require_well_formed(value != nullptr, "attribute '{}' has the wrong type", attribute);
    return *value;
  }

  template <class T>
  T get(std::string_view attribute, std::type_identity_t<T> otherwise) const {
    if (has(attribute)) otherwise = get<T>(attribute);
    return otherwise;
  }
};

/// A subgraph is closed: outer values that it reads are further inputs, of it and of its node, or constants of its own.
struct SourceGraph {
  std::vector<EdgeId> inputs;
  std::vector<EdgeId> outputs;
  std::vector<SourceNode> nodes;  ///< Each edge has one writer, which comes before its readers.

  /// For every edge, its value if that depends on weights alone. For an input, this is its default.
  std::vector<Traced> constants;

  /// For every edge, the index of the last node that reads it: `nodes.size()` for an output, -1 if nothing does.
  /// `finish` fills it in.
  std::vector<int> last_reader;

  EdgeId add_edge() {
    constants.emplace_back();
    return static_cast<EdgeId>(constants.size()) - 1;
  }
};

/// A reader's last step for each graph: folds what depends on weights alone, and drops what no output needs.
/// In a graph that `may_not_run`, a node that makes no sense is only an error once it is reached.
void finish(SourceGraph& graph, bool may_not_run = false);

struct SourceModel {
  std::string name;  ///< For messages: the file's path.
  SourceGraph graph;

  /// As declared, one for each of the graph's inputs. Those that have a default come last.
  std::vector<Port> inputs;
  /// As declared, which is only a hint.
  std::vector<Port> outputs;
  std::map<std::string, std::string> metadata;

  std::string graph_name;
  FileInfo file_info;
  /// Every name that the file has for an edge, even for one that was dropped.
  std::vector<std::pair<std::string, EdgeId>> tensor_names;
};

}  // namespace tercel
