#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tercel/frame.h"

/// Between libav's pictures and frames: their pixel formats, and their tags.
namespace tercel::streams {

/// What libav's descriptor says of a pixel format.
struct LibavFormat {
  std::string name;  ///< Such as "yuv420p10le".
  int components = 0;
  int depth = 0;  ///< The bits of its widest component.
  int log2_chroma_w = 0;
  int log2_chroma_h = 0;
  bool rgb = false;  ///< The flags of these names.
  bool alpha = false;
  bool palette = false;

  bool is_yuv() const { return components >= 3 && !rgb && !name.starts_with("xyz"); }
};

/// The format of a frame that borrows such a picture's planes, in their order; or none, if it must be converted.
std::optional<PixelFormat> frame_format_of(std::string_view libav_name);

/// The way back. It is empty if libav has no such format.
std::string_view libav_name_of(PixelFormat format, Alpha alpha);

/// The nearest format that `frame_format_of` knows: the same one, or one that keeps its depth, alpha and chroma. A
/// conversion from YUV to YUV must keep the matrix and the range, and one to RGB must heed them.
std::string_view readable_format(const LibavFormat& format);

/// swscale's flags for every conversion: SWS_BILINEAR, SWS_FULL_CHR_H_INT, SWS_FULL_CHR_H_INP and SWS_ACCURATE_RND.
inline constexpr int kScalerFlags = 0x2 | 0x2000 | 0x4000 | 0x40000;

/// What libav says of a picture, beyond its format. The codes are those of H.273, as libav's are.
struct FrameTags {
  static constexpr int kUnspecified = 2;

  int matrix = kUnspecified;
  int primaries = kUnspecified;
  int transfer = kUnspecified;
  bool full_range = false;
  bool interlaced = false;
  bool top_field_first = false;
  double pixel_aspect = 0;  ///< The container's, or else the picture's; 0 if neither says.
  std::optional<std::array<std::int32_t, 9>> display_matrix;  ///< The picture's, or else the container's.
};

/// `decoded` is the format that the decoder gave, before any conversion.
ColorSpace color_space_of(const LibavFormat& decoded, const FrameTags& tags);
FrameDescription description_of(const LibavFormat& decoded, const FrameTags& tags);

/// The tags to write a frame with. Where those of its `source` still hold they are kept, since they may say more.
FrameTags tags_of(const Frame& frame, const FrameTags& source = {});

}  // namespace tercel::streams
