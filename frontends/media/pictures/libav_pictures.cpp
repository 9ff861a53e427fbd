#include "media/pictures/libav_pictures.h"

#include <array>
#include <cstring>

#include "media/libav/image.h"
#include "media/libav/libav.h"

namespace tercel::media {
namespace {

/// In grey, RGB or RGBA, with its own depth. Only PNM has 16 bits here, and it has no alpha.
Frame unpack(const AVFrame& image) {
  const auto format = static_cast<AVPixelFormat>(image.format);
  const AVPixFmtDescriptor& layout = *av_pix_fmt_desc_get(format);
  const int channels = format == AV_PIX_FMT_PAL8 ? 3 : layout.nb_components;
  const bool is_deep = layout.comp[0].depth > 8;
  AVPixelFormat target = is_deep ? AV_PIX_FMT_RGB48 : AV_PIX_FMT_RGB24;
  if (channels == 1) target = is_deep ? AV_PIX_FMT_GRAY16 : AV_PIX_FMT_GRAY8;
  if (channels == 4) target = AV_PIX_FMT_RGBA;

  // swscale writes past the ends of rows, which only libav's own images have room for.
  const auto converted = own(av_frame_alloc());
  converted->format = target;
  converted->width = image.width;
  converted->height = image.height;
  check(av_frame_get_buffer(converted.get(), 0), "unpack the picture");
  const auto converter = own(sws_getContext(image.width, image.height, format, image.width, image.height, target,
                                            SWS_POINT | SWS_ACCURATE_RND, nullptr, nullptr, nullptr));
  sws_scale(converter.get(), image.data, image.linesize, 0, image.height, converted->data, converted->linesize);

  const Tensor pixels(is_deep ? DType::u16 : DType::u8, {image.height, image.width, channels});
  const std::size_t pitch = pixels.byte_size() / image.height;
  for (std::size_t y = 0; y < image.height; ++y)
    std::memcpy(pixels.data() + y * pitch, converted->data[0] + y * converted->linesize[0], pitch);
  return Frame::from_pixels(pixels, {.alpha = channels == 4 ? Alpha::straight : Alpha::ignored});
}

}  // namespace

Frame decode_with_libav(Bytes bytes, PictureFormat format) {
  const Complaint complaint;
  const auto check_decoding = [&](int status) {
    if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
    if (status < 0) fail_damaged(format, complaint.text().empty() ? "its data is invalid" : complaint.text());
  };

  // The decoder of PPM reads every kind of PNM.
  const AVCodec* codec = avcodec_find_decoder(format == PictureFormat::bmp ? AV_CODEC_ID_BMP : AV_CODEC_ID_PPM);
  const auto decoder = own(avcodec_alloc_context3(codec));
  decoder->max_pixels = kMaxPixels;
  check(avcodec_open2(decoder.get(), codec, nullptr), "open the decoder");

  const auto packet = own(av_packet_alloc());
  check_decoding(av_new_packet(packet.get(), static_cast<int>(bytes.size())));
  std::memcpy(packet->data, bytes.data(), bytes.size());
  check_decoding(avcodec_send_packet(decoder.get(), packet.get()));
  const auto image = own(av_frame_alloc());
  check_decoding(avcodec_receive_frame(decoder.get(), image.get()));
  // If run lengths end early, it only complains.
  if (image->format == AV_PIX_FMT_PAL8 && !complaint.text().empty()) fail_damaged(format, complaint.text());
  check_picture_size(image->width, image->height);
  return unpack(*image);
}

std::vector<std::byte> encode_bmp(const Frame& frame) {
  const OwnLog log;
  const auto image = own(av_frame_alloc());
  const AVCodec* codec = avcodec_find_encoder(AV_CODEC_ID_BMP);
  const auto encoder = own(avcodec_alloc_context3(codec));
  image->format = encoder->pix_fmt = AV_PIX_FMT_BGR24;
  image->width = encoder->width = frame.width();
  image->height = encoder->height = frame.height();
  image->data[0] = reinterpret_cast<std::uint8_t*>(frame.row(0, 0));
  image->linesize[0] = static_cast<int>(frame.planes()[0].pitch);
  encoder->time_base = {1, 1};

  const auto packet = own(av_packet_alloc());
  check(avcodec_open2(encoder.get(), codec, nullptr), "encode the picture");
  check(avcodec_send_frame(encoder.get(), image.get()), "encode the picture");
  check(avcodec_receive_packet(encoder.get(), packet.get()), "encode the picture");
  const Bytes bytes = std::as_bytes(std::span(packet->data, packet->size));
  return {bytes.begin(), bytes.end()};
}

}  // namespace tercel::media
