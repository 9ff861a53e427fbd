#pragma once

#include <string>
#include <vector>

#include "ie/api.h"
#include "reading.h"

namespace tercel::openvino::ie {

/// An input or an output, with what the client has chosen for it.
struct PortInfo {
  std::string name;
  size_t index = 0;  ///< Among the network's own inputs or outputs.
  Shape dims;        ///< A dynamic size shows as its upper bound, or as 0.
  Shape bounds;
  precision_e precision = FP32;
  layout_e layout = ANY;
  resize_alg_e resize = NO_RESIZE;
  colorformat_e color = RAW;

  /// Whether its blob is a picture to be converted or resized.
  bool takes_frames() const { return resize != NO_RESIZE || color != RAW; }
};

/// Sorted by name.
using PortList = std::vector<PortInfo>;

/// Where `name` stands among `ports`, if it does.
std::optional<size_t> find_port(const PortList& ports, std::string_view name);

}  // namespace tercel::openvino::ie

/// The client's choices are only noted here. Loading applies them.
struct ie_network {
  explicit ie_network(tercel::openvino::Reading reading);

  /// Returns to the ports that `for_export` noted. Throws if the network did not come from there.
  void restore_ports();

  /// The network, with its ports' names and settings as metadata.
  tercel::Network for_export() const;

  /// Takes the ports' dims from the network again.
  void update_dims();

  tercel::Network network;
  tercel::openvino::ie::PortList inputs;
  tercel::openvino::ie::PortList outputs;
};
