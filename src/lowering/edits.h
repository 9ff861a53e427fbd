#pragma once

// Changes to a model's ports. A graph needs `finish` again after them.

#include <string>
#include <vector>

#include "lowering/source.h"

namespace tercel {

struct PortEdit {
  std::string name;
  Shape shape;            ///< For `reshape`.
  Conversion conversion;  ///< For the two kinds that convert.
};

/// One call of the `Network` method of the same name.
struct Edit {
  /// Saved files hold these numbers.
  enum class Kind { reshape = 1, convert_inputs = 2, convert_outputs = 3, add_outputs = 4 };

  Kind kind{};
  std::vector<PortEdit> ports;
};

/// Reshapes in a row become one, so a network that is reshaped again and again does not grow.
void append_edit(Edit edit, std::vector<Edit>& edits);

/// The port with another shape, and those of its symbols that still name an open size.
Port reshaped(Port port, const Shape& shape);

/// `port` is what the input or output at `index` is now, and becomes what the caller sees.
void convert_input(SourceModel& model, size_t index, const Conversion& conversion, Port& port);
void convert_output(SourceModel& model, size_t index, const Conversion& conversion, Port& port);

void add_output(SourceModel& model, const std::string& tensor);

}  // namespace tercel
