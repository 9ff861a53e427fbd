// Operators whose outputs' shapes depend on the data.

#include "base/elements.h"
#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/layout.h"
#include "lowering/compose/selection.h"
#include "reference/reference.h"

namespace tercel::onnx {
namespace {

using namespace compose;

std::vector<Datum> execute_nonzero(const HostCall& call) { return {nonzero(call.tensor(0))}; }

Value compress(const SourceNode& node, const Value& x, const Tensor& condition) {
  require(condition.shape().rank() == 1, "expected a vector of conditions, got {}", type_of(condition));
  const Value source = node.has("axis") ? x : flat(x);
  const int64_t axis = node.get<int64_t>("axis", 0);
  return gather(source, flat(literal(nonzero(condition))), axis);
}

Lowered lower_compress(Node& node) { return compress(node.source(), node.input(0), node.elements_of(node.input(1))); }

std::vector<Datum> execute_compress(const HostCall& call) {
  return {reference::evaluate(compress(call.node, weight(call.tensor(0)), call.tensor(1)))};
}

std::vector<Datum> execute_unique(const HostCall& call) {
  const Value x = weight(call.tensor(0));
  const Distinct distinct = distinct_slices(call.node.has("axis") ? x : flat(x), call.node.get<int64_t>("axis", 0),
                                            call.node.get<int64_t>("sorted", 1) != 0);
  return {distinct.slices, to_tensor(distinct.first), to_tensor(distinct.inverse), to_tensor(distinct.counts)};
}

std::vector<Datum> execute_non_max_suppression(const HostCall& call) {
  const Suppression rule{.max_boxes = call.optional_integer(2).value_or(0),
                         .max_overlap = call.optional_float(3).value_or(0),
                         .score_threshold = call.optional_float(4)};
  const BoxReader read_box = call.node.get<int64_t>("center_point_box", 0) != 0 ? Box::from_centre : Box::from_corners;
  std::vector<int64_t> rows;
  for (const Selected& selected : select_boxes(call.tensor(0), call.tensor(1), read_box, rule)) {
    rows.insert(rows.end(), {selected.image, selected.label, selected.box});
  }
  return {to_tensor(rows, {std::ssize(rows) / 3, 3})};
}

/// Runs `execute` during lowering if all inputs are constants: exporters spell ranges and masks with these operators.
void add_foldable(OperatorTable& table, std::string name, std::vector<Datum> (*execute)(const HostCall&)) {
  const auto fold = [execute](Node& node) {
    for (size_t index = 0; index < node.input_count(); ++index) {
      if (node.has_input(index) && !node.exact_input(index).is_constant()) throw DependsOnData();
    }
    std::vector<Datum> inputs(node.input_count());
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (node.has_input(index)) inputs[index] = node.elements_of(node.exact_input(index));
    }
    std::vector<Traced> outputs;
    for (const Datum& output : execute({node.source(), inputs})) outputs.push_back(map_items(output, literal));
    return Lowered::exactly(std::move(outputs));
  };
  table.add(std::move(name), fold, execute);
}

}  // namespace

void add_data_dependent(OperatorTable& table) {
  table.add("Compress", lower_compress, execute_compress);
  add_foldable(table, "NonMaxSuppression", execute_non_max_suppression);
  add_foldable(table, "NonZero", execute_nonzero);
  add_foldable(table, "Unique", execute_unique);
}

}  // namespace tercel::onnx
