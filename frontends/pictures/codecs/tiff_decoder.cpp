#include "pictures/codecs/tiff_decoder.h"

#include <fmt/core.h>
#include <lcms2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <new>
#include <utility>

#include "pictures/codecs/tiff_file.h"
#include "pictures/codecs/tiff_samples.h"

namespace tercel::pictures {
namespace {

/// Calls `body` with the samples, which only an odd kind of TIFF needs to touch.
void with_unsigned(const Tensor& pixels, const auto& body) {
  switch (pixels.dtype()) {
    case DType::u8: return body(pixels.values<std::uint8_t>());
    case DType::u16: return body(pixels.values<std::uint16_t>());
    default: fail_unsupported(PictureFormat::tiff, "its colors need unsigned samples of at most 16 bits");
  }
}

class TiffDecoder {
 public:
  explicit TiffDecoder(Bytes bytes) : file_(bytes) {}

  StoredPicture decode() {
    check_picture();
    description_.orientation = orientation_from_exif(short_tag(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT));
    description_.profile = file_.list<std::uint32_t, std::byte>(TIFFTAG_ICCPROFILE);
    const bool is_rgb_by_default = short_tag(TIFFTAG_SAMPLESPERPIXEL, 1) >= 3;
    switch (const int kind =
                short_tag(TIFFTAG_PHOTOMETRIC, is_rgb_by_default ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK)) {
      case PHOTOMETRIC_MINISBLACK: return described(read(1));
      case PHOTOMETRIC_MINISWHITE: return described(inverted(read(1)));
      case PHOTOMETRIC_RGB: return described(read(3));
      case PHOTOMETRIC_PALETTE: return described(through_palette(read(1)));
      case PHOTOMETRIC_CIELAB:
      case PHOTOMETRIC_ICCLAB: return described(from_lab(read(3), kind == PHOTOMETRIC_CIELAB));
      case PHOTOMETRIC_SEPARATED:
        if (short_tag(TIFFTAG_INKSET, INKSET_CMYK) != INKSET_CMYK) refuse("its inks are not CMYK");
        return described(read(4), Frame::Samples::cmyk);
      case PHOTOMETRIC_YCBCR:
      case PHOTOMETRIC_LOGL:
      case PHOTOMETRIC_LOGLUV: return described(read_tiff_as_rgb(file_, width(), height()));
      case PHOTOMETRIC_CFA: refuse("it holds the raw samples of a camera");
      default: refuse(fmt::format("its photometric interpretation is {}", kind));
    }
  }

 private:
  [[noreturn]] static void refuse(std::string_view cause) { fail_unsupported(PictureFormat::tiff, cause); }

  int short_tag(std::uint32_t tag, int otherwise) const { return file_.find<std::uint16_t>(tag).value_or(otherwise); }
  std::uint32_t long_tag(std::uint32_t tag) const { return file_.find<std::uint32_t>(tag).value_or(0); }
  int width() const { return static_cast<int>(long_tag(TIFFTAG_IMAGEWIDTH)); }
  int height() const { return static_cast<int>(long_tag(TIFFTAG_IMAGELENGTH)); }
  int bits() const { return short_tag(TIFFTAG_BITSPERSAMPLE, 1); }

  void check_picture() const {
    check_picture_size(long_tag(TIFFTAG_IMAGEWIDTH), long_tag(TIFFTAG_IMAGELENGTH));
    const bool is_preview = (long_tag(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0;
    if (is_preview && !file_.list<std::uint16_t, std::uint64_t>(TIFFTAG_SUBIFD).empty())
      refuse("it starts with a preview, as the raw files of cameras do");
    const int compression = short_tag(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (TIFFIsCODECConfigured(compression) == 0) refuse(fmt::format("libtiff lacks its compression, {}", compression));
  }

  StoredPicture described(const Tensor& pixels, Frame::Samples samples = Frame::Samples::light) {
    // A scan of one bit needs no more than bytes, which a range would widen to 16 bits.
    if (pixels.dtype() == DType::u8 && description_.range) {
      const int most = static_cast<int>(std::exchange(description_.range, std::nullopt)->white);
      for (std::uint8_t& sample : pixels.values<std::uint8_t>()) sample = (sample * 255 + most / 2) / most;
    }
    return {pixels, description_, samples};
  }

  /// So many channels of color, and alpha if it follows them. Any other band, such as infrared, is left out.
  Tensor read(int colors) {
    const int stored = short_tag(TIFFTAG_SAMPLESPERPIXEL, 1);
    if (stored < colors) fail_damaged(PictureFormat::tiff, "it has too few samples for its colors");
    if (stored > colors) description_.alpha = alpha_after(colors, stored);
    Tensor pixels = read_tiff_samples(file_, width(), height(), colors + (description_.alpha != Alpha::ignored));
    description_.range = stated_range(pixels.dtype());
    return pixels;
  }

  Alpha alpha_after(int colors, int stored) const {
    const auto extras = file_.list<std::uint16_t, std::uint16_t>(TIFFTAG_EXTRASAMPLES);
    // OpenCV writes RGBA without the tag.
    if (extras.empty()) return colors == 3 && stored == 4 ? Alpha::straight : Alpha::ignored;
    if (extras[0] == EXTRASAMPLE_ASSOCALPHA) return Alpha::premultiplied;
    return extras[0] == EXTRASAMPLE_UNASSALPHA ? Alpha::straight : Alpha::ignored;
  }

  std::optional<SampleRange> stated_range(DType dtype) const {
    const bool is_unsigned = dtype == DType::u8 || dtype == DType::u16 || dtype == DType::u32;
    if (dtype != DType::u8) {
      const auto black = file_.find<double>(TIFFTAG_SMINSAMPLEVALUE);
      const auto white = file_.find<double>(TIFFTAG_SMAXSAMPLEVALUE);
      const SampleRange range{static_cast<float>(black.value_or(0)), static_cast<float>(white.value_or(0))};
      if (white && range.black < range.white && std::isfinite(range.white - range.black)) return range;
    }
    if (dtype == DType::u16) {
      const int black = short_tag(TIFFTAG_MINSAMPLEVALUE, 0);
      const int white = short_tag(TIFFTAG_MAXSAMPLEVALUE, UINT16_MAX);
      if (black < white && white < UINT16_MAX) return SampleRange{static_cast<float>(black), static_cast<float>(white)};
    }
    const bool is_for_display = dtype == DType::u16 && !description_.profile.empty();
    if (is_unsigned && (bits() < 8 * size_of(dtype) || is_for_display)) return range_of_bits(bits());
    return std::nullopt;
  }

  Tensor inverted(const Tensor& pixels) {
    const std::size_t channels = pixels.shape()[2];
    with_unsigned(pixels, [&](auto samples) {
      const int most = (1 << bits()) - 1;
      for (std::size_t index = 0; index < samples.size(); index += channels) samples[index] = most - samples[index];
    });
    if (const std::optional<SampleRange> range = description_.range) {
      const float most = range_of_bits(bits()).white;
      description_.range = {most - range->white, most - range->black};
    }
    return pixels;
  }

  Tensor through_palette(const Tensor& indices) {
    std::array<const std::uint16_t*, 3> palette{};
    if (TIFFGetField(file_.get(), TIFFTAG_COLORMAP, &palette[0], &palette[1], &palette[2]) == 0)
      fail_damaged(PictureFormat::tiff, "it has no palette");
    const int stored = static_cast<int>(indices.shape()[2]);
    const Tensor pixels(DType::u8, {height(), width(), stored + 2});
    with_unsigned(indices, [&](auto samples) {
      const int most = (1 << bits()) - 1;
      // Entries have 16 bits, but some old programs wrote 8.
      const auto is_wide = [&](const std::uint16_t* entries) {
        return *std::max_element(entries, entries + most + 1) > 255;
      };
      const int shift = std::ranges::any_of(palette, is_wide) ? 8 : 0;
      std::uint8_t* target = pixels.values<std::uint8_t>().data();
      for (std::size_t index = 0; index < samples.size(); index += stored) {
        for (const std::uint16_t* entries : palette) *target++ = entries[samples[index]] >> shift;
        if (stored == 2) *target++ = samples[index + 1] * 255 / most;
      }
    });
    description_.range.reset();
    return pixels;
  }

  /// To sRGB, in place. libtiff's own conversion does not adapt Lab's white, and so tints every grey.
  Tensor from_lab(const Tensor& pixels, bool is_signed) {
    if (bits() != 8 && bits() != 16) refuse("its Lab samples have neither 8 nor 16 bits");
    const std::size_t channels = pixels.shape()[2];
    with_unsigned(pixels, [&](auto samples) {
      const int offset = is_signed ? 1 << (bits() - 1) : 0;
      for (std::size_t index = 0; index < samples.size(); index += channels) {
        samples[index + 1] += offset;
        samples[index + 2] += offset;
      }
    });
    using Handle = std::unique_ptr<void, void (*)(void*)>;
    const auto close = [](void* profile) { cmsCloseProfile(profile); };
    const Handle lab(cmsCreateLab4Profile(nullptr), close);
    const Handle srgb(cmsCreate_sRGBProfile(), close);
    if (!lab || !srgb) throw std::bad_alloc();
    const cmsUInt32Number layout = CHANNELS_SH(3) | EXTRA_SH(channels - 3) | BYTES_SH(bits() / 8);
    const Handle transform(cmsCreateTransform(lab.get(), COLORSPACE_SH(PT_Lab) | layout, srgb.get(),
                                              COLORSPACE_SH(PT_RGB) | layout, INTENT_PERCEPTUAL, 0),
                           cmsDeleteTransform);
    if (!transform) throw std::bad_alloc();
    cmsDoTransform(transform.get(), pixels.data(), pixels.data(), width() * height());
    description_.profile = {};
    description_.range = range_of_bits(bits());
    return pixels;
  }

  TiffFile file_;
  FrameDescription description_;
};

}  // namespace

StoredPicture decode_tiff(Bytes bytes) { return TiffDecoder(bytes).decode(); }

}  // namespace tercel::pictures
