#pragma once

#include <algorithm>

/// How a number of streams share a number of threads.
namespace tercel::streams {

/// For a pipeline's options of the same names.
struct Shares {
  int workers = 0;
  int queue_frames = 0;
};

/// A lone stream gets all the threads for each frame, which gives its result soonest. Decoded frames grow stale in a
/// queue, so each stream has only as many as it takes to keep the workers busy.
inline Shares share_out(int streams, int threads, int batch) {
  constexpr int kMostWorkers = 16;
  int workers = std::min({streams, threads, kMostWorkers});
  while (threads % workers != 0 && workers < kMostWorkers) ++workers;  // Or some threads would have no worker.
  return {workers, (2 * workers * batch + streams - 1) / streams};
}

inline int decoder_threads(int streams, int threads) { return std::clamp(threads / 2 / streams, 1, 8); }

}  // namespace tercel::streams
