#include "streams/pixel_formats.h"

#include <algorithm>

namespace tercel::streams {
namespace {

struct FormatPair {
  std::string_view libav;
  PixelFormat ours;
};

/// The first with a frame's format is the way back.
constexpr auto kFormatPairs = std::to_array<FormatPair>({
    {"yuv420p", PixelFormat::i420},     {"yuvj420p", PixelFormat::i420},    {"yuv422p", PixelFormat::i422},
    {"yuvj422p", PixelFormat::i422},    {"yuv444p", PixelFormat::i444},     {"yuvj444p", PixelFormat::i444},
    {"nv12", PixelFormat::nv12},        {"yuyv422", PixelFormat::yuyv},     {"p010le", PixelFormat::p010},
    {"yuv420p10le", PixelFormat::i010}, {"yuv422p10le", PixelFormat::i210}, {"yuv444p16le", PixelFormat::i416},
    {"rgb24", PixelFormat::rgb},        {"bgr24", PixelFormat::bgr},        {"rgba", PixelFormat::rgba},
    {"rgb0", PixelFormat::rgba},        {"bgra", PixelFormat::bgra},        {"bgr0", PixelFormat::bgra},
    {"gray", PixelFormat::grey},        {"gray16le", PixelFormat::grey16},  {"rgb48le", PixelFormat::rgb16},
    {"rgba64le", PixelFormat::rgba16},
});

constexpr int kBt709Code = 1;

std::string_view readable_yuv(const LibavFormat& format) {
  const bool is_halved_across = format.log2_chroma_w > 0;
  const bool is_halved_both_ways = is_halved_across && format.log2_chroma_h > 0;
  if (format.depth <= 8) return is_halved_both_ways ? "yuv420p" : is_halved_across ? "yuv422p" : "yuv444p";
  if (format.depth <= 10 && is_halved_across) return is_halved_both_ways ? "yuv420p10le" : "yuv422p10le";
  return "yuv444p16le";
}

/// Sixteen bits that come with no word about colour may be a sensor's counts, which fill little of their range.
bool states_range(const LibavFormat& format, const FrameTags& tags) {
  return format.depth != 16 || format.is_yuv() || tags.primaries != FrameTags::kUnspecified ||
         tags.transfer != FrameTags::kUnspecified;
}

int code_of(ColorMatrix matrix) { return matrix == ColorMatrix::bt709 ? 1 : matrix == ColorMatrix::bt2020 ? 9 : 5; }

int code_of(ColorPrimaries primaries) {
  return primaries == ColorPrimaries::bt2020 ? 9 : primaries == ColorPrimaries::display_p3 ? 12 : kBt709Code;
}

int code_of(ColorTransfer transfer) {
  if (transfer == ColorTransfer::srgb) return kBt709Code;
  return transfer == ColorTransfer::linear ? 8 : transfer == ColorTransfer::pq ? 16 : 18;
}

}  // namespace

std::optional<PixelFormat> frame_format_of(std::string_view libav_name) {
  const auto* pair = std::ranges::find(kFormatPairs, libav_name, &FormatPair::libav);
  return pair != kFormatPairs.end() ? std::optional(pair->ours) : std::nullopt;
}

std::string_view libav_name_of(PixelFormat format, Alpha alpha) {
  if (alpha == Alpha::ignored && format == PixelFormat::rgba) return "rgb0";
  if (alpha == Alpha::ignored && format == PixelFormat::bgra) return "bgr0";
  const auto* pair = std::ranges::find(kFormatPairs, format, &FormatPair::ours);
  return pair != kFormatPairs.end() ? pair->libav : "";
}

std::string_view readable_format(const LibavFormat& format) {
  if (const auto* pair = std::ranges::find(kFormatPairs, format.name, &FormatPair::libav); pair != kFormatPairs.end())
    return pair->libav;
  const bool is_deep = format.depth > 8;
  if (format.alpha || format.palette) return is_deep ? "rgba64le" : "rgba";
  if (format.is_yuv()) return readable_yuv(format);
  if (format.components == 1) return is_deep ? "gray16le" : "gray";
  return is_deep ? "rgb48le" : "rgb24";
}

ColorSpace color_space_of(const LibavFormat& decoded, const FrameTags& tags) {
  if (!decoded.is_yuv()) return {};
  const bool is_full = tags.full_range || decoded.name.starts_with("yuvj");
  return {matrix_from_h273(tags.matrix), is_full ? ColorRange::full : ColorRange::limited};
}

FrameDescription description_of(const LibavFormat& decoded, const FrameTags& tags) {
  FrameDescription description{.alpha = decoded.alpha || decoded.palette ? Alpha::straight : Alpha::ignored,
                               .primaries = primaries_from_h273(tags.primaries),
                               .transfer = transfer_from_h273(tags.transfer)};
  if (tags.display_matrix) description.orientation = orientation_from_matrix(*tags.display_matrix);
  if (tags.interlaced) description.fields = tags.top_field_first ? FieldOrder::top_first : FieldOrder::bottom_first;
  // Players pass over a shape that no camera has.
  if (tags.pixel_aspect >= 1.0 / 16 && tags.pixel_aspect <= 16) description.pixel_aspect = tags.pixel_aspect;
  const bool is_deep_rgb_or_grey = decoded.depth > 8 && (!decoded.is_yuv() || decoded.alpha);
  if (is_deep_rgb_or_grey && states_range(decoded, tags)) description.range = SampleRange{0, 65535};
  return description;
}

FrameTags tags_of(const Frame& frame, const FrameTags& source) {
  const FrameDescription& description = frame.description();
  const std::string_view name = libav_name_of(frame.format(), description.alpha);
  const bool is_yuv = name.starts_with("yu") || name == "nv12" || name == "p010le";
  FrameTags tags{.primaries = source.primaries,
                 .transfer = source.transfer,
                 .full_range = !is_yuv || frame.color().range == ColorRange::full,
                 .pixel_aspect = description.pixel_aspect};
  // 0 says that the source was RGB.
  const bool is_same_matrix = source.matrix != 0 && matrix_from_h273(source.matrix) == frame.color().matrix;
  if (is_yuv) tags.matrix = is_same_matrix ? source.matrix : code_of(frame.color().matrix);
  if (primaries_from_h273(source.primaries) != description.primaries) tags.primaries = code_of(description.primaries);
  if (transfer_from_h273(source.transfer) != description.transfer) tags.transfer = code_of(description.transfer);
  // The only way to say that 16 bits have their whole range.
  if (description.range && description.range->is_known() && tags.transfer == FrameTags::kUnspecified)
    tags.transfer = code_of(description.transfer);
  return tags;
}

}  // namespace tercel::streams
