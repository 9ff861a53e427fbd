#include "formats/ir/operators.h"

#include "formats/ir/operators/families.h"
#include "formats/ir/text.h"

namespace tercel::ir {

void OperatorTable::add(std::string_view name, Lower lower, Execute execute, Outline outline) {
  SourceOperator meaning;
  if (lower) meaning.lower = [lower](NodeLowering& node) { return lower(node, Data(node.source())); };
  if (execute) meaning.execute = [execute](const HostCall& call) { return execute(call, Data(call.node)); };
  if (outline) meaning.outline = [outline](NodeLowering& node) { return outline(node, Data(node.source())); };
  entries_.emplace(lowercase(name), Entry{name, std::move(meaning)});
}

const SourceOperator* OperatorTable::find(std::string_view type) const {
  const auto found = entries_.find(type);
  return found != entries_.end() ? &found->second.meaning : nullptr;
}

const OperatorTable& operators() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto add_family :
         {add_control_flow, add_data_dependent, add_decoders, add_detection_output, add_elementwise, add_indexing,
          add_linear, add_movement, add_priors, add_recurrent, add_reductions, add_sampling, add_shapes, add_windows}) {
      add_family(all);
    }
    return all;
  }();
  return table;
}

}  // namespace tercel::ir
