#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <vector>

#include "commands/commands.h"
#include "input/sources.h"
#include "item.h"

namespace tercel::cli {

/// The threads that fill the pipeline: one for all the files, and one for each camera. The last to finish closes it.
class Readers {
 public:
  Readers(const std::vector<Source>& sources, ItemPipeline& pipeline)
      : sources_(sources), pipeline_(pipeline), unfinished_(count_cameras(sources) + 1) {}
  Readers(const Readers&) = delete;
  Readers& operator=(const Readers&) = delete;
  ~Readers() { stop(); }

  /// Whether the rest of a file, by its number among the sources, need not be read.
  using IsGivenUp = std::function<bool(std::size_t)>;

  /// `threads` is the number that the model has.
  void start(const MediaArguments& arguments, int threads, const IsGivenUp& is_given_up);

  /// For when the pipeline is finished. Throws if that is because a thread could not go on.
  void check();

 private:
  void add(std::function<void()> read);
  void stop();

  const std::vector<Source>& sources_;
  ItemPipeline& pipeline_;
  std::atomic<int> unfinished_;
  std::vector<std::future<void>> threads_;
};

}  // namespace tercel::cli
