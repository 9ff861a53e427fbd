#pragma once

#include <cudnn_graph.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace tercel::cuda {

/// Throws an `Error` that names `call`, unless it succeeded.
void check(cudnnStatus_t status, const char* call);

/// A descriptor of cuDNN's graph API. Copies share it, and it keeps alive the descriptors that it was given.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t kind);

  cudnnBackendDescriptor_t handle() const { return state_->handle; }

  Descriptor& set(Name name, Type type, std::int64_t count, const void* values);
  template <class T>
  Descriptor& set(Name name, Type type, const T& value) {
    return set(name, type, 1, static_cast<const void*>(&value));
  }
  Descriptor& set(Name name, std::span<const std::int64_t> numbers) {
    return set(name, CUDNN_TYPE_INT64, std::ssize(numbers), numbers.data());
  }
  Descriptor& set(Name name, std::span<const Descriptor> parts);
  Descriptor& set(Name name, const Descriptor& part) { return set(name, std::span(&part, 1)); }

  Descriptor& finalize();
  /// False if cuDNN does not support what this describes.
  bool try_finalize();

  /// Up to `most` values.
  template <class T>
  std::vector<T> get(Name name, Type type, std::int64_t most) const {
    std::vector<T> values(most);
    values.resize(get(name, type, most, static_cast<void*>(values.data())));
    return values;
  }
  /// Up to `most` descriptors.
  std::vector<Descriptor> parts(Name name, cudnnBackendDescriptorType_t kind, std::int64_t most) const;
  /// How many descriptors an attribute has.
  std::int64_t count(Name name) const;

 private:
  struct State {
    ~State() { cudnnBackendDestroyDescriptor(handle); }

    cudnnBackendDescriptor_t handle = nullptr;
    std::vector<std::shared_ptr<State>> needed;
  };

  std::int64_t get(Name name, Type type, std::int64_t most, void* values) const;

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace tercel::cuda
