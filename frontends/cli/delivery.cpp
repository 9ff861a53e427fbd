#include "delivery.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "failure.h"
#include "interruption.h"
#include "media/frames.h"
#include "media/image.h"
#include "tercel/draw.h"
#include "text.h"

namespace tercel::cli {
namespace {

void write_with_answer(Writer& writer, const std::shared_ptr<AVFrame>& image, const Frame& filtered) {
  writer.write(*as_image(filtered, *image));
}

template <class Found>
void write_with_answer(Writer& writer, std::shared_ptr<AVFrame> image, const std::vector<Found>& found) {
  // A box would have no colour on grey pixels, and would not show at all on transparent ones.
  const bool has_alpha = (layout_of(*image).flags & AV_PIX_FMT_FLAG_ALPHA) != 0;
  if (has_alpha || (image->format == AV_PIX_FMT_GRAY8 && !found.empty()))
    image = convert(*image, ImageType::of(*image).as(AV_PIX_FMT_RGB24));
  if (!found.empty()) {
    // The decoder may still predict later frames from these pixels.
    check(av_frame_make_writable(image.get()), "copy a frame");
    draw(as_frame(image), found);
  }
  writer.write(*image);
}

}  // namespace

Delivery::Delivery(std::span<const Source> sources, const MediaArguments& arguments, std::string warning, int threads)
    : sources_(sources), arguments_(arguments), warning_(std::move(warning)), threads_(threads) {}

void Delivery::take(Item& item) {
  if (has_failed(item.source)) return;
  try {
    item.image ? take_frame(item) : take_end(item);
  } catch (const std::runtime_error& error) {
    if (std::ferror(stdout)) throw;
    complain(error.what());
    failed_source_ = item.source;
  }
  if (!item.image || has_failed(item.source)) writer_.reset();
}

void Delivery::finish_early() {
  progress_.erase();
  if (writer_) with_context(output_name_, [&] { writer_->finish(); });
}

void Delivery::take_frame(Item& item) {
  const Source& source = sources_[item.source];
  if (!item.fault.empty()) {
    fail("{} (on {}{})", item.fault, item.video ? fmt::format("frame {} of ", item.index) : "", printable(source.name));
  }
  if (item.answer) latest_ = std::move(*item.answer);
  if (!source.output.empty()) write(item);
  if (item.answer) print(item);
  progress_.advance(share_done(item));
}

void Delivery::take_end(Item& item) {
  const Source& source = sources_[item.source];
  if (!item.fault.empty()) fail("{}: {}", printable(source.name), item.fault);
  if (writer_) write(item);
  if (item.damaged_frames != 0) {
    complain(fmt::format("{}: the video is damaged, in {} of its frames", printable(source.name), item.damaged_frames));
  }
}

void Delivery::print(const Item& item) {
  if (!warning_.empty()) {
    progress_.erase();
    report(std::exchange(warning_, ""));
  }
  if (std::holds_alternative<Frame>(latest_)) return;
  const Moment moment{sources_[item.source].name, item.video != nullptr, item.index, item.timestamp()};
  const std::string text = (arguments_.json ? as_json : as_text)(moment, latest_);
  progress_.erase_for_output();
  std::fwrite(text.data(), 1, text.size(), stdout);
  // A reader that has gone, such as `head`, counts as Ctrl-C.
  if (std::fflush(stdout) != 0 && interrupted()) std::clearerr(stdout);
  if (std::ferror(stdout)) fail("cannot write to standard output");
}

void Delivery::write(Item& item) {
  const std::filesystem::path& path = sources_[item.source].output;
  output_name_ = printable(path.native());
  with_context(output_name_, [&] {
    if (!writer_) writer_ = open_writer(path, item.video, arguments_.writing, threads_);
    if (item.image) std::visit([&](const auto& answer) { write_with_answer(*writer_, item.image, answer); }, latest_);
    for (const Owned<AVPacket>& packet : item.audio) writer_->write_audio(*packet);
    if (!item.image) writer_->finish();
  });
}

std::optional<double> Delivery::share_done(const Item& item) const {
  double of_source = 1;
  if (item.video) {
    if (item.video->duration <= 0) return std::nullopt;
    of_source = std::clamp((item.timestamp() - item.video->start) / item.video->duration, 0.0, 1.0);
  }
  return (static_cast<double>(item.source) + of_source) / static_cast<double>(sources_.size());
}

void Delivery::complain(std::string_view message) {
  progress_.erase();
  report(message);
  status_ = kExitFailure;
}

}  // namespace tercel::cli
