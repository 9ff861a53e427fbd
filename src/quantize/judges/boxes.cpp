#include "vision/boxes.h"
#include "quantize/judges/kinds.h"
#include "vision/detection_reader.h"

namespace tercel::quantize {
namespace {

/// A keypoint that moves by a twentieth of its object's size counts as much as a box that loses a tenth of its overlap.
double keypoint_error(const Detection& a, const Detection& b) {
  double total = 0;
  for (size_t i = 0; i < std::min(a.keypoints.size(), b.keypoints.size()); ++i) {
    const double distance = squared(a.keypoints[i].x - b.keypoints[i].x) + squared(a.keypoints[i].y - b.keypoints[i].y);
    total += std::clamp(a.keypoints[i].score, 0.0F, 1.0F) * at_most(0.1, 4 * distance / area_of(a.box));
  }
  return a.keypoints.empty() ? 0 : total / static_cast<double>(a.keypoints.size());
}

double mask_error(const Mask& a, const Mask& b) {
  const auto holds = [](const Mask& mask, int x, int y) {
    x -= mask.region.x, y -= mask.region.y;
    return x >= 0 && y >= 0 && x < mask.region.width && y < mask.region.height &&
           mask.pixels[int64_t{y} * mask.region.width + x] != 0;
  };
  const auto both = static_cast<double>(std::ranges::count(a.pixels, 1) + std::ranges::count(b.pixels, 1));
  double shared = 0;
  for (int y = a.region.y; y < a.region.y + a.region.height; ++y) {
    for (int x = a.region.x; x < a.region.x + a.region.width; ++x) shared += holds(a, x, y) && holds(b, x, y) ? 1 : 0;
  }
  return both == 0 ? 0 : squared(std::min(1 - shared / (both - shared), 0.3));
}

class BoxJudge final : public Judge {
 public:
  explicit BoxJudge(const Recipe& recipe)
      : recipe_(recipe), read_(recipe), min_score_(std::max(details_of(recipe).settings.min_score / 2, 0.05F)) {}

  void check(std::span<const Sample> samples) const {
    constexpr int64_t kFewestObjects = 5;
    int64_t objects = 0;
    for (const Sample& sample : samples) objects += std::ssize(objects_in(sample.expected, sample, min_score_));
    require_argument(
        objects >= kFewestObjects,
        "the model finds too few objects to check on: {} in the {} pictures that were set aside, where {} are "
        "needed; give it pictures of what it is made to find",
        objects, samples.size(), kFewestObjects);
  }

 private:
  struct Tally {
    double objects = 0;  ///< Each counts by its score, here and below.
    double found = 0;
    double error = 0;
    double small_error = 0;  ///< Without the jumps from one box to its rival.
  };

  Answers answers() const override { return Answers::boxes; }

  Verdict compare(std::span<const Sample> samples, Results results) const override {
    Tally tally;
    for (size_t index = 0; index < samples.size(); ++index) {
      const Sample& sample = samples[index];
      // An object that only just scores enough has its match among those that just do not.
      const std::vector<Detection> expected = objects_in(sample.expected, sample, min_score_ / 2);
      const std::vector<Detection> actual = objects_in(results[index], sample, min_score_ / 2);
      look_for(expected, actual, tally);
      look_for(actual, expected, tally);
    }
    if (tally.objects == 0) return {.agreement = 1};
    constexpr double kPoints = 25;
    return {tally.found / tally.objects, kPoints * tally.error / tally.objects,
            kPoints * tally.small_error / tally.objects};
  }

  std::vector<Detection> objects_in(std::vector<Tensor> outputs, const Sample& sample, float min_score) const {
    for (Tensor& output : outputs) output = first_image(output, recipe_);
    return read_({outputs, sample.mapping}, min_score);
  }

  void look_for(std::span<const Detection> objects, std::span<const Detection> others, Tally& tally) const {
    constexpr float kSameObject = 0.5F;
    for (const Detection& object : objects) {
      if (object.score <= min_score_) continue;
      const Detection* match = nullptr;
      float best = kSameObject;
      for (const Detection& other : others) {
        const float shared = other.class_id == object.class_id ? overlap(object.box, other.box) : 0;
        if (shared > best) best = shared, match = &other;
      }
      tally.objects += object.score;
      if (match == nullptr) {
        // A weak one is often only taken for another class.
        tally.error += object.score * squared(object.score) / 2;
        continue;
      }
      tally.found += object.score;
      const double apart_from_box =
          squared(object.score - match->score) + keypoint_error(object, *match) + mask_error(object.mask, match->mask);
      tally.error += object.score * (apart_from_box + squared(std::min(1 - best, 0.2F)));
      tally.small_error += object.score * (apart_from_box + squared(std::min(1 - best, 0.05F)));
    }
  }

  Recipe recipe_;
  DetectionReader read_;
  float min_score_;
};

}  // namespace

std::unique_ptr<Judge> judge_of_boxes(const Recipe& recipe, std::span<const Sample> samples) {
  auto judge = std::make_unique<BoxJudge>(recipe);
  judge->check(samples);
  return judge;
}

}  // namespace tercel::quantize
