#include "media/reading/picture_reader.h"

#include <algorithm>
#include <utility>

#include "media/base/failure.h"
#include "media/libav/frames.h"
#include "media/libav/image.h"
#include "media/libav/orientation.h"
#include "media/reading/picture_file.h"

namespace tercel::media {
namespace {

std::string read_to_end(AVIOContext& file) {
  constexpr std::size_t kMaxBytes = std::size_t{1} << 30;
  constexpr int kBlockBytes = 1 << 16;
  std::string bytes;
  while (true) {
    const std::size_t size = bytes.size();
    if (size > kMaxBytes || avio_size(&file) > std::int64_t{kMaxBytes}) fail("the picture is larger than 1 GiB");
    bytes.resize(size + kBlockBytes);
    const int count = avio_read(&file, reinterpret_cast<unsigned char*>(&bytes[size]), kBlockBytes);
    bytes.resize(size + (count == AVERROR_EOF ? 0 : check(count, "read")));
    if (bytes.size() == size) return bytes;
  }
}

AVCodecID codec_for(PictureFile::Format format) {
  if (format == PictureFile::Format::jpeg) return AV_CODEC_ID_MJPEG;
  if (format == PictureFile::Format::tiff) return AV_CODEC_ID_TIFF;
  return format == PictureFile::Format::png ? AV_CODEC_ID_PNG : AV_CODEC_ID_WEBP;
}

void check_decoding(int status) {
  if (status == AVERROR_INVALIDDATA || status == AVERROR(EINVAL) || status == AVERROR(EAGAIN)) {
    fail("cannot decode the picture: it is damaged or cut off, or has over {} megapixels", kMaxPixels / 1'000'000);
  }
  check(status, "decode the picture");
}

Owned<AVFrame> decode(const PictureFile& file) {
  const AVCodec* codec = avcodec_find_decoder(codec_for(file.format));
  const auto decoder = own(avcodec_alloc_context3(codec));
  decoder->max_pixels = kMaxPixels;
  // A strict TIFF decoder refuses every tag that it does not know.
  if (file.format != PictureFile::Format::tiff) decoder->err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
  check_decoding(avcodec_open2(decoder.get(), codec, nullptr));

  const auto packet = own(av_packet_alloc());
  check_decoding(av_new_packet(packet.get(), static_cast<int>(file.bytes.size())));
  std::ranges::copy(file.bytes, packet->data);
  check_decoding(avcodec_send_packet(decoder.get(), packet.get()));

  auto image = own(av_frame_alloc());
  check_decoding(avcodec_receive_frame(decoder.get(), image.get()));
  image->pts = 0;
  if (file.full_range) image->color_range = AVCOL_RANGE_JPEG;
  return image;
}

/// Interpolates chroma as libjpeg and libwebp do, whose pixels models were trained on. It is done at a whole number of
/// chroma samples (the decoders fill whole blocks), since swscale would otherwise stretch chroma against luma.
Owned<AVFrame> with_full_chroma(Owned<AVFrame> image) {
  const AVPixFmtDescriptor& layout = layout_of(*image);
  if (layout.log2_chroma_w == 0 && layout.log2_chroma_h == 0) return image;
  const int width = std::exchange(image->width, FFALIGN(image->width, 1 << layout.log2_chroma_w));
  const int height = std::exchange(image->height, FFALIGN(image->height, 1 << layout.log2_chroma_h));
  image = convert(*image, ImageType::of(*image).as(AV_PIX_FMT_YUV444P));
  image->width = width;
  image->height = height;
  return image;
}

class PictureReader final : public Reader {
 public:
  explicit PictureReader(Owned<AVFrame> image) : image_(std::move(image)) {}

  Decoded read() override { return {std::move(image_)}; }

 private:
  Owned<AVFrame> image_;
};

}  // namespace

std::unique_ptr<Reader> read_picture(AVIOContext& file) {
  const std::string bytes = read_to_end(file);
  const PictureFile picture = scan_picture_file(bytes);
  Owned<AVFrame> image = in_frame_format(with_full_chroma(decode(picture)));
  return std::make_unique<PictureReader>(turn_upright(std::move(image), Orientation::from_exif(picture.orientation)));
}

}  // namespace tercel::media
