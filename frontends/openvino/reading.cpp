#include "reading.h"

#include "status.h"
#include "tercel/error.h"

namespace tercel::openvino {
namespace {

/// A saved network's ports may have been reshaped and converted since its IR described them, so they go by name alone.
std::vector<PortDetails> details_of(const std::vector<Port>& ports, FileFormat format) {
  std::vector<PortDetails> details;
  details.reserve(ports.size());
  for (const Port& port : ports) {
    details.push_back(format == FileFormat::ir ? *port.details : PortDetails{port.name, {port.name}});
  }
  return details;
}

template <class Read>
Reading read_with(const Read& read) {
  try {
    Reading reading{read()};
    const FileInfo& file = reading.network.file_info();
    require(file.format != FileFormat::ir || file.repeated_layer_name.empty(), "two layers are named '{}'",
            file.repeated_layer_name);
    reading.inputs = details_of(reading.network.inputs(), file.format);
    reading.outputs = details_of(reading.network.outputs(), file.format);
    return reading;
  } catch (const Error& error) {
    const bool is_no_model = error.reason() == ErrorReason::not_a_model || error.reason() == ErrorReason::empty_file;
    fail(is_no_model ? Status::network_not_read : Status::general_error, "{}", error.what());
  }
}

}  // namespace

Reading read_network(const std::filesystem::path& path, const char* weights_path, const Operators& operators) {
  return read_with([&] { return Network::from_file(path, weights_path ? weights_path : "", operators); });
}

Reading read_network(std::span<const std::byte> model, std::span<const std::byte> weights, const Operators& operators) {
  return read_with([&] {
    return guess_format(model) == FileFormat::ir ? Network::from_ir(model, weights, operators)
                                                 : Network::from_memory(model, {}, operators);
  });
}

}  // namespace tercel::openvino
