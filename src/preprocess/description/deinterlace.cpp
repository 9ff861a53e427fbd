#include <algorithm>

#include "preprocess/description/steps.h"

namespace tercel {

// The first field stays. A sample of the second stays too if it lies between those above and below it, as it does where
// nothing moves, and otherwise becomes the nearer of them. That needs no other frame, so frames may be skipped.
Frame deinterlaced(const Frame& frame, FieldOrder order) {
  const Frame result = Frame::allocate(frame.format(), frame.width(), frame.height(), frame.color());
  const int kept = order == FieldOrder::top_first ? 0 : 1;
  with_sample_type(traits_of(frame.format()), [&]<class Sample>(Sample) {
    for (size_t plane = 0; plane < frame.planes().size(); ++plane) {
      const int rows = frame.rows(plane);
      for (int y = 0; y < rows; ++y) {
        const auto own = samples_of<const Sample>(frame, plane, y);
        const auto to = samples_of<Sample>(result, plane, y);
        if (y % 2 == kept || rows == 1) {
          std::ranges::copy(own, to.begin());
          continue;
        }
        const auto above = samples_of<const Sample>(frame, plane, y > 0 ? y - 1 : y + 1);
        const auto below = samples_of<const Sample>(frame, plane, y + 1 < rows ? y + 1 : y - 1);
        for (size_t x = 0; x < to.size(); ++x) {
          const Sample low = std::min(above[x], below[x]), high = std::max(above[x], below[x]);
          to[x] = std::min(std::max(own[x], low), high);
        }
      }
    }
  });
  return result;
}

}  // namespace tercel
