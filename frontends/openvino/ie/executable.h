#pragma once

#include <memory>

#include "ie/network.h"
#include "settings.h"
#include "tercel/model.h"

namespace tercel::openvino::ie {

/// What requests share. It does not hold the original weights, which only an export needs.
struct Loaded {
  Model model;
  PortList inputs;
  PortList outputs;

  /// The size of the batch, or 0 if a request may not compute just a part of it.
  int64_t batch = 0;

  /// Whether the model takes a smaller batch. If not, it computes a whole one, and the rest is discarded.
  bool batch_shrinks = false;

  bool is_batched(const PortInfo& port) const { return batch > 0 && port.dims.rank() > 0 && port.dims[0] == batch; }
};

}  // namespace tercel::openvino::ie

struct ie_executable {
  ie_executable(ie_network snapshot, tercel::openvino::Settings chosen);

  ie_network source;
  tercel::openvino::Settings settings;
  std::shared_ptr<const tercel::openvino::ie::Loaded> loaded;
};
