#include "media/writing/picture_writer.h"

#include <array>
#include <utility>

#include "media/base/failure.h"
#include "media/base/pending_file.h"
#include "media/writing/encoder.h"

namespace tercel::media {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 8> kEncoderByExtensions{{
    {"png", "png"},
    {"jpg,jpeg,jpe,jfif", "mjpeg"},
    {"webp", "libwebp"},
    {"bmp", "bmp"},
    {"tif,tiff", "tiff"},
    {"ppm,pnm", "ppm"},
    {"pgm", "pgm"},
    {"pbm", "pbm"},
}};

class PictureWriter final : public Writer {
 public:
  PictureWriter(const std::filesystem::path& path, const AVCodec& codec, int quality)
      : file_(path), codec_(codec), quality_(quality) {}

  void write(const AVFrame& image) override {
    if (std::exchange(written_, true))
      fail("a picture cannot hold a video; expected a name that ends in .mp4 or the like");
    Encoder encoder(codec_, image);
    encoder.open({.quality = quality_});
    const auto store = [&](const AVPacket& packet) {
      file_.write({std::as_bytes(std::span(packet.data, packet.size))});
    };
    encoder.encode(image, 0, store);
    encoder.flush(store);
  }

  void finish() override { file_.commit(); }

 private:
  PendingFile file_;
  const AVCodec& codec_;
  int quality_;
  bool written_ = false;
};

}  // namespace

const AVCodec* picture_encoder_for(const std::filesystem::path& path) {
  for (const auto& [extensions, encoder] : kEncoderByExtensions) {
    if (av_match_ext(path.c_str(), extensions)) return avcodec_find_encoder_by_name(encoder);
  }
  return nullptr;
}

std::unique_ptr<Writer> write_picture(const std::filesystem::path& path, const AVCodec& codec,
                                      const WriteOptions& options) {
  return std::make_unique<PictureWriter>(path, codec, options.quality);
}

}  // namespace tercel::media
