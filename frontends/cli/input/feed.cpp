#include "input/feed.h"

#include <utility>

#include "failure.h"
#include "media/libav/frames.h"

namespace tercel::cli {

Feed::Feed(const Source& source, std::size_t number, const ReadOptions& options)
    : source_(source), number_(number), every_(options.selection.every), opening_(std::async([&source, options] {
        if (!source.fault.empty()) fail("{}", source.fault);
        return open_reader(source.name, options);
      })) {}

Item Feed::next() {
  Item item{.source = number_};
  item.fault = fault_of([&] {
    if (opening_.valid()) reader_ = opening_.get();
    read_frame(item);
  });
  if (reader_) {
    item.video = reader_->video();
    item.audio = reader_->take_audio();
    if (!item.image) item.damaged_frames = reader_->damaged_frames();
  }
  return item;
}

void Feed::read_frame(Item& item) {
  for (Decoded decoded; (decoded = reader_->read()).image;) {
    std::shared_ptr<AVFrame> image = std::move(decoded.image);
    item.info = decoded.info;
    if (item.info.index % every_ == 0) item.frame = as_frame(image);
    if (!item.frame.empty() || !source_.output.empty()) {
      item.image = std::move(image);
      return;
    }
  }
}

}  // namespace tercel::cli
