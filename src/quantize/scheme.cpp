#include "quantize/scheme.h"

#include "base/elements.h"
#include "quantize/moves.h"

namespace tercel::quantize {
namespace {

using Member = CodeGroup::Member;

/// Null if the product keeps its own.
const RoundedWeights* weights_chosen(std::span<const GroupScheme> schemes, size_t group, size_t product,
                                     const Choice& choice) {
  if (choice.integer[group]) return &schemes[group].weights[product];
  const std::optional<RoundedWeights>& stored = schemes[group].stored_weights[product];
  return choice.stores_codes && stored ? &*stored : nullptr;
}

/// A scale and a zero point, as the names of constants.
struct Parameters {
  std::string_view scale;
  std::string_view zero;
};

class QdqWriter {
 public:
  QdqWriter(const Document& original, std::span<const GroupScheme> schemes, const Choice& choice, const Shifts& shifts)
      : original_(original), document_(original), shifts_(shifts) {
    for (size_t index = 0; index < schemes.size(); ++index) {
      const GroupScheme& scheme = schemes[index];
      const CodeGroup& group = *scheme.group;
      for (size_t place = 0; place < group.products.size(); ++place) {
        if (const RoundedWeights* weights = weights_chosen(schemes, index, place, choice))
          products_[group.products[place]->node] = {group.products[place], weights, choice.integer[index]};
      }
      if (!choice.integer[index]) continue;
      for (const Member& member : group.members) coded_[member.name] = {&scheme, &member};
      moves_.insert(group.moves.begin(), group.moves.end());
    }
  }

  Document write() && {
    document_.graph().nodes.clear();
    for (const onnx::ValueInfoProto& input : original_.graph().inputs) {
      inputs_.insert(input.name);
      quantize(input.name);
    }
    for (const NodeProto& node : original_.graph().nodes) {
      add(node);
      for (const std::string_view name : node.outputs) quantize(name);
    }
    onnx::drop_unneeded(document_.graph());
    return std::move(document_);
  }

 private:
  struct Coded {
    const GroupScheme* scheme;
    const Member* member;
    std::string_view codes;
  };

  struct Rounded {
    const Product* product;
    const RoundedWeights* weights;
    bool is_integer;
  };

  std::string_view constant(const Tensor& tensor) { return document_.add_constant(tensor, document_.graph()); }

  std::string_view apply(std::string_view op, Names inputs, std::optional<int> axis = {}) {
    NodeProto node{.op = op, .inputs = std::move(inputs), .outputs = {document_.new_name()}};
    if (axis) node.attributes.push_back({.name = "axis", .value = int64_t{*axis}});
    return document_.graph().nodes.emplace_back(std::move(node)).outputs[0];
  }

  /// QuantizeLinear or DequantizeLinear. ONNX Runtime fails on scales for each channel of an activation.
  std::string_view convert(std::string_view op, std::string_view x, const GroupScheme& scheme) {
    Parameters& with = parameters_[&scheme];
    if (with.scale.empty())
      with = {constant(to_tensor<float>({scheme.steps.unit}, {})),
              constant(to_tensor<std::uint8_t>({scheme.steps.zero}, {}))};
    return apply(op, {x, with.scale, with.zero});
  }

  /// Enlarges the channels of `x` as the tensor's are, or undoes that.
  std::string_view scaled(std::string_view x, const Coded& tensor, bool enlarges) {
    std::vector<float> factors = tensor.scheme->steps.factors_for(*tensor.member);
    if (factors == std::vector(factors.size(), 1.0F)) return x;
    for (float& factor : factors) factor = enlarges ? 1 / factor : factor;
    const Shape shape = with_dim(filled(1 + tensor.member->axes_after, 1), 0, std::ssize(factors));
    return apply("Mul", {x, constant(to_tensor(factors, shape))});
  }

  void quantize(std::string_view name) {
    const auto found = coded_.find(name);
    if (found == coded_.end()) return;
    Coded& tensor = found->second;
    tensor.codes =
        convert("QuantizeLinear", tensor.member->is_source ? scaled(name, tensor, true) : name, *tensor.scheme);
  }

  /// Each reader gets a node of its own, as engines expect. The channels are still enlarged.
  std::string_view dequantize(const Coded& tensor) { return convert("DequantizeLinear", tensor.codes, *tensor.scheme); }

  /// Whether the node reads a source's codes, so that its floats need not be stored.
  bool prefers_codes(const NodeProto& node, const Member& source) const {
    const bool is_image = source.axis == 1 && source.axes_after > 0 && !inputs_.contains(source.name);
    return is_image &&
           is_one_of(node, {"Add", "AveragePool", "GlobalAveragePool", "Mul", "ReduceMean", "Resize", "Shape"});
  }

  void add(const NodeProto& original) {
    NodeProto node = original;
    const auto product = products_.find(&original);
    const bool is_integer = product != products_.end() && product->second.is_integer;
    for (std::string_view& name : node.inputs) {
      const auto found = coded_.find(name);
      if (found == coded_.end()) continue;
      const Coded& tensor = found->second;
      if (is_integer || moves_.contains(&original) || tensor.member->channels.empty()) {
        name = dequantize(tensor);
      } else if (!tensor.member->is_source || prefers_codes(node, *tensor.member)) {
        name = scaled(dequantize(tensor), tensor, false);
      }
    }
    product != products_.end() ? add_product(std::move(node), product->second)
                               : document_.graph().nodes.push_back(std::move(node));
  }

  std::string_view weights_of(const Product& product, const RoundedWeights& weights) {
    const Names inputs{constant(product.as_stored(weights.codes)), constant(to_tensor(weights.scales)),
                       shared_zeros(product.outputs())};
    return apply("DequantizeLinear", inputs, product.stored_axis);
  }

  std::string_view shared_zeros(int64_t count) {
    std::string_view& name = zeros_[count];
    if (name.empty()) name = constant(to_tensor(std::vector<std::int8_t>(count)));
    return name;
  }

  void add_product(NodeProto node, const Rounded& rounded) {
    const Product& product = *rounded.product;
    std::vector<float> bias = product.bias;
    if (const auto shift = shifts_.find(&product); shift != shifts_.end())
      std::ranges::transform(bias, shift->second, bias.begin(), std::plus());
    node.inputs = {node.inputs[0], weights_of(product, *rounded.weights), constant(to_tensor(bias))};
    if (node.op != "MatMul") return document_.graph().nodes.push_back(std::move(node));

    NodeProto sum{.op = "Add", .inputs = {document_.new_name(), node.inputs[2]}, .outputs = node.outputs};
    node.inputs.pop_back();
    node.outputs = {sum.inputs[0]};
    document_.graph().nodes.insert(document_.graph().nodes.end(), {node, sum});
  }

  const Document& original_;
  Document document_;
  const Shifts& shifts_;
  std::unordered_set<std::string_view> inputs_;
  std::unordered_map<std::string_view, Coded> coded_;
  std::unordered_map<const NodeProto*, Rounded> products_;
  std::unordered_set<const NodeProto*> moves_;
  std::map<const GroupScheme*, Parameters> parameters_;
  std::map<int64_t, std::string_view> zeros_;
};

}  // namespace

Document with_codes(const Document& original, std::span<const GroupScheme> schemes, const Choice& choice,
                    const Shifts& shifts) {
  return QdqWriter(original, schemes, choice, shifts).write();
}

std::vector<const Product*> changed_products(std::span<const GroupScheme> schemes, const Choice& choice) {
  std::vector<const Product*> products;
  for (size_t index = 0; index < schemes.size(); ++index) {
    for (size_t place = 0; place < schemes[index].weights.size(); ++place) {
      if (weights_chosen(schemes, index, place, choice) != nullptr)
        products.push_back(schemes[index].group->products[place]);
    }
  }
  std::ranges::sort(products, {}, &Product::node);
  return products;
}

}  // namespace tercel::quantize
