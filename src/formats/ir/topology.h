#pragma once

// The layers of a network or a body, and how they are wired.

#include <string>
#include <vector>

#include "formats/ir/xml.h"
#include "lowering/source.h"

namespace tercel::ir {

struct Layer {
  Element element;
  int64_t id = 0;
  std::string name;  ///< Never empty.
  std::string type;  ///< In lower case.
  std::vector<EdgeId> inputs;
  std::vector<EdgeId> outputs;
};

/// Each output port is one edge.
struct Writer {
  int layer = 0;
  Element port;
};

struct Topology {
  /// Reads the <layers> and <edges> in `parent`. Throws unless every input is fed once and there is no cycle.
  explicit Topology(Element parent);

  std::vector<Layer> layers;    ///< As in the file, like the next two.
  std::vector<int> parameters;  ///< Each has one output.
  std::vector<int> results;     ///< Each has one input.
  std::vector<int> order;       ///< Writers before readers.
  std::vector<Writer> writers;  ///< For each edge.
};

}  // namespace tercel::ir
