#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "streams/pixel_formats.h"

/// How video is encoded. Names are libav's.
namespace tercel::streams {

/// It is used wherever libav has it and the container holds H.264. Otherwise the container's own default is.
inline constexpr std::string_view kPreferredEncoder = "libx264";

/// From 1 to 100. This is x264's rate factor 19, or the quantiser 4 of JPEG and MPEG-4.
inline constexpr int kDefaultQuality = 80;

/// An excerpt keeps so much of the sound before its start, which a decoder needs.
inline constexpr double kAudioPrimingSeconds = 0.1;

/// For a frame in sRGB that follows others which were stored in their own colors.
inline constexpr std::string_view kOtherColors =
    "the first frame had HDR or a wide gamut, so all the others need the same: to mix them, convert each to rgb";

/// What libav says of an encoder.
struct LibavEncoder {
  std::string name;                  ///< Such as "libx264".
  std::string codec;                 ///< Such as "h264".
  bool lossy = false;                ///< Whether the codec can be.
  std::vector<std::string> formats;  ///< The pixel formats that it takes; none if it takes any.
};

/// The pixel format in which to encode frames like `source`. With none, libav's own best match is right. RGB becomes
/// YUV by BT.601, in limited range unless the format is a "yuvj" one, and that is how "mjpeg" gets YUV too.
std::optional<std::string> encoded_format(const LibavEncoder& encoder, const LibavFormat& source, int width,
                                          int height);

/// The options to set on an encoder, in order: those that make it fast, the quality, and then `chosen`, which are the
/// user's, each NAME=VALUE. If `live`, each packet comes with its frame, where the encoder allows.
std::vector<std::pair<std::string, std::string>> encoder_options(const LibavEncoder& encoder, int quality, bool live,
                                                                 std::span<const std::string> chosen = {});

struct Ratio {
  int num = 0;
  int den = 1;

  friend bool operator==(const Ratio&, const Ratio&) = default;
};

/// The source's unit of time, unless the container or the codec can only count frames, or cannot count so finely.
Ratio encoded_time_base(std::string_view container, std::string_view codec, Ratio time_base, Ratio frame_rate);

/// Whether a container holds a codec, where libav's own answer is of no use.
std::optional<bool> container_holds(std::string_view container, std::string_view codec);

}  // namespace tercel::streams
