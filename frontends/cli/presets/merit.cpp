#include "presets/merit.h"

#include <algorithm>
#include <map>

namespace tercel::cli {
namespace {

template <class Recognizer>
Merit merit_by_classes(const Recognizer& task, const std::vector<Sample>& samples) {
  Merit sum;
  for (const Sample& sample : samples) {
    const auto answers = task(sample.read());
    const auto is_right = [&](const auto& answer) { return std::ranges::count(sample.classes, answer.class_id) > 0; };
    const auto best = std::ranges::find_if(answers, is_right);
    if (best == answers.end()) continue;
    sum.right += best == answers.begin() ? 1 : 0;
    sum.score += best->score;
  }
  const auto count = static_cast<double>(samples.size());
  return {sum.right / count, sum.score / count};
}

FrameRegion middle_of(const Frame& picture) {
  const int x = picture.width() / 10, y = picture.height() / 10;
  return {picture, {x, y, picture.width() - 2 * x, picture.height() - 2 * y}};
}

/// Scores by class.
using Scores = std::map<int, double>;

Scores add_scores(const std::vector<Prediction>& predictions, Scores& sums) {
  Scores scores;
  for (const Prediction& each : predictions) sums[each.class_id] += scores[each.class_id] = each.score;
  return scores;
}

/// The chance that a class drawn from each is the same.
double agreement(const Scores& a, const Scores& b) {
  double sum = 0;
  for (const auto& [id, score] : a) sum += b.contains(id) ? score * b.at(id) : 0;
  return sum;
}

/// Each side is within a tenth of the box's size of the other's.
bool is_same_object(const Detection& a, const Detection& b) {
  const float across = (a.box.x1 - a.box.x0) / 10, down = (a.box.y1 - a.box.y0) / 10;
  return a.class_id == b.class_id && std::abs(a.box.x0 - b.box.x0) < across && std::abs(a.box.x1 - b.box.x1) < across &&
         std::abs(a.box.y0 - b.box.y0) < down && std::abs(a.box.y1 - b.box.y1) < down;
}

}  // namespace

Merit merit_of(const Classifier& classify, const std::vector<Sample>& samples) {
  if (!samples.front().classes.empty()) return merit_by_classes(classify, samples);
  Scores wholes, middles;
  double own = 0;
  for (const Sample& sample : samples) {
    const Frame picture = sample.read();
    own += agreement(add_scores(classify(picture), wholes), add_scores(classify(middle_of(picture)), middles));
  }
  // What any two of the pictures agree on does not count: a wrong scaling often gives one class for all.
  const auto count = static_cast<double>(samples.size());
  return {.score = own / count - agreement(wholes, middles) / (count * count)};
}

Merit merit_of(const Detector& detect, const std::vector<Sample>& samples) {
  if (!samples.front().classes.empty()) return merit_by_classes(detect, samples);
  double sum = 0;
  for (const Sample& sample : samples) {
    const Frame picture = sample.read();
    const std::vector<Detection> in_whole = detect(picture);
    float best = 0;
    for (const Detection& found : detect(middle_of(picture))) {
      const auto same = std::ranges::find_if(in_whole, std::bind_front(is_same_object, std::cref(found)));
      if (same != in_whole.end()) best = std::max(best, found.score * same->score);
    }
    sum += best;
  }
  return {.score = sum / static_cast<double>(samples.size())};
}

}  // namespace tercel::cli
