#include "formats/saved.h"

#include <bit>
#include <protozero/pbf_writer.hpp>

#include "base/dtype.h"
#include "base/failure.h"
#include "formats/checksum.h"
#include "formats/fields.h"
#include "formats/file.h"
#include "formats/limits.h"
#include "support/atomic_file.h"

namespace tercel {
namespace {

using protozero::pbf_writer;

constexpr std::string_view kSignature = "\x89TERCEL\n";
constexpr std::uint32_t kVersion = 1;
constexpr std::uint64_t kAlignment = 64;
/// Each is replayed on the whole graph.
constexpr size_t kMaxEdits = 1000;

/// It follows the signature.
struct Header {
  std::uint32_t version = kVersion;
  std::uint32_t checksum = 0;  ///< Of all that follows it.
  std::uint64_t manifest_size = 0;
};
static_assert(sizeof(Header) == 16 && std::endian::native == std::endian::little);
constexpr size_t kManifestStart = kSignature.size() + sizeof(Header);

// The manifest's field numbers.
enum ManifestField { kModelSize = 1, kPiece, kEdit, kMetadata };
enum PieceField { kFile = 1, kOffset, kSize };
enum EditField { kKind = 1, kPort };
enum PortField { kName = 1, kShape, kType, kOrder, kSubtract, kDivide, kWraps };
enum EntryField { kKey = 1, kText };

std::uint64_t padding_after(std::uint64_t size) { return -size % kAlignment; }

void require_few(const std::vector<Edit>& edits) {
  if (edits.size() > kMaxEdits) fail(ErrorCode::unsupported, "a saved network holds at most {} changes", kMaxEdits);
}

void write_port(const PortEdit& port, pbf_writer message) {
  const Conversion& conversion = port.conversion;
  message.add_string(kName, port.name);
  message.add_packed_int64(kShape, port.shape.begin(), port.shape.end());
  if (conversion.dtype) message.add_string(kType, std::string(to_string(*conversion.dtype)));
  message.add_packed_int64(kOrder, conversion.order.begin(), conversion.order.end());
  if (conversion.subtract != 0) message.add_double(kSubtract, conversion.subtract);
  if (conversion.divide != 1) message.add_double(kDivide, conversion.divide);
  if (conversion.wraps) message.add_bool(kWraps, true);
}

std::string manifest_of(const Saved& saved) {
  std::string bytes;
  pbf_writer manifest(bytes);
  manifest.add_uint64(kModelSize, saved.original.model.size());
  for (const auto& [extent, piece] : saved.original.pieces) {
    pbf_writer message(manifest, kPiece);
    message.add_string(kFile, extent.file);
    message.add_uint64(kOffset, extent.offset);
    message.add_uint64(kSize, extent.size);
  }
  for (const Edit& edit : saved.edits) {
    pbf_writer message(manifest, kEdit);
    message.add_enum(kKind, static_cast<int>(edit.kind));
    for (const PortEdit& port : edit.ports) write_port(port, {message, kPort});
  }
  for (const auto& [key, text] : saved.metadata) {
    pbf_writer message(manifest, kMetadata);
    message.add_string(kKey, key);
    message.add_string(kText, text);
  }
  return bytes;
}

/// The model's file as it was before its tensors were moved.
std::vector<std::string_view> restored(const Original& original) {
  const std::string_view now = as_text(original.model);
  std::vector<std::string_view> parts;
  size_t done = 0;
  for (const auto& [start, moved] : original.moved) {
    parts.insert(parts.end(), {now.substr(done, start - done), moved.overwritten, as_text(moved.tensor)});
    done = start + moved.overwritten.size() + moved.tensor.size();
  }
  parts.push_back(now.substr(done));
  return parts;
}

Shape parse_dims(Fields& field) {
  std::vector<int64_t> dims;
  field.append_integers(dims);
  return to_dims(dims);
}

DType parse_dtype(std::string_view name) {
  if (const std::optional<DType> dtype = dtype_named(name)) return *dtype;
  fail(ErrorCode::unsupported, "element type '{}' is not supported", name);
}

PortEdit parse_port(std::string_view message) {
  PortEdit port;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case kName: port.name = field.bytes(); break;
      case kShape: port.shape = parse_dims(field); break;
      case kType: port.conversion.dtype = parse_dtype(field.bytes()); break;
      case kOrder: port.conversion.order = parse_dims(field); break;
      case kSubtract: port.conversion.subtract = field.real<double>(); break;
      case kDivide: port.conversion.divide = field.real<double>(); break;
      case kWraps: port.conversion.wraps = field.integer() != 0; break;
      default: field.skip();
    }
  }
  return port;
}

Edit parse_edit(std::string_view message, GraphSize& size) {
  int64_t kind = 0;
  std::vector<PortEdit> ports;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case kKind: kind = field.integer(); break;
      case kPort:
        size.add_nodes(1);  // Most become one.
        ports.push_back(parse_port(field.bytes()));
        break;
      default: field.skip();
    }
  }
  require(kind >= static_cast<int>(Edit::Kind::reshape) && kind <= static_cast<int>(Edit::Kind::add_outputs),
          "there is no change of kind {}", kind);
  return {static_cast<Edit::Kind>(kind), std::move(ports)};
}

Original::Extent parse_extent(std::string_view message) {
  Original::Extent extent;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case kFile: extent.file = field.bytes(); break;
      case kOffset: extent.offset = field.integer(); break;
      case kSize: extent.size = field.integer(); break;
      default: field.skip();
    }
  }
  return extent;
}

std::pair<std::string, std::string> parse_entry(std::string_view message) {
  std::pair<std::string, std::string> entry;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case kKey: entry.first = field.bytes(); break;
      case kText: entry.second = field.bytes(); break;
      default: field.skip();
    }
  }
  return entry;
}

Saved parse_manifest(std::string_view manifest, const Buffer& file) {
  Saved saved;
  GraphSize size;
  std::uint64_t model_size = 0;
  std::vector<Original::Extent> extents;
  for (Fields field(manifest); field.next();) {
    switch (field.number()) {
      case kModelSize: model_size = field.integer(); break;
      case kPiece:
        size.add(sizeof(Original::Pieces::value_type));
        extents.push_back(parse_extent(field.bytes()));
        break;
      case kEdit: saved.edits.push_back(parse_edit(field.bytes(), size)); break;
      case kMetadata: saved.metadata.insert(parse_entry(field.bytes())); break;
      default: field.skip();
    }
    require_few(saved.edits);
  }

  std::uint64_t end = kManifestStart + manifest.size();
  const auto next = [&](std::uint64_t bytes) {
    const std::uint64_t start = end + padding_after(end);
    require_within(file.size(), start, bytes);
    end = start + bytes;
    return file.data() + start;
  };
  // The tensors of an ONNX model become parts in their turn, so the model itself must not be one.
  saved.original.model = Buffer::borrow(next(model_size), model_size, file.owner());
  for (const auto& extent : extents) saved.original.pieces[extent] = part_of(file, next(extent.size), extent.size);
  return saved;
}

}  // namespace

bool is_saved(std::string_view content) { return content.starts_with(kSignature); }

Saved parse_saved(const Buffer& file) {
  const std::string_view content = as_text(file);
  with_reason(ErrorReason::damaged_file, [&] { require_within(content.size(), 0, kManifestStart); });
  Header header;
  content.copy(reinterpret_cast<char*>(&header), sizeof header, kSignature.size());
  if (header.version != kVersion) {
    fail(ErrorCode::unsupported, "this network was saved in format {}, and only {} is read: use a newer Tercel",
         header.version, kVersion);
  }
  if (crc32(content.substr(kSignature.size() + offsetof(Header, manifest_size))) != header.checksum) {
    fail(ErrorCode::invalid_model, ErrorReason::damaged_file,
         "the saved network is truncated or damaged: its checksum does not match");
  }
  require_within(content.size(), kManifestStart, header.manifest_size);
  try {
    return parse_manifest(content.substr(kManifestStart, header.manifest_size), file);
  } catch (const protozero::exception&) {
    fail(ErrorCode::invalid_model, ErrorReason::damaged_file, "the saved network's manifest is damaged");
  }
}

void write_saved(const Saved& saved, const std::filesystem::path& path) {
  static constexpr char kZeros[kAlignment] = {};
  require_few(saved.edits);
  const std::string manifest = manifest_of(saved);
  Header header{.manifest_size = manifest.size()};
  const std::string_view header_bytes(reinterpret_cast<const char*>(&header), sizeof header);
  header.checksum = crc32(header_bytes.substr(offsetof(Header, manifest_size)));

  std::vector<std::string_view> parts{kSignature, header_bytes};
  std::uint64_t size = kManifestStart;
  const auto add = [&](std::string_view part) {
    parts.push_back(part);
    size += part.size();
    header.checksum = crc32(part, header.checksum);
  };
  const auto align = [&] { add({kZeros, padding_after(size)}); };
  add(manifest);
  align();
  for (const std::string_view part : restored(saved.original)) add(part);
  for (const auto& [extent, piece] : saved.original.pieces) {
    align();
    add(as_text(piece));
  }
  AtomicFile file(path);
  file.write(parts);
  file.commit();
}

}  // namespace tercel
