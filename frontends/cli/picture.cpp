#include "picture.h"

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

#include <algorithm>
#include <array>
#include <memory>
#include <new>

#include "failure.h"
#include "files.h"
#include "picture_file.h"

namespace tercel::cli {
namespace {

constexpr std::size_t kMaxFileMebibytes = 1024;
constexpr std::int64_t kMaxPixels = 250'000'000;

struct Release {
  void operator()(AVCodecContext* decoder) const { avcodec_free_context(&decoder); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(SwsContext* converter) const { sws_freeContext(converter); }
};

template <class T>
using Owned = std::unique_ptr<T, Release>;

template <class T>
Owned<T> own(T* allocated) {
  if (allocated == nullptr) throw std::bad_alloc();
  return Owned<T>(allocated);
}

void check(int status) {
  if (status >= 0) return;
  if (status == AVERROR_INVALIDDATA || status == AVERROR(EINVAL) || status == AVERROR(EAGAIN)) {
    fail("cannot decode the picture: it is damaged, or has over {} megapixels", kMaxPixels / 1'000'000);
  }
  std::array<char, AV_ERROR_MAX_STRING_SIZE> cause{};
  fail("cannot decode the picture: {}", av_make_error_string(cause.data(), cause.size(), status));
}

Owned<AVFrame> decode(const PictureFile& file) {
  const bool jpeg = file.format == PictureFile::Format::jpeg;
  const AVCodec* codec = avcodec_find_decoder(jpeg ? AV_CODEC_ID_MJPEG : AV_CODEC_ID_PNG);
  const auto decoder = own(avcodec_alloc_context3(codec));
  decoder->max_pixels = kMaxPixels;
  decoder->err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
  check(avcodec_open2(decoder.get(), codec, nullptr));

  const auto packet = own(av_packet_alloc());
  check(av_new_packet(packet.get(), static_cast<int>(file.bytes.size())));
  std::ranges::copy(file.bytes, packet->data);
  check(avcodec_send_packet(decoder.get(), packet.get()));

  auto frame = own(av_frame_alloc());
  check(avcodec_receive_frame(decoder.get(), frame.get()));
  return frame;
}

Owned<AVFrame> convert(const AVFrame& source, int width, int height, AVPixelFormat format) {
  auto result = own(av_frame_alloc());
  result->width = width;
  result->height = height;
  result->format = format;
  check(av_frame_get_buffer(result.get(), 0));

  constexpr int kFlags = SWS_BILINEAR | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT | SWS_FULL_CHR_H_INP;
  const Owned<SwsContext> converter(sws_getContext(width, height, static_cast<AVPixelFormat>(source.format), width,
                                                   height, format, kFlags, nullptr, nullptr, nullptr));
  if (!converter) fail("cannot convert the picture's pixels to RGB");
  // swscale ignores a frame's tags. JPEG is BT.601, at full range unless it says otherwise.
  const int* matrix = sws_getCoefficients(SWS_CS_ITU601);
  constexpr int kUnchanged = 1 << 16;
  sws_setColorspaceDetails(converter.get(), matrix, source.color_range != AVCOL_RANGE_MPEG, matrix, 1, 0, kUnchanged,
                           kUnchanged);
  check(sws_scale(converter.get(), source.data, source.linesize, 0, height, result->data, result->linesize));
  return result;
}

/// Comes within a few levels of libjpeg, which is what models were trained on. For that, chroma is enlarged in a step
/// of its own, since swscale's direct path does not interpolate between rows; and at a whole number of chroma samples
/// (the decoder fills whole blocks), since swscale would otherwise stretch chroma against luma.
Owned<AVFrame> to_rgb(const AVFrame& source) {
  const AVPixFmtDescriptor& layout = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(source.format));
  Owned<AVFrame> enlarged;
  if (layout.log2_chroma_w != 0 || layout.log2_chroma_h != 0) {
    enlarged = convert(source, FFALIGN(source.width, 1 << layout.log2_chroma_w),
                       FFALIGN(source.height, 1 << layout.log2_chroma_h), AV_PIX_FMT_YUVJ444P);
  }
  return convert(enlarged ? *enlarged : source, source.width, source.height, AV_PIX_FMT_RGB24);
}

Picture turn_upright(const AVFrame& stored, int orientation) {
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;

  Picture picture{transposed ? stored.height : stored.width, transposed ? stored.width : stored.height};
  picture.rgb.resize(std::size_t{3} * picture.width * picture.height);
  std::uint8_t* out = picture.rgb.data();
  for (std::ptrdiff_t y = 0; y < picture.height; ++y) {
    for (std::ptrdiff_t x = 0; x < picture.width; ++x) {
      std::ptrdiff_t column = transposed ? y : x;
      std::ptrdiff_t row = transposed ? x : y;
      if (from_right) column = stored.width - 1 - column;
      if (from_bottom) row = stored.height - 1 - row;
      out = std::copy_n(stored.data[0] + row * stored.linesize[0] + 3 * column, 3, out);
    }
  }
  return picture;
}

}  // namespace

Picture read_picture(const std::filesystem::path& path) {
  av_log_set_level(AV_LOG_QUIET);
  return with_context(path.string(), [&] {
    // libav never sees the path, which it would take for a URL or a pattern.
    const std::string bytes = read_file(path, kMaxFileMebibytes);
    const PictureFile file = scan_picture_file(bytes);
    return turn_upright(*to_rgb(*decode(file)), file.orientation);
  });
}

}  // namespace tercel::cli
