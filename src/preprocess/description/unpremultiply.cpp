#include <algorithm>
#include <limits>

#include "preprocess/description/steps.h"

namespace tercel {

Frame unpremultiplied(const Frame& frame) {
  const Frame result = frame.clone();
  const auto divide = [&]<class Sample>(Sample) {
    constexpr std::uint32_t kOpaque = std::numeric_limits<Sample>::max();
    for (int y = 0; y < result.height(); ++y) {
      const auto row = samples_of<Sample>(result, 0, y);
      for (size_t pixel = 0; pixel < row.size(); pixel += 4) {
        const std::uint32_t alpha = row[pixel + 3];
        if (alpha == 0 || alpha == kOpaque) continue;
        for (Sample& color : row.subspan(pixel, 3))
          color = static_cast<Sample>(std::min((color * kOpaque + alpha / 2) / alpha, kOpaque));
      }
    }
  };
  traits_of(frame.format()).sample == SampleType::u8 ? divide(std::uint8_t()) : divide(std::uint16_t());
  return result;
}

}  // namespace tercel
