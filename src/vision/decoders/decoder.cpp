#include "vision/decoders/decoder.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/shape.h"
#include "vision/recipe/text.h"

namespace tercel {

const HeadOutput* Head::shaped(const Shape& pattern, const HeadOutput* except) const {
  const auto agree = [](int64_t wanted, int64_t dim) { return wanted == kAny || wanted == dim; };
  for (const HeadOutput& output : outputs) {
    if (&output != except && std::ranges::equal(pattern, output.shape, agree)) return &output;
  }
  return nullptr;
}

const HeadOutput* Head::named(std::string_view name) const {
  const auto found = std::ranges::find(outputs, name, &HeadOutput::name);
  return found == outputs.end() ? nullptr : &*found;
}

bool Head::has_open_shapes() const {
  return std::ranges::any_of(outputs, [](const HeadOutput& output) { return contains(output.shape, kDynamic); });
}

bool has_wild_score(const std::vector<Candidate>& candidates) {
  constexpr float kLargest = 1.25F;  // A quantised one may pass 1 a little.
  return std::ranges::any_of(candidates,
                             [](const Candidate& each) { return each.score > kLargest && each.score < INFINITY; });
}

std::string why_misplaced(const std::vector<Candidate>& candidates, const Head& head) {
  constexpr float kLargestFraction = 1.5F;
  constexpr int64_t kLeastSide = 32;  // In a smaller image, fractions could be pixels.
  const int64_t side = std::max(head.width, head.height);
  int64_t count = 0, specks = 0, strays = 0;
  for (const auto& [box, score, class_id, index, angle] : candidates) {
    if (!(score > head.min_score)) continue;
    const float reach = std::max({std::abs(box.x0), std::abs(box.y0), std::abs(box.x1), std::abs(box.y1)});
    ++count;
    specks += reach != std::floor(reach) && reach < kLargestFraction && side >= kLeastSide;
    strays += std::min(box.x0 + box.x1, box.y0 + box.y1) / 2 > 2 * side;
  }
  if (2 * specks > count) return "boxes that lie on the first pixel, as fractions would";
  return 2 * strays > count ? "boxes far outside the picture" : "";
}

std::string describe(const Head& head) {
  constexpr size_t kShown = 4;
  std::string list;
  for (const HeadOutput& output : std::span(head.outputs).first(std::min(head.outputs.size(), kShown))) {
    const std::string type = describe(Port{{}, DType::f32, output.shape});
    list += (list.empty() ? "" : ", ") + excerpt(output.name) + " " + type.substr(type.find('['));
  }
  return head.outputs.size() > kShown ? fmt::format("{} and {} more", list, head.outputs.size() - kShown) : list;
}

BestClass best_class(const float* scores, int64_t count, int64_t step) {
  BestClass best{0, scores[0]};
  for (int id = 1; id < count; ++id) {
    if (scores[id * step] > best.score) best = {id, scores[id * step]};
  }
  return best;
}

std::vector<float> column_maxima(const float* values, int64_t rows, int64_t columns) {
  // A block of fixed length, read before it is written, becomes vector code. Four rows share each store.
  constexpr int kBlock = 4;
  std::vector<float> maxima(values, values + columns);
  for (int64_t row = 1; row < rows; row += 4) {
    const auto start = [&](int offset) { return values + std::min(row + offset, rows - 1) * columns; };
    const float *a = start(0), *b = start(1), *c = start(2), *d = start(3);
    float* best = maxima.data();
    const auto largest = [&](int64_t i) {
      return std::max(best[i], std::max(std::max(a[i], b[i]), std::max(c[i], d[i])));
    };
    int64_t column = 0;
    for (; column + kBlock <= columns; column += kBlock) {
      std::array<float, kBlock> block{};
      for (int i = 0; i < kBlock; ++i) block[i] = largest(column + i);
      for (int i = 0; i < kBlock; ++i) best[column + i] = block[i];
    }
    for (; column < columns; ++column) best[column] = largest(column);
  }
  return maxima;
}

}  // namespace tercel
