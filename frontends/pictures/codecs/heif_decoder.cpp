#include "pictures/codecs/heif_decoder.h"

#include <libheif/heif.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

namespace tercel::pictures {
namespace {

struct ReleaseHeif {
  void operator()(heif_context* file) const { heif_context_free(file); }
  void operator()(heif_image_handle* picture) const { heif_image_handle_release(picture); }
  void operator()(heif_decoding_options* options) const { heif_decoding_options_free(options); }
  void operator()(heif_image* image) const { heif_image_release(image); }
  void operator()(heif_color_profile_nclx* codes) const { heif_nclx_color_profile_free(codes); }
};

template <class T>
using HeifOwned = std::unique_ptr<T, ReleaseHeif>;

Tensor copy_of_plane(const heif_image* image, heif_channel plane, int channels) {
  const int height = heif_image_get_height(image, plane);
  Tensor pixels(heif_image_get_bits_per_pixel_range(image, plane) > 8 ? DType::u16 : DType::u8,
                {height, heif_image_get_width(image, plane), channels});
  const std::ptrdiff_t row_bytes = static_cast<std::ptrdiff_t>(pixels.byte_size()) / height;
  int pitch = 0;
  const auto* rows = reinterpret_cast<const std::byte*>(heif_image_get_plane_readonly(image, plane, &pitch));
  for (std::ptrdiff_t y = 0; y < height; ++y) std::copy_n(rows + y * pitch, row_bytes, pixels.data() + y * row_bytes);
  return pixels;
}

bool has_only_greys(const Tensor& rgb) {
  const std::size_t size = size_of(rgb.dtype());
  for (const std::byte* pixel = rgb.data(); pixel < rgb.data() + rgb.byte_size(); pixel += 3 * size) {
    if (!std::equal(pixel, pixel + 2 * size, pixel + size)) return false;
  }
  return true;
}

/// libheif joins tiles, crops and turns by itself. A picture's EXIF orientation only repeats what it does.
class HeifDecoder {
 public:
  HeifDecoder(Bytes bytes, PictureFormat format) : format_(format) {
    [[maybe_unused]] static const heif_error started = heif_init(nullptr);
    file_.reset(heif_context_alloc());
    check(heif_context_read_from_memory_without_copy(file_.get(), bytes.data(), bytes.size(), nullptr));
    heif_image_handle* primary = nullptr;
    check(heif_context_get_primary_image_handle(file_.get(), &primary));
    picture_.reset(primary);
    check_picture_size(heif_image_handle_get_width(primary), heif_image_handle_get_height(primary));
  }

  StoredPicture decode() {
    FrameDescription description = describe();
    const bool has_alpha = description.alpha != Alpha::ignored;
    const HeifOwned<heif_image> image = decode_as(heif_colorspace_RGB, interleaved(has_alpha));
    Tensor pixels = copy_of_plane(image.get(), heif_channel_interleaved, has_alpha ? 4 : 3);
    description.range = range_of_bits(heif_image_get_bits_per_pixel_range(image.get(), heif_channel_interleaved));
    if (!has_alpha && has_only_greys(pixels)) take_if_monochrome(pixels, description);
    return {pixels, description};
  }

 private:
  void check(const heif_error& error) const {
    if (error.code == heif_error_Unsupported_feature || error.code == heif_error_Unsupported_filetype)
      fail_unsupported(format_, error.message);
    if (error.code != heif_error_Ok) fail_damaged(format_, error.message);
  }

  heif_chroma interleaved(bool has_alpha) const {
    static_assert(std::endian::native == std::endian::little);
    if (heif_image_handle_get_luma_bits_per_pixel(picture_.get()) > 8)
      return has_alpha ? heif_chroma_interleaved_RRGGBBAA_LE : heif_chroma_interleaved_RRGGBB_LE;
    return has_alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB;
  }

  HeifOwned<heif_image> decode_as(heif_colorspace colors, heif_chroma layout) const {
    const HeifOwned<heif_decoding_options> options(heif_decoding_options_alloc());
    options->strict_decoding = 1;  // Otherwise, newer releases leave a tile that fails blank.
    heif_image* image = nullptr;
    check(heif_decode_image(picture_.get(), &image, colors, layout, options.get()));
    return HeifOwned<heif_image>(image);
  }

  FrameDescription describe() {
    FrameDescription description;
    const heif_image_handle* picture = picture_.get();
    if (heif_image_handle_has_alpha_channel(picture) != 0)
      description.alpha =
          heif_image_handle_is_premultiplied_alpha(picture) != 0 ? Alpha::premultiplied : Alpha::straight;

    profile_.resize(heif_image_handle_get_raw_color_profile_size(picture));
    if (!profile_.empty()) check(heif_image_handle_get_raw_color_profile(picture, profile_.data()));
    description.profile = profile_;

    heif_color_profile_nclx* found = nullptr;
    heif_image_handle_get_nclx_color_profile(picture, &found);
    if (const HeifOwned<heif_color_profile_nclx> codes{found}) {
      description.primaries = primaries_from_h273(codes->color_primaries);
      description.transfer = transfer_from_h273(codes->transfer_characteristics);
    }
    return description;
  }

  /// On its way to RGB, libheif 1.15 ignores a monochrome picture's limited range. Only decoding shows that it is one.
  void take_if_monochrome(Tensor& pixels, FrameDescription& description) const {
    const HeifOwned<heif_image> image = decode_as(heif_colorspace_undefined, heif_chroma_undefined);
    if (heif_image_get_chroma_format(image.get()) != heif_chroma_monochrome) return;
    heif_color_profile_nclx* found = nullptr;
    heif_image_get_nclx_color_profile(image.get(), &found);
    const HeifOwned<heif_color_profile_nclx> codes(found);
    const int bits = heif_image_get_bits_per_pixel_range(image.get(), heif_channel_Y);
    pixels = copy_of_plane(image.get(), heif_channel_Y, 1);
    description.range = codes && codes->full_range_flag == 0 ? limited_range_of_bits(bits) : range_of_bits(bits);
  }

  PictureFormat format_;
  HeifOwned<heif_context> file_;
  HeifOwned<heif_image_handle> picture_;
  std::vector<std::byte> profile_;
};

}  // namespace

StoredPicture decode_heif(Bytes bytes, PictureFormat format) { return HeifDecoder(bytes, format).decode(); }

}  // namespace tercel::pictures
