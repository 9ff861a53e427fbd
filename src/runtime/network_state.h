#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "formats/source.h"
#include "tercel/network.h"

namespace tercel {

struct Network::State {
  std::shared_ptr<SourceModel> source;  ///< Only a sole owner may change it.
  std::vector<Port> inputs;             ///< Those that have no default.
  std::vector<Port> outputs;

  /// The inputs' types, if every size is known.
  std::optional<std::vector<TensorType>> static_input_types() const;
};

/// Where `name` stands among `ports`. Throws, listing the names that there are, if it does not.
size_t find_port(std::span<const Port> ports, std::string_view name, std::string_view role);

}  // namespace tercel
