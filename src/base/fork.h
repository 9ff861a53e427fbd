#pragma once

// Only the thread that calls `fork` lives on in the child, so a lock that another held would stay locked for ever.

#include <mutex>

namespace tercel {

/// A mutex that `fork` waits for, so that the child finds it free and what it guards in one piece. Its holder must
/// neither call the user's code, nor make or lock another of these.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
};

}  // namespace tercel
