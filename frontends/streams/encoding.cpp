#include "streams/encoding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>

namespace tercel::streams {
namespace {

struct Tuning {
  std::string_view encoder;
  std::vector<std::string_view> speed;  ///< At their own defaults, these encoders cost far more than a model.
  int worst_rate_factor = 0;            ///< The end of its scale of constant quality, or 0 if it has none.
  std::string_view prompt;              ///< The option that keeps it from holding frames back, if it would.
};

Tuning tuning_of(std::string_view encoder) {
  const std::array tunings{
      Tuning{"libx264", {"preset=ultrafast"}, 51, "tune=zerolatency"},
      Tuning{"libx265", {"preset=ultrafast", "x265-params=log-level=none"}, 51, "tune=zerolatency"},
      Tuning{"libvpx", {"deadline=realtime", "cpu-used=8", "b=50M"}, 63, "lag-in-frames=0"},
      Tuning{"libvpx-vp9", {"deadline=realtime", "cpu-used=8", "row-mt=1", "b=0"}, 63, "lag-in-frames=0"},
      Tuning{"libaom-av1", {"usage=realtime", "cpu-used=8", "row-mt=1", "b=0"}, 63, "lag-in-frames=0"},
      Tuning{"libsvtav1", {"preset=12"}, 63},
      Tuning{"png", {"compression_level=1", "pred=sub"}},
  };
  const auto* found = std::ranges::find(tunings, encoder, &Tuning::encoder);
  return found != tunings.end() ? *found : Tuning{};
}

/// Puts 1 to 100 on the encoder's own scale.
std::vector<std::string> quality_options(std::string_view codec, int quality, int worst_rate_factor) {
  if (worst_rate_factor != 0) return {"crf=" + std::to_string(std::lround(worst_rate_factor * (1 - quality / 127.5)))};
  if (codec == "webp") return {"quality=" + std::to_string(quality)};
  constexpr int kLambdaOfQuantiser = 118;
  const double quantiser = 1 + 0.15 * (100 - quality);
  // Some encoders take the quantiser from each frame, where none means the least that is allowed.
  return {"flags=+qscale", "global_quality=" + std::to_string(static_cast<int>(kLambdaOfQuantiser * quantiser)),
          "qmin=" + std::to_string(std::lround(quantiser))};
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) != 0;
}

}  // namespace

std::optional<std::string> encoded_format(const LibavEncoder& encoder, const LibavFormat& source, int width,
                                          int height) {
  // What every viewer takes, whatever else the encoder offers. WebP's has a conversion of its own from RGB.
  if (encoder.codec == "webp") return "bgra";
  if (encoder.codec == "mjpeg") return "yuvj444p";
  if (encoder.codec == "gif") return "rgb8";
  // It would take any format, but Y4M, which it stands for, does not.
  if (encoder.codec == "wrapped_avframe")
    return is_one_of(source.name, {"gray", "yuv420p", "yuv422p", "yuv444p"}) ? source.name : "yuv444p";

  const auto takes = [&](std::string_view name) {
    return encoder.formats.empty() || std::ranges::count(encoder.formats, name) != 0;
  };
  // H.264 and HEVC have no odd sizes with halved chroma.
  const bool needs_whole_chroma = ((width | height) & 1) != 0 && is_one_of(encoder.codec, {"h264", "hevc"});
  const bool is_lossless = !encoder.lossy;
  if (takes(source.name) && (source.is_yuv() || is_lossless) && !needs_whole_chroma) return source.name;
  if (is_lossless) return std::nullopt;

  const std::string chroma = needs_whole_chroma ? "444p" : "420p";
  // x265 lists the format even where it is built without alpha.
  if (source.alpha && encoder.codec != "hevc" && takes("yuva" + chroma)) return "yuva" + chroma;
  if (source.depth > 8 && takes("yuv" + chroma + "10le")) return "yuv" + chroma + "10le";
  return takes("yuv" + chroma) ? std::optional("yuv" + chroma) : std::nullopt;
}

std::vector<std::pair<std::string, std::string>> encoder_options(const LibavEncoder& encoder, int quality, bool live,
                                                                 std::span<const std::string> chosen) {
  std::vector<std::pair<std::string, std::string>> options;
  const auto add = [&](std::string_view option) {
    const std::size_t equals = option.find('=');
    options.emplace_back(option.substr(0, equals), option.substr(equals + 1));
  };
  const Tuning tuning = tuning_of(encoder.name);
  std::ranges::for_each(tuning.speed, add);
  if (live && !tuning.prompt.empty()) add(tuning.prompt);
  // Encoders that are given both heed the quality, not the bit rate.
  if (std::ranges::none_of(chosen, [](std::string_view option) { return option.starts_with("b="); }))
    std::ranges::for_each(quality_options(encoder.codec, quality, tuning.worst_rate_factor), add);
  std::ranges::for_each(chosen, add);
  return options;
}

Ratio encoded_time_base(std::string_view container, std::string_view codec, Ratio time_base, Ratio frame_rate) {
  constexpr int kFinestForMpeg4 = 65535;
  if (is_one_of(container, {"avi", "yuv4mpegpipe"}) || is_one_of(codec, {"mpeg1video", "mpeg2video"}))
    return {frame_rate.den, frame_rate.num};
  return codec == "mpeg4" && time_base.den > kFinestForMpeg4 ? Ratio{1, 60000} : time_base;
}

std::optional<bool> container_holds(std::string_view container, std::string_view codec) {
  // MPEG-TS keeps no list. It takes any codec, as data that no player knows.
  if (container == "mpegts") return is_one_of(codec, {"h264", "aac", "ac3", "eac3", "mp2", "mp3", "opus"});
  return std::nullopt;
}

}  // namespace tercel::streams
