#include "input/readers.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "input/camera.h"
#include "input/feed.h"
#include "streams/shares.h"

namespace tercel::cli {
namespace {

void read_files(const std::vector<Source>& sources, const MediaArguments& arguments, int threads,
                const Readers::IsGivenUp& is_given_up, ItemPipeline& pipeline) {
  // Decoding a photo can cost more than a model, so the next few are decoded side by side.
  const std::size_t open_at_once = std::min(threads, 4);
  const ReadOptions options{.threads = streams::decoder_threads(1, threads),
                            .audio = arguments.output && arguments.writing.audio,
                            .selection = arguments.reading.selection};
  std::deque<Feed> feeds;
  for (std::size_t next = 0;; feeds.pop_front()) {
    for (; next < sources.size() && feeds.size() < open_at_once; ++next) {
      if (!sources[next].stream) feeds.emplace_back(sources[next], next, options);
    }
    if (feeds.empty()) return;
    for (bool more = true; more;) {
      Item item = feeds.front().next();
      more = item.image != nullptr && !is_given_up(item.source);
      Frame frame = item.frame;
      if (!pipeline.submit(std::move(frame), std::move(item))) return;
    }
  }
}

}  // namespace

void Readers::start(const MediaArguments& arguments, int threads, const IsGivenUp& is_given_up) {
  const int cameras = count_cameras(sources_);
  for (std::size_t number = 0; number < sources_.size(); ++number) {
    if (!sources_[number].stream) continue;
    add([=, this, &arguments] {
      read_camera(sources_[number], number, arguments.reading.selection.fps, streams::decoder_threads(cameras, threads),
                  pipeline_);
    });
  }
  add([=, this, &arguments] { read_files(sources_, arguments, threads, is_given_up, pipeline_); });
}

void Readers::check() {
  for (std::future<void>& thread : threads_) thread.get();
}

void Readers::add(std::function<void()> read) {
  threads_.push_back(std::async(std::launch::async, [this, read = std::move(read)] {
    try {
      read();
    } catch (...) {
      stop();
      throw;
    }
    if (--unfinished_ == 0) pipeline_.close();
  }));
}

void Readers::stop() {
  pipeline_.cancel();
  for (const Source& source : sources_) {
    if (source.stream) source.stream->stop();
  }
}

}  // namespace tercel::cli
