#include "vision/decoders/decoder.h"

#include <algorithm>
#include <array>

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

std::string describe(const Head& head) {
  std::string list;
  for (const HeadOutput& output : head.outputs) {
    const std::string type = describe(Port{{}, DType::f32, output.shape});
    list += (list.empty() ? "" : ", ") + excerpt(output.name) + " " + type.substr(type.find('['));
  }
  return list;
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
