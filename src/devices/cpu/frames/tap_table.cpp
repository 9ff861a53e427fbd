#include "devices/cpu/frames/tap_table.h"

#include <algorithm>
#include <cmath>

namespace tercel::cpu {

void TapTable::assign(const AxisFit& axis, Range places) {
  firsts_.clear();
  weights_.clear();
  starts_.assign(1, 0);
  widest_ = 0;
  reach_ = {axis.start + axis.length, axis.start};
  TapFinder finder(axis);
  for (int64_t place = places.begin; place < places.end; ++place) {
    finder.find(place, found_);
    const auto count = static_cast<int>(found_.weights.size());
    firsts_.push_back(found_.first);
    for (const double weight : found_.weights) weights_.push_back(weight);
    starts_.push_back(weights_.size());
    widest_ = std::max(widest_, count);
    reach_ = {std::min<int64_t>(reach_.begin, found_.first), std::max<int64_t>(reach_.end, found_.first + count)};
  }
}

void TapTable::round_weights(double scale) {
  for (double& weight : weights_) weight = std::nearbyint(weight * scale) / scale;
}

void TapTable::list_pixels(int64_t groups, int64_t places, int group_taps, std::vector<int>& pixels) const {
  pixels.resize(groups * places * group_taps);
  for (int64_t x = 0; x < places; ++x) {
    const int64_t place = std::min(x, size() - 1);
    const int last = first(place) + static_cast<int>(weights(place).size()) - 1;
    for (int group = 0; group < groups; ++group) {
      int* taps = &pixels[(group * places + x) * group_taps];
      for (int tap = 0; tap < group_taps; ++tap) taps[tap] = std::min(first(place) + group * group_taps + tap, last);
    }
  }
}

void TapTable::list_reach(int64_t count, std::vector<int>& pixels) const {
  pixels.resize(count);
  for (int64_t x = 0; x < count; ++x) pixels[x] = static_cast<int>(std::min(reach_.begin + x, reach_.end - 1));
}

}  // namespace tercel::cpu
