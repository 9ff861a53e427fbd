#include "ie/frames.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tercel::openvino::ie {
namespace {

bool is_padded(colorformat_e color) { return color == RGBX || color == BGRX; }
bool is_yuv(colorformat_e color) { return color == NV12 || color == I420; }
bool has_red_first(colorformat_e color) { return color == RGB || color == RGBX; }

int side(int64_t size) {
  require(size >= 1 && size <= Frame::kMaxSide, "a picture cannot have a side of {}", size);
  return static_cast<int>(size);
}

void require_suitable(const ie_blob& blob, const PortInfo& input) {
  const Shape& dims = blob.dims;
  const size_t planes = input.color == NV12 ? 2 : input.color == I420 ? 3 : 0;
  require(blob.planes.size() == planes, "the blob for '{}' does not have its color format", input.name);
  require(input.precision == U8 || input.precision == U16 || input.precision == FP32,
          "'{}' is {}, and only U8, U16 and FP32 pictures are converted", input.name,
          find_precision(input.precision).name);
  require(input.color == RAW || input.dims[1] == 3, "'{}' has a color format, but not three channels", input.name);
  require(!is_padded(input.color) || blob.layout == NHWC, "the blob for '{}' should be NHWC", input.name);

  Shape expected = input.dims;
  expected[1] = is_yuv(input.color) ? 1 : is_padded(input.color) ? 4 : expected[1];
  if (input.resize != NO_RESIZE) std::copy_n(dims.begin() + 2, 2, expected.begin() + 2);
  require(dims == expected, "the blob for '{}' should be {}, got {}", input.name, to_string(expected), to_string(dims));
}

PixelFormat format_of(const ie_blob& blob, colorformat_e color) {
  using enum PixelFormat;
  const bool red_first = has_red_first(color);
  const bool is_packed = blob.layout == NHWC;
  if (is_yuv(color)) return color == NV12 ? nv12 : i420;
  if (is_padded(color)) return red_first ? rgba : bgra;
  if (blob.dims[1] == 1) return blob.precision == U8 ? grey : grey_f32;
  if (blob.precision == U8) return is_packed ? (red_first ? rgb : bgr) : (red_first ? planar_rgb : planar_bgr);
  return is_packed ? (red_first ? rgb_f32 : bgr_f32) : (red_first ? planar_rgb_f32 : planar_bgr_f32);
}

FrameRegion plain_frame(const ie_blob& blob, colorformat_e color, int64_t image) {
  const Buffer bytes = blob.bytes();
  const Shape strides = blob.strides();
  std::vector<Plane> planes(blob.layout == NHWC ? 1 : blob.dims[1]);
  for (int64_t plane = 0; plane < std::ssize(planes); ++plane) {
    planes[plane] = {bytes.data() + image * strides[0] + plane * strides[1], strides[2]};
  }
  return Frame(format_of(blob, color), side(blob.dims[3]), side(blob.dims[2]), planes, {}, bytes.owner());
}

/// A region may start between two chroma samples, so the frame is the whole picture.
FrameRegion yuv_frame(const ie_blob& blob, colorformat_e color, int64_t image) {
  const auto owner = std::make_shared<std::vector<Buffer>>();
  std::vector<Plane> planes;
  for (const ie_blob& plane : blob.planes) {
    const Shape strides = plane.strides();
    planes.push_back({owner->emplace_back(plane.bytes()).data() + (blob.image + image) * strides[0], strides[2]});
  }
  return {Frame(format_of(blob, color), side(blob.whole[3]), side(blob.whole[2]), planes, {ColorMatrix::opencv}, owner),
          {static_cast<int>(blob.left), static_cast<int>(blob.top), side(blob.dims[3]), side(blob.dims[2])}};
}

template <class Sample>
void gather_plane(const std::byte* first, const Shape& strides, const Frame& plane) {
  for (int y = 0; y < plane.height(); ++y) {
    auto* row = reinterpret_cast<float*>(plane.row(0, y));
    for (int x = 0; x < plane.width(); ++x) {
      Sample sample;
      std::memcpy(&sample, first + y * strides[2] + x * strides[3], sizeof sample);
      row[x] = sample;
    }
  }
}

}  // namespace

bool is_fused(const PortInfo& input) {
  const bool has_frames_type = input.precision == U8 || (input.precision == FP32 && !is_padded(input.color));
  return input.takes_frames() && has_frames_type && (input.dims[1] == 1 || input.dims[1] == 3);
}

Preprocess preprocess_for(const PortInfo& input) {
  return {.width = side(input.dims[3]),
          .height = side(input.dims[2]),
          .resample = input.resize == RESIZE_AREA ? Resampling::area : Resampling::linear,
          .divisor = 1,
          .channels = is_fused(input) && input.dims[1] == 3 ? Channels::bgr : Channels::grey};
}

std::vector<FrameRegion> frames_of(const ie_blob& blob, const PortInfo& input, int64_t count) {
  require_suitable(blob, input);
  std::vector<FrameRegion> frames;
  frames.reserve(count);
  for (int64_t image = 0; image < count; ++image) {
    frames.push_back(blob.is_yuv() ? yuv_frame(blob, input.color, image) : plain_frame(blob, input.color, image));
  }
  return frames;
}

Tensor resize_planes(const ie_blob& blob, const PortInfo& input, int64_t count) {
  require_suitable(blob, input);
  const Preprocess resize = preprocess_for(input);
  const Buffer bytes = blob.bytes();
  const Shape strides = blob.strides();
  const auto gather = blob.precision == U8    ? gather_plane<std::uint8_t>
                      : blob.precision == U16 ? gather_plane<std::uint16_t>
                                              : gather_plane<float>;
  const FrameRegion plane = Frame::allocate(PixelFormat::grey_f32, side(blob.dims[3]), side(blob.dims[2]));
  const int64_t channels = input.dims[1];
  const Shape resized{1, 1, resize.height, resize.width};

  Tensor result(DType::f32, {count, channels, resize.height, resize.width});
  const std::span<float> values = result.values<float>();
  for (int64_t index = 0; index < count * channels; ++index) {
    const int64_t channel = has_red_first(input.color) ? 2 - index % channels : index % channels;
    gather(bytes.data() + index / channels * strides[0] + channel * strides[1], strides, plane.frame);
    resize({&plane, 1}, Tensor::borrow(&values[index * resized.elements()], resized));
  }
  if (blob.precision != FP32) std::ranges::for_each(values, [](float& value) { value = std::floor(value + 0.5F); });
  return result;
}

}  // namespace tercel::openvino::ie
