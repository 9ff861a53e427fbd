#include "formats/read.h"

#include "base/failure.h"
#include "base/function_ref.h"
#include "formats/file.h"
#include "formats/ir/import.h"
#include "formats/onnx/import.h"
#include "formats/saved.h"
#include "support/text.h"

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

std::string_view after_blanks(std::string_view content) {
  return content.substr(std::min(content.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), content.size()));
}

/// An ONNX file starts with neither '<' nor the byte order mark of UTF-16.
bool is_xml(std::string_view content) {
  return after_blanks(content).starts_with('<') || content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF");
}

bool is_web_page(std::string_view content) {
  const std::string start = lowercase(after_blanks(content).substr(0, 16));
  return start.starts_with("<!doctype html") || start.starts_with("<html");
}

void refuse_lookalikes(std::string_view content) {
  if (content.empty()) fail(ErrorCode::invalid_model, ErrorReason::empty_file, "the file is empty");
  require(!is_web_page(content), "this is an HTML page, not a model: download the file that the page links to");
  refuse_lfs_pointer(content);
  for (const auto& [offset, signature, description] : kLookalikes) {
    require(content.size() < offset || !content.substr(offset).starts_with(signature), "this is {}", description);
  }
}

constexpr const char* kInMemory = "model in memory";

Reading named(std::string name, FunctionRef<void(Reading&)> read) {
  Reading reading;
  with_context([&] { read(reading); }, "{}", name);
  reading.source.name = std::move(name);
  return reading;
}

void read_ir(Reading& reading, std::span<const std::byte> weights, const Operators& custom) {
  ir::Weights file(weights, reading.original.pieces);
  reading.source = ir::import_model(as_text(reading.original.model), file, custom);
}

/// The .bin file beside a model is held to its folder, as ONNX's external data is. One that the caller names is not.
void read_ir(Reading& reading, const std::filesystem::path& model, const std::filesystem::path& weights,
             const Operators& custom) {
  ir::Weights file(weights.empty() ? std::filesystem::path(model).replace_extension(".bin") : weights,
                   weights.empty() ? std::optional(ModelFolder::of(model)) : std::nullopt, reading.original.pieces);
  reading.source = ir::import_model(as_text(reading.original.model), file, custom);
}

void read_onnx(Reading& reading, ModelFolder folder, const Operators& custom) {
  onnx::TensorReader tensors(reading.original, onnx::ExternalData(std::move(folder)));
  reading.source = onnx::import_model(as_text(reading.original.model), tensors, custom);
}

void read_saved(Reading& reading, const Operators& custom) {
  Saved saved = parse_saved(reading.original.model);
  reading.original = std::move(saved.original);
  if (is_xml(as_text(reading.original.model))) {
    read_ir(reading, std::span<const std::byte>(), custom);
  } else {
    read_onnx(reading, ModelFolder(std::filesystem::path()), custom);
  }
  reading.source.file_info.format = FileFormat::saved;
  reading.source.metadata = std::move(saved.metadata);
  reading.edits = std::move(saved.edits);
}

/// Keeps the bytes, and returns their format.
FileFormat take(Buffer model, Reading& reading) {
  reading.original.model = std::move(model);
  const std::string_view content = as_text(reading.original.model);
  refuse_lookalikes(content);
  return guess_format(std::as_bytes(std::span(content)));
}

FileFormat take_file(const std::filesystem::path& path, Reading& reading) {
  Buffer file = File(path).read_all();
  // A saved network may have any name: OpenVINO's clients like .bin for an export.
  if (is_saved(as_text(file))) return take(std::move(file), reading);
  const std::filesystem::path xml = std::filesystem::path(path).replace_extension(".xml");
  std::error_code unreadable;
  require(path.extension() != ".bin" || !exists(xml, unreadable), "these are only the weights: the model is {}",
          xml.native());
  const FileFormat format = take(std::move(file), reading);
  require(format == FileFormat::ir || path.extension() != ".xml", "this is not XML, so it is not OpenVINO IR");
  return format;
}

}  // namespace

FileFormat guess_format(std::span<const std::byte> bytes) {
  const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return is_saved(content) ? FileFormat::saved : is_xml(content) ? FileFormat::ir : FileFormat::onnx;
}

Reading read_model(const std::filesystem::path& location, const std::filesystem::path& weights,
                   const Operators& custom) {
  const std::filesystem::path path = find_model(location);
  return named(path.string(), [&](Reading& reading) {
    switch (with_reason(ErrorReason::not_a_model, [&] { return take_file(path, reading); })) {
      case FileFormat::onnx: return read_onnx(reading, ModelFolder::of(path), custom);
      case FileFormat::ir: return read_ir(reading, path, weights, custom);
      case FileFormat::saved: return read_saved(reading, custom);
    }
  });
}

Reading read_model(std::span<const std::byte> bytes, const std::filesystem::path& data_folder,
                   const Operators& custom) {
  return named(kInMemory, [&](Reading& reading) {
    with_reason(ErrorReason::not_a_model, [&] {
      require(take(copy_of(bytes), reading) != FileFormat::ir,
              "this is XML: give the path of an OpenVINO IR model, so that its weights are found");
    });
    if (is_saved(as_text(reading.original.model))) return read_saved(reading, custom);
    read_onnx(reading, ModelFolder(data_folder), custom);
  });
}

Reading read_ir_model(std::span<const std::byte> xml, std::span<const std::byte> weights, const Operators& custom) {
  return named(kInMemory, [&](Reading& reading) {
    with_reason(ErrorReason::not_a_model, [&] {
      require(take(copy_of(xml), reading) == FileFormat::ir, "this is not XML, so it is not OpenVINO IR");
    });
    read_ir(reading, weights, custom);
  });
}

}  // namespace tercel
