#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "media/pictures/formats.h"
#include "tercel/frame.h"
#include "tercel/tensor.h"

/// What the decoders share. Each one only describes its pixels, and leaves the rest to `Frame::from_pixels`.
namespace tercel::media {

using Bytes = std::span<const std::byte>;

inline constexpr std::size_t kMaxPictureBytes = std::size_t{1} << 30;

/// Throws if a file of this size passes that limit.
void check_picture_bytes(std::size_t size);

/// Throws if a picture of this size is empty or passes a limit. It comes before any memory is taken for pixels.
void check_picture_size(std::int64_t width, std::int64_t height);

[[noreturn]] void fail_cut_off(PictureFormat format);
[[noreturn]] void fail_damaged(PictureFormat format, std::string_view cause);
[[noreturn]] void fail_unsupported(PictureFormat format, std::string_view cause);

/// Like a viewer, it takes damaged EXIF data to say "upright".
Orientation orientation_in_exif(Bytes exif);

/// The range of unsigned samples that have so many bits.
SampleRange range_of_bits(int bits);

/// The same for video's limited range, which is 16 to 235 for bytes.
SampleRange limited_range_of_bits(int bits);

}  // namespace tercel::media
