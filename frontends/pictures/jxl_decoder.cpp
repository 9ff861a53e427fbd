#include "pictures/jxl_decoder.h"

#include <jxl/decode_cxx.h>

#include <new>
#include <vector>

namespace tercel::pictures {
namespace {

/// Asks about the colors of the decoder's output. libjxl 0.9 dropped an argument from each such function.
bool ask_of_colors(auto function, const JxlDecoder* decoder, auto... results) {
  if constexpr (requires { function(decoder, JXL_COLOR_PROFILE_TARGET_DATA, results...); }) {
    return function(decoder, JXL_COLOR_PROFILE_TARGET_DATA, results...) == JXL_DEC_SUCCESS;
  } else {
    return function(decoder, nullptr, JXL_COLOR_PROFILE_TARGET_DATA, results...) == JXL_DEC_SUCCESS;
  }
}

/// False if it takes a profile to say what `encoding` does. libjxl numbers curves and primaries as H.273 does.
bool describe_encoding(const JxlColorEncoding& encoding, FrameDescription& description) {
  const ColorTransfer transfer = transfer_from_h273(encoding.transfer_function);
  const bool is_grey = encoding.color_space == JXL_COLOR_SPACE_GRAY;
  if (transfer == ColorTransfer::srgb && encoding.transfer_function != JXL_TRANSFER_FUNCTION_SRGB) return false;
  if (encoding.white_point != JXL_WHITE_POINT_D65) return false;
  if (!is_grey && encoding.primaries == JXL_PRIMARIES_CUSTOM) return false;
  description.transfer = transfer;
  if (is_grey) return true;
  description.primaries =
      encoding.primaries == JXL_PRIMARIES_P3 ? ColorPrimaries::display_p3 : primaries_from_h273(encoding.primaries);
  return true;
}

/// libjxl turns the picture by itself.
class JpegXlDecoder {
 public:
  StoredPicture decode(Bytes bytes) {
    if (!decoder_) throw std::bad_alloc();
    check(JxlDecoderSubscribeEvents(decoder_.get(), JXL_DEC_COLOR_ENCODING | JXL_DEC_FULL_IMAGE));
    check(JxlDecoderSetInput(decoder_.get(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()));
    run_until(JXL_DEC_COLOR_ENCODING);
    check(JxlDecoderGetBasicInfo(decoder_.get(), &header_));
    check_picture_size(header_.xsize, header_.ysize);
    refuse_inks();
    prefer_srgb();
    FrameDescription description = describe();

    // Linear light in bytes would lose the shadows.
    const bool is_float = header_.exponent_bits_per_sample > 0;
    const bool is_deep = header_.bits_per_sample > 8 || description.transfer == ColorTransfer::linear;
    const JxlPixelFormat layout{header_.num_color_channels + (header_.alpha_bits > 0),
                                is_float  ? JXL_TYPE_FLOAT
                                : is_deep ? JXL_TYPE_UINT16
                                          : JXL_TYPE_UINT8,
                                JXL_NATIVE_ENDIAN, 0};
    const Tensor pixels(is_float  ? DType::f32
                        : is_deep ? DType::u16
                                  : DType::u8,
                        {header_.ysize, header_.xsize, layout.num_channels});
    run_until(JXL_DEC_NEED_IMAGE_OUT_BUFFER);
    check(JxlDecoderSetImageOutBuffer(decoder_.get(), &layout, pixels.data(), pixels.byte_size()));
    run_until(JXL_DEC_FULL_IMAGE);

    // libjxl scales samples up to their type's range. Every file has color tags, so those do not state a range.
    if (is_float) description.range = {0, 1};
    if (!is_float && is_deep && header_.bits_per_sample != 16) description.range = range_of_bits(16);
    return {pixels, description};
  }

 private:
  static void check(JxlDecoderStatus status, JxlDecoderStatus expected = JXL_DEC_SUCCESS) {
    if (status == JXL_DEC_NEED_MORE_INPUT) fail_cut_off(PictureFormat::jxl);
    if (status != expected) fail_damaged(PictureFormat::jxl, "libjxl cannot decode it");
  }

  void run_until(JxlDecoderStatus event) { check(JxlDecoderProcessInput(decoder_.get()), event); }

  void refuse_inks() const {
    for (std::size_t index = 0; index < header_.num_extra_channels; ++index) {
      JxlExtraChannelInfo channel{};
      check(JxlDecoderGetExtraChannelInfo(decoder_.get(), index, &channel));
      if (channel.type == JXL_CHANNEL_BLACK) fail_unsupported(PictureFormat::jxl, "it is CMYK");
    }
  }

  /// A lossy picture with a profile would come as linear light, which resizes otherwise than models were trained on.
  void prefer_srgb() {
    JxlColorEncoding encoding{};
    const auto get_encoding = JxlDecoderGetColorAsEncodedProfile;
    if (header_.uses_original_profile || !ask_of_colors(get_encoding, decoder_.get(), &encoding)) return;
    if (encoding.transfer_function != JXL_TRANSFER_FUNCTION_LINEAR) return;
    encoding.transfer_function = JXL_TRANSFER_FUNCTION_SRGB;
    check(JxlDecoderSetPreferredColorProfile(decoder_.get(), &encoding));
  }

  FrameDescription describe() {
    FrameDescription description;
    if (header_.alpha_bits > 0)
      description.alpha = header_.alpha_premultiplied ? Alpha::premultiplied : Alpha::straight;
    JxlColorEncoding encoding{};
    const bool has_encoding = ask_of_colors(JxlDecoderGetColorAsEncodedProfile, decoder_.get(), &encoding);
    if (has_encoding && describe_encoding(encoding, description)) return description;

    std::size_t size = 0;
    if (!ask_of_colors(JxlDecoderGetICCProfileSize, decoder_.get(), &size)) return description;
    profile_.resize(size);
    if (ask_of_colors(JxlDecoderGetColorAsICCProfile, decoder_.get(), profile_.data(), size))
      description.profile = std::as_bytes(std::span(profile_));
    return description;
  }

  JxlDecoderPtr decoder_ = JxlDecoderMake(nullptr);
  JxlBasicInfo header_{};
  std::vector<std::uint8_t> profile_;
};

}  // namespace

StoredPicture decode_jxl(Bytes bytes) { return JpegXlDecoder().decode(bytes); }

}  // namespace tercel::pictures
