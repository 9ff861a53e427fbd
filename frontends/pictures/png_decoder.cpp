#include "pictures/png_decoder.h"

#include <png.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>

#include "tercel/error.h"

namespace tercel::pictures {
namespace {

/// libpng's callbacks throw through its C code, which holds nothing that the destructor does not free.
class PngDecoder {
 public:
  explicit PngDecoder(Bytes bytes)
      : rest_(bytes),
        png_(png_create_read_struct(
            PNG_LIBPNG_VER_STRING, nullptr,
            [](png_structp, const char* cause) { fail_damaged(PictureFormat::png, cause); },
            [](png_structp, const char*) {})),
        info_(png_create_info_struct(png_)) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  StoredPicture decode() {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, &rest_, [](png_structp png, png_bytep target, std::size_t size) {
      Bytes& rest = *static_cast<Bytes*>(png_get_io_ptr(png));
      if (size > rest.size()) fail_cut_off(PictureFormat::png);
      std::memcpy(target, rest.data(), size);
      rest = rest.subspan(size);
    });
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Older releases do not know cICP, so it is taken as unknown by all. Text is not even unpacked.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_ALWAYS, reinterpret_cast<png_const_bytep>("cICP"), 1);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, reinterpret_cast<png_const_bytep>("zTXt\0iTXt"), 2);
    png_read_info(png_, info_);
    check_picture_size(png_get_image_width(png_, info_), png_get_image_height(png_, info_));

    const Tensor pixels = read_pixels();
    try {
      png_read_end(png_, info_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): every pixel has come, and passed its checksum.
    }
    return {pixels, description()};
  }

 private:
  Tensor read_pixels() {
    png_set_expand(png_);
    if constexpr (std::endian::native == std::endian::little) png_set_swap(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    const std::size_t height = png_get_image_height(png_, info_);
    const std::size_t pitch = png_get_rowbytes(png_, info_);
    Tensor pixels(png_get_bit_depth(png_, info_) == 16 ? DType::u16 : DType::u8,
                  {png_get_image_height(png_, info_), png_get_image_width(png_, info_), png_get_channels(png_, info_)});
    for (int pass = 0; pass < passes; ++pass) {
      for (std::size_t y = 0; y < height; ++y)
        png_read_row(png_, reinterpret_cast<png_bytep>(pixels.data() + y * pitch), nullptr);
    }
    return pixels;
  }

  /// The body of the cICP chunk: primaries, transfer, matrix, and whether the range is full.
  std::span<const png_byte> code_points() const {
    png_unknown_chunkp chunks = nullptr;
    const int count = png_get_unknown_chunks(png_, info_, &chunks);
    return count > 0 && chunks->size == 4 ? std::span(chunks->data, 4) : std::span<png_byte>();
  }

  /// Samples are scaled up to all 16 bits, so this only tells that a dark picture is meant to be dark.
  bool states_range() const {
    png_color_8p bits = nullptr;
    if (png_get_sBIT(png_, info_, &bits) != 0 && std::max(bits->gray, bits->green) < 16) return true;
    return png_get_valid(png_, info_, PNG_INFO_sRGB | PNG_INFO_iCCP) != 0 || !code_points().empty();
  }

  FrameDescription description() const {
    FrameDescription description;
    if ((png_get_color_type(png_, info_) & PNG_COLOR_MASK_ALPHA) != 0) description.alpha = Alpha::straight;
    const int bits = png_get_bit_depth(png_, info_);
    if (bits == 16 && states_range()) description.range = range_of_bits(16);

    png_bytep data = nullptr;
    png_uint_32 size = 0;
    if (png_get_eXIf_1(png_, info_, &size, &data) != 0)
      description.orientation = orientation_in_exif(std::as_bytes(std::span(data, size)));

    png_charp name = nullptr;
    int compression = 0;
    if (png_get_iCCP(png_, info_, &name, &compression, &data, &size) != 0)
      description.profile = std::as_bytes(std::span(data, size));

    if (const auto codes = code_points(); !codes.empty()) {
      description.primaries = primaries_from_h273(codes[0]);
      description.transfer = transfer_from_h273(codes[1]);
      if (codes[3] == 0) description.range = limited_range_of_bits(bits);
    }
    return description;
  }

  Bytes rest_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

StoredPicture decode_png(Bytes bytes) { return PngDecoder(bytes).decode(); }

}  // namespace tercel::pictures
