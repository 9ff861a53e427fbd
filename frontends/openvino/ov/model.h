#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "ov/api.h"
#include "reading.h"

namespace tercel::openvino::ov {

/// A port as its handles see it. They follow a reshape, but do not keep the model's weights alive. Safe for threads.
class SharedPort {
 public:
  SharedPort(bool is_an_input, PortDetails known, Port now)
      : is_input(is_an_input), details(std::move(known)), port_(std::move(now)) {}

  Port get() {
    const std::scoped_lock lock(mutex_);
    return port_;
  }

  void set(Port port) {
    const std::scoped_lock lock(mutex_);
    port_ = std::move(port);
  }

  const bool is_input;
  const PortDetails details;

 private:
  std::mutex mutex_;
  Port port_;
};

using SharedPorts = std::vector<std::shared_ptr<SharedPort>>;

/// What every handle to one model refers to. Any number of threads may read it, while none changes it.
struct SharedModel {
  explicit SharedModel(Reading reading);

  /// Takes a changed network, and shows its ports through the handles that there are.
  void update(Network changed);

  // These give a place among the ports, or throw.
  size_t only_input() const;
  size_t input_named(const char* name) const;
  size_t output_named(const char* name) const;
  size_t output_at(size_t index) const;

  Network network;
  SharedPorts inputs;
  SharedPorts outputs;
};

}  // namespace tercel::openvino::ov

struct ov_model_t {
  std::shared_ptr<tercel::openvino::ov::SharedModel> shared;
};

struct ov_output_const_port_t {
  std::shared_ptr<tercel::openvino::ov::SharedPort> shared;
};
