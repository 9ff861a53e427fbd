#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "pictures/formats.h"
#include "tercel/frame.h"
#include "tercel/tensor.h"

/// What the decoders share.
namespace tercel::pictures {

using Bytes = std::span<const std::byte>;

/// A decoder's answer: the samples as the file has them, and what it says of them.
class StoredPicture {
 public:
  /// It keeps a copy of the description's profile.
  StoredPicture(Tensor pixels, const FrameDescription& description, Frame::Samples samples = Frame::Samples::light);

  const Tensor& pixels() const { return pixels_; }
  const FrameDescription& description() const { return description_; }
  Frame::Samples samples() const { return samples_; }

  Frame shown() const { return Frame::from_pixels(pixels_, description_, samples_); }

 private:
  Tensor pixels_;
  std::shared_ptr<const std::vector<std::byte>> profile_;
  FrameDescription description_;
  Frame::Samples samples_;
};

inline constexpr std::size_t kMaxPictureBytes = std::size_t{1} << 30;
inline constexpr std::int64_t kMaxPixels = 250'000'000;

/// Throws if a file of this size passes its limit.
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

}  // namespace tercel::pictures
