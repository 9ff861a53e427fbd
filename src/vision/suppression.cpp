#include "vision/suppression.h"

#include <algorithm>
#include <span>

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

  std::vector<Candidate> unbeaten;
  for (size_t i = 0; i < candidates.size(); ++i) {
    const Candidate& next = candidates[i];
    const std::span<const Candidate> better = turned ? std::span(candidates).first(i) : std::span(unbeaten);
    const auto beats_it = [&](const Candidate& other) {
      if (rule.rivals == Rivals::same_class && other.class_id != next.class_id) return false;
      return turned ? nearer_than(gaussians[&other - candidates.data()], gaussians[i], min_distance)
                    : overlap(other.box, next.box) > rule.max_overlap;
    };
    if (rule.rivals != Rivals::none && std::ranges::any_of(better, beats_it)) continue;
    unbeaten.push_back(next);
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
