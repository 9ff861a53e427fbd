// Operators whose outputs' shapes depend on the data.

#include "base/elements.h"
#include "formats/compose/layout.h"
#include "formats/compose/selection.h"
#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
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
  const Value given = weight(call.tensor(0));
  const Value x = call.node.has("axis") ? given : flat(given);
  const int axis = resolve_axis(call.node.get<int64_t>("axis", 0), x.rank());

  const Distinct distinct =
      distinct_slices(reference::evaluate(move_axis(x, axis, 0)), call.node.get<int64_t>("sorted", 1) != 0);
  const Tensor first = to_tensor(distinct.first);
  return {reference::evaluate(gather(x, weight(first), axis)), first, to_tensor(distinct.inverse),
          to_tensor(distinct.counts)};
}

template <class T>
std::optional<T> optional_scalar(const HostCall& call, size_t index) {
  if (!call.has_input(index)) return std::nullopt;
  const Tensor& tensor = call.tensor(index);
  require(tensor.elements() == 1, "input {} should have one element, but is {}", index, type_of(tensor));
  return to_vector<T>(tensor)[0];
}

std::vector<Datum> execute_non_max_suppression(const HostCall& call) {
  const Tensor numbers = converted(call.tensor(0), DType::f32);
  const Tensor scores = converted(call.tensor(1), DType::f32);
  const Shape& shape = scores.shape();
  require(shape.rank() == 3 && numbers.shape() == Shape{shape[0], shape[2], 4}, "boxes {} do not match scores {}",
          numbers.shape(), shape);
  const Suppression rule{.max_boxes = optional_scalar<int64_t>(call, 2).value_or(0),
                         .max_overlap = optional_scalar<float>(call, 3).value_or(0),
                         .score_threshold = optional_scalar<float>(call, 4)};
  const auto make_box = call.node.get<int64_t>("center_point_box", 0) != 0 ? Box::from_centre : Box::from_corners;

  std::vector<int64_t> rows;
  const int64_t count = scores.empty() ? 0 : shape[2];
  std::vector<Box> boxes(count);
  const float* next_box = numbers.values<const float>().data();
  const float* next_scores = scores.values<const float>().data();
  for (int64_t item = 0; count > 0 && item < shape[0]; ++item) {
    for (Box& box : boxes) box = make_box(std::exchange(next_box, next_box + 4));
    for (int64_t label = 0; label < shape[1]; ++label, next_scores += count) {
      for (const int64_t box : suppress(boxes, {next_scores, boxes.size()}, rule)) {
        rows.insert(rows.end(), {item, label, box});
      }
    }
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
