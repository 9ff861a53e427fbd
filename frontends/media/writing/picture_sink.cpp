#include "media/writing/picture_sink.h"

#include <utility>

#include "media/base/failure.h"
#include "media/base/pending_file.h"
#include "pictures/output_formats.h"
#include "tercel/media/picture.h"

namespace tercel::media {
namespace {

class PictureSink final : public FrameSink {
 public:
  PictureSink(const std::filesystem::path& path, int quality) : file_(path), quality_(quality) {}

  void write(const Frame& frame, double /*time*/) override {
    if (std::exchange(written_, true))
      fail<ErrorCode::invalid_argument>("a picture cannot hold a video; expected a name that ends in .mp4 or the like");
    file_.write({encode_picture(frame, file_.path().extension().native(), quality_)});
  }

  std::optional<std::filesystem::path> finish(bool /*is_part*/) override {
    file_.commit();
    return std::nullopt;
  }

  std::filesystem::path staging() const override { return file_.staging(); }

 private:
  PendingFile file_;
  int quality_;
  bool written_ = false;
};

}  // namespace

bool names_writable_picture(const std::filesystem::path& path) {
  return pictures::output_format_for(path.extension().native()) != nullptr;
}

std::unique_ptr<FrameSink> open_picture_sink(const std::filesystem::path& path, int quality) {
  return std::make_unique<PictureSink>(path, quality);
}

}  // namespace tercel::media
