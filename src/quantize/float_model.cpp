#include "quantize/float_model.h"

#include "formats/onnx/widen.h"

namespace tercel::quantize {
namespace {

bool is_quantized(const NodeProto& node) {
  const std::string_view op = node.op;
  return op.starts_with("QLinear") || op.ends_with("uantizeLinear") || op.starts_with("DynamicQuantize") ||
         op.starts_with("MatMulInteger") || op == "ConvInteger" || op == "QGemm" || op == "MatMulNBits";
}

void refuse_quantized(const onnx::GraphProto& graph) {
  if (const auto node = std::ranges::find_if(graph.nodes, is_quantized); node != graph.nodes.end()) {
    fail(ErrorCode::invalid_argument,
         "the model is quantised already, as node '{}' ({}) shows: give its float original", node->name, node->op);
  }
}

}  // namespace

Document read_float_model(const Network& network, const std::filesystem::path& path) {
  const FileFormat format = network.file_info().format;
  if (format != FileFormat::onnx) {
    fail(ErrorCode::unsupported,
         "this is {}, and only ONNX can be quantised: give the ONNX model that it was made from",
         format == FileFormat::ir ? "OpenVINO IR" : "a saved network");
  }
  Document document(path);
  onnx::GraphProto& graph = document.graph();
  onnx::for_each_graph(graph, [](const onnx::GraphProto& each) { refuse_quantized(each); });
  // Protobuf holds no more in one message.
  if (document.size_on_disk() >= std::uint64_t{1} << 31)
    fail(ErrorCode::unsupported, "a model of 2 GB or more cannot be quantised");

  onnx::drop_unneeded(graph);
  onnx::widen_halves(document);
  // Only custom operators need the types of inner tensors.
  if (std::ranges::all_of(graph.nodes, &std::string_view::empty, &NodeProto::domain)) graph.value_infos.clear();
  return document;
}

}  // namespace tercel::quantize
