#include "pictures/jpeg_decoder.h"

// clang-format off: jpeglib.h needs FILE, and jerror.h needs jpeglib.h.
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <new>
#include <utility>
#include <vector>

namespace tercel::pictures {
namespace {

/// libjpeg's callbacks throw through its C code, which holds nothing that the destructor does not free.
class JpegDecoder {
 public:
  JpegDecoder() {
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = [](j_common_ptr jpeg) { of(jpeg).refuse(); };
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      if (level < 0) of(jpeg).judge_warning();
    };
    jpeg_.client_data = this;
    jpeg_create_decompress(&jpeg_);
    progress_.progress_monitor = [](j_common_ptr jpeg) { of(jpeg).limit_scans(); };
    jpeg_.progress = &progress_;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  StoredPicture decode(Bytes bytes, const std::optional<Preprocess>& shrink_for) {
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&jpeg_, kExifMarker, kLongestSegment);
    jpeg_save_markers(&jpeg_, kProfileMarker, kLongestSegment);
    jpeg_read_header(&jpeg_, TRUE);
    check_picture_size(jpeg_.image_width, jpeg_.image_height);
    if (jpeg_.out_color_space == JCS_UNKNOWN) fail_unsupported(PictureFormat::jpeg, "it is not grey, RGB or CMYK");

    const FrameDescription description{.orientation = orientation(), .profile = profile()};
    if (shrink_for) {
      std::pair<int, int> upright(jpeg_.image_width, jpeg_.image_height);
      if (is_sideways(description.orientation)) std::swap(upright.first, upright.second);
      jpeg_.scale_num = 1;
      jpeg_.scale_denom = shrink_for->reduction_for(upright.first, upright.second);
    }

    const Tensor pixels = read_pixels();
    if (ran_out_ && !has_every_scan()) fail_cut_off(PictureFormat::jpeg);
    if (jpeg_.out_color_space != JCS_CMYK) return {pixels, description};
    // Photoshop stores inks inverted, and every other program follows it.
    for (std::uint8_t& ink : pixels.values<std::uint8_t>()) ink = 255 - ink;
    return {pixels, description, Frame::Samples::cmyk};
  }

 private:
  static constexpr int kExifMarker = JPEG_APP0 + 1;
  static constexpr int kProfileMarker = JPEG_APP0 + 2;
  static constexpr unsigned kLongestSegment = 0xffff;

  static JpegDecoder& of(j_common_ptr jpeg) { return *static_cast<JpegDecoder*>(jpeg->client_data); }

  [[noreturn]] void refuse() {
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    if (ran_out_) fail_cut_off(PictureFormat::jpeg);
    std::array<char, JMSG_LENGTH_MAX> cause{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), cause.data());
    if (errors_.msg_code == JERR_BAD_PRECISION || errors_.msg_code == JERR_SOF_UNSUPPORTED)
      fail_unsupported(PictureFormat::jpeg, cause.data());
    fail_damaged(PictureFormat::jpeg, cause.data());
  }

  /// After these warnings libjpeg would make pixels up. The others are about such things as junk between segments.
  void judge_warning() {
    const int code = errors_.msg_code;
    if (code == JWRN_JPEG_EOF) ran_out_ = true;
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) refuse();
#if defined(D_ARITH_CODING_SUPPORTED) || JPEG_LIB_VERSION >= 70
    // Arithmetic coding decodes any bytes or none, so only the end marker shows that they were all there.
    if (code == JWRN_ARITH_BAD_CODE || (ran_out_ && jpeg_.arith_code)) refuse();
#endif
  }

  /// A scan of a few bytes costs a pass over the whole picture. Real files have about ten.
  void limit_scans() const {
    constexpr int kMostScans = 500;
    if (jpeg_.input_scan_number > kMostScans) fail_unsupported(PictureFormat::jpeg, "it has over 500 scans");
  }

  /// A file without an end marker may have lost whole scans, of which libjpeg says nothing.
  bool has_every_scan() const {
    for (int component = 0; component < jpeg_.num_components; ++component) {
      if (jpeg_.comp_info[component].quant_table == nullptr) return false;
      const auto is_exact = [](int missing_bits) { return missing_bits == 0; };
      if (jpeg_.progressive_mode && !std::ranges::all_of(jpeg_.coef_bits[component], is_exact)) return false;
    }
    return true;
  }

  Orientation orientation() const {
    for (const jpeg_marker_struct* segment = jpeg_.marker_list; segment != nullptr; segment = segment->next) {
      const std::string_view text(reinterpret_cast<const char*>(segment->data), segment->data_length);
      if (segment->marker == kExifMarker && text.starts_with("Exif"))
        return orientation_in_exif(std::as_bytes(std::span(text)));
    }
    return Orientation::upright;
  }

  Bytes profile() {
    JOCTET* data = nullptr;
    unsigned size = 0;
    jpeg_read_icc_profile(&jpeg_, &data, &size);
    profile_.reset(data);
    return std::as_bytes(std::span(data, size));
  }

  Tensor read_pixels() {
    jpeg_start_decompress(&jpeg_);
    Tensor pixels(DType::u8, {jpeg_.output_height, jpeg_.output_width, jpeg_.output_components});
    const std::size_t pitch = pixels.byte_size() / jpeg_.output_height;
    std::vector<JSAMPROW> rows(jpeg_.output_height);
    for (std::size_t y = 0; y < rows.size(); ++y) rows[y] = reinterpret_cast<JSAMPROW>(pixels.data() + y * pitch);
    while (jpeg_.output_scanline < jpeg_.output_height)
      jpeg_read_scanlines(&jpeg_, &rows[jpeg_.output_scanline], jpeg_.output_height - jpeg_.output_scanline);
    return pixels;
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::unique_ptr<JOCTET, void (*)(void*)> profile_{nullptr, std::free};
  bool ran_out_ = false;  ///< Whether the bytes ended before the end marker.
};

}  // namespace

StoredPicture decode_jpeg(Bytes bytes, const std::optional<Preprocess>& shrink_for) {
  return JpegDecoder().decode(bytes, shrink_for);
}

}  // namespace tercel::pictures
