#include "media/writing/encoder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "media/base/failure.h"
#include "support/text.h"

namespace tercel::media {
namespace {

struct Tuning {
  std::string_view encoder;
  std::string_view speed;   ///< Options that make it fast: at their own defaults, these cost far more than a model.
  int worst_rate_factor;    ///< The end of its scale of constant quality, or 0 if it has none.
  std::string_view prompt;  ///< The option that keeps it from holding frames back, if it would.
};

constexpr std::array kTunings{
    Tuning{"libx264", "preset=ultrafast", 51, "tune=zerolatency"},
    Tuning{"libx265", "preset=ultrafast,x265-params=log-level=none", 51, "tune=zerolatency"},
    Tuning{"libvpx", "deadline=realtime,cpu-used=8,b=50M", 63, "lag-in-frames=0"},
    Tuning{"libvpx-vp9", "deadline=realtime,cpu-used=8,row-mt=1,b=0", 63, "lag-in-frames=0"},
    Tuning{"libaom-av1", "usage=realtime,cpu-used=8,row-mt=1,b=0", 63, "lag-in-frames=0"},
    Tuning{"libsvtav1", "preset=12", 63},
    Tuning{"png", "compression_level=1,pred=sub", 0},
};

std::vector<AVPixelFormat> formats_of(const AVCodec& codec) {
  const AVPixelFormat* list = nullptr;
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 13, 100)
  avcodec_get_supported_config(nullptr, &codec, AV_CODEC_CONFIG_PIX_FORMAT, 0, reinterpret_cast<const void**>(&list),
                               nullptr);
#else
  list = codec.pix_fmts;
#endif
  std::vector<AVPixelFormat> formats;
  for (; list != nullptr && *list != AV_PIX_FMT_NONE; ++list) formats.push_back(*list);
  return formats;
}

ImageType choose_type(const AVCodec& codec, const ImageType& source) {
  // What every viewer takes, whatever else the encoder offers. WebP's has a conversion of its own from RGB.
  if (codec.id == AV_CODEC_ID_WEBP) return source.as(AV_PIX_FMT_RGB32);
  if (codec.id == AV_CODEC_ID_MJPEG) return {AV_PIX_FMT_YUVJ444P, source.width, source.height, AVCOL_SPC_BT470BG, true};
  if (codec.id == AV_CODEC_ID_GIF) return source.as(AV_PIX_FMT_RGB8);
  if (codec.id == AV_CODEC_ID_TIFF && is_yuv(source.format)) return source.as(AV_PIX_FMT_RGB24);

  std::vector<AVPixelFormat> formats = formats_of(codec);
  const auto takes = [&](AVPixelFormat format) { return formats.empty() || std::ranges::count(formats, format) != 0; };
  // H.264 and HEVC have no odd sizes with halved chroma.
  const bool odd = (source.width | source.height) & 1;
  if (odd && (codec.id == AV_CODEC_ID_H264 || codec.id == AV_CODEC_ID_HEVC)) return source.as(AV_PIX_FMT_YUV444P);
  const bool lossy = avcodec_descriptor_get(codec.id)->props & AV_CODEC_PROP_LOSSY;
  if (takes(source.format) && (is_yuv(source.format) || !lossy)) return source;
  if (takes(AV_PIX_FMT_YUV420P) && lossy) return source.as(AV_PIX_FMT_YUV420P);
  formats.push_back(AV_PIX_FMT_NONE);
  const bool alpha = av_pix_fmt_desc_get(source.format)->flags & AV_PIX_FMT_FLAG_ALPHA;
  return source.as(avcodec_find_best_pix_fmt_of_list(formats.data(), source.format, alpha, nullptr));
}

void tag_colors(AVCodecContext& context, const ImageType& type) {
  context.colorspace = type.matrix;
  context.color_range = type.full_range ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
}

void set_option(AVCodecContext& context, const std::string& name, const std::string& value) {
  const int status = av_opt_set(&context, name.c_str(), value.c_str(), AV_OPT_SEARCH_CHILDREN);
  if (status == AVERROR_OPTION_NOT_FOUND) fail("{} has no option '{}'", context.codec->name, name);
  check(status, fmt::format("set {} to '{}'", name, value));
}

/// Puts 1..100 on the encoder's own scale. 80 is x264's rate factor 19, or the quantiser 4 of JPEG and MPEG-4.
void set_quality(AVCodecContext& context, int quality, int worst_rate_factor) {
  if (worst_rate_factor != 0) {
    set_option(context, "crf", std::to_string(std::lround(worst_rate_factor * (1 - quality / 127.5))));
  } else if (context.codec_id == AV_CODEC_ID_WEBP) {
    set_option(context, "quality", std::to_string(quality));
  } else {
    context.flags |= AV_CODEC_FLAG_QSCALE;
    context.global_quality = static_cast<int>(FF_QP2LAMBDA * (1 + 0.15 * (100 - quality)));
    context.qmin = 1;
  }
}

}  // namespace

const AVCodec& find_encoder(const std::string& name) {
  const AVCodec* codec = avcodec_find_encoder_by_name(name.c_str());
  const AVCodecDescriptor* kind = avcodec_descriptor_get_by_name(name.c_str());
  if (codec == nullptr && kind != nullptr) codec = avcodec_find_encoder(kind->id);
  if (codec == nullptr || codec->type != AVMEDIA_TYPE_VIDEO) fail("there is no video encoder '{}'", name);
  return *codec;
}

Encoder::Encoder(const AVCodec& codec, const AVFrame& first)
    : context_(own(avcodec_alloc_context3(&codec))), type_(choose_type(codec, ImageType::of(first))) {
  context_->pix_fmt = type_.format;
  context_->width = type_.width;
  context_->height = type_.height;
  tag_colors(*context_, type_);
  context_->color_primaries = first.color_primaries;
  context_->color_trc = first.color_trc;
  context_->time_base = {1, 1};
}

void Encoder::open(const WriteOptions& options, bool live) {
  const Complaint complaint;
  const std::string_view name = context_->codec->name;
  const auto* tuning = std::ranges::find(kTunings, name, &Tuning::encoder);
  const auto apply = [&](std::string_view option) {
    const std::size_t equals = option.find('=');
    set_option(*context_, std::string(option.substr(0, equals)), std::string(option.substr(equals + 1)));
  };
  if (tuning != kTunings.end()) std::ranges::for_each(split(tuning->speed, ','), apply);
  if (tuning != kTunings.end() && live && !tuning->prompt.empty()) apply(tuning->prompt);
  // Encoders that are given both heed the quality, not the bit rate.
  const auto is_bit_rate = [](std::string_view option) { return option.starts_with("b="); };
  if (std::ranges::none_of(options.codec_options, is_bit_rate))
    set_quality(*context_, options.quality, tuning != kTunings.end() ? tuning->worst_rate_factor : 0);
  std::ranges::for_each(options.codec_options, apply);
  follow_options();
  check(avcodec_open2(context_.get(), nullptr, nullptr), fmt::format("encode with {}", name));
}

void Encoder::follow_options() {
  if (context_->pix_fmt == AV_PIX_FMT_NONE) fail("cannot encode without a pixel format");
  if (context_->pix_fmt != type_.format) {
    type_ = type_.as(context_->pix_fmt);
    tag_colors(*context_, type_);
  }
  type_.width = context_->width;
  type_.height = context_->height;
}

void Encoder::encode(const AVFrame& image, std::int64_t pts, const PacketSink& sink) {
  const auto input = ImageType::of(image) == type_ ? own(av_frame_clone(&image)) : convert(image, type_);
  input->pts = pts;
  input->quality = context_->global_quality;
  input->pict_type = AV_PICTURE_TYPE_NONE;  // Or the encoder would follow the source's choices.
  av_frame_remove_side_data(input.get(), AV_FRAME_DATA_DISPLAYMATRIX);
  encode_frame(*context_, input.get(), sink);
}

}  // namespace tercel::media
