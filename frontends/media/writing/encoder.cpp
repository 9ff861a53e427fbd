#include "media/writing/encoder.h"

#include <vector>

#include "media/base/failure.h"
#include "streams/encoding.h"

namespace tercel::media {
namespace {

/// The list ends with AV_PIX_FMT_NONE. It is null if the encoder takes any.
const AVPixelFormat* formats_of(const AVCodec& codec) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 13, 100)
  const void* list = nullptr;
  avcodec_get_supported_config(nullptr, &codec, AV_CODEC_CONFIG_PIX_FORMAT, 0, &list, nullptr);
  return static_cast<const AVPixelFormat*>(list);
#else
  return codec.pix_fmts;
#endif
}

streams::LibavEncoder describe_encoder(const AVCodec& codec) {
  const AVCodecDescriptor& kind = *avcodec_descriptor_get(codec.id);
  streams::LibavEncoder encoder{codec.name, kind.name, (kind.props & AV_CODEC_PROP_LOSSY) != 0};
  for (const AVPixelFormat* format = formats_of(codec); format != nullptr && *format != AV_PIX_FMT_NONE; ++format)
    encoder.formats.emplace_back(av_get_pix_fmt_name(*format));
  return encoder;
}

ImageType choose_type(const AVCodec& codec, const ImageType& source) {
  const streams::LibavFormat format = describe_format(source.format);
  const auto name = streams::encoded_format(describe_encoder(codec), format, source.width, source.height);
  ImageType type =
      source.as(name ? format_named(*name)
                     : avcodec_find_best_pix_fmt_of_list(formats_of(codec), source.format, format.alpha, nullptr));
  if (codec.id == AV_CODEC_ID_MJPEG) type.matrix = AVCOL_SPC_BT470BG;  // JPEG knows no other.
  return type;
}

bool is_srgb(const Frame& frame) {
  const FrameDescription& description = frame.description();
  return description.primaries == ColorPrimaries::bt709 && description.transfer == ColorTransfer::srgb;
}

/// HDR needs a codec that can say so, and would show bands in fewer bits. RGB is a photo, and the next may differ.
bool can_keep_colors(const AVCodecContext& encoder, AVPixelFormat source) {
  const streams::LibavFormat from = describe_format(source), to = describe_format(encoder.pix_fmt);
  return av_match_name(avcodec_get_name(encoder.codec_id), "av1,ffv1,h264,hevc,prores,vp9") && from.is_yuv() &&
         (to.depth > 8 || from.depth <= 8);
}

void set_option(AVCodecContext& context, const std::string& name, const std::string& value) {
  const int status = av_opt_set(&context, name.c_str(), value.c_str(), AV_OPT_SEARCH_CHILDREN);
  if (status == AVERROR_OPTION_NOT_FOUND)
    fail<ErrorCode::invalid_argument>("{} has no option '{}'", context.codec->name, name);
  check(status, fmt::format("set {} to '{}'", name, value));
}

}  // namespace

const AVCodec& find_encoder(const std::string& name) {
  const AVCodec* codec = avcodec_find_encoder_by_name(name.c_str());
  const AVCodecDescriptor* kind = avcodec_descriptor_get_by_name(name.c_str());
  if (codec == nullptr && kind != nullptr) codec = avcodec_find_encoder(kind->id);
  if (codec == nullptr || codec->type != AVMEDIA_TYPE_VIDEO)
    fail<ErrorCode::invalid_argument>("there is no video encoder '{}'", name);
  return *codec;
}

Encoder::Encoder(const AVCodec& codec, const streams::FrameTags& source)
    : context_(own(avcodec_alloc_context3(&codec))), source_(source) {
  own_log_of(*context_);
  context_->time_base = {1, 1};
  context_->field_order = AV_FIELD_PROGRESSIVE;
}

void Encoder::open(const Frame& first, const WriteOptions& options, bool live) {
  constexpr int kLargestTerm = 65535;
  const Complaint complaint;
  const AVCodec& codec = *context_->codec;
  const Frame given = in_libav_format(first);
  const Owned<AVFrame> image = as_image(given, source_);
  set_type(choose_type(codec, ImageType::of(*image)), *image);
  context_->sample_aspect_ratio = av_d2q(first.description().pixel_aspect, kLargestTerm);
  for (const auto& [name, value] :
       streams::encoder_options(describe_encoder(codec), options.quality, live, options.codec_options))
    set_option(*context_, name, value);

  // The options may have changed the pixel format and the size.
  if (context_->pix_fmt == AV_PIX_FMT_NONE) fail<ErrorCode::invalid_argument>("cannot encode without a pixel format");
  type_.width = context_->width;
  type_.height = context_->height;
  keeps_colors_ = !is_srgb(given) && can_keep_colors(*context_, ImageType::of(*image).format);
  if (!is_srgb(given) && !keeps_colors_) {
    const Owned<AVFrame> in_srgb = as_image(storable(given), source_);
    set_type(type_.as(AV_PIX_FMT_RGB24).as(context_->pix_fmt), *in_srgb);
  } else if (context_->pix_fmt != type_.format) {
    set_type(type_.as(context_->pix_fmt), *image);
  }
  check(avcodec_open2(context_.get(), nullptr, nullptr), fmt::format("encode with {}", codec.name));
}

void Encoder::encode(const Frame& frame, std::int64_t pts, const PacketSink& sink) {
  const Frame stored = storable(in_libav_format(frame));
  Owned<AVFrame> image = as_image(stored, source_);
  if (keeps_colors_ && (image->color_primaries != context_->color_primaries || image->color_trc != context_->color_trc))
    fail<ErrorCode::invalid_argument>("{}", streams::kOtherColors);
  if (ImageType::of(*image) != type_) image = convert(*image, type_);
  image->pts = pts;
  image->quality = context_->global_quality;
  image->sample_aspect_ratio = context_->sample_aspect_ratio;
  encode_frame(*context_, image.get(), sink);
}

void Encoder::set_type(const ImageType& type, const AVFrame& tagged) {
  type_ = type;
  context_->pix_fmt = type.format;
  context_->width = type.width;
  context_->height = type.height;
  context_->colorspace = type.matrix;
  context_->color_range = type.full_range ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
  context_->color_primaries = tagged.color_primaries;
  context_->color_trc = tagged.color_trc;
}

Frame Encoder::storable(const Frame& frame) const {
  const streams::LibavFormat format = describe_format(context_->pix_fmt);
  const bool has_alpha = frame.description().alpha != Alpha::ignored;
  if ((is_srgb(frame) || keeps_colors_) && (!has_alpha || format.alpha)) return frame;
  if (has_alpha && format.alpha) return frame.converted(format.depth > 8 ? PixelFormat::rgba16 : PixelFormat::rgba);
  return frame.converted(format.depth > 8 ? PixelFormat::rgb16 : PixelFormat::rgb);
}

}  // namespace tercel::media
