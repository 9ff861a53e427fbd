#include <algorithm>
#include <cstring>

#include "mutators.h"
#include "targets.h"

namespace tercel::fuzz {
namespace {

constexpr size_t kAlignment = 64;
constexpr int kModelSize = 1;

size_t aligned(size_t size) { return size + -size % kAlignment; }

std::string padded(std::string bytes) {
  bytes.resize(aligned(bytes.size()));
  return bytes;
}

}  // namespace

// Half of the changes are to the manifest, and half to the model that it speaks of.
std::string mutate_saved(std::string_view file, Choices& choices) {
  std::uint64_t manifest_size = 0;
  if (file.size() < kManifestOffset) return std::string(file);
  std::memcpy(&manifest_size, &file[kManifestSizeOffset], sizeof manifest_size);
  std::string manifest(file.substr(kManifestOffset, manifest_size));
  std::string rest(file.substr(std::min(aligned(kManifestOffset + manifest.size()), file.size())));

  std::optional<Field> parsed = parse_message(manifest, Kind::manifest);
  if (Field* model_size = parsed ? parsed->find(kModelSize) : nullptr; model_size != nullptr && choices.one_in(2)) {
    std::string model = rest.substr(0, model_size->integer);
    rest.erase(0, aligned(model.size()));
    model = model.starts_with('<') ? mutate_ir(model, choices) : mutate_onnx(model, choices);
    if (model.starts_with('<')) model.resize(std::min(model.find(kEndOfXml), model.size()));
    model_size->integer = std::ssize(model);
    rest.insert(0, padded(model));
    manifest = serialize(*parsed);
  } else {
    manifest = mutate_message(manifest, Kind::manifest, choices);
  }

  std::string header(file.substr(0, kManifestOffset));
  manifest_size = manifest.size();
  std::memcpy(&header[kManifestSizeOffset], &manifest_size, sizeof manifest_size);
  return padded(header + manifest) + rest;
}

}  // namespace tercel::fuzz
