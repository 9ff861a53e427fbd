// Attention, for a few queries and keys at a time, with a softmax that is brought up to date as the keys go by. So its
// memory does not depend on how many there are. Each row of the images is one head.

#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

class AttentionLayer final : public Layer {
 public:
  explicit AttentionLayer(LayerSite& site)
      : kernels_(site.kernels()),
        epilogue_(site.epilogue(site.value().shape())),
        multiply_(kernels_.find_map(Binary{BinaryKind::mul}, DType::f32)),
        divide_(kernels_.find_map(Binary{BinaryKind::div}, DType::f32)),
        scale_(static_cast<float>(site.value().as<Attention>()->scale)),
        is_masked_(site.value().operands().size() > 3),
        keys_(site.value().operand(1).dim(-1)),
        key_depth_(site.value().operand(1).dim(-2)),
        value_depth_(site.value().dim(-1)),
        most_queries_(kernels_.best_panel_width()) {
    const double scores = static_cast<double>(extent_of(site.value().shape()).pixels()) * keys_;
    constexpr double kCostOfWeight = 12;
    traits_ = {.kernel = with_steps("attention", epilogue_),
               .grain = {1, most_queries_, value_depth_},
               .flops = 2 * scores * (key_depth_ + value_depth_),
               .cost = scores * (key_depth_ + value_depth_ + kCostOfWeight) / kernels_.lanes,
               .scratch_floats = (key_depth_ + kMostKeys + 2 + value_depth_) * most_queries_};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const int64_t blocks = ceil_div(box.columns.size(), most_queries_);
    for (int64_t head = box.rows.begin; head < box.rows.end; ++head) {
      for (int64_t block = 0; block < blocks; ++block) {
        const Box part{{head, head + 1}, piece_of(box.columns, block, blocks, kernels_.lanes), box.channels};
        compute_block(part, operands, result, scratch);
        epilogue_.apply(part, operands, result);
      }
    }
  }

 private:
  /// Their scores stay in the first-level cache.
  static constexpr int64_t kMostKeys = 96;

  void compute_block(const Box& part, std::span<const Image> operands, const Image& result, float* queries) const {
    const int64_t head = part.rows.begin;
    const int64_t count = part.columns.size();
    const int64_t width = round_up(count, kernels_.lanes);
    const auto by_lane = [&](float* rows) { return Image{rows, 0, 0, 1, width}; };
    Attending job{.vectors = width / kernels_.lanes,
                  .queries = queries,
                  .key_depth = key_depth_,
                  .value_depth = value_depth_,
                  .scores = queries + key_depth_ * width,
                  .is_masked = is_masked_};
    job.peaks = job.scores + kMostKeys * width;
    job.totals = job.peaks + width;
    job.sums = job.totals + width;
    std::fill_n(job.peaks, width, std::numeric_limits<float>::lowest());
    std::fill_n(job.totals, (1 + value_depth_) * width, 0.0F);
    kernels_.copy(operands[0].from(head, part.columns.begin, 0), by_lane(queries), {1, count, key_depth_});
    multiply_({{Mapping::Source{queries}, {&scale_, 0, true}}, queries, 0, 1, key_depth_ * width});

    const int64_t blocks = ceil_div(keys_, kMostKeys);
    for (int64_t block = 0; block < blocks; ++block) {
      const Range keys = piece_of({0, keys_}, block, blocks);
      job.keys = operands[1].from(head, 0, keys.begin).transposed();
      job.values = operands[2].from(head, keys.begin, 0);
      job.key_count = keys.size();
      if (is_masked_)
        kernels_.copy(operands[3].from(head, part.columns.begin, keys.begin), by_lane(job.scores),
                      {1, count, keys.size()});
      kernels_.attend(job);
    }
    divide_({{Mapping::Source{job.sums, width}, {job.totals, 0}}, job.sums, width, value_depth_, width});
    kernels_.copy(by_lane(job.sums), result.from(part), part.extent());
  }

  const Kernels& kernels_;
  Epilogue epilogue_;
  MapKernel multiply_;
  MapKernel divide_;
  float scale_;
  bool is_masked_;
  int64_t keys_;
  int64_t key_depth_;
  int64_t value_depth_;
  int64_t most_queries_;
};

}  // namespace

std::unique_ptr<Layer> make_attention(LayerSite& site) {
  const Value& y = site.value();
  const int64_t depth = y.operand(1).dim(-2);
  const int64_t keys = y.operand(1).dim(-1);
  const Shape matrices[] = {{y.dim(-2), depth}, {depth, keys}, {keys, y.dim(-1)}, {y.dim(-2), keys}};
  for (int operand = 0; operand < std::ssize(y.operands()); ++operand)
    site.read(operand, joined(subrange(y.shape(), 0, y.rank() - 2), matrices[operand]), LayerSite::Channels::anywhere);
  return std::make_unique<AttentionLayer>(site);
}

}  // namespace tercel::cpu
