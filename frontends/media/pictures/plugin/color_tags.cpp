#include "media/pictures/plugin/color_tags.h"

#include <jxl/decode_cxx.h>
#include <libheif/heif.h>

#include <memory>
#include <new>

namespace tercel::media {
namespace {

void check_heif(const heif_error& error) {
  if (error.code != heif_error_Ok) fail_damaged(PictureFormat::heic, error.message);
}

/// False if the decoder's pixels have a profile instead. It is a template since libjxl 0.9 dropped an argument.
bool get_encoding(const auto* decoder, JxlColorEncoding& encoding) {
  constexpr JxlColorProfileTarget kPixels = JXL_COLOR_PROFILE_TARGET_DATA;
  if constexpr (requires { JxlDecoderGetColorAsEncodedProfile(decoder, kPixels, &encoding); }) {
    return JxlDecoderGetColorAsEncodedProfile(decoder, kPixels, &encoding) == JXL_DEC_SUCCESS;
  } else {
    return JxlDecoderGetColorAsEncodedProfile(decoder, nullptr, kPixels, &encoding) == JXL_DEC_SUCCESS;
  }
}

/// libjxl numbers these as H.273 does. Any other encoding is left to the profile that it makes up for it.
void add_encoding(const JxlColorEncoding& encoding, FrameDescription& description) {
  const ColorTransfer transfer = transfer_from_h273(encoding.transfer_function);
  const bool is_grey = encoding.color_space == JXL_COLOR_SPACE_GRAY;
  if (transfer == ColorTransfer::srgb && encoding.transfer_function != JXL_TRANSFER_FUNCTION_SRGB) return;
  if (encoding.white_point != JXL_WHITE_POINT_D65 || (!is_grey && encoding.primaries == JXL_PRIMARIES_CUSTOM)) return;
  description.profile = {};
  description.transfer = transfer;
  if (is_grey) return;
  description.primaries =
      encoding.primaries == JXL_PRIMARIES_P3 ? ColorPrimaries::display_p3 : primaries_from_h273(encoding.primaries);
}

}  // namespace

void add_heif_tags(Bytes bytes, FrameDescription& description) {
  const std::unique_ptr<heif_context, decltype(&heif_context_free)> file(heif_context_alloc(), heif_context_free);
  check_heif(heif_context_read_from_memory_without_copy(file.get(), bytes.data(), bytes.size(), nullptr));
  heif_image_handle* primary = nullptr;
  check_heif(heif_context_get_primary_image_handle(file.get(), &primary));
  const std::unique_ptr<heif_image_handle, decltype(&heif_image_handle_release)> picture(primary,
                                                                                         heif_image_handle_release);

  if (description.alpha == Alpha::straight && heif_image_handle_is_premultiplied_alpha(primary) != 0)
    description.alpha = Alpha::premultiplied;
  // libvips shifts deep samples to the top of 16 bits.
  if (const int bits = heif_image_handle_get_luma_bits_per_pixel(primary); bits > 8 && bits <= 16)
    description.range = {0, static_cast<float>(((1 << bits) - 1) << (16 - bits))};

  heif_color_profile_nclx* codes = nullptr;
  if (heif_image_handle_get_nclx_color_profile(primary, &codes).code != heif_error_Ok) return;
  description.primaries = primaries_from_h273(codes->color_primaries);
  description.transfer = transfer_from_h273(codes->transfer_characteristics);
  heif_nclx_color_profile_free(codes);
}

void add_jxl_tags(Bytes bytes, FrameDescription& description) {
  const JxlDecoderPtr decoder = JxlDecoderMake(nullptr);
  if (!decoder) throw std::bad_alloc();
  JxlDecoderSubscribeEvents(decoder.get(), JXL_DEC_COLOR_ENCODING);
  JxlDecoderSetInput(decoder.get(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  JxlBasicInfo header{};
  if (JxlDecoderProcessInput(decoder.get()) != JXL_DEC_COLOR_ENCODING ||
      JxlDecoderGetBasicInfo(decoder.get(), &header) != JXL_DEC_SUCCESS)
    fail_damaged(PictureFormat::jxl, "its header cannot be read");

  for (std::size_t index = 0; index < header.num_extra_channels; ++index) {
    JxlExtraChannelInfo channel{};
    JxlDecoderGetExtraChannelInfo(decoder.get(), index, &channel);
    if (channel.type == JXL_CHANNEL_BLACK) fail_unsupported(PictureFormat::jxl, "it is CMYK");
  }
  if (description.alpha == Alpha::straight && header.alpha_premultiplied != 0) description.alpha = Alpha::premultiplied;
  if (header.exponent_bits_per_sample > 0 || header.alpha_exponent_bits > 0) {
    description.range = {0, 1};
  } else if (header.bits_per_sample > 8 && header.bits_per_sample < 16) {
    description.range = range_of_bits(16);  // libjxl scales samples up.
  }
  if (JxlColorEncoding encoding{}; get_encoding(decoder.get(), encoding)) add_encoding(encoding, description);
}

}  // namespace tercel::media
