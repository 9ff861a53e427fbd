#pragma once

// Where a pipeline's frames wait. Its mutex guards all of this.

#include <algorithm>
#include <any>
#include <bit>
#include <condition_variable>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "tercel/pipeline.h"

namespace tercel::pipeline_queues {

using Item = std::shared_ptr<PipelineItem>;

struct Entry {
  Item item;  ///< Null while a worker has it.
  size_t bytes = 0;
};

/// Frames in their stream's order.
struct Queue {
  using Place = std::list<Entry>::iterator;

  void move_to(std::list<Entry>& other, Place place) {
    bytes -= place->bytes;
    other.splice(other.end(), entries, place);
  }

  std::list<Entry> entries;
  size_t bytes = 0;
};

/// One stream of frames.
struct StreamQueues {
  /// Numbers a frame, and notices if it begins a generation.
  void stamp(PipelineItem& item) {
    if (!item.frame.empty()) {
      const std::pair next_size(item.frame.width(), item.frame.height());
      if (size != std::pair(0, 0) && (restarted || next_size != size)) ++generation;
      size = next_size;
      restarted = false;
    }
    item.index = counts.submitted++;
    item.generation = generation;
  }

  Queue waiting;
  Queue begun;  ///< With a worker, or finished.
  std::condition_variable room;
  StreamCounts counts;

  std::pair<int, int> size;
  bool restarted = false;
  int64_t generation = 0;

  bool state_in_use = false;  ///< By a worker, which then owns the two below.
  std::any state;
  int64_t state_generation = 0;
};

/// The streams that have something to give, in the order of their turns.
class RoundRobin {
 public:
  bool empty() const { return order_.empty(); }

  /// `set` allocates nothing for this many streams.
  void reserve(size_t streams) { order_.reserve(std::bit_ceil(streams)); }

  void set(StreamQueues& stream, bool listed) {
    const auto place = std::ranges::find(order_, &stream);
    if (listed && place == order_.end()) order_.push_back(&stream);
    if (!listed && place != order_.end()) order_.erase(place);
  }

  StreamQueues& take() {
    StreamQueues& first = *order_.front();
    order_.erase(order_.begin());
    return first;
  }

 private:
  std::vector<StreamQueues*> order_;
};

}  // namespace tercel::pipeline_queues
