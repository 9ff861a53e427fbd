#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <vector>

#include "input/sources.h"
#include "item.h"

namespace tercel::cli {

/// The threads that fill the pipeline: one for each camera, and a few for all the files. The last to finish closes it.
///
/// Decoding a photo can cost more than a model. So each thread for files takes the next file and decodes its first
/// frame at once, and only then waits for its turn to submit.
class Readers {
 public:
  /// Whether the rest of a file, by its number among the sources, need not be read.
  using IsGivenUp = std::function<bool(std::size_t)>;

  Readers(const std::vector<Source>& sources, media::ReadOptions reading, media::WriteOptions writing,
          IsGivenUp is_given_up, ItemPipeline& pipeline);
  Readers(const Readers&) = delete;
  Readers& operator=(const Readers&) = delete;
  ~Readers() { stop(); }

  /// `threads` is the number that the model has.
  void start(int threads);

  /// For when the pipeline is finished. Throws if that is because a thread could not go on.
  void check();

 private:
  void add(std::function<void()> read);
  void read_camera(std::size_t number);
  void read_files();

  /// Waits until at most `ahead` files come before that one of `files_`. Returns false once reading has been stopped.
  bool wait_for_turn(std::size_t place, std::size_t ahead = 0);
  void pass_turn();

  /// Returns whether the source has more to give, and the pipeline takes it.
  bool submit(Item item, int stream);
  void stop();

  const std::vector<Source>& sources_;
  const media::ReadOptions reading_;
  const media::WriteOptions writing_;
  const IsGivenUp is_given_up_;
  ItemPipeline& pipeline_;
  std::vector<std::size_t> files_;  ///< Their numbers among the sources.
  std::atomic<std::size_t> files_taken_ = 0;
  std::atomic<std::size_t> unfinished_ = 0;

  std::mutex mutex_;
  std::condition_variable turn_passed_;
  std::size_t turn_ = 0;
  bool stopped_ = false;

  std::vector<std::future<void>> threads_;
};

}  // namespace tercel::cli
