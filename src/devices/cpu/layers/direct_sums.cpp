#include "devices/cpu/layers/direct_sums.h"

namespace tercel::cpu {
namespace {

/// Weights that stay in the second-level cache leave the first to the pixels. Others must serve all that fit there.
int64_t part_pixels(const LayerSite& site, int64_t inputs, int64_t widest, bool dear) {
  const Conv& op = *site.value().as<Conv>();
  const int64_t per_pixel = inputs * std::min(op.rows.size * op.columns.size, op.rows.stride * op.columns.stride);
  return dear ? site.kernels().cache_floats / 3 / per_pixel : 4096 / (per_pixel + widest);
}

}  // namespace

// The part of a panel that one pass reads stays in the cache, and the next part can be fetched meanwhile.
DirectSums::DirectSums(const LayerSite& site, int64_t inputs, int64_t widest, bool dear)
    : kernels_(site.kernels()), patches_(site, inputs, part_pixels(site, inputs, widest, dear)) {
  const Conv& op = *site.value().as<Conv>();
  const int64_t depth = op.rows.size * op.columns.size * inputs;
  const int64_t count = ceil_div(depth, ceil_div(kernels_.cache_floats / 8, widest));
  most_rows_ = ceil_div(depth, count);
  for (int64_t index = 0; index < count; ++index) {
    const Range rows = piece_of({0, depth}, index, count);
    passes_.push_back({rows, patches_.segments(rows)});
  }
}

void DirectSums::compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch,
                         const Epilogue& epilogue, std::span<const Panel> panels, const float* bias,
                         Supply supply) const {
  const Finish finish = epilogue.finish(operands);
  const auto multiply = [&](const Box& part, const LeftRows& left, const Panel& panel, bool is_cold) {
    for (size_t index = 0; index < passes_.size(); ++index) {
      Product job = product_into(result, part, bias + part.channels.begin, finish, index, passes_.size());
      job.left = left;
      job.segments = passes_[index].segments;
      supply(job, panel, passes_[index].rows, is_cold);
      kernels_.plain.multiply(job);
    }
  };

  bool is_first_block = true;
  patches_.for_each_block(box, operands, result, [&](const Box& block) {
    for (auto rest = starting_in(panels, box.channels); !rest.empty();) {
      const auto group = PackedWeights::first_group(rest);
      rest = rest.subspan(group.size());
      const Image input = operands[0].from(0, 0, group[0].first_input);
      bool is_cold = is_first_block;
      patches_.for_each_part(block, input, result, finish, scratch, [&](Box part, const LeftRows& left) {
        for (const Panel& panel : group) {
          part.channels = panel.outputs;
          multiply(part, left, panel, is_cold);
          epilogue.apply(part, operands, result);
        }
        is_cold = false;
      });
    }
    is_first_block = false;
  });
}

RecoveredSums::RecoveredSums(const LayerSite& site, const RecoverableWeights& weights, const Epilogue& epilogue)
    : weights_(weights),
      epilogue_(epilogue),
      grouping_(site.value()),
      layout_(grouping_, 1, site.kernels()),
      sums_(site, grouping_.inputs, layout_.widest, true),
      panel_floats_(round_up(sums_.most_rows() * layout_.widest, 16)) {}

void RecoveredSums::compute(const Box& box, std::span<const Image> operands, const Image& result,
                            float* scratch) const {
  const auto supply = [&](Product& job, const DirectSums::Panel& panel, Range rows, bool /*is_cold*/) {
    if (panel.width != panel.outputs.size()) std::fill_n(scratch, rows.size() * panel.width, 0.0F);
    const int64_t inputs = grouping_.inputs;
    for (int64_t tap = rows.begin / inputs; tap * inputs < rows.end; ++tap) {
      const Range own = rows.within({tap * inputs, (tap + 1) * inputs});
      const int64_t first = panel.first_input + own.begin - tap * inputs;
      weights_.recover(tap, {first, first + own.size()}, panel.outputs,
                       Image::dense(scratch + (own.begin - rows.begin) * panel.width, 0, panel.width));
    }
    job.panel = scratch;
  };
  sums_.compute(box, operands, result, scratch + panel_floats_, epilogue_, layout_.panels, weights_.bias(0), supply);
}

}  // namespace tercel::cpu
