#include "devices/cpu/layers/zero_skipper.h"

#include "devices/cpu/layers/layers.h"
#include "passes/rewrite.h"

namespace tercel::cpu {
namespace {

/// Beside its products, a row takes about this share of the time of a plain one.
constexpr double kCostOfRow = 0.08;

bool comes_from_relu(const Value& x, int steps = 4) {
  if (number_in(x, BinaryKind::max) == 0) return true;
  if (steps == 0) return false;
  const auto does_too = [&](const Value& operand) { return comes_from_relu(operand, steps - 1); };
  if (x.as<Concat>()) return does_too(x.operands().back());
  const bool keeps_zeros =
      number_in(x, BinaryKind::min) > 0 || x.as<Pool>() || x.as<Reshape>() || x.as<Transpose>() || x.as<Slice>();
  return keeps_zeros && does_too(x.operand(0));
}

/// How many of so many panels the kernel can take.
int64_t usable_panels(int64_t count, const SkippingKernels& kernels) {
  const int64_t least = kernels.least_panels;
  return count >= least ? std::min(count, count / least * kernels.most_panels) : count >= least / 2 ? least / 2 : 0;
}

double share_of_time(int64_t panels, double density, const SkippingKernels& kernels) {
  return kCostOfRow + density * (panels < kernels.least_panels ? kernels.cost_of_two : kernels.cost);
}

/// Of a window's taps along one axis, on average.
double share_inside(const Window& window, int64_t length, int64_t positions) {
  const Range ends[] = {taps_inside(window, 0, length), taps_inside(window, positions - 1, length)};
  const double outside = 2 * window.size - ends[0].size() - ends[1].size();
  return 1 - outside / (static_cast<double>(window.size) * std::max<int64_t>(positions, 2));
}

}  // namespace

double skipping_share(const Value& conv, const Kernels& kernels) {
  // In trained networks, from a fifth to two thirds of what a ReLU gives is not zero.
  constexpr double kUsualDensity = 0.4;
  constexpr double kUsualDensityOfTwo = 0.62;
  const Conv& op = *conv.as<Conv>();
  const int64_t panels = usable_panels(conv.dim(3) / kernels.best_panel_width(), kernels.skipping);
  if (op.groups > 1 || op.lacks_taps() || panels == 0 || !comes_from_relu(conv.operand(0))) return 1;
  const double covered = static_cast<double>(panels * kernels.best_panel_width()) / conv.dim(3);
  const double density = (panels < kernels.skipping.least_panels ? kUsualDensityOfTwo : kUsualDensity) *
                         share_inside(op.rows, conv.operand(0).dim(1), conv.dim(1)) *
                         share_inside(op.columns, conv.operand(0).dim(2), conv.dim(2));
  return std::min(1 - covered + covered * share_of_time(panels, density, kernels.skipping), 1.0);
}

ZeroSkipper::ZeroSkipper(const Kernels& kernels, const PackedWeights& weights, const Patches& patches,
                         std::vector<Range> passes)
    : kernels_(kernels.skipping),
      weights_(weights),
      panel_width_(kernels.best_panel_width()),
      widest_(kernels_.most_panels * panel_width_),
      most_pixels_(round_up(patches.most_part_pixels(), 16)),
      passes_(std::move(passes)) {
  for (const Range& rows : passes_) {
    for (const Segment& segment : patches.segments(rows)) {
      const int64_t count = ceil_div(segment.length, kernels_.chunk);
      for (int64_t index = 0; index < count; ++index) {
        const Range chunk = piece_of({0, segment.length}, index, count, kernels.lanes);
        chunks_.push_back({segment.offset + chunk.begin, chunk.size()});
      }
    }
    first_chunks_.push_back(chunks_.size());
  }
}

int64_t ZeroSkipper::count_suitable(Panels panels) const {
  // Zero times a weight that is not finite is not zero.
  const auto suits = [&](const PackedWeights::Panel& panel) {
    return panel.outputs.size() == panel_width_ && weights_.is_finite(panel);
  };
  return usable_panels(std::ranges::find_if_not(panels, suits) - panels.begin(), kernels_);
}

Range ZeroSkipper::multiply(Box part, const LeftRows& left, Panels panels, const Image& result, const Finish& finish,
                            float* scratch) const {
  const int64_t count = count_suitable(panels);
  if (count == 0) return {};
  const int64_t pixels = part.rows.size() * part.columns.size();
  auto* marks = reinterpret_cast<std::uint64_t*>(scratch + most_pixels_ * widest_);
  const double density =
      static_cast<double>(kernels_.mark(left, chunks_, pixels, count, marks)) / pixels / passes_.back().end;
  if (share_of_time(count, density, kernels_) >= 1) return {};

  const int64_t pieces = ceil_div(count, kernels_.most_panels);
  for (int64_t index = 0; index < pieces; ++index) {
    const Range own = piece_of({0, count}, index, pieces);
    part.channels = {panels[own.begin].outputs.begin, panels[own.end - 1].outputs.end};
    multiply_passes(part, {{.left = left}, weights_.panel_stride(), marks, scratch}, panels.subspan(own.begin),
                    panels.subspan(own.end), result, finish);
  }
  return {panels[0].outputs.begin, part.channels.end};
}

void ZeroSkipper::multiply_passes(const Box& part, SkippingProduct job, Panels panels, Panels next, const Image& result,
                                  const Finish& finish) const {
  const auto rows_of = [&](Panels from, size_t pass) {
    return std::span(weights_.of(from[0]) + passes_[pass].begin * from[0].width, passes_[pass].size() * from[0].width);
  };
  const LeftRows left = job.left;
  for (size_t pass = 0; pass < passes_.size(); ++pass) {
    static_cast<Product&>(job) =
        product_into(result, part, weights_.bias(part.channels.begin), finish, pass, passes_.size());
    job.left = left;
    job.segments = std::span(chunks_).subspan(first_chunks_[pass], first_chunks_[pass + 1] - first_chunks_[pass]);
    job.panel = rows_of(panels, pass).data();
    // A few pixels leave most of the weights unread.
    constexpr int64_t kFewPixels = 4;
    if (job.pixels > kFewPixels && pass + 1 < passes_.size()) {
      job.upcoming = rows_of(panels, pass + 1);
    } else if (job.pixels > kFewPixels && !next.empty()) {
      job.upcoming = rows_of(next, 0);
    }
    kernels_.multiply(job);
    job.marks +=
        job.segments.size() * (job.width < kernels_.least_panels * panel_width_ ? ceil_div(job.pixels, 2) : job.pixels);
  }
}

}  // namespace tercel::cpu
