// Operators whose results have a size that depends on the data. They run on the host, between two stages.

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "formats/ir/operators/families.h"
#include "lowering/compose/layout.h"
#include "lowering/compose/selection.h"

namespace tercel::ir {
namespace {

using namespace compose;

std::vector<Datum> find_nonzero(const HostCall& call, Data data) {
  const Tensor& x = call.tensor(0);
  const Tensor with_an_axis(x.dtype(), with_rank(x.shape(), std::max(x.shape().rank(), 1)), x.buffer());
  return {converted(nonzero(with_an_axis), data.dtype("output_type", "i64"))};
}

std::vector<Datum> find_unique(const HostCall& call, Data data) {
  const std::optional<int64_t> axis = call.optional_integer(1);
  const Value x = weight(call.tensor(0));
  const Distinct distinct = distinct_slices(axis ? x : flat(x), axis.value_or(0), data.flag("sorted", true));
  const DType index_type = data.dtype("index_element_type", "i64");
  return {distinct.slices, converted(to_tensor(distinct.first), index_type),
          converted(to_tensor(distinct.inverse), index_type),
          converted(to_tensor(distinct.counts), data.dtype("count_element_type", "i64"))};
}

std::vector<Datum> non_max_suppression(const HostCall& call, Data data) {
  if (call.optional_float(5).value_or(0) != 0) fail(ErrorCode::unsupported, "soft suppression is not supported");
  const auto read_box =
      data.choice<BoxReader>("box_encoding", {{"corner", Box::from_corners}, {"center", Box::from_centre}});
  // An overlap that equals the threshold is already too much.
  const Suppression rule{.max_boxes = call.optional_integer(2).value_or(0),
                         .max_overlap = std::nextafter(call.optional_float(3).value_or(0), -1.0F),
                         .score_threshold = call.optional_float(4).value_or(0)};
  std::vector<Selected> selected = select_boxes(call.tensor(0), call.tensor(1), read_box, rule);
  if (data.flag("sort_result_descending", true)) std::ranges::stable_sort(selected, std::greater(), &Selected::score);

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
