// TopK, and so ArgMax and ArgMin. Its lines lie either along the channels or along the columns of an image.

#include <cmath>

#include "base/float_mode.h"
#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

class TopKLayer final : public Layer {
 public:
  TopKLayer(LayerSite& site, const LineShapes& shapes)
      : kernels_(site.kernels()),
        op_(*site.value().as<TopK>()),
        along_(shapes.along),
        length_(site.value().operand(0).dim(op_.axis)) {
    site.epilogue(shapes.result);
    const Extent result = extent_of(shapes.result);
    traits_ = {.kernel = op_.count > 1 ? "top k"
                         : op_.largest ? "arg max"
                                       : "arg min",
               .grain = along_ ? Extent{1, 1, result.channels} : Extent{1, result.columns, kernels_.lanes},
               .cost = (6.0 * length_ / kernels_.lanes + 40.0 * (op_.count - 1) + 2) * result.elements() / op_.count,
               .scratch_floats =
                   kLines + (takes_lanes() ? (along_ ? kLines * length_ : 0) : 2 * op_.count + (along_ ? 0 : length_)),
               .is_local = along_ && shapes.input == site.value().operand(0).shape()};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const StandardFloatMode with_denormals;
    const Range lines = along_ ? box.columns : box.channels;
    // From here on, a line is a pixel.
    const Image input = along_ ? operands[0] : operands[0].transposed();
    const Image places = along_ ? result : result.transposed();
    const int64_t step = takes_lanes() ? kLines : 1;
    for (int64_t y = box.rows.begin; y < box.rows.end; ++y) {
      for (int64_t first = lines.begin; first < lines.end; first += step) {
        takes_lanes()
            ? find_extremes(input.from(y, first, 0), lines.from(first, step).size(), places.from(y, first, 0), scratch)
            : find_best(input.from(y, first, 0), places.from(y, first, 0), scratch);
      }
    }
  }

 private:
  static constexpr int64_t kLines = 64;

  struct Candidate {
    float value;
    std::int32_t place;
  };

  /// Whether each line gets a lane.
  bool takes_lanes() const { return op_.count == 1 && (!along_ || length_ <= 256); }

  void find_extremes(Image input, int64_t count, const Image& result, float* scratch) const {
    if (along_) {
      const Image turned{scratch + kLines, 0, 0, 1, kLines};
      kernels_.copy(input, turned, {1, count, length_});
      input = turned;
    }
    auto* places = reinterpret_cast<std::int32_t*>(scratch);
    kernels_.find_extremes({input.at(0, 0, 0), input.channel_stride, nullptr, 0, count, length_, false}, op_.largest,
                           places);
    for (int64_t line = 0; line < count; ++line) *result.at<int64_t>(0, line, 0) = places[line];
  }

  /// Keeps the best so far in a heap, and passes over all that cannot beat the worst of those.
  void find_best(const Image& input, const Image& result, float* scratch) const {
    if (!along_) kernels_.copy(input, Image::dense(scratch + 2 * op_.count, 1, length_), {1, 1, length_});
    const std::span<const float> line(along_ ? input.at(0, 0, 0) : scratch + 2 * op_.count, length_);
    const auto comes_first = [largest = op_.largest](const Candidate& a, const Candidate& b) {
      const auto exceeds = [](float x, float y) { return !(x <= y) && !std::isnan(y); };
      if (exceeds(a.value, b.value)) return largest;
      return exceeds(b.value, a.value) ? !largest : a.place < b.place;
    };
    const std::span best(reinterpret_cast<Candidate*>(scratch), op_.count);
    for (std::int32_t place = 0; place < op_.count; ++place) best[place] = {line[place], place};
    std::ranges::make_heap(best, comes_first);
    for (int64_t place = op_.count;; ++place) {
      place += kernels_.find_outside(line.subspan(place), op_.largest ? -Finish::kInfinity : best[0].value,
                                     op_.largest ? best[0].value : Finish::kInfinity);
      if (place == length_) break;
      const Candidate next{line[place], static_cast<std::int32_t>(place)};
      if (!comes_first(next, best[0])) continue;
      std::ranges::pop_heap(best, comes_first);
      best.back() = next;
      std::ranges::push_heap(best, comes_first);
    }
    std::ranges::sort(best, comes_first);
    for (int64_t rank = 0; rank < op_.count; ++rank) *result.at<int64_t>(0, 0, rank) = best[rank].place;
  }

  const Kernels& kernels_;
  TopK op_;
  bool along_;
  int64_t length_;
};

}  // namespace

std::unique_ptr<Layer> make_top_k(LayerSite& site) {
  return std::make_unique<TopKLayer>(site, read_lines(site, {site.value().as<TopK>()->axis}));
}

}  // namespace tercel::cpu
