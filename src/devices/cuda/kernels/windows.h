#pragma once

#include "devices/cuda/kernels/epilogue.h"
#include "devices/cuda/kernels/slide.h"

namespace tercel::cuda {

/// Any depthwise convolution or pooling. A thread makes a quad of channels, of up to `kMaxPixels` neighbours in a row,
/// which share their weights. Neighbouring threads have neighbouring channels.
struct WindowKernel {
  enum class Kind : std::uint8_t { convolve, sum, max };

  static constexpr int kMaxPixels = 4;

  /// A thread's part of the result.
  struct Part {
    Row::Part channels;
    int image;
    int row;
    int column;
    int pixels;
  };

  TERCEL_KERNEL_CODE void operator()(int thread) const {
    Part part{channels.take(thread)};
    part.column = runs.take(thread) * pixels;
    part.row = height.take(thread);
    part.image = thread;
    part.pixels = lesser(pixels, width - part.column);

    Quad totals[kMaxPixels];
    // With the way to load chosen outside the loop, the loads of a tap are under way together.
    if (has_whole_quads && x.dtype == DType::f32) {
      slide(part, totals, [](const Address& from, int index, int) { return load_whole<float>(from, index); });
    } else if (has_whole_quads) {
      slide(part, totals, [](const Address& from, int index, int) { return load_whole<Float16>(from, index); });
    } else {
      slide(part, totals,
            [&](const Address& from, int index, int stride) { return load(from, index, stride, part.channels.count); });
    }

    const int first = (part.image * height.value() + part.row) * width + part.column;
    TERCEL_DO_NOT_UNROLL
    for (int pixel = first; pixel < first + part.pixels; ++pixel) {
      epilogue.finish(pixel * channels.length + part.channels.start, part.channels.count, totals[0]);
      // Indexing by `pixel` would move the totals out of their registers.
      TERCEL_UNROLL
      for (int i = 1; i < kMaxPixels; ++i) totals[i - 1] = totals[i];
    }
  }

  template <class Load>
  TERCEL_KERNEL_CODE void slide(const Part& part, Quad (&totals)[kMaxPixels], const Load& read) const {
    const int channel = part.channels.start;
    const bool has_weights = kind == Kind::convolve;
    const Quad start = has_weights ? read(bias, channel, 1) : repeated(kind == Kind::max ? -INFINITY : 0);
    TERCEL_UNROLL
    for (Quad& total : totals) total = start;

    for (int i = 0; i < down.size; ++i) {
      const int row = down.start_of(part.row) + i * down.dilation;
      if (!down.is_inside(row)) continue;
      const int row_start = part.image * image_pitch + row * down.pitch + channel * channel_pitch;
      for (int j = 0; j < across.size; ++j) {
        const Quad weight =
            has_weights ? read(weights, (i * across.size + j) * channels.length + channel, 1) : repeated(1);
        TERCEL_UNROLL
        for (int pixel = 0; pixel < kMaxPixels; ++pixel) {
          const int column = across.start_of(part.column + pixel) + j * across.dilation;
          if (pixel >= part.pixels || !across.is_inside(column)) continue;
          const Quad tap = read(x, row_start + column * across.pitch, channel_pitch);
          const Quad total = totals[pixel];
          totals[pixel] = quad_of([&](int lane) {
            return kind == Kind::max ? max_or_nan(total.of[lane], tap.of[lane])
                                     : total.of[lane] + tap.of[lane] * weight.of[lane];
          });
        }
      }
    }
  }

  void addresses(const auto& visit) { visit(x), visit(weights), visit(bias), epilogue.addresses(visit); }

  int threads = 0;
  Kind kind{};
  bool has_whole_quads = false;
  Address x;
  Address weights;  ///< [rows, columns, channels]
  Address bias;
  Slide down;
  Slide across;
  int image_pitch = 0;
  int channel_pitch = 1;

  // Of the result:
  Row channels;
  int width = 1;
  int pixels = 1;  ///< For each thread.
  Divisor runs;    ///< Of that many pixels, in a row.
  Divisor height;
  Epilogue epilogue;
};

}  // namespace tercel::cuda
