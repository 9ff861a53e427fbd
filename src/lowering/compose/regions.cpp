#include "lowering/compose/regions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "base/elements.h"
#include "base/memory_budget.h"
#include "graph/build.h"
#include "reference/numbers.h"
#include "reference/reference.h"
#include "tercel/watch.h"

namespace tercel::compose {
namespace {

// A real bin is a few pixels across.
constexpr int64_t kMaxSamples = 1 << 12;

struct Tap {
  int64_t place = 0;
  double weight = 0;
};

/// Along one axis, what each sample of a bin reads.
using Sample = std::array<Tap, 2>;
using Bin = std::vector<Sample>;

Sample sample_at(float coordinate, int64_t length) {
  if (std::isnan(coordinate) || coordinate < -1 || coordinate > static_cast<float>(length)) return {};
  const double inside = std::clamp<double>(coordinate, 0, static_cast<double>(length - 1));
  const auto low = static_cast<int64_t>(inside);
  const double fraction = inside - static_cast<double>(low);
  return {{{low, 1 - fraction}, {std::min(low + 1, length - 1), fraction}}};
}

// Coordinates are f32, as in the frameworks, because their rounding decides how many samples or pixels a bin has.

void sampled_bins(float start, float end, int64_t length, const Regions& how, std::span<Bin> bins) {
  const float size = how.least_size > 0 ? std::max(end - start, static_cast<float>(how.least_size)) : end - start;
  const float step = size / static_cast<float>(bins.size());
  const int64_t samples = how.samples > 0 ? how.samples : convert<int64_t>(std::ceil(step));
  if (samples > kMaxSamples) fail(ErrorCode::unsupported, "a bin has more than {} samples along one side", kMaxSamples);
  require_room(std::max<int64_t>(samples, 0) * std::ssize(bins), sizeof(Sample));
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    for (int64_t i = 0; i < samples; ++i) {
      const float within = (static_cast<float>(i) + 0.5F) * step / static_cast<float>(samples);
      bins[bin].push_back(sample_at(start + static_cast<float>(bin) * step + within, length));
    }
  }
}

void pixel_bins(float start, float end, int64_t length, std::span<Bin> bins) {
  const float first = std::round(start);
  const float step = std::max(std::round(end) - first + 1, 1.0F) / static_cast<float>(bins.size());
  const auto place = [&](float offset) { return std::clamp<int64_t>(convert<int64_t>(first + offset), 0, length); };
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    const int64_t last = place(std::ceil(static_cast<float>(bin + 1) * step));
    for (int64_t i = place(std::floor(static_cast<float>(bin) * step)); i < last; ++i) {
      bins[bin].push_back({{{i, 1}, {i, 0}}});
    }
  }
}

std::vector<Bin> bins_along(float start, float end, int64_t length, int64_t count, const Regions& how) {
  const auto in_image = [&](float c) { return c * static_cast<float>(how.scale) + static_cast<float>(how.offset); };
  std::vector<Bin> bins(count);
  if (how.pooling == RegionPooling::max_of_pixels) {
    pixel_bins(in_image(start), in_image(end), length, bins);
  } else {
    sampled_bins(in_image(start), in_image(end), length, how, bins);
  }
  return bins;
}

/// Pools all channels of one bin at a time, from a channels-last image.
template <class T>
class BinPooler {
 public:
  BinPooler(RegionPooling pooling, int64_t width, int64_t channels)
      : pooling_(pooling), width_(width), sums_(channels), largest_(channels) {}

  std::span<const double> operator()(const T* image, const Bin& rows, const Bin& columns) {
    std::ranges::fill(sums_, 0);
    std::ranges::fill(largest_, -std::numeric_limits<double>::infinity());
    for (const Sample& row : rows) {
      for (const Sample& column : columns) add(image, row, column, static_cast<double>(rows.size() * columns.size()));
    }
    return pooling_ == RegionPooling::mean_of_samples || rows.empty() || columns.empty() ? sums_ : largest_;
  }

 private:
  void add(const T* image, const Sample& row, const Sample& column, double samples) {
    const double share = pooling_ == RegionPooling::mean_of_samples ? 1 / samples : 1;
    for (const Tap& y : row) {
      for (const Tap& x : column) {
        const double weight = y.weight * x.weight * share;
        const T* pixel = image + (y.place * width_ + x.place) * sums_.size();
        if (weight != 0) reference::add_scaled(sums_.data(), weight, pixel, std::ssize(sums_));
        if (pooling_ == RegionPooling::max_of_terms) keep_largest();
      }
    }
    if (pooling_ == RegionPooling::max_of_samples || pooling_ == RegionPooling::max_of_pixels) keep_largest();
  }

  void keep_largest() {
    for (size_t i = 0; i < sums_.size(); ++i) largest_[i] = std::max(largest_[i], std::exchange(sums_[i], 0));
  }

  RegionPooling pooling_;
  int64_t width_;
  std::vector<double> sums_;
  std::vector<double> largest_;
};

template <class T>
void pool_all(const Tensor& pixels, std::span<const float> boxes, std::span<const int64_t> images, const Regions& how,
              const Tensor& result) {
  const Shape& shape = pixels.shape();
  const int64_t area = how.rows * how.columns;
  BinPooler<T> pool(how.pooling, shape[2], shape[3]);
  for (size_t region = 0; region < images.size(); ++region) {
    require_argument(images[region] >= 0 && images[region] < shape[0], "there is no image {} in a batch of {}",
                     images[region], shape[0]);
    const T* image = pixels.values<const T>().data() + images[region] * shape[1] * shape[2] * shape[3];
    const std::span box = boxes.subspan(4 * region, 4);
    const std::vector<Bin> columns = bins_along(box[0], box[2], shape[2], how.columns, how);
    T* target = result.values<T>().data() + region * shape[3] * area;
    for (const Bin& row : bins_along(box[1], box[3], shape[1], how.rows, how)) {
      for (const Bin& column : columns) {
        Watch::poll();  // A model can ask for millions of samples in each of millions of bins.
        const std::span<const double> pooled = pool(image, row, column);
        for (int64_t channel = 0; channel < shape[3]; ++channel)
          target[channel * area] = static_cast<T>(pooled[channel]);
        ++target;
      }
    }
  }
}

}  // namespace

Tensor pool_regions(const Tensor& x, const Tensor& boxes, std::span<const int64_t> images, const Regions& how) {
  const Shape& shape = x.shape();
  require(shape.rank() == 4 && shape[2] > 0 && shape[3] > 0 && is_float(x.dtype()),
          "expected a batch of images, got {}", type_of(x));
  require(boxes.shape() == Shape{std::ssize(images), 4}, "expected {} boxes, got {}", images.size(), type_of(boxes));
  require(std::min(how.rows, how.columns) >= 1 && std::max(how.rows, how.columns) <= kMaxSamples,
          "cannot pool to {}x{} bins", how.rows, how.columns);
  const DType dtype = x.dtype() == DType::f64 ? DType::f64 : DType::f32;
  const Tensor result(dtype, {std::ssize(images), shape[1], how.rows, how.columns});
  if (!result.empty()) {
    const Tensor pixels = reference::evaluate(to_channels_last(cast(weight(x), dtype)));
    reference::visit_float(dtype,
                           [&]<class T>(T) { pool_all<T>(pixels, to_vector<float>(boxes), images, how, result); });
  }
  return converted(result, x.dtype());
}

Tensor pool_regions(const Tensor& x, const Tensor& regions, const Regions& how) {
  const Value rows = weight(regions);
  require(rows.rank() == 2 && rows.dim(1) == 5, "expected rows of an image and a box, got {}", rows);
  const std::vector<int64_t> images = to_vector<int64_t>(reference::evaluate(slice(rows, 1, 0, 1)));
  return pool_regions(x, reference::evaluate(slice(rows, 1, 1, 4)), images, how);
}

}  // namespace tercel::compose
