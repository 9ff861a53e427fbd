#pragma once

#include <tercel/frame.h>

#include <cstdio>
#include <optional>

/// The next frame of raw RGB video on standard input, as `ffmpeg -i VIDEO -f rawvideo -pix_fmt rgb24 -` writes it.
inline std::optional<tercel::Frame> read_frame(int width, int height) {
  tercel::Frame frame = tercel::Frame::allocate(tercel::PixelFormat::rgb, width, height);
  if (std::fread(frame.row(0, 0), frame.row_bytes(0) * height, 1, stdin) != 1) return std::nullopt;
  return frame;
}
