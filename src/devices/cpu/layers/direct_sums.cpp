#include "devices/cpu/layers/direct_sums.h"

namespace tercel::cpu {
namespace {

/// Weights that stay in the second-level cache leave the first to the pixels. Others must serve all that fit there.
int64_t part_pixels(const LayerSite& site, int64_t inputs, int64_t widest, bool dear) {
  const Conv& op = *site.value().as<Conv>();
  const int64_t per_pixel = inputs * std::min(op.rows.size * op.columns.size, op.rows.stride * op.columns.stride);
  return dear ? site.kernels().cache_floats / 3 / per_pixel : 4096 / (per_pixel + widest);
}

/// In each, all outputs read the same inputs through the same taps.
std::vector<DirectSums::Panel> gapless_panels(const Value& conv, const Kernels& kernels) {
  const Conv& op = *conv.as<Conv>();
  const Conv::Phases down = op.lacks_taps() ? op.down : Conv::Phases();
  const int64_t outputs = conv.dim(3) / op.groups / down.count;
  std::vector<DirectSums::Panel> panels;
  for (int64_t index = 0; index < op.groups * down.count; ++index) {
    const int64_t first_input = index / down.count * conv.operand(1).dim(1);
    const bool lacks_row = index % down.count >= down.whole;
    const int64_t border = index * outputs + outputs / op.across.count * op.across.whole;
    for (const bool lacks_column : {false, true}) {
      const Range alike = lacks_column ? Range{border, (index + 1) * outputs} : Range{index * outputs, border};
      if (alike.empty()) continue;
      for (const Range& part : panels_of(alike, kernels.plain, kernels.lanes))
        panels.push_back({part, first_input, kernels.padded(part.size()), 0, lacks_row, lacks_column});
    }
  }
  return panels;
}

}  // namespace

// The part of a panel that one pass reads stays in the cache, and the next part can be fetched meanwhile.
DirectSums::DirectSums(const LayerSite& site, int64_t inputs, int64_t widest, bool dear, bool are_folded)
    : multiply_(are_folded ? site.kernels().folded.multiply : site.kernels().plain.multiply),
      patches_(site, inputs, part_pixels(site, inputs, widest, dear)) {
  const Conv& op = *site.value().as<Conv>();
  const int64_t depth = op.rows.size * op.columns.size * inputs;
  most_rows_ = std::min(depth, ceil_div(site.kernels().cache_floats / 8, widest));
  plan_passes({0, depth}, passes_[0][0]);
  if (const int64_t run = Patches::adjacent_columns(op, inputs); are_folded && run % 2 == 1) {
    std::vector<Segment>& runs = passes_[0][0][0].segments;
    runs.clear();
    for (int64_t column = 0; column < depth; column += run) runs.push_back({patches_.offset_of(column), run});
  }
  if (!op.lacks_taps()) return;
  const int64_t row = op.columns.size * inputs;
  plan_passes({row, depth}, passes_[1][0]);
  for (const int top : {0, 1}) {
    for (int64_t first = top * row; first < depth; first += row)
      plan_passes({first + inputs, first + row}, passes_[top][1]);
  }
  // A phase with no taps still has a bias.
  for (std::vector<Pass>* passes : {&passes_[1][0], &passes_[0][1], &passes_[1][1]}) {
    if (passes->empty()) passes->emplace_back();
  }
}

void DirectSums::plan_passes(Range rows, std::vector<Pass>& passes) const {
  const int64_t count = ceil_div(rows.size(), most_rows_);
  for (int64_t index = 0; index < count; ++index) {
    const Range part = piece_of(rows, index, count);
    passes.push_back({part, patches_.segments(part)});
  }
}

std::vector<Range> DirectSums::rows_of_passes() const {
  std::vector<Range> rows(passes_[0][0].size());
  std::ranges::transform(passes_[0][0], rows.begin(), &Pass::rows);
  return rows;
}

void DirectSums::compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch,
                         const Epilogue& epilogue, std::span<const Panel> panels, const float* bias, Supply supply,
                         std::optional<Shortcut> shortcut) const {
  const Finish finish = epilogue.finish(operands);
  const auto multiply = [&](const Box& part, const LeftRows& left, const Panel& panel, bool is_cold) {
    const std::vector<Pass>& passes = passes_[panel.top][panel.left];
    for (size_t index = 0; index < passes.size(); ++index) {
      Product job = product_into(result, part, bias + part.channels.begin, finish, index, passes.size());
      job.left = left;
      job.segments = passes[index].segments;
      supply(job, panel, passes[index].rows, is_cold);
      multiply_(job);
    }
  };

  bool is_first_block = true;
  patches_.for_each_block(box, operands, result, [&](const Box& block) {
    for (auto rest = starting_in(panels, box.channels); !rest.empty();) {
      const auto group = PackedWeights::first_group(rest);
      rest = rest.subspan(group.size());
      const Image input = operands[0].from(0, 0, group[0].first_input);
      bool is_cold = is_first_block;
      patches_.for_each_part(block, {input}, has_even_steps(block, result, finish), scratch,
                             [&](Box part, const LeftRows& left) {
                               part.channels = shortcut ? (*shortcut)(part, left, group) : Range();
                               if (!part.channels.empty()) epilogue.apply(part, operands, result);
                               for (const Panel& panel : group.subspan(part.channels.size() / group[0].width)) {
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
      inputs_(site.value().operand(1).dim(1)),
      panels_(gapless_panels(site.value(), site.kernels())),
      widest_(std::ranges::max(panels_, {}, &DirectSums::Panel::width).width),
      sums_(site, inputs_, widest_, true),
      panel_floats_(round_up(sums_.most_rows() * widest_, 16)) {}

void RecoveredSums::compute(const Box& box, std::span<const Image> operands, const Image& result,
                            float* scratch) const {
  const auto supply = [&](Product& job, const DirectSums::Panel& panel, Range rows, bool /*is_cold*/) {
    if (panel.width != panel.outputs.size()) std::fill_n(scratch, rows.size() * panel.width, 0.0F);
    for (int64_t tap = rows.begin / inputs_; tap * inputs_ < rows.end; ++tap) {
      const Range own = rows.within({tap * inputs_, (tap + 1) * inputs_});
      const int64_t first = panel.first_input + own.begin - tap * inputs_;
      weights_.recover(tap, {first, first + own.size()}, panel.outputs,
                       Image::dense(scratch + (own.begin - rows.begin) * panel.width, 0, panel.width));
    }
    job.panel = scratch;
  };
  sums_.compute(box, operands, result, scratch + panel_floats_, epilogue_, panels_, weights_.bias(0), supply);
}

}  // namespace tercel::cpu
