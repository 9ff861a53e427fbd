#include "input/readers.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "input/feed.h"

namespace tercel::cli {
namespace {

constexpr std::size_t kMostFileThreads = 16;  // Each holds a decoded picture.

}  // namespace

Readers::Readers(const std::vector<Source>& sources, media::ReadOptions reading, media::WriteOptions writing,
                 IsGivenUp is_given_up, ItemPipeline& pipeline)
    : sources_(sources),
      reading_(std::move(reading)),
      writing_(std::move(writing)),
      is_given_up_(std::move(is_given_up)),
      pipeline_(pipeline) {
  for (std::size_t number = 0; number < sources.size(); ++number) {
    if (!sources[number].camera) files_.push_back(number);
  }
}

void Readers::start(int threads) {
  const std::size_t file_threads = std::min({static_cast<std::size_t>(threads), files_.size(), kMostFileThreads});
  unfinished_ = sources_.size() - files_.size() + file_threads;
  for (std::size_t number = 0; number < sources_.size(); ++number) {
    if (sources_[number].camera) add([this, number] { read_camera(number); });
  }
  for (std::size_t count = 0; count < file_threads; ++count) add([this] { read_files(); });
}

void Readers::check() {
  for (std::future<void>& thread : threads_) thread.get();
}

void Readers::add(std::function<void()> read) {
  threads_.push_back(std::async(std::launch::async, [this, read = std::move(read)] {
    pthread_setname_np(pthread_self(), "tercel-decode");
    try {
      read();
    } catch (...) {
      stop();
      throw;
    }
    if (--unfinished_ == 0) pipeline_.close();
  }));
}

void Readers::read_camera(std::size_t number) {
  const int stream = static_cast<int>(number) + 1;
  Feed feed(sources_[number], number, reading_, writing_);
  // Room comes first, so that the frame which is chosen then is the freshest.
  while (pipeline_.has_room({}, stream, ItemPipeline::kForever) && submit(feed.next(), stream)) {
  }
}

void Readers::read_files() {
  for (std::size_t place = 0; (place = files_taken_++) < files_.size(); pass_turn()) {
    const std::size_t number = files_[place];
    // An open video holds threads and many frames.
    if (media::names_video(sources_[number].name) && !wait_for_turn(place, 1)) return;
    Feed feed(sources_[number], number, reading_, writing_);
    Item first = feed.next();
    if (!wait_for_turn(place)) return;
    for (bool more = submit(std::move(first), 0); more && !is_given_up_(number);) more = submit(feed.next(), 0);
    if (pipeline_.finished()) return stop();
  }
}

bool Readers::wait_for_turn(std::size_t place, std::size_t ahead) {
  std::unique_lock lock(mutex_);
  turn_passed_.wait(lock, [&] { return stopped_ || place <= turn_ + ahead; });
  return !stopped_;
}

void Readers::pass_turn() {
  const std::scoped_lock lock(mutex_);
  ++turn_;
  turn_passed_.notify_all();
}

bool Readers::submit(Item item, int stream) {
  const bool is_end = !item.frame;
  Frame for_model = item.is_for_model ? Frame(*item.frame) : Frame();
  return pipeline_.submit(std::move(for_model), std::move(item), stream) && !is_end;
}

void Readers::stop() {
  pipeline_.cancel();
  for (const Source& source : sources_) {
    if (source.camera) source.camera->stop();
  }
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  turn_passed_.notify_all();
}

}  // namespace tercel::cli
