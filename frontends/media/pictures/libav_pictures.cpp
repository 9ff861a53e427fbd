#include "media/pictures/libav_pictures.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

#include <algorithm>
#include <cstring>

#include "media/libav/image.h"
#include "media/libav/libav.h"

namespace tercel::media {
namespace {

using pictures::PictureFormat;
using pictures::StoredPicture;

Owned<AVFrame> allocate_image(AVPixelFormat format, int width, int height) {
  auto image = own(av_frame_alloc());
  image->format = format;
  image->width = width;
  image->height = height;
  check(av_frame_get_buffer(image.get(), 0), "make room for the picture");
  return image;
}

/// A dark grey becomes a set bit, from the highest down.
void pack_as_bits(std::span<const std::uint8_t> greys, std::uint8_t* bits) {
  std::fill_n(bits, (greys.size() + 7) / 8, 0);
  for (std::size_t x = 0; x < greys.size(); ++x) bits[x / 8] |= greys[x] < 128 ? 0x80 >> x % 8 : 0;
}

/// In grey, RGB or RGBA, with its own depth. Only PNM has 16 bits here, and it has no alpha.
StoredPicture unpack(const AVFrame& image) {
  const auto format = static_cast<AVPixelFormat>(image.format);
  const AVPixFmtDescriptor& layout = *av_pix_fmt_desc_get(format);
  const int channels = format == AV_PIX_FMT_PAL8 ? 3 : layout.nb_components;
  const bool is_deep = layout.comp[0].depth > 8;
  AVPixelFormat target = is_deep ? AV_PIX_FMT_RGB48 : AV_PIX_FMT_RGB24;
  if (channels == 1) target = is_deep ? AV_PIX_FMT_GRAY16 : AV_PIX_FMT_GRAY8;
  if (channels == 4) target = AV_PIX_FMT_RGBA;

  // swscale writes past the ends of rows, which only libav's own images have room for.
  const auto converted = allocate_image(target, image.width, image.height);
  const auto converter = own(sws_getContext(image.width, image.height, format, image.width, image.height, target,
                                            SWS_POINT | SWS_ACCURATE_RND, nullptr, nullptr, nullptr));
  sws_scale(converter.get(), image.data, image.linesize, 0, image.height, converted->data, converted->linesize);

  const Tensor pixels(is_deep ? DType::u16 : DType::u8, {image.height, image.width, channels});
  const std::size_t pitch = pixels.byte_size() / image.height;
  for (std::size_t y = 0; y < image.height; ++y)
    std::memcpy(pixels.data() + y * pitch, converted->data[0] + y * converted->linesize[0], pitch);
  return {pixels, {.alpha = channels == 4 ? Alpha::straight : Alpha::ignored}};
}

}  // namespace

StoredPicture decode_with_libav(pictures::Bytes bytes, PictureFormat format) {
  const Complaint complaint;
  const auto check_decoding = [&](int status) {
    if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
    if (status < 0) fail_damaged(format, complaint.text().empty() ? "its data is invalid" : complaint.text());
  };

  // The decoder of PPM reads every kind of PNM.
  const AVCodec* codec = avcodec_find_decoder(format == PictureFormat::bmp ? AV_CODEC_ID_BMP : AV_CODEC_ID_PPM);
  const auto decoder = own(avcodec_alloc_context3(codec));
  decoder->max_pixels = pictures::kMaxPixels;
  check(avcodec_open2(decoder.get(), codec, nullptr), "open the decoder");

  const auto packet = own(av_packet_alloc());
  check_decoding(av_new_packet(packet.get(), static_cast<int>(bytes.size())));
  std::memcpy(packet->data, bytes.data(), bytes.size());
  // Programs get a BMP's stated size wrong, and the complaint of that would hide any of its pixels.
  if (format == PictureFormat::bmp) AV_WL32(packet->data + 2, packet->size);
  check_decoding(avcodec_send_packet(decoder.get(), packet.get()));
  const auto image = own(av_frame_alloc());
  check_decoding(avcodec_receive_frame(decoder.get(), image.get()));
  // If a BMP ends early, the decoder may complain and then guess.
  if (!complaint.text().empty()) fail_damaged(format, complaint.text());
  pictures::check_picture_size(image->width, image->height);
  return unpack(*image);
}

std::vector<std::byte> encode_with_libav(const Frame& frame, PictureFormat format) {
  const OwnLog log;
  const bool is_bitmap = format == PictureFormat::plain_pnm;
  const AVCodec* codec = avcodec_find_encoder(is_bitmap ? AV_CODEC_ID_PBM : AV_CODEC_ID_BMP);
  const auto encoder = own(avcodec_alloc_context3(codec));
  encoder->pix_fmt = is_bitmap ? AV_PIX_FMT_MONOWHITE : AV_PIX_FMT_BGR24;
  encoder->width = frame.width();
  encoder->height = frame.height();
  encoder->time_base = {1, 1};

  const auto image = allocate_image(encoder->pix_fmt, frame.width(), frame.height());
  const Frame pixels = frame.converted(is_bitmap ? PixelFormat::grey : PixelFormat::bgr);
  for (int y = 0; y < frame.height(); ++y) {
    const std::span row(reinterpret_cast<const std::uint8_t*>(pixels.row(0, y)), pixels.row_bytes(0));
    std::uint8_t* target = image->data[0] + std::ptrdiff_t{y} * image->linesize[0];
    if (is_bitmap) {
      pack_as_bits(row, target);
    } else {
      std::ranges::copy(row, target);
    }
  }

  const auto packet = own(av_packet_alloc());
  check(avcodec_open2(encoder.get(), codec, nullptr), "encode the picture");
  check(avcodec_send_frame(encoder.get(), image.get()), "encode the picture");
  check(avcodec_receive_packet(encoder.get(), packet.get()), "encode the picture");
  const auto bytes = std::as_bytes(std::span(packet->data, packet->size));
  return {bytes.begin(), bytes.end()};
}

}  // namespace tercel::media
