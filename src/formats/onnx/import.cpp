#include "formats/onnx/import.h"

#include <deque>
#include <unordered_set>

#include "formats/custom/custom.h"
#include "formats/limits.h"
#include "formats/onnx/declarations.h"
#include "formats/onnx/library.h"
#include "formats/onnx/narrow_types.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/subgraph.h"
#include "graph/build.h"

namespace tercel::onnx {
namespace {

/// A source graph in the making.
struct Draft {
  Draft* outer = nullptr;
  SourceGraph graph;
  std::map<EdgeId, EdgeId> captured;       ///< From the edges of `outer` that are read here to their stand-ins.
  std::unordered_set<EdgeId> overridable;  ///< Inputs with a default, which are not constants.
};

/// Where a named value is.
struct Place {
  const Draft* draft = nullptr;
  EdgeId edge = kNoEdge;
  int64_t narrow_type = 0;  ///< What the value was widened from, if it was.
};

struct Call;

/// The names of one graph, or of one call of a function.
struct Scope {
  const Scope* outer = nullptr;
  const Call* call = nullptr;  ///< The innermost function that this is part of.
  std::unordered_map<std::string_view, Place> places;

  Place find(std::string_view name, ErrorReason if_absent = ErrorReason::undefined_input) const {
    if (name.empty()) return {};
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->places.find(name); found != scope->places.end()) return found->second;
    }
    fail(ErrorCode::invalid_model, if_absent, "'{}' is read, but nothing defines it", name);
  }
};

/// An attribute, with the scope that it was written in, which a subgraph's names refer to.
struct Argument {
  const AttributeProto* attribute;
  const Scope* scope;
};
using Arguments = std::map<std::string_view, Argument>;

struct Call {
  const FunctionProto* function;
  std::string name;
  Arguments arguments;
};

/// A node's attributes, with references to its function's resolved. One that refers to nothing is left out.
Arguments arguments_of(const NodeProto& node, const Scope& scope) {
  Arguments arguments;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      arguments[attribute.name] = {&attribute, &scope};
    } else if (scope.call && scope.call->arguments.contains(attribute.reference)) {
      arguments[attribute.name] = scope.call->arguments.at(attribute.reference);
    }
  }
  return arguments;
}

/// The edge of `draft` that has the value at `place`, which may be in any graph around it.
EdgeId reach(Draft& draft, const Place& place) {
  if (place.edge == kNoEdge || place.draft == &draft) return place.edge;
  const EdgeId outer = reach(*draft.outer, place);
  const Traced& constant = draft.outer->graph.constants[outer];
  if (constant.index() != 0 && !draft.outer->overridable.contains(outer)) {
    const EdgeId edge = draft.graph.add_edge();
    draft.graph.constants[edge] = constant;
    return edge;
  }
  const auto [entry, is_new] = draft.captured.try_emplace(outer);
  if (is_new) entry->second = draft.graph.add_edge();
  return entry->second;
}

EdgeId define(std::string_view name, Draft& draft, Scope& scope, int64_t narrow_type = 0) {
  const EdgeId edge = draft.graph.add_edge();
  scope.places[name] = {&draft, edge, narrow_type};
  return edge;
}

int64_t narrow_type_of(const TensorProto& tensor) { return find_narrow_type(tensor.data_type) ? tensor.data_type : 0; }

/// The narrow type that a node's results have, or 0. Throws if the node would compute in one.
int64_t narrow_result(const NodeProto& node, const Arguments& arguments, const Scope& scope, const SourceNode& source) {
  int64_t type = 0;
  for (const std::string_view name : node.inputs) type = std::max(type, scope.find(name).narrow_type);
  for (const auto& [name, argument] : arguments) {
    const auto* tensor = std::get_if<std::shared_ptr<TensorProto>>(&argument.attribute->value);
    if (tensor) type = std::max(type, narrow_type_of(**tensor));
  }
  if (type == 0) return 0;
  const NarrowUse use = source.meaning ? narrow_use(node.domain, node.op) : NarrowUse::computes;
  if (use == NarrowUse::computes) with_context([&] { refuse_narrow(type); }, "node '{}' ({})", source.name, node.op);
  return use == NarrowUse::moves ? type : 0;
}

struct Subgraph {
  std::string_view attribute;
  Draft draft;
};

/// Gives the node its subgraphs, and makes all that any of them captures an input of each, and of the node.
void attach(std::deque<Subgraph>& subgraphs, SourceNode& node, GraphSize& size) {
  std::map<EdgeId, EdgeId> all;
  for (const Subgraph& subgraph : subgraphs) all.insert(subgraph.draft.captured.begin(), subgraph.draft.captured.end());
  size.add(all.size() * subgraphs.size() * sizeof(Traced));
  for (const auto& capture : all) node.inputs.push_back(capture.first);
  node.attributes[std::string(kCapturesAttribute)] = static_cast<int64_t>(all.size());
  for (auto& [attribute, draft] : subgraphs) {
    for (const auto& capture : all) {
      const auto own = draft.captured.find(capture.first);
      draft.graph.inputs.push_back(own != draft.captured.end() ? own->second : draft.graph.add_edge());
    }
    finish(draft.graph, /*may_not_run=*/true);
    node.attributes[std::string(attribute)] = std::make_shared<const SourceGraph>(std::move(draft.graph));
  }
}

/// What stacking none of a subgraph's outputs gives, as far as its declaration tells.
Value empty_stack(const ValueInfoProto& output) {
  Shape shape{0};
  if (output.dims) {
    for (const int64_t dim : *output.dims) shape.push_back(std::max<int64_t>(dim, 0));
  }
  return literal(Tensor(output.data_type != 0 ? to_dtype(output.data_type) : DType::f32, shape));
}

class Importer {
 public:
  Importer(const ModelProto& model, TensorReader& tensors, const Operators& added)
      : model_(model), library_(model, added), tensors_(tensors) {}

  SourceModel import() {
    const GraphProto& graph = model_.graph;
    require(!graph.outputs.empty(), "the model has no outputs");
    SourceModel result;
    for (const auto& [key, text] : model_.metadata) result.metadata[std::string(key)] = text;
    for (const ValueInfoProto& output : graph.outputs) result.outputs.push_back(to_port(output, "output"));

    Draft draft;
    Scope scope;
    add_initializers(graph, draft, scope);
    std::vector<const ValueInfoProto*> with_default;
    for (const ValueInfoProto& input : graph.inputs) {
      if (!scope.places.contains(input.name)) {
        result.inputs.push_back(to_port(input, "input"));
        draft.graph.inputs.push_back(define(input.name, draft, scope));
      } else if (model_.ir_version >= 4) {  // Before that, every weight had to be listed as an input.
        with_default.push_back(&input);
      }
    }
    for (const ValueInfoProto* input : with_default) {
      result.inputs.push_back(to_port(*input, "input"));
      draft.graph.inputs.push_back(scope.places.at(input->name).edge);  // To `find`, no name means no value.
      draft.overridable.insert(draft.graph.inputs.back());
    }
    add_body(graph, draft, scope, 0);
    finish(draft.graph);
    result.graph = std::move(draft.graph);
    result.graph_name = graph.name;
    result.file_info = {.format = FileFormat::onnx,
                        .producer = std::string(model_.producer),
                        .domain = std::string(model_.domain),
                        .version = model_.version,
                        .description = std::string(model_.description),
                        .graph_description = std::string(graph.description)};
    result.tensor_names.reserve(scope.places.size());
    for (const auto& [name, place] : scope.places) {
      if (place.edge != kNoEdge) result.tensor_names.emplace_back(name, place.edge);
    }
    return result;
  }

 private:
  void add_initializers(const GraphProto& graph, Draft& draft, Scope& scope) {
    const auto add = [&](std::string_view name, const Value& value, int64_t narrow_type = 0) {
      const EdgeId edge = define(name, draft, scope, narrow_type);
      draft.graph.constants[edge] = value;
    };
    for (const TensorProto& tensor : graph.initializers)
      add(tensor.name, tensors_.read(tensor), narrow_type_of(tensor));
    for (const SparseTensorProto& tensor : graph.sparse_initializers) add(tensor.values.name, tensors_.read(tensor));
  }

  void add_body(const GraphProto& graph, Draft& draft, Scope& scope, int depth) {
    add_nodes(graph, draft, scope, depth);
    for (const ValueInfoProto& output : graph.outputs) {
      const Place place = scope.find(output.name, ErrorReason::other);
      if (place.narrow_type != 0) with_context([&] { refuse_narrow(place.narrow_type); }, "output '{}'", output.name);
      const EdgeId edge = reach(draft, place);
      require(edge != kNoEdge, "the output '{}' has no value", output.name);
      draft.graph.outputs.push_back(edge);
    }
  }

  void add_nodes(const GraphProto& graph, Draft& draft, Scope& scope, int depth) {
    if (depth > kMaxNesting) {
      fail(ErrorCode::unsupported, "functions and subgraphs nest more than {} deep, or a function calls itself",
           kMaxNesting);
    }
    size_.add(sizeof(Place) * (graph.inputs.size() + graph.outputs.size() + graph.initializers.size()));
    for (const NodeProto& node : graph.nodes) {
      size_.add_nodes(1);
      std::string name = scope.call ? fmt::format("{}/{}", scope.call->name, node.name) : std::string(node.name);
      size_.add(name.size() + sizeof(Place) * (node.inputs.size() + node.outputs.size() + node.attributes.size()));
      const FunctionProto* function = scope.call ? scope.call->function : nullptr;
      const Operators::Entry* added = library_.find_custom(node, function);
      if (const SourceOperator* meaning = added ? nullptr : Library::find_operator(node); meaning || added) {
        const int version = library_.version(node, function);
        add_operator(node, {std::move(name), std::string(node.op), version, meaning}, draft, scope, depth);
        if (added) attach_custom(*added, node, scope, draft.graph.nodes.back());
      } else {
        add_call(node, {library_.find_function(node), std::move(name), arguments_of(node, scope)}, draft, scope, depth);
      }
    }
  }

  void add_operator(const NodeProto& proto, SourceNode node, Draft& draft, Scope& scope, int depth) {
    for (const std::string_view name : proto.inputs) node.inputs.push_back(reach(draft, scope.find(name)));
    std::deque<Subgraph> subgraphs;
    const Arguments arguments = arguments_of(proto, scope);
    const int64_t narrow_type = narrow_result(proto, arguments, scope, node);
    for (const auto& [name, argument] : arguments) {
      size_.add(name.size());
      if (const GraphProto* graph = argument.attribute->graph()) {
        add_subgraph(*graph, subgraphs.emplace_back(name, Draft{.outer = &draft}).draft, *argument.scope, depth + 1);
        for (size_t index = 0; name == "body" && index < graph->outputs.size(); ++index) {
          size_.add(sizeof(Op));
          node.attributes[empty_stack_attribute(index)] = empty_stack(graph->outputs[index]);
        }
      } else if (std::optional<Attribute> value = to_attribute(*argument.attribute)) {
        node.attributes.emplace(name, *std::move(value));
      }
    }
    if (!subgraphs.empty()) attach(subgraphs, node, size_);
    for (const std::string_view name : proto.outputs) {
      node.outputs.push_back(name.empty() ? kNoEdge : define(name, draft, scope, narrow_type));
    }
    // `finish` would fold a Constant too, but by then subgraphs would have captured it as an input.
    const auto tensor = node.attributes.find("value");
    if (node.meaning && proto.op == "Constant" && proto.domain.empty() && tensor != node.attributes.end() &&
        std::holds_alternative<Value>(tensor->second) && node.outputs.size() == 1 && node.outputs[0] != kNoEdge) {
      draft.graph.constants[node.outputs[0]] = std::get<Value>(tensor->second);
    } else {
      draft.graph.nodes.push_back(std::move(node));
    }
  }

  void attach_custom(const Operators::Entry& entry, const NodeProto& proto, const Scope& scope, SourceNode& node) {
    if (!declarations_) declarations_.emplace(model_.graph);
    const auto make = [&] {
      NodeInfo info{.name = node.name,
                    .version = node.version,
                    .inputs = {proto.inputs.begin(), proto.inputs.end()},
                    .outputs = {proto.outputs.begin(), proto.outputs.end()},
                    .attributes = custom::public_attributes(node)};
      for (size_t index = 0; index < info.inputs.size(); ++index) {
        if (node.inputs[index] == kNoEdge) info.inputs[index].clear();  // A function's caller may have left it out.
      }
      if (scope.call == nullptr) declarations_->add_to(info, size_);  // A function's names are its own.
      custom::attach_kernel(entry, std::move(info), node);
    };
    with_context(make, "node '{}' ({})", node.name, node.op);
  }

  void add_subgraph(const GraphProto& graph, Draft& draft, const Scope& outer, int depth) {
    Scope scope{.outer = &outer, .call = outer.call};
    add_initializers(graph, draft, scope);
    for (const ValueInfoProto& input : graph.inputs) {
      if (model_.ir_version < 4 && scope.places.contains(input.name)) continue;
      draft.graph.inputs.push_back(define(input.name, draft, scope));
    }
    add_body(graph, draft, scope, depth);
  }

  void add_call(const NodeProto& node, Call call, Draft& draft, Scope& scope, int depth) {
    const GraphProto& body = call.function->body;
    require(node.inputs.size() <= body.inputs.size() && node.outputs.size() <= body.outputs.size(),
            "node '{}' has more inputs or outputs than the function {}", call.name, node.op);
    Scope inner{.call = &call};
    size_.add(sizeof(Argument) * call.function->defaults.size());
    for (const AttributeProto& attribute : call.function->defaults) {
      call.arguments.try_emplace(attribute.name, &attribute, &inner);
    }
    for (size_t index = 0; index < body.inputs.size(); ++index) {
      inner.places[body.inputs[index].name] = index < node.inputs.size() ? scope.find(node.inputs[index]) : Place{};
    }
    add_nodes(body, draft, inner, depth + 1);
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (!node.outputs[index].empty())
        scope.places[node.outputs[index]] = inner.find(body.outputs[index].name, ErrorReason::other);
    }
  }

  /// Empty for the kinds of attribute that no operator reads.
  std::optional<Attribute> to_attribute(const AttributeProto& attribute) {
    const auto convert = [&]<class T>(const T& value) -> std::optional<Attribute> {
      if constexpr (std::is_arithmetic_v<T>) {
        return value;
      } else if constexpr (std::is_same_v<T, std::string_view>) {
        size_.add(value.size());
        return std::string(value);
      } else if constexpr (std::is_same_v<T, Names>) {
        for (const std::string_view text : value) size_.add(sizeof(std::string) + text.size());
        return std::vector<std::string>(value.begin(), value.end());
      } else if constexpr (requires { value.size(); }) {
        size_.add(value.size() * sizeof(value[0]));
        return value;
      } else if constexpr (requires { tensors_.read(*value); }) {
        return tensors_.read(*value);
      } else {
        return std::nullopt;
      }
    };
    return std::visit(convert, attribute.value);
  }

  const ModelProto& model_;
  const Library library_;
  TensorReader& tensors_;
  std::optional<Declarations> declarations_;  ///< Made for the first custom node.
  /// Functions that each call the next twice would turn a tiny file into a graph that fits in no memory.
  GraphSize size_;
};

}  // namespace

SourceModel import_model(std::string_view bytes, TensorReader& tensors, const Operators& added) {
  const ModelProto model = parse_model(bytes);
  return Importer(model, tensors, added).import();
}

}  // namespace tercel::onnx
