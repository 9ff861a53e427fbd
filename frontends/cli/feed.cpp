#include "feed.h"

#include <stdexcept>

#include "failure.h"
#include "media/frames.h"

namespace tercel::cli {

double Item::timestamp() const {
  return video ? static_cast<double>(image->pts) * video->time_base.num / video->time_base.den : 0;
}

Feed::Feed(const Source& source, std::size_t number, int every, const ReadOptions& options)
    : source_(source), number_(number), every_(every), opening_(std::async([&source, options] {
        if (!source.fault.empty()) fail("{}", source.fault);
        return open_reader(source.name, options);
      })) {}

Item Feed::next() {
  Item item{.source = number_};
  try {
    if (opening_.valid()) reader_ = opening_.get();
    read_frame(item);
  } catch (const std::bad_alloc&) {
    item.fault = "out of memory";
  } catch (const std::exception& error) {
    item.fault = error.what();
  }
  if (reader_) {
    item.video = reader_->video();
    item.audio = reader_->take_audio();
    item.damaged_frames = reader_->damaged_frames();
  }
  return item;
}

void Feed::read_frame(Item& item) {
  while (std::shared_ptr<AVFrame> image = reader_->read()) {
    item.index = frames_++;
    if (item.index % every_ == 0) item.frame = as_frame(image);
    if (!item.frame.empty() || !source_.output.empty()) {
      item.image = std::move(image);
      return;
    }
  }
}

}  // namespace tercel::cli
