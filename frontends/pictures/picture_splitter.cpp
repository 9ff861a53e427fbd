#include "pictures/picture_splitter.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "pictures/formats.h"
#include "tercel/frame.h"

namespace tercel::pictures {
namespace {

using namespace std::string_view_literals;
using Outline = PictureSplitter::Outline;

constexpr std::string_view kJpegStart = "\xff\xd8\xff";
constexpr std::string_view kPngStart = "\x89PNG";
constexpr std::size_t kMostPadding = 16;
constexpr std::size_t kMostBytesInOneSkip = 1 << 20;

bool starts_like_pnm(std::string_view bytes) {
  return (bytes.starts_with("P5") || bytes.starts_with("P6")) && bytes.size() > 2 &&
         std::isspace(static_cast<unsigned char>(bytes[2]));
}

/// Those of the `count` bytes from `at` that there are.
std::string_view part_of(std::string_view bytes, std::size_t at, std::size_t count) {
  return bytes.substr(std::min(at, bytes.size()), count);
}

std::string_view wait_for_part(ByteSource& input, std::size_t at, std::size_t count) {
  return part_of(input.peek(at + count), at, count);
}

std::uint32_t number_in(std::string_view bytes, bool big_endian = true) {
  std::uint32_t number = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    number = number << 8 | static_cast<unsigned char>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  return number;
}

/// The index has the structure of TIFF. Its first entry is the picture that it is in.
void note_index(std::string_view index, Outline& outline) {
  constexpr std::uint32_t kListOfPictures = 0xb002;
  constexpr std::size_t kTagBytes = 12, kEntryBytes = 16;
  const auto number = [&](std::size_t at, std::size_t bytes) -> std::size_t {
    return number_in(part_of(index, at, bytes), index.starts_with("MM"));
  };
  const std::size_t table = number(4, 4);
  for (std::size_t tag = 0; tag < std::min(number(table, 2), index.size() / kTagBytes); ++tag) {
    const std::size_t at = table + 2 + tag * kTagBytes;
    if (number(at, 2) != kListOfPictures) continue;
    outline.attached = std::max<std::size_t>(number(at + 4, 4) / kEntryBytes, 1) - 1;
    outline.listed_bytes = number(number(at + 8, 4) + kEntryBytes + 4, 4);
  }
}

void note_segment(std::uint32_t marker, std::string_view content, Outline& outline) {
  const bool starts_frame = marker >> 4 == 0xc && marker != 0xc4 && marker != 0xc8 && marker != 0xcc;
  if (starts_frame)
    outline.pixels = std::int64_t{number_in(part_of(content, 1, 2))} * number_in(part_of(content, 3, 2));
  if (marker == 0xe2 && content.starts_with("MPF\0"sv)) note_index(content.substr(4), outline);
  outline.has_exif |= marker == 0xe1 && content.starts_with("Exif");
  outline.has_metadata |= marker >> 4 == 0xe;
}

/// Segments are passed by their length, since one may hold a thumbnail with markers of its own.
Outline outline_jpeg(ByteSource& input) {
  constexpr std::uint32_t kStart = 0xd8, kEnd = 0xd9;
  Outline outline;
  std::size_t at = 2;
  for (std::string_view bytes; (bytes = input.peek(at + 2)).size() >= at + 2;) {
    const std::uint32_t marker = number_in(bytes.substr(at + 1, 1));
    if (bytes[at] != '\xff' || marker == 0xff) {
      at = std::min(bytes.find('\xff', at + 1), bytes.size());
    } else if (marker == kStart || marker == kEnd) {  // A picture that has lost its end stops at the next.
      outline.bytes = marker == kEnd ? at + 2 : at;
      return outline;
    } else if (marker < 0xc0 || (marker >= 0xd0 && marker < kStart)) {  // A stuffed byte, or a restart.
      at += 2;
    } else {
      const std::size_t length = number_in(wait_for_part(input, at + 2, 2));
      note_segment(marker, part_of(wait_for_part(input, at + 2, length), 2, length), outline);
      at += 2 + length;
    }
  }
  outline.bytes = input.peek(at + 2).size();
  return outline;
}

std::size_t png_bytes(ByteSource& input) {
  constexpr std::size_t kSignatureBytes = 8, kBytesAroundContent = 12;
  std::size_t at = kSignatureBytes;
  for (bool is_last = false; !is_last;) {
    const std::string_view header = wait_for_part(input, at, 8);
    is_last = header.size() < 8 || header.ends_with("IEND");
    at += kBytesAroundContent + number_in(header.substr(0, 4));
  }
  return wait_for_part(input, 0, at).size();
}

std::size_t pnm_bytes(ByteSource& input) {
  std::size_t at = 2;
  const auto letter = [&] { return static_cast<int>(number_in(wait_for_part(input, at, 1))); };
  std::array<std::size_t, 3> numbers{};
  for (std::size_t& number : numbers) {
    for (bool in_comment = false; letter() != 0 && (in_comment || letter() == '#' || std::isspace(letter())); ++at)
      in_comment = letter() == '#' || (in_comment && letter() != '\n');
    for (; std::isdigit(letter()) && number <= Frame::kMaxSide; ++at) number = 10 * number + (letter() - '0');
  }
  const auto [width, height, most] = numbers;
  const std::size_t pixel_bytes = (input.peek(2).starts_with("P6") ? 3 : 1) * (most > 255 ? 2 : 1);
  return wait_for_part(input, 0, at + 1 + width * height * pixel_bytes).size();
}

/// Up to the next JPEG or PNG, or to the end. It stops early once it has passed `most`.
std::size_t bytes_until_picture(ByteSource& input, std::size_t most = SIZE_MAX) {
  std::size_t at = 1;
  for (std::string_view bytes; at < most && (bytes = input.peek(at + kPngStart.size())).size() > at;) {
    if (bytes.substr(at).starts_with(kJpegStart) || bytes.substr(at).starts_with(kPngStart)) break;
    at = std::min(bytes.find_first_of("\xff\x89", at + 1), bytes.size());
  }
  return at;
}

Outline outline_picture(ByteSource& input) {
  const std::string_view start = input.peek(kPngStart.size());
  if (start.starts_with(kJpegStart)) return outline_jpeg(input);
  if (start.starts_with(kPngStart)) return {png_bytes(input)};
  return {starts_like_pnm(start) ? pnm_bytes(input) : bytes_until_picture(input)};
}

}  // namespace

bool PictureSplitter::knows(std::string_view start) {
  return start.starts_with(kJpegStart) || start.starts_with(kPngStart) || starts_like_pnm(start);
}

std::string_view PictureSplitter::next() {
  input_.skip(last_.bytes);
  last_.bytes = 0;
  for (bool is_in_trailer = false;;) {
    skip_padding();
    if (input_.peek(1).empty()) return {};
    // A picture of another kind has no end that can be found, but must not pass for a trailer.
    const bool is_picture =
        knows(input_.peek(kPngStart.size())) ||
        (!is_in_trailer && picture_format_of(std::as_bytes(std::span(input_.peek(kPictureSignatureBytes)))));
    if (!is_picture) {
      is_in_trailer = true;
      input_.skip(bytes_until_picture(input_, kMostBytesInOneSkip));
      continue;
    }
    const bool is_jpeg = input_.peek(kJpegStart.size()).starts_with(kJpegStart);
    const Outline picture = outline_picture(input_);
    const bool only_starts_like_one = is_in_trailer && is_jpeg && picture.pixels == 0;
    if (!only_starts_like_one && !belongs_to_last(picture)) return wait_for_part(input_, 0, (last_ = picture).bytes);
    input_.skip(picture.bytes);
  }
}

void PictureSplitter::skip_padding() {
  const auto is_padding = [](std::string_view bytes) {
    return !bytes.empty() && ("\0\r\n "sv.find(bytes[0]) != bytes.npos || bytes.starts_with("\xff\xff"));
  };
  while (is_padding(input_.peek(2))) input_.skip(1);
}

/// Where it cannot be told, the picture counts as one of its own: a spare answer shows, and a lost one does not.
bool PictureSplitter::belongs_to_last(const Outline& picture) {
  if (picture.pixels == 0) return false;
  // An editor may have taken out what the index lists, so the first size has to fit. Some cameras count padding in it.
  const bool fits = last_.listed_bytes == 0 || last_.listed_bytes - picture.bytes < kMostPadding;
  if (last_.attached > 0 && picture.attached == 0 && fits) {
    --last_.attached;
    last_.listed_bytes = 0;
    return true;
  }
  // Some cameras append a preview, and list it nowhere.
  return last_.has_exif && !(is_file_ ? picture.has_exif : picture.has_metadata) && picture.pixels < last_.pixels;
}

}  // namespace tercel::pictures
