// Operators whose results have a size that depends on the data. They run on the host, between two stages.

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "formats/compose/layout.h"
#include "formats/compose/selection.h"
#include "formats/ir/operators/families.h"
#include "reference/reference.h"

namespace tercel::ir {
namespace {

using namespace compose;

/// 0 if the input is absent.
template <class T>
T setting(const HostCall& call, size_t index) {
  if (!call.has_input(index)) return 0;
  const Tensor& tensor = call.tensor(index);
  require(tensor.elements() == 1, "input {} should have one element, but is {}", index, type_of(tensor));
  return to_vector<T>(tensor)[0];
}

std::vector<Datum> find_nonzero(const HostCall& call, Data data) {
  const Tensor& x = call.tensor(0);
  const Tensor with_an_axis(x.dtype(), with_rank(x.shape(), std::max(x.shape().rank(), 1)), x.buffer());
  return {converted(nonzero(with_an_axis), data.dtype("output_type", "i64"))};
}

std::vector<Datum> find_unique(const HostCall& call, Data data) {
  const auto axis = setting<int64_t>(call, 1);
  const Value x = call.has_input(1) ? weight(call.tensor(0)) : flat(weight(call.tensor(0)));
  const Distinct distinct = distinct_slices(reference::evaluate(move_axis(x, axis, 0)), data.flag("sorted", true));
  const DType index_type = data.dtype("index_element_type", "i64");
  return {reference::evaluate(gather(x, integers(distinct.first), axis)),
          converted(to_tensor(distinct.first), index_type), converted(to_tensor(distinct.inverse), index_type),
          converted(to_tensor(distinct.counts), data.dtype("count_element_type", "i64"))};
}

struct Selected {
  int64_t image;
  int64_t label;
  int64_t box;
  float score;
};

std::vector<Selected> select_boxes(const HostCall& call, Data data) {
  const Tensor numbers = converted(call.tensor(0), DType::f32);
  const Tensor scores = converted(call.tensor(1), DType::f32);
  const Shape& shape = scores.shape();
  require(shape.rank() == 3 && numbers.shape() == Shape{shape[0], shape[2], 4}, "boxes {} do not fit scores {}",
          numbers.shape(), shape);
  if (setting<float>(call, 5) != 0) fail(ErrorCode::unsupported, "soft suppression is not supported");
  const auto read_box =
      data.choice<Box (*)(const float*)>("box_encoding", {{"corner", Box::from_corners}, {"center", Box::from_centre}});
  // An overlap that equals the threshold is already too much.
  const Suppression rule{setting<int64_t>(call, 2), std::nextafter(setting<float>(call, 3), -1.0F),
                         setting<float>(call, 4)};

  std::vector<Selected> selected;
  const int64_t count = shape[2];
  std::vector<Box> boxes(scores.empty() ? 0 : count);
  for (int64_t image = 0; image < shape[0] && !scores.empty(); ++image) {
    for (int64_t box = 0; box < count; ++box)
      boxes[box] = read_box(&numbers.values<float>()[(image * count + box) * 4]);
    for (int64_t label = 0; label < shape[1]; ++label) {
      const std::span row = scores.values<float>().subspan((image * shape[1] + label) * count, count);
      for (const int64_t box : suppress(boxes, row, rule)) selected.push_back({image, label, box, row[box]});
    }
  }
  if (data.flag("sort_result_descending", true)) std::ranges::stable_sort(selected, std::greater(), &Selected::score);
  return selected;
}

std::vector<Datum> non_max_suppression(const HostCall& call, Data data) {
  const std::vector<Selected> selected = select_boxes(call, data);
  std::vector<int64_t> indices;
  std::vector<float> scores;
  for (const auto& [image, label, box, score] : selected) {
    indices.insert(indices.end(), {image, label, box});
    scores.insert(scores.end(), {static_cast<float>(image), static_cast<float>(label), score});
  }
  const Shape shape{std::ssize(selected), 3};
  const DType index_type = data.dtype("output_type", "i64");
  return {converted(to_tensor(indices, shape), index_type), to_tensor(scores, shape),
          converted(to_tensor<int64_t>({shape[0]}), index_type)};
}

}  // namespace

void add_data_dependent(OperatorTable& table) {
  table.add("NonMaxSuppression", nullptr, non_max_suppression);
  table.add("NonZero", nullptr, find_nonzero);
  table.add("Unique", nullptr, find_unique);
}

}  // namespace tercel::ir
