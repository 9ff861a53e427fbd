#include "media/reading/picture_file.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "media/base/failure.h"

namespace tercel::media {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kJpegStart = "\xff\xd8";
constexpr std::string_view kPngStart = "\x89PNG\r\n\x1a\n";
constexpr std::string_view kExifStart = "Exif\0\0"sv;

/// The unsigned number in `size` bytes at `offset`; 0 if they lie past the end.
std::size_t number_at(std::string_view bytes, std::size_t offset, int size, bool big_endian = true) {
  if (offset + size > bytes.size()) return 0;
  std::size_t number = 0;
  for (int i = 0; i < size; ++i) {
    number = number << 8 | static_cast<std::uint8_t>(bytes[offset + (big_endian ? i : size - 1 - i)]);
  }
  return number;
}

enum class TiffTag : std::uint16_t {
  bits_per_sample = 0x102,
  compression = 0x103,
  orientation = 0x112,
  sample_format = 0x153,
  reference_black_white = 0x214,
};

/// A tag's first number, or its numerator, in the first directory of a TIFF file or of EXIF data; 0 if there is none.
std::size_t first_number(std::string_view tiff, TiffTag tag) {
  constexpr std::size_t kEntryBytes = 12;
  constexpr std::size_t kShort = 3;
  constexpr std::size_t kRational = 5;
  const auto read = [&](std::size_t offset, int size) { return number_at(tiff, offset, size, tiff.starts_with("MM")); };

  const std::size_t directory = read(4, 4);
  for (std::size_t i = 0; i < read(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * kEntryBytes;
    if (entry >= tiff.size()) break;
    if (read(entry, 2) != static_cast<std::size_t>(tag)) continue;
    const std::size_t type = read(entry + 2, 2);
    const int size = type == kShort ? 2 : 4;
    const bool lies_in_entry = type != kRational && size * read(entry + 4, 4) <= 4;
    return read(lies_in_entry ? entry + 8 : read(entry + 8, 4), size);
  }
  return 0;
}

/// Like a viewer, it takes damage as "upright".
int exif_orientation(std::string_view exif) {
  if (exif.starts_with(kExifStart)) exif.remove_prefix(kExifStart.size());
  const std::size_t number = first_number(exif, TiffTag::orientation);
  return number >= 1 && number <= 8 ? static_cast<int>(number) : 1;
}

PictureFile scan_jpeg(std::string_view bytes) {
  constexpr std::size_t kEndMarker = 0xd9;
  constexpr std::size_t kExifMarker = 0xe1;
  PictureFile file{PictureFile::Format::jpeg};
  for (std::size_t at = kJpegStart.size(); (at = bytes.find('\xff', at)) != std::string_view::npos;) {
    const std::size_t marker = number_at(bytes, ++at, 1);
    if (marker == kEndMarker) {
      file.bytes = bytes.substr(0, at + 1);
      return file;
    }
    // Escaped data, restarts and padding have no length. Other segments are skipped whole, thumbnails with them.
    if (marker < 0xc0 || (marker >= 0xd0 && marker <= 0xd8) || marker == 0xff) continue;
    const std::size_t length = number_at(bytes, ++at, 2);
    if (marker == kExifMarker && length >= 2) {
      const std::string_view segment = bytes.substr(at + 2, length - 2);
      if (segment.starts_with(kExifStart)) file.orientation = exif_orientation(segment);
    }
    at += length;
  }
  fail("the JPEG picture is cut off");
}

PictureFile scan_png(std::string_view bytes) {
  constexpr std::size_t kChunkOverhead = 12;  // Length, type and checksum.
  PictureFile file{PictureFile::Format::png};
  for (std::size_t at = kPngStart.size(); at + kChunkOverhead <= bytes.size();) {
    const std::size_t length = number_at(bytes, at, 4);
    const std::string_view type = bytes.substr(at + 4, 4);
    if (type == "eXIf") file.orientation = exif_orientation(bytes.substr(at + 8, length));
    at += length + kChunkOverhead;
    if (type == "IEND") {
      file.bytes = bytes.substr(0, at);
      return file;
    }
  }
  fail("the PNG picture is cut off");
}

bool is_webp(std::string_view bytes) {
  return bytes.size() >= kPictureSignatureBytes && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP";
}

PictureFile scan_webp(std::string_view bytes) {
  constexpr std::size_t kChunkOverhead = 8;  // Type and length.
  const auto length_at = [&](std::size_t chunk) { return number_at(bytes, chunk + 4, 4, false); };
  if (kChunkOverhead + length_at(0) > bytes.size()) fail("the WebP picture is cut off");
  bytes = bytes.substr(0, kChunkOverhead + length_at(0));

  PictureFile file{PictureFile::Format::webp, bytes};
  for (std::size_t at = kPictureSignatureBytes; at + kChunkOverhead <= bytes.size();) {
    const std::size_t length = length_at(at);
    const std::string_view type = bytes.substr(at, 4);
    if (type == "ANIM") fail("animated WebP is not supported");
    if (type == "EXIF") file.orientation = exif_orientation(bytes.substr(at + kChunkOverhead, length));
    at += kChunkOverhead + length + length % 2;
  }
  return file;
}

bool is_big_tiff(std::string_view bytes) { return bytes.starts_with("II+\0"sv) || bytes.starts_with("MM\0+"sv); }

bool is_tiff(std::string_view bytes) {
  return bytes.starts_with("II*\0"sv) || bytes.starts_with("MM\0*"sv) || is_big_tiff(bytes);
}

[[noreturn]] void refuse(std::string_view kind) { fail("{} are not supported; convert it to JPEG or PNG", kind); }

/// libav calls some of the kinds that it cannot read damaged, and makes a blank picture of others.
PictureFile scan_tiff(std::string_view bytes) {
  constexpr std::array<std::size_t, 4> kJpegZstdAndWebp{6, 7, 50000, 50001};
  constexpr std::size_t kUnsigned = 1;
  if (is_big_tiff(bytes)) refuse("BigTIFF pictures");
  if (std::ranges::count(kJpegZstdAndWebp, first_number(bytes, TiffTag::compression)) != 0)
    refuse("TIFF pictures that are compressed as JPEG, Zstandard or WebP");
  if (first_number(bytes, TiffTag::bits_per_sample) > 16 || first_number(bytes, TiffTag::sample_format) > kUnsigned)
    refuse("TIFF pictures of signed, floating or 32-bit samples");
  return {PictureFile::Format::tiff, bytes, exif_orientation(bytes),
          first_number(bytes, TiffTag::reference_black_white) == 0};
}

/// libav would take one for a video: depending on its release, lying on its side, or only one of its tiles.
bool is_heif(std::string_view bytes) {
  constexpr std::array kBrands{"ftypavif"sv, "ftypheic"sv, "ftypheix"sv, "ftypmif1"sv};
  return bytes.size() >= kPictureSignatureBytes && std::ranges::count(kBrands, bytes.substr(4, 8)) != 0;
}

}  // namespace

bool starts_like_picture(std::string_view bytes) {
  return bytes.starts_with(kJpegStart) || bytes.starts_with(kPngStart) || is_webp(bytes) || is_tiff(bytes) ||
         is_heif(bytes);
}

PictureFile scan_picture_file(std::string_view bytes) {
  if (bytes.starts_with(kJpegStart)) return scan_jpeg(bytes);
  if (bytes.starts_with(kPngStart)) return scan_png(bytes);
  if (is_webp(bytes)) return scan_webp(bytes);
  if (is_tiff(bytes)) return scan_tiff(bytes);
  refuse("HEIC and AVIF pictures");
}

}  // namespace tercel::media
