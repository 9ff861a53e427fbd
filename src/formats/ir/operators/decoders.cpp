// The ends of text recognisers and YOLO detectors.

#include "formats/ir/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::ir {
namespace {

using namespace compose;

struct Decoded {
  Value labels;   ///< [batch, steps], each row filled up with -1.
  Value lengths;  ///< [batch]
};

/// Takes the best label of each step of `scores` [batch, steps, labels], and drops the blanks and perhaps the repeats.
Decoded decode_greedily(const Value& scores, const Value& lengths, const Value& blank, bool merges_repeats) {
  require(scores.rank() == 3, "expected scores for a batch, steps and labels, got {}", scores);
  const int64_t batch = scores.dim(0);
  const int64_t steps = scores.dim(1);
  const Value nothing = scalar(-1, DType::i64);
  const Value best = squeeze(arg_extreme(scores, 2, true), {2});
  Value dropped =
      logical_or(equal(best, blank), less_equal(reshape(lengths, {batch, 1}), positions_along(1, 2, steps)));
  if (merges_repeats) {
    dropped = logical_or(dropped, equal(best, pad_axis(best, 1, 1, -1, nothing)));
  }
  const Value kept = cast(logical_not(dropped), DType::i64);
  // What is dropped goes to a spare column.
  const Value places = select(dropped, scalar(steps, DType::i64), running(ReduceKind::sum, kept, 1, true, false));
  const Value packed(Scatter{ScatterKind::replace, 1}, {broadcast(nothing, {batch, steps + 1}), places, best});
  return {slice(packed, 1, 0, steps), flat(sum(kept, {1}))};
}

Lowered decode_masked(NodeLowering& node, Data data) {
  const Value scores = swap_axes(node.input(0), 0, 1);
  const Value live = cast(cast(node.input(1), DType::boolean), DType::i64);
  const Value lengths = sum(running(ReduceKind::product, live, 0, false, false), {0});
  const Value blank = scalar(scores.dim(-1) - 1, DType::i64);
  const Value labels = decode_greedily(scores, lengths, blank, data.flag("ctc_merge_repeated", true)).labels;
  return cast(unsqueeze(labels, {2, 3}), scores.dtype());
}

Lowered decode_by_length(NodeLowering& node, Data data) {
  const Value scores = node.input(0);
  const Value blank = scalar(node.has_input(2) ? node.integer(2) : scores.dim(-1) - 1, DType::i64);
  const auto [labels, lengths] =
      decode_greedily(scores, cast(node.input(1), DType::i64), blank, data.flag("merge_repeated", true));
  return {cast(labels, data.dtype("classes_index_type", "i32")),
          cast(lengths, data.dtype("sequence_length_type", "i32"))};
}

/// Each anchor's channels are a centre, a size, the objectness and the classes. All but the size are squashed.
Lowered region_yolo(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  require(x.rank() == 4, "expected a feature map, got {}", x);
  const int64_t coords = table_size(data.integer("coords"));
  const int64_t classes = table_size(data.integer("classes"));
  const bool exclusive = data.flag("do_softmax", true);
  const Value anchors = reshape_by_pattern(x, {0, -1, coords + 1 + classes, elements_between(x, 2, 4)}, true);
  const std::vector<Value> parts = split(anchors, 2, std::array<int64_t, 4>{2, coords - 2, 1, classes});
  const Value y =
      concat({sigmoid(parts[0]), parts[1], sigmoid(parts[2]), exclusive ? softmax(parts[3], 2) : sigmoid(parts[3])}, 2);
  if (!exclusive) return reshape(y, x.shape());
  const int first = resolve_axis(data.integer("axis"), 4);
  const int last = resolve_axis(data.integer("end_axis"), 4) + 1;
  require(first < last, "end_axis comes before axis");
  return reshape(y, joined(joined(subrange(x.shape(), 0, first), {elements_between(x, first, last)}),
                           subrange(x.shape(), last, 4)));
}

}  // namespace

void add_decoders(OperatorTable& table) {
  table.add("CTCGreedyDecoder", decode_masked);
  table.add("CTCGreedyDecoderSeqLen", decode_by_length);
  table.add("RegionYolo", region_yolo);
}

}  // namespace tercel::ir
