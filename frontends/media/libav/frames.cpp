#include "media/libav/frames.h"

#include <array>
#include <cstring>
#include <span>
#include <utility>

#include "media/libav/image.h"

namespace tercel::media {
namespace {

using Bytes = std::span<const std::byte>;

Bytes side_data_of(const AVStream& stream, AVPacketSideDataType type) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
  const AVPacketSideData* entry =
      av_packet_side_data_get(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data, type);
  return entry != nullptr ? std::as_bytes(std::span(entry->data, entry->size)) : Bytes();
#else
  std::size_t size = 0;
  const std::uint8_t* data = av_stream_get_side_data(&stream, type, &size);
  return std::as_bytes(std::span(data, size));
#endif
}

Bytes side_data_of(const AVFrame& image, AVFrameSideDataType type) {
  const AVFrameSideData* entry = av_frame_get_side_data(&image, type);
  return entry != nullptr ? std::as_bytes(std::span(entry->data, entry->size)) : Bytes();
}

void take_display_matrix(Bytes matrix, streams::FrameTags& tags) {
  if (matrix.size() >= sizeof(*tags.display_matrix))
    std::memcpy(tags.display_matrix.emplace().data(), matrix.data(), sizeof(*tags.display_matrix));
}

double aspect_of(AVRational ratio) { return ratio.num > 0 && ratio.den > 0 ? av_q2d(ratio) : 0; }

streams::FrameTags tags_of(const AVFrame& image, streams::FrameTags tags) {
  tags.matrix = image.colorspace;
  tags.primaries = image.color_primaries;
  tags.transfer = image.color_trc;
  tags.full_range = image.color_range == AVCOL_RANGE_JPEG;
#ifdef AV_FRAME_FLAG_INTERLACED
  tags.interlaced = (image.flags & AV_FRAME_FLAG_INTERLACED) != 0;
  tags.top_field_first = (image.flags & AV_FRAME_FLAG_TOP_FIELD_FIRST) != 0;
#else
  tags.interlaced = image.interlaced_frame != 0;
  tags.top_field_first = image.top_field_first != 0;
#endif
  if (tags.pixel_aspect == 0) tags.pixel_aspect = aspect_of(image.sample_aspect_ratio);
  take_display_matrix(side_data_of(image, AV_FRAME_DATA_DISPLAYMATRIX), tags);
  return tags;
}

}  // namespace

StreamDescription StreamDescription::of(const AVStream& stream) {
  const AVCodecParameters& codec = *stream.codecpar;
  const Bytes profile = side_data_of(stream, AV_PKT_DATA_ICC_PROFILE);
  StreamDescription description{.tags = {.matrix = codec.color_space,
                                         .primaries = codec.color_primaries,
                                         .transfer = codec.color_trc,
                                         .pixel_aspect = aspect_of(stream.sample_aspect_ratio)},
                                .profile = {profile.begin(), profile.end()}};
  take_display_matrix(side_data_of(stream, AV_PKT_DATA_DISPLAYMATRIX), description.tags);
  return description;
}

Frame as_frame(Owned<AVFrame> image, const StreamDescription& stream, bool writable) {
  const streams::LibavFormat decoded = describe_format(static_cast<AVPixelFormat>(image->format));
  const streams::FrameTags tags = tags_of(*image, stream.tags);
  const std::string_view format = streams::readable_format(decoded);

  Owned<AVFrame> converted;
  if (format != decoded.name) converted = convert(*image, ImageType::of(*image).as(format_named(format)));
  if (!converted && writable) check(av_frame_make_writable(image.get()), "copy a frame");

  FrameDescription description = streams::description_of(decoded, tags);
  description.profile = side_data_of(*image, AV_FRAME_DATA_ICC_PROFILE);
  if (description.profile.empty()) description.profile = stream.profile;

  const std::shared_ptr<AVFrame> pixels = std::move(converted ? converted : image);
  std::array<Plane, 3> planes;
  for (std::size_t i = 0; i < planes.size(); ++i) planes[i] = {pixels->data[i], pixels->linesize[i]};
  const int count = av_pix_fmt_count_planes(static_cast<AVPixelFormat>(pixels->format));
  const Frame stored(streams::frame_format_of(format).value(), pixels->width, pixels->height,
                     std::span(planes).first(count), streams::color_space_of(decoded, tags), pixels);
  return stored.described(description);
}

Frame in_libav_format(const Frame& frame) {
  const PixelFormat format = frame.format();
  if (format == PixelFormat::planar_rgb || format == PixelFormat::planar_bgr) return frame.converted(PixelFormat::rgb);
  if (format == PixelFormat::grey_f32) return frame.converted(PixelFormat::grey16);
  if (streams::libav_name_of(format, Alpha::straight).empty()) return frame.converted(PixelFormat::rgb16);

  const bool has_words = format == PixelFormat::grey16 || format == PixelFormat::rgb16 || format == PixelFormat::rgba16;
  const SampleRange range = frame.description().range.value_or(SampleRange());
  if (has_words && range.is_known() && range != SampleRange{0, 65535}) return frame.converted(format);
  const bool has_padding = format == PixelFormat::rgba16 && frame.description().alpha == Alpha::ignored;
  return has_padding ? frame.converted(PixelFormat::rgb16) : frame;
}

Owned<AVFrame> as_image(const Frame& frame, const streams::FrameTags& source) {
  const streams::FrameTags tags = streams::tags_of(frame, source);
  auto image = own(av_frame_alloc());
  image->format = format_named(streams::libav_name_of(frame.format(), frame.description().alpha));
  image->width = frame.width();
  image->height = frame.height();
  image->colorspace = static_cast<AVColorSpace>(tags.matrix);
  image->color_range = tags.full_range ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
  image->color_primaries = static_cast<AVColorPrimaries>(tags.primaries);
  image->color_trc = static_cast<AVColorTransferCharacteristic>(tags.transfer);
  for (std::size_t i = 0; i < frame.planes().size(); ++i) {
    image->data[i] = reinterpret_cast<std::uint8_t*>(frame.row(i, 0));
    image->linesize[i] = static_cast<int>(frame.planes()[i].pitch);
  }
  return image;
}

}  // namespace tercel::media
