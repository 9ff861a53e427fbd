#include "media/libav/frames.h"

#include <algorithm>
#include <array>
#include <utility>

#include "media/base/failure.h"
#include "media/libav/image.h"

namespace tercel::media {
namespace {

struct FormatPair {
  AVPixelFormat libav;
  PixelFormat ours;
};

constexpr std::array kFormats{
    FormatPair{AV_PIX_FMT_YUV420P, PixelFormat::i420},  FormatPair{AV_PIX_FMT_YUV422P, PixelFormat::i422},
    FormatPair{AV_PIX_FMT_YUV444P, PixelFormat::i444},  FormatPair{AV_PIX_FMT_YUVJ420P, PixelFormat::i420},
    FormatPair{AV_PIX_FMT_YUVJ422P, PixelFormat::i422}, FormatPair{AV_PIX_FMT_YUVJ444P, PixelFormat::i444},
    FormatPair{AV_PIX_FMT_NV12, PixelFormat::nv12},     FormatPair{AV_PIX_FMT_YUYV422, PixelFormat::yuyv},
    FormatPair{AV_PIX_FMT_P010, PixelFormat::p010},     FormatPair{AV_PIX_FMT_YUV420P10, PixelFormat::i010},
    FormatPair{AV_PIX_FMT_RGB24, PixelFormat::rgb},     FormatPair{AV_PIX_FMT_BGR24, PixelFormat::bgr},
    FormatPair{AV_PIX_FMT_RGBA, PixelFormat::rgba},     FormatPair{AV_PIX_FMT_BGRA, PixelFormat::bgra},
    FormatPair{AV_PIX_FMT_GRAY8, PixelFormat::grey},
};

const FormatPair* find_format(int format) {
  const auto* pair = std::ranges::find(kFormats, format, &FormatPair::libav);
  return pair != kFormats.end() ? pair : nullptr;
}

ColorMatrix matrix_of(AVColorSpace tag) {
  if (tag == AVCOL_SPC_BT709 || tag == AVCOL_SPC_SMPTE240M) return ColorMatrix::bt709;
  return tag == AVCOL_SPC_BT2020_NCL || tag == AVCOL_SPC_BT2020_CL ? ColorMatrix::bt2020 : ColorMatrix::bt601;
}

}  // namespace

Owned<AVFrame> in_frame_format(Owned<AVFrame> image) {
  if (find_format(image->format) != nullptr) return image;
  const ImageType type = ImageType::of(*image);
  const AVPixFmtDescriptor& layout = layout_of(*image);
  if (is_yuv(type.format))
    return convert(*image, type.as(layout.log2_chroma_h ? AV_PIX_FMT_YUV420P : AV_PIX_FMT_YUV444P));
  const bool grey = layout.nb_components <= 2 && (layout.flags & AV_PIX_FMT_FLAG_PAL) == 0;
  return convert(*image, type.as(grey ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_RGB24));
}

Frame as_frame(const std::shared_ptr<AVFrame>& image) {
  const ImageType type = ImageType::of(*image);
  std::array<Plane, 3> planes;
  for (std::size_t i = 0; i < planes.size(); ++i) planes[i] = {image->data[i], image->linesize[i]};
  const ColorSpace color{matrix_of(type.matrix), type.full_range ? ColorRange::full : ColorRange::limited};
  return {find_format(type.format)->ours,
          type.width,
          type.height,
          std::span(planes).first(av_pix_fmt_count_planes(type.format)),
          color,
          image};
}

Owned<AVFrame> as_image(const Frame& frame, const AVFrame& original) {
  const auto* pair = std::ranges::find(kFormats, frame.format(), &FormatPair::ours);
  if (pair == kFormats.end()) fail("cannot write {} pixels", to_string(frame.format()));
  ImageType type = ImageType::of(original).as(pair->libav);
  type.width = frame.width();
  type.height = frame.height();

  auto image = own(av_frame_alloc());
  describe_like(*image, original, type);
  for (std::size_t i = 0; i < frame.planes().size(); ++i) {
    image->data[i] = reinterpret_cast<std::uint8_t*>(frame.row(i, 0));
    image->linesize[i] = static_cast<int>(frame.planes()[i].pitch);
  }
  return image;
}

}  // namespace tercel::media
