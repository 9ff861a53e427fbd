#include "formats/read.h"

#include <cctype>

#include "base/function_ref.h"
#include "formats/file.h"
#include "formats/ir/import.h"
#include "formats/onnx/import.h"

namespace tercel {
namespace {

using namespace std::string_view_literals;

/// Something that people take for a model, known by the bytes at an offset.
struct Lookalike {
  size_t offset;
  std::string_view signature;
  std::string_view description;
};

constexpr Lookalike kLookalikes[] = {
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch checkpoint: unpack it, or export the model to ONNX"},
    {0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint: export the model to ONNX"},
    {0, "\x80\x04\x95", "a Python pickle, such as a PyTorch checkpoint: export the model to ONNX"},
    {0, "\x1f\x8b", "a gzip archive: unpack it"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model: export the model to ONNX"},
    {0, "GGUF", "a GGUF file: use an ONNX export of the model"},
    {4, "TFL3", "a TensorFlow Lite model: convert it to ONNX"},
    {4, "ORTM", "in ONNX Runtime's own format: use the .onnx file that it was made from"},
    {4, "\0\0\0\0{\""sv, "a safetensors file, which has weights but no graph: export the model to ONNX"},
};

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string_view after_blanks(std::string_view content) {
  return content.substr(std::min(content.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), content.size()));
}

/// An ONNX file starts with neither '<' nor the byte order mark of UTF-16.
bool is_xml(std::string_view content) {
  return after_blanks(content).starts_with('<') || content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF");
}

bool is_web_page(std::string_view content) {
  std::string start(after_blanks(content).substr(0, 16));
  for (char& letter : start) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return start.starts_with("<!doctype html") || start.starts_with("<html");
}

void refuse_lookalikes(std::string_view content) {
  require(!content.empty(), "the file is empty");
  require(!is_web_page(content), "this is an HTML page, not a model: download the file that the page links to");
  refuse_lfs_pointer(content);
  for (const auto& [offset, signature, description] : kLookalikes) {
    require(content.size() < offset || !content.substr(offset).starts_with(signature), "this is {}", description);
  }
}

SourceModel named(std::string name, FunctionRef<SourceModel()> read) {
  SourceModel model = with_context(read, "{}", name);
  model.name = std::move(name);
  return model;
}

}  // namespace

SourceModel read_model(const std::filesystem::path& path) {
  return named(path.string(), [&] {
    const Buffer file = File(path).read_all();
    const auto sibling = [&](const char* extension) {
      return std::filesystem::path(path).replace_extension(extension);
    };
    std::error_code unreadable;
    require(path.extension() != ".bin" || !exists(sibling(".xml"), unreadable),
            "these are only the weights: the model is {}", sibling(".xml").native());
    const std::string_view content = as_text({file.data(), file.size()});
    refuse_lookalikes(content);
    if (is_xml(content)) return ir::import_model(content, sibling(".bin"));
    require(path.extension() != ".xml", "this is not XML, so it is not OpenVINO IR");
    onnx::TensorReader tensors(file, onnx::ExternalData::beside(path));
    return onnx::import_model(content, tensors);
  });
}

SourceModel read_model(std::span<const std::byte> onnx, const std::filesystem::path& data_folder) {
  return named("model in memory", [&] {
    refuse_lookalikes(as_text(onnx));
    require(!is_xml(as_text(onnx)),
            "this is XML: give the path of an OpenVINO IR model, so that its weights are found");
    onnx::TensorReader tensors({}, onnx::ExternalData(data_folder));
    return onnx::import_model(as_text(onnx), tensors);
  });
}

}  // namespace tercel
