#include <algorithm>

#include "base/float_mode.h"
#include "base/location.h"
#include "preprocess/frame_writer.h"
#include "preprocess/scaled_rows.h"

namespace tercel {

Frame Frame::converted(PixelFormat format, ColorSpace color) const {
  const StandardFloatMode mode;
  require_argument(!empty(), "the frame is empty");
  require_on_host(location_, "a frame to be converted");
  const FormatTraits &from = traits_of(format_), &to = traits_of(format);
  const bool has_words = to.has_range() && to.sample == SampleType::u16;
  const bool keeps_samples = has_words && from.has_range() && from.sample == SampleType::u16 && !description_.range;
  const bool keeps_alpha = to.has_alpha() && description_.alpha != Alpha::ignored;

  Frame target = allocate(format, width_, height_, color);
  target.description_ = {.alpha = keeps_alpha ? Alpha::straight : Alpha::ignored,
                         .pixel_aspect = description_.pixel_aspect};
  if (has_words && !keeps_samples) target.description_.range = nominal_range(target);

  Frame source = *this;
  if (keeps_samples) source.description_.range = nominal_range(source);
  std::optional<ScaledRows> alpha;
  if (keeps_alpha) {
    alpha.emplace(source, kAlpha, width_, height_);
    source.description_.alpha = Alpha::ignored;
  }
  ScaledRows colors(source, Preprocess().background, width_, height_);
  FrameWriter writer(target);
  RgbRow rgb;
  rgb.fill(LevelRow(width_));
  for (int y = 0; y < height_; ++y) {
    for (int c = 0; c < 3; ++c) std::ranges::copy(colors.row(y, c), rgb[c].begin());
    writer.store_rgb(y, rgb, alpha ? alpha->row(y) : std::span<const float>());
  }
  return target;
}

}  // namespace tercel
