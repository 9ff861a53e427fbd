#include "quantize/segments.h"

namespace tercel::quantize {

std::vector<Segment> segments_of(const Document& document, std::span<const Product* const> products) {
  const GraphIndex index(document.graph());
  std::vector<Segment> segments(products.size());
  std::unordered_map<const NodeProto*, size_t> owners;
  std::unordered_map<std::string_view, size_t> last_readers;

  // Goes back from a tensor to those that a segment has made, which it adds to `inputs`. Returns the nodes between.
  const auto trace = [&](std::string_view end, size_t place, std::set<std::string_view>& inputs) {
    std::unordered_set<const NodeProto*> nodes;
    for (Names waiting{end}; !waiting.empty();) {
      const std::string_view name = waiting.back();
      waiting.pop_back();
      const NodeProto* node = index.writer(name);
      if (node == nullptr || index.is_constant(name)) continue;
      if (owners.contains(node) && index.is_tensor(name)) {
        inputs.insert(name);
        segments[owners.at(node)].outputs.push_back(name);
        last_readers[name] = place;
      } else if (nodes.insert(node).second) {
        std::ranges::copy(onnx::names_read_by(*node), std::back_inserter(waiting));
      }
    }
    return nodes;
  };
  for (size_t place = 0; place < products.size(); ++place) {
    for (const NodeProto* node : trace(products[place]->output(), place, segments[place].inputs))
      owners.try_emplace(node, place);
    trace(products[place]->activated, place, segments[place].activation_inputs);
  }
  for (const auto& [name, place] : last_readers) segments[place].spent.push_back(name);
  return segments;
}

}  // namespace tercel::quantize
