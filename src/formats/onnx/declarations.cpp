#include "formats/onnx/declarations.h"

#include <algorithm>

#include "formats/onnx/operators.h"

namespace tercel::onnx {
namespace {

std::vector<std::string> symbols_of(const ValueInfoProto& info) {
  if (std::ranges::all_of(info.symbols, &std::string_view::empty)) return {};
  return {info.symbols.begin(), info.symbols.end()};
}

DeclaredTensor to_declared(const ValueInfoProto& info) {
  const std::optional<DType> dtype = find_dtype(info.data_type);
  if (!info.dims || info.dims->size() > Shape::kMaxRank) return {dtype};
  return {dtype, to_dims(*info.dims), symbols_of(info)};
}

}  // namespace

Port to_port(const ValueInfoProto& info, std::string_view role) {
  const auto convert = [&] {
    if (!info.is_tensor) fail(ErrorCode::unsupported, "it is a sequence, a map or an optional, not a tensor");
    Port port{.name = std::string(info.name)};
    if (info.data_type != 0 || role == "input") port.dtype = to_dtype(info.data_type);
    if (info.dims) port.shape = to_dims(*info.dims);
    port.symbols = symbols_of(info);
    return port;
  };
  return with_context(convert, "{} '{}'", role, info.name);
}

Declarations::Declarations(const GraphProto& graph) {
  const auto add = [&](const std::vector<ValueInfoProto>& infos) {
    for (const ValueInfoProto& info : infos) by_name_.try_emplace(info.name, info);
  };
  add(graph.inputs);
  add(graph.outputs);
  add(inner_values_of(graph));
  by_name_.erase("");
}

void Declarations::add_to(NodeInfo& node, GraphSize& size) const {
  for (const std::vector<std::string>* names : {&node.inputs, &node.outputs}) {
    for (const std::string& name : *names) {
      const auto found = by_name_.find(name);
      if (found == by_name_.end()) continue;
      const DeclaredTensor& declared = node.declared[name] = to_declared(found->second);
      // Each node that reads a tensor has a copy.
      size.add(sizeof declared);
      for (const std::string& symbol : declared.symbols) size.add(sizeof(std::string) + symbol.size());
    }
  }
}

}  // namespace tercel::onnx
