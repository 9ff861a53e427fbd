// The one place where a description is obeyed, but for what the fused pass does.

#include <cmath>

#include "base/float_mode.h"
#include "base/location.h"
#include "frames/sample_range.h"
#include "frames/tone.h"
#include "preprocess/description/color_profile.h"
#include "preprocess/description/steps.h"

namespace tercel {
namespace {

void check(const FrameDescription& said) {
  constexpr double kMostAspect = 16;
  require_argument(said.orientation >= Orientation::upright && said.orientation <= Orientation::turn_left &&
                       said.fields <= FieldOrder::bottom_first && said.alpha <= Alpha::premultiplied &&
                       said.primaries <= ColorPrimaries::display_p3 && said.transfer <= ColorTransfer::hlg,
                   "a part of the frame's description is not one of its enumerators");
  require_argument(said.pixel_aspect >= 1 / kMostAspect && said.pixel_aspect <= kMostAspect,
                   "a pixel's width over its height is from 1/{0} to {0}, got {1}", kMostAspect, said.pixel_aspect);
  require_argument(!said.range || (std::isfinite(said.range->black) && std::isfinite(said.range->white)),
                   "a range of samples is finite");
}

/// What stays with the frame, and applies to its format.
FrameDescription lasting_part(const FrameDescription& said, const FormatTraits& format) {
  return {.alpha = format.has_alpha() && said.alpha != Alpha::ignored ? Alpha::straight : Alpha::ignored,
          .primaries = said.primaries,
          .transfer = said.transfer,
          .pixel_aspect = is_sideways(said.orientation) ? 1 / said.pixel_aspect : said.pixel_aspect,
          .range = format.has_range() ? said.range : std::nullopt};
}

/// The frame, or a conversion of it, in a format and a range that a profile applies to.
Frame packed(const Frame& frame, PixelLayout layout) {
  using enum PixelFormat;
  const bool is_deep = layout.sample_bytes == 2;
  const PixelFormat format = layout.colors == 1 ? (is_deep ? grey16 : grey)
                             : layout.has_alpha ? (is_deep ? rgba16 : rgba)
                                                : (is_deep ? rgb16 : rgb);
  const bool is_whole = !is_deep || nominal_range(frame) == SampleRange{0, 65535};
  return frame.format() == format && is_whole ? frame : frame.converted(format);
}

Frame with_profile(const Frame& frame, std::span<const std::byte> profile) {
  const FormatTraits& format = traits_of(frame.format());
  FrameDescription said = frame.description();
  if (ToneMap::of(said).is_needed || (said.range && !said.range->is_known())) return frame;
  const PixelLayout layout{format.model == ColorModel::grey ? 1 : 3, said.alpha != Alpha::ignored,
                           format.sample == SampleType::u8 ? 1 : 2};
  const ColorProfile conversion = ColorProfile::of(profile, layout);
  said.primaries = conversion.primaries();
  if (!conversion.needs_conversion()) return frame.described(said);
  const Frame from = packed(frame, layout);
  const Frame to = Frame::allocate(from.format(), from.width(), from.height());
  for (int y = 0; y < from.height(); ++y) conversion.convert(from.row(0, y), to.row(0, y), from.width());
  said.range = nominal_range(to);
  return to.described(said);
}

}  // namespace

Frame Frame::described(const FrameDescription& description) const {
  const StandardFloatMode mode;
  require_argument(!empty(), "the frame is empty");
  check(description);
  const FormatTraits& format = traits_of(format_);
  const bool is_premultiplied = format.has_alpha() && description.alpha == Alpha::premultiplied;
  if (description.fields != FieldOrder::progressive || description.orientation != Orientation::upright ||
      is_premultiplied || !description.profile.empty()) {
    require_on_host(location_, "a frame that is interlaced, turned, premultiplied or has a profile");
  }

  Frame frame = *this;
  if (description.fields != FieldOrder::progressive) frame = deinterlaced(frame, description.fields);
  if (description.orientation != Orientation::upright) frame = turned(frame, description.orientation);
  if (is_premultiplied) frame = unpremultiplied(frame);
  frame.description_ = lasting_part(description, format);
  if (description.profile.empty()) return frame;
  // A profile gives each sample a color, however dark the picture is.
  if (format.has_range() && !description.range) frame.description_.range = nominal_range(frame);
  return with_profile(frame, description.profile);
}

}  // namespace tercel
