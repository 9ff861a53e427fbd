#include "vision/suppression.h"

#include <algorithm>
#include <cmath>

#include "vision/boxes.h"

namespace tercel {
namespace {

/// The mean and covariance of the points of a turned box.
struct Gaussian {
  explicit Gaussian(const Candidate& candidate) {
    const Box& box = candidate.box;
    const double along = std::pow(box.x1 - box.x0, 2) / 12, across = std::pow(box.y1 - box.y0, 2) / 12;
    const double cos = std::cos(candidate.angle.value_or(0)), sin = std::sin(candidate.angle.value_or(0));
    x = (box.x0 + box.x1) / 2;
    y = (box.y0 + box.y1) / 2;
    xx = along * cos * cos + across * sin * sin;
    yy = along * sin * sin + across * cos * cos;
    xy = (along - across) * cos * sin;
    spread = std::sqrt(along * across);
  }

  /// Two that are nearer than `limit` have bounds that touch.
  BoxIndex::Bounds bounds(double limit) const {
    const double reach = 2 * std::sqrt(limit * (xx + yy));
    return {x - reach, y - reach, x + reach, y + reach};
  }

  double x, y, xx, yy, xy;
  double spread;  ///< The root of the determinant.
};

/// Whether the Bhattacharyya distance is below `limit`.
bool nearer_than(const Gaussian& a, const Gaussian& b, double limit) {
  const double dx = a.x - b.x, dy = a.y - b.y, xx = a.xx + b.xx, yy = a.yy + b.yy, xy = a.xy + b.xy;
  const double determinant = xx * yy - xy * xy;
  const double apart = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (4 * determinant);
  return apart < limit && apart + std::log(determinant / (4 * a.spread * b.spread)) / 2 < limit;
}

}  // namespace

Survivors suppress(std::vector<Candidate> candidates, const Suppression& rule,
                   FunctionRef<bool(const Candidate&)> is_wanted) {
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
  Survivors survivors{.truncated = candidates.size() > kMaxCandidates};
  if (survivors.truncated) candidates.resize(kMaxCandidates);

  const bool turned = std::ranges::any_of(candidates, [](const Candidate& each) { return each.angle.has_value(); });
  std::vector<Gaussian> gaussians;
  if (turned) gaussians = {candidates.begin(), candidates.end()};
  // ProbIoU is 1 - sqrt(1 - exp(-distance)).
  const double min_distance = -std::log1p(-std::pow(1 - rule.max_overlap, 2));

  BoxIndex rivals;
  for (int64_t i = 0; i < std::ssize(candidates); ++i) {
    const Candidate& next = candidates[i];
    if (rule.rivals != Rivals::none) {
      const BoxIndex::Bounds bounds = turned ? gaussians[i].bounds(min_distance) : bounds_of(next.box);
      const bool is_beaten = rivals.any_near(bounds, [&](int64_t other) {
        if (rule.rivals == Rivals::same_class && candidates[other].class_id != next.class_id) return false;
        return turned ? nearer_than(gaussians[other], gaussians[i], min_distance)
                      : overlap(candidates[other].box, next.box) > rule.max_overlap;
      });
      if (turned || !is_beaten) rivals.add(bounds, i);
      if (is_beaten) continue;
    }
    if (!is_wanted(next)) continue;
    if (std::ssize(survivors.kept) == rule.limit) {
      survivors.truncated = true;
      break;
    }
    survivors.kept.push_back(next);
  }
  return survivors;
}

}  // namespace tercel
