#pragma once

#include <string_view>

namespace tercel::media {

/// What a picture file's structure tells, without decoding it. The decoders do not: they paint over a missing end, and
/// report orientation for JPEG alone.
struct PictureFile {
  enum class Format { jpeg, png, webp, tiff };

  Format format = Format::jpeg;
  std::string_view bytes;   ///< The picture, without whatever a camera appended to it.
  int orientation = 1;      ///< As EXIF numbers it, from 1 to 8.
  bool full_range = false;  ///< Whether YUV starts at 0, though the decoder does not say so.
};

inline constexpr int kPictureSignatureBytes = 12;

/// Whether a file's first bytes are those of a JPEG, PNG, WebP, TIFF or HEIF picture.
bool starts_like_picture(std::string_view bytes);

/// `bytes` start like a picture. Throws if it is of a kind that cannot be read, or stops short of its end marker.
PictureFile scan_picture_file(std::string_view bytes);

}  // namespace tercel::media
