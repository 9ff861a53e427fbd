#include "media/libav/image.h"

#include <algorithm>
#include <string>

namespace tercel::media {
namespace {

/// JPEG's formats, which repeat others but for their range.
bool is_yuvj(AVPixelFormat format) { return std::string_view(av_get_pix_fmt_name(format)).starts_with("yuvj"); }

bool is_yuv(AVPixelFormat format) { return describe_format(format).is_yuv(); }

Owned<AVFrame> allocate_like(const AVFrame& original, const ImageType& type) {
  auto image = own(av_frame_alloc());
  image->format = type.format;
  image->width = type.width;
  image->height = type.height;
  image->colorspace = type.matrix;
  image->color_range = type.full_range ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
  image->color_primaries = original.color_primaries;
  image->color_trc = original.color_trc;
  check(av_frame_get_buffer(image.get(), 0), "allocate a picture");
  return image;
}

}  // namespace

ImageType ImageType::of(const AVFrame& image) {
  const auto format = static_cast<AVPixelFormat>(image.format);
  return ImageType{format, image.width, image.height, image.colorspace, image.color_range == AVCOL_RANGE_JPEG}.as(
      format);
}

ImageType ImageType::as(AVPixelFormat other) const {
  if (!is_yuv(other)) return {other, width, height, AVCOL_SPC_UNSPECIFIED, true};
  if (!is_yuv(format)) return {other, width, height, AVCOL_SPC_BT470BG, is_yuvj(other)};
  return {other, width, height, matrix, full_range || is_yuvj(other)};
}

streams::LibavFormat describe_format(AVPixelFormat format) {
  const AVPixFmtDescriptor& layout = *av_pix_fmt_desc_get(format);
  return {.name = layout.name,
          .components = layout.nb_components,
          .depth = std::ranges::max(layout.comp, {}, &AVComponentDescriptor::depth).depth,
          .log2_chroma_w = layout.log2_chroma_w,
          .log2_chroma_h = layout.log2_chroma_h,
          .rgb = (layout.flags & AV_PIX_FMT_FLAG_RGB) != 0,
          .alpha = (layout.flags & AV_PIX_FMT_FLAG_ALPHA) != 0,
          .palette = (layout.flags & AV_PIX_FMT_FLAG_PAL) != 0};
}

AVPixelFormat format_named(std::string_view name) { return av_get_pix_fmt(std::string(name).c_str()); }

Owned<AVFrame> convert(const AVFrame& source, const ImageType& type) {
  constexpr std::string_view kAction = "convert the pixels";
  const ImageType from = ImageType::of(source);
  const auto converter = own(sws_alloc_context());
  const auto set = [&](const char* name, int value) {
    check(av_opt_set_int(converter.get(), name, value, 0), kAction);
  };
  set("sws_flags", streams::kScalerFlags);
  set("srcw", from.width);
  set("srch", from.height);
  set("src_format", from.format);
  set("src_range", from.full_range);
  set("dstw", type.width);
  set("dsth", type.height);
  set("dst_format", type.format);
  set("dst_range", type.full_range);
  check(sws_init_context(converter.get(), nullptr, nullptr), kAction);
  // swscale ignores an image's tags. The status says only whether the matrices were needed.
  constexpr int kUnchanged = 1 << 16;
  sws_setColorspaceDetails(converter.get(), sws_getCoefficients(from.matrix), from.full_range,
                           sws_getCoefficients(type.matrix), type.full_range, 0, kUnchanged, kUnchanged);

  Owned<AVFrame> result = allocate_like(source, type);
  check(sws_scale(converter.get(), source.data, source.linesize, 0, source.height, result->data, result->linesize),
        kAction);
  return result;
}

}  // namespace tercel::media
