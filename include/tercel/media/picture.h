#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tercel/export.h"
#include "tercel/frame.h"
#include "tercel/preprocess.h"

/// Picture files, in and out. Any number of threads may call these at a time.
namespace tercel::media {

struct PictureOptions {
  /// The pre-processing that the whole picture is read for. A large JPEG then shrinks as it loads, as far as
  /// `Preprocess::reduction_for` allows. Leave it out if results have places, or if the picture is shown or written.
  std::optional<Preprocess> shrink_for;
};

/// The first picture of a JPEG, PNG, WebP, HEIC, AVIF, JPEG XL, JPEG 2000, TIFF, BMP or PNM file, upright and with its
/// own depth and alpha. The content tells the format. Throws if the file is cut off, damaged or cannot be decoded.
TERCEL_API Frame read_picture(const std::filesystem::path& path, const PictureOptions& options = {});

/// The same from a file's content. The frame does not refer to `bytes`.
TERCEL_API Frame read_picture(std::span<const std::byte> bytes, const PictureOptions& options = {});

/// Writes a host frame in sRGB, in the format of the name's extension. Alpha and 16 bits are kept if the format has
/// them. `quality`, from 1 to 100, counts for lossy formats. A failure leaves any earlier file as it was.
TERCEL_API void write_picture(const std::filesystem::path& path, const Frame& frame, int quality = 80);

/// The content that `write_picture` would give a file with this extension, such as "jpg" or ".png".
TERCEL_API std::vector<std::byte> encode_picture(const Frame& frame, std::string_view extension, int quality = 80);

}  // namespace tercel::media
