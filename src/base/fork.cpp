#include "base/fork.h"

#include <pthread.h>

#include <unordered_set>

namespace tercel {
namespace {

/// Never destroyed: a model may outlive `main`.
struct Registry {
  static Registry& instance() {
    static Registry* const registry = [] {
      auto* made = new Registry;  // First, or a second try after a failure would have `fork` lock everything twice.
      pthread_atfork(lock_all, unlock_all, unlock_all);
      return made;
    }();
    return *registry;
  }

  static void lock_all() {
    instance().mutex.lock();
    for (std::mutex* member : instance().members) member->lock();
  }

  static void unlock_all() {
    for (std::mutex* member : instance().members) member->unlock();
    instance().mutex.unlock();
  }

  std::mutex mutex;
  std::unordered_set<std::mutex*> members;
};

}  // namespace

ForkSafeMutex::ForkSafeMutex() {
  const std::scoped_lock lock(Registry::instance().mutex);
  Registry::instance().members.insert(this);
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::scoped_lock lock(Registry::instance().mutex);
  Registry::instance().members.erase(this);
}

}  // namespace tercel
