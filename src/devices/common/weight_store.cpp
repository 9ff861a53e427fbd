#include "devices/common/weight_store.h"

#include <utility>

#include "reference/reference.h"
#include "tercel/watch.h"

namespace tercel {

Tensor WeightStore::get(const Fingerprint& key, FunctionRef<Tensor()> make) {
  std::shared_ptr<Tensor> entry = entries_[key].lock();
  if (!entry) {
    Watch::poll();
    entry = std::make_shared<Tensor>(make());
    entries_[key] = entry;
  }
  if (entries_.size() >= sweep_at_) {
    std::erase_if(entries_, [](const auto& known) { return known.second.expired(); });
    sweep_at_ = std::max(sweep_at_, 2 * entries_.size());
  }
  const Buffer& buffer = entry->buffer();
  return {entry->dtype(), entry->shape(), Buffer::borrow(buffer.data(), buffer.size(), entry, buffer.location())};
}

void WeightStore::settle() {
  for (std::function<void()>& fill : std::exchange(deferred_, {})) {
    Watch::poll();
    std::exchange(fill, nullptr)();
  }
}

Tensor WeightStore::get(const Value& constant) {
  if (const auto* known = constant.as<Literal>()) return known->tensor;
  return get(constant.fingerprint(), [&] { return reference::evaluate(constant); });
}

}  // namespace tercel
