#include "streams/recording.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace tercel::streams {
namespace {

/// A Matroska file is two elements, a header and a segment. Each has a tag, and then a size whose leading zeros give
/// its own length.
std::optional<std::uint64_t> stated_matroska_size(std::span<const std::byte> head) {
  using Tag = std::array<std::uint8_t, 4>;
  std::uint64_t end = 0;
  for (const Tag& tag : {Tag{0x1A, 0x45, 0xDF, 0xA3}, Tag{0x18, 0x53, 0x80, 0x67}}) {
    if (end + tag.size() + 8 > head.size()) return std::nullopt;
    if (!std::ranges::equal(head.subspan(end, tag.size()), std::as_bytes(std::span(tag)))) return std::nullopt;
    const auto field = head.subspan(end + tag.size(), 8);
    const int length = std::countl_zero(std::to_integer<std::uint8_t>(field[0])) + 1;
    if (length > 8) return std::nullopt;
    std::uint64_t size = 0;
    for (const std::byte byte : field.first(length)) size = size << 8 | std::to_integer<std::uint64_t>(byte);
    const std::uint64_t unknown = (std::uint64_t{1} << 7 * length) - 1;  // As a live recording leaves it.
    if ((size & unknown) == unknown) return std::nullopt;
    end += tag.size() + length + (size & unknown);
  }
  return end;
}

}  // namespace

std::vector<CutDetector::Content> CutDetector::pass(Content packet, bool corrupt) {
  std::vector<Content> ready;
  if (corrupt_) ready.push_back(std::exchange(corrupt_, nullptr));
  if (corrupt) {
    corrupt_ = std::move(packet);
  } else {
    ready.push_back(std::move(packet));
  }
  return ready;
}

void CutDetector::compare_size(std::span<const std::byte> head, std::uint64_t size) {
  is_cut_ |= stated_matroska_size(head).value_or(0) > size;
}

std::optional<std::string_view> CutDetector::fault() const {
  if (is_cut_ || corrupt_) return "the file is cut off";
  return std::nullopt;
}

void DamageTracker::lose_frame() {
  damaged_ += has_begun_;
  follows_loss_ = has_begun_;
}

bool DamageTracker::accept(char picture_type, bool corrupt) {
  has_begun_ = true;
  damaged_ += corrupt;
  if (picture_type == 'I') builds_on_damage_ = false;
  // A decoder holds frames back, so even a keyframe that comes out after a loss may have gone in before it.
  builds_on_damage_ |= std::exchange(follows_loss_, false) || (corrupt && picture_type != 'B');
  return builds_on_damage_ || corrupt;
}

}  // namespace tercel::streams
