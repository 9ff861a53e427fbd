#pragma once

// Reads a network, with the details of its file that only OpenVINO's APIs show.

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tercel/network.h"
#include "tercel/operators.h"

namespace tercel::openvino {

struct PortDetails {
  std::string legacy_name;      ///< What the `ie_*` API calls the port: in IR, after the layer that writes it.
  std::set<std::string> names;  ///< What the `ov_*` API calls it. Never empty.
  std::string layout;           ///< Such as "[N,C,H,W]", if the file says.
  Shape bounds;                 ///< Of an input: each size, or its upper bound, or `kDynamic`.
  Conversion legacy_form;       ///< How the `ie_*` API shows the port.
};

struct Reading {
  Network network;
  std::vector<PortDetails> inputs;  ///< One for each of the network's, like the next.
  std::vector<PortDetails> outputs;
};

inline bool is_static(const Port& port) { return port.shape && std::ranges::count(*port.shape, kDynamic) == 0; }

/// What is no model at all, or is IR of another version, gives `Status::network_not_read`.
Reading read_network(const std::filesystem::path& path, const char* weights_path, const Operators& operators = {});
Reading read_network(std::span<const std::byte> model, std::span<const std::byte> weights, const Operators& operators);

}  // namespace tercel::openvino
