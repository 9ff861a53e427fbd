#pragma once

// Reads a network as OpenVINO would: with its statuses, and with details for every port.

#include <algorithm>
#include <filesystem>
#include <span>
#include <vector>

#include "tercel/network.h"
#include "tercel/operators.h"

namespace tercel::openvino {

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
