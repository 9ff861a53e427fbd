#include "pictures/decoding.h"

#include <libexif/exif-data.h>

#include <cmath>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "support/failure.h"

namespace tercel::pictures {
namespace {

std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

}  // namespace

StoredPicture::StoredPicture(Tensor pixels, const FrameDescription& description, Frame::Samples samples)
    : pixels_(std::move(pixels)),
      profile_(std::make_shared<std::vector<std::byte>>(description.profile.begin(), description.profile.end())),
      description_(description),
      samples_(samples) {
  description_.profile = *profile_;
}

void check_picture_bytes(std::size_t size) {
  if (size > kMaxPictureBytes) support::fail<ErrorCode::unsupported>("the picture is larger than 1 GiB");
}

void check_picture_size(std::int64_t width, std::int64_t height) {
  if (width < 1 || height < 1) support::fail("the picture has no pixels");
  if (width > Frame::kMaxSide || height > Frame::kMaxSide || width * height > kMaxPixels) {
    support::fail<ErrorCode::unsupported>("the picture is {}x{}, and the limits are {} megapixels and {} on a side",
                                          width, height, kMaxPixels / 1'000'000, Frame::kMaxSide);
  }
}

void fail_cut_off(PictureFormat format) { support::fail("the {} picture is cut off", to_string(format)); }

void fail_damaged(PictureFormat format, std::string_view cause) {
  support::fail("the {} picture is damaged or cut off: {}", to_string(format), first_line(cause));
}

void fail_unsupported(PictureFormat format, std::string_view cause) {
  support::fail<ErrorCode::unsupported>("this kind of {} picture is not supported: {}", to_string(format),
                                        first_line(cause));
}

Orientation orientation_in_exif(Bytes exif) {
  // libexif wants JPEG's header, which the other formats mostly leave out.
  constexpr std::string_view kHeader("Exif\0\0", 6);
  std::string block(reinterpret_cast<const char*>(exif.data()), exif.size());
  if (!block.starts_with(kHeader)) block.insert(0, kHeader);

  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(), exif_data_unref);
  if (!data) throw std::bad_alloc();
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(block.data()), block.size());
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->components == 0) return Orientation::upright;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  if (entry->format == EXIF_FORMAT_SHORT) return orientation_from_exif(exif_get_short(entry->data, order));
  const bool is_long = entry->format == EXIF_FORMAT_LONG || entry->format == EXIF_FORMAT_SLONG;
  return is_long ? orientation_from_exif(exif_get_slong(entry->data, order)) : Orientation::upright;
}

SampleRange range_of_bits(int bits) { return {0, std::ldexp(1.0F, bits) - 1}; }

SampleRange limited_range_of_bits(int bits) { return {std::ldexp(16.0F, bits - 8), std::ldexp(235.0F, bits - 8)}; }

}  // namespace tercel::pictures
