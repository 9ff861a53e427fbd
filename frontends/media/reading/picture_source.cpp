#include "media/reading/picture_source.h"

#include <exception>
#include <utility>

#include "pictures/picture_splitter.h"
#include "tercel/error.h"
#include "tercel/media/picture.h"

namespace tercel::media {
namespace {

Frame decode(std::string_view bytes, const ReadOptions& options) {
  return read_picture(as_bytes(bytes), {.shrink_for = options.shrink_for});
}

class OnePicture final : public FrameSource {
 public:
  explicit OnePicture(Frame picture) : picture_(SourceFrame{std::move(picture)}) {}

  std::optional<SourceFrame> read() override { return std::exchange(picture_, std::nullopt); }

 private:
  std::optional<SourceFrame> picture_;
};

class PictureRun final : public FrameSource {
 public:
  PictureRun(std::unique_ptr<ByteInput> input, const ReadOptions& options)
      : input_(std::move(input)),
        splitter_(*input_, input_->size().has_value()),
        options_(options),
        sampler_(selection_of(options), kPeriod) {}

  std::optional<SourceFrame> read() override {
    for (std::string_view bytes; !(bytes = splitter_.next()).empty();) {
      const FrameInfo info{.index = count_, .time = in_seconds(count_, header_->time_base)};
      ++count_;
      if (!sampler_.wants(info.time, true)) continue;
      try {
        SourceFrame frame{decode(bytes, options_), info};
        has_decoded_ = true;
        return frame;
      } catch (const Error&) {
        if (damaged_++ == 0) first_failure_ = std::current_exception();
      }
    }
    if (!has_decoded_ && first_failure_) std::rethrow_exception(first_failure_);
    return std::nullopt;
  }

  std::shared_ptr<const VideoHeader> header() const override { return header_; }
  bool is_video() const override { return count_ > 1; }
  std::int64_t damaged_frames() const override { return damaged_; }

 private:
  static constexpr double kPeriod = static_cast<double>(kUsualFrameRate.den) / kUsualFrameRate.num;

  std::unique_ptr<ByteInput> input_;
  pictures::PictureSplitter splitter_;
  const ReadOptions& options_;
  streams::Sampler sampler_;
  std::shared_ptr<const VideoHeader> header_ =
      std::make_shared<VideoHeader>(VideoHeader{av_inv_q(kUsualFrameRate), kUsualFrameRate});
  std::int64_t count_ = 0;
  std::int64_t damaged_ = 0;
  bool has_decoded_ = false;
  std::exception_ptr first_failure_;
};

}  // namespace

std::unique_ptr<FrameSource> open_picture(std::unique_ptr<ByteInput> input, const ReadOptions& options) {
  return std::make_unique<OnePicture>(decode(input->peek_to_end(), options));
}

std::unique_ptr<FrameSource> open_pictures(std::unique_ptr<ByteInput> input, const ReadOptions& options) {
  return std::make_unique<PictureRun>(std::move(input), options);
}

}  // namespace tercel::media
