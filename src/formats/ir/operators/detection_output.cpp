// The end of an SSD: decodes boxes against their priors, and keeps the best that do not overlap.

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/elements.h"
#include "formats/ir/operators/families.h"
#include "lowering/compose/selection.h"

namespace tercel::ir {
namespace {

using compose::Box;

struct Detection {
  int64_t label;
  int64_t prior;
  float score;
  Box box;
};

/// Sorts by score, and keeps the first `limit` unless that is negative.
void keep_best(std::vector<Detection>& detections, int64_t limit) {
  const int64_t count = limit < 0 ? std::ssize(detections) : std::min(limit, std::ssize(detections));
  std::ranges::partial_sort(detections, detections.begin() + count, [](const Detection& a, const Detection& b) {
    return std::tie(b.score, a.prior, a.label) < std::tie(a.score, b.prior, b.label);
  });
  detections.resize(count);
}

Box clipped(Box box) {
  for (int axis = 0; axis < 2; ++axis) {
    box.low[axis] = std::clamp(box.low[axis], 0.0F, 1.0F);
    box.high[axis] = std::clamp(box.high[axis], 0.0F, 1.0F);
  }
  return box;
}

/// What follows from the attributes and the shapes of the boxes, the scores and the priors.
class Sizes {
 public:
  static constexpr int64_t kFields = 7;

  Sizes(const Shape& offsets, const Shape& scores, const Shape& priors, Data data)
      : has_variances_(!data.flag("variance_encoded_in_target")),
        shared_(data.flag("share_location", true)),
        top_k_(data.integer("top_k", -1)),
        prior_size_(data.flag("normalized") ? 4 : 5) {
    require_well_formed(!data.integers("keep_top_k").empty(), "attribute 'keep_top_k' is missing");
    keep_ = data.integers("keep_top_k")[0];
    require(offsets.rank() >= 1 && priors.rank() == 3 && offsets.elements() > 0 && priors[2] >= prior_size_,
            "expected boxes and priors, got {} and {}", offsets, priors);
    images_ = offsets[0];
    count_ = priors[2] / prior_size_;
    classes_ = scores.elements() / images_ / count_;
    const int64_t boxes = Shape{images_, count_}.elements();
    require((priors[0] == 1 || priors[0] == images_) && priors[1] > has_variances_ && classes_ >= 1 &&
                scores.elements() == boxes * classes_ && offsets.elements() == boxes * (shared_ ? 1 : classes_) * 4,
            "boxes {} and scores {} do not fit priors {}", offsets, scores, priors);
  }

  int64_t images() const { return images_; }

  /// The most that one image can have.
  int64_t capacity() const { return keep_ > 0 ? keep_ : Shape{top_k_ > 0 ? top_k_ : count_, classes_}.elements(); }

  Shape result() const { return {1, 1, Shape{images_, capacity()}.elements(), kFields}; }

 protected:
  bool has_variances_;
  bool shared_;
  int64_t top_k_;
  int64_t prior_size_;  ///< Unless they are normalised, an image's index comes first.
  int64_t keep_ = 0;
  int64_t images_ = 0;
  int64_t count_ = 0;
  int64_t classes_ = 0;
};

class Decoder : public Sizes {
 public:
  Decoder(const HostCall& call, Data data)
      : Sizes(call.tensor(0).shape(), call.tensor(1).shape(), call.tensor(2).shape(), data),
        offsets_(converted(call.tensor(0), DType::f32)),
        scores_(converted(call.tensor(1), DType::f32)),
        priors_(converted(call.tensor(2), DType::f32)),
        data_(data),
        from_centres_(data.choice<bool>(
            "code_type", {{"caffe.priorboxparameter.corner", false}, {"caffe.priorboxparameter.center_size", true}})),
        clip_early_(data.flag("clip_before_nms")),
        background_(data.integer("background_label_id", 0)) {
    if (!data.flag("normalized")) {
      unit_ = {static_cast<float>(data.number("input_width", 1)), static_cast<float>(data.number("input_height", 1))};
    }
    if (call.has_input(3)) {
      first_scores_ = converted(call.tensor(3), DType::f32);
      first_offsets_ = converted(call.tensor(4), DType::f32);
      require(first_scores_->elements() == images_ * count_ * 2 && first_offsets_->shape() == offsets_.shape(),
              "the first stage's boxes and scores do not fit priors {}", priors_.shape());
    }
  }

  /// By label, then best first.
  std::vector<Detection> detect(int64_t image) const {
    std::vector<Detection> found;
    for (std::vector<Detection>& rivals : candidates_by_label(image)) {
      std::vector<Box> boxes;
      std::vector<float> scores;
      for (Detection& candidate : rivals) {
        boxes.push_back(candidate.box = locate(image, candidate));
        scores.push_back(candidate.score);
      }
      const compose::Suppression rule{std::ssize(rivals), static_cast<float>(data_.number("nms_threshold"))};
      for (const int64_t index : compose::suppress(boxes, scores, rule)) found.push_back(rivals[index]);
    }
    keep_best(found, keep_ == 0 ? 0 : capacity());
    std::ranges::stable_sort(found, {}, &Detection::label);
    return found;
  }

 private:
  std::vector<std::vector<Detection>> candidates_by_label(int64_t image) const {
    const auto threshold = static_cast<float>(data_.number("confidence_threshold", 0));
    const auto least_objectness = static_cast<float>(data_.number("objectness_score", 0));
    // MXNet's models give each prior one label, and `top_k` counts them all together.
    const bool one_label = data_.flag("decrease_label_id");
    const float* scores = scores_.values<float>().data() + image * count_ * classes_;
    const float* objectness = first_scores_ ? first_scores_->values<float>().data() + image * count_ * 2 : nullptr;

    std::vector<std::vector<Detection>> by_label(classes_);
    std::vector<Detection> labelled;
    for (int64_t prior = 0; prior < count_; ++prior, scores += classes_) {
      if (objectness != nullptr && objectness[prior * 2 + 1] < least_objectness) continue;
      if (one_label) {
        const int64_t label = std::max_element(scores + 1, scores + classes_) - scores;
        if (label < classes_ && scores[label] >= threshold) labelled.push_back({label, prior, scores[label]});
        continue;
      }
      for (int64_t label = 0; label < classes_; ++label) {
        if (scores[label] > threshold && label != background_) by_label[label].push_back({label, prior, scores[label]});
      }
    }
    keep_best(labelled, top_k_);
    for (const Detection& candidate : labelled) by_label[candidate.label].push_back(candidate);
    for (std::vector<Detection>& rivals : by_label) keep_best(rivals, top_k_);
    return by_label;
  }

  Box locate(int64_t image, const Detection& candidate) const {
    const Shape& shape = priors_.shape();
    const float* priors = priors_.values<float>().data() + (shape[0] == 1 ? 0 : image) * shape[1] * shape[2];
    const float* corners = priors + (candidate.prior + 1) * prior_size_ - 4;
    std::array<float, 4> variances{1, 1, 1, 1};
    if (has_variances_) std::copy_n(priors + shape[2] + candidate.prior * 4, 4, variances.begin());

    const int64_t place = image * count_ + candidate.prior;
    const int64_t first = 4 * (shared_ ? place : place * classes_ + candidate.label);
    Box box{{corners[0] / unit_[0], corners[1] / unit_[1]}, {corners[2] / unit_[0], corners[3] / unit_[1]}};
    if (first_offsets_) box = moved(box, &first_offsets_->values<float>()[first], variances);
    return moved(box, &offsets_.values<float>()[first], variances);
  }

  Box moved(Box box, const float* offsets, const std::array<float, 4>& variances) const {
    for (int axis = 0; axis < 2; ++axis) {
      const float first = offsets[axis] * variances[axis];
      const float second = offsets[axis + 2] * variances[axis + 2];
      if (from_centres_) {
        const float size = box.high[axis] - box.low[axis];
        const float centre = (box.low[axis] + box.high[axis]) / 2 + first * size;
        box.low[axis] = centre - std::exp(second) * size / 2;
        box.high[axis] = centre + std::exp(second) * size / 2;
      } else {
        box.low[axis] += first;
        box.high[axis] += second;
      }
    }
    return clip_early_ ? clipped(box) : box;
  }

  Tensor offsets_;
  Tensor scores_;
  Tensor priors_;
  std::optional<Tensor> first_scores_;  ///< These two come from the first stage of a RefineDet.
  std::optional<Tensor> first_offsets_;
  Data data_;
  bool from_centres_;
  bool clip_early_;
  int64_t background_;
  std::array<float, 2> unit_{1, 1};
};

std::vector<Datum> detection_output(const HostCall& call, Data data) {
  const Decoder decoder(call, data);
  const Tensor rows(DType::f32, decoder.result());
  const std::span<float> fields = rows.values<float>();
  std::ranges::fill(fields, 0);
  const bool clip = data.flag("clip_after_nms");
  const int64_t first_label = data.flag("decrease_label_id") ? 1 : 0;
  auto row = fields.begin();
  for (int64_t image = 0; image < decoder.images(); ++image) {
    for (const Detection& found : decoder.detect(image)) {
      const auto [low, high] = clip ? clipped(found.box) : found.box;
      const auto label = static_cast<float>(found.label - first_label);
      const std::array written{static_cast<float>(image), label, found.score, low[0], low[1], high[0], high[1]};
      row = std::ranges::copy(written, row).out;
    }
  }
  if (row != fields.end()) *row = -1;
  return {converted(rows, call.tensor(0).dtype())};
}

std::vector<TensorType> outline(NodeLowering& node, Data data) {
  const Sizes sizes(node.input(0).shape(), node.input(1).shape(), node.input(2).shape(), data);
  return {{node.exact_input(0).dtype(), sizes.result()}};
}

}  // namespace

void add_detection_output(OperatorTable& table) { table.add("DetectionOutput", nullptr, detection_output, outline); }

}  // namespace tercel::ir
