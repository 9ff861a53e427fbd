#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <system_error>

#include "media/base/failure.h"
#include "media/pictures/jpeg_decoder.h"
#include "media/pictures/libav_pictures.h"
#include "media/pictures/plugins.h"
#include "media/pictures/png_decoder.h"
#include "tercel/media/picture.h"

namespace tercel::media {
namespace {

PictureFormat require_picture_format(Bytes start) {
  if (start.empty()) fail("the file is empty");
  const std::optional<PictureFormat> format = picture_format_of(start);
  if (!format) fail<ErrorCode::unsupported>("not a picture of a known format");
  return *format;
}

/// It may be a pipe, whose size shows only at its end.
Buffer read_picture_file(const std::filesystem::path& path) {
  const auto fail_reading = [] { fail("cannot read: {}", std::generic_category().message(errno)); };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) fail_reading();

  constexpr std::size_t kFirstBlock = 1 << 16;
  Buffer content;
  for (std::size_t size = 0, expected = status.st_size;; expected = 2 * size) {
    check_picture_bytes(std::max<std::size_t>(size, status.st_size));
    const Buffer larger = Buffer::allocate(std::clamp(expected, kFirstBlock, kMaxPictureBytes) + 1);
    std::copy_n(content.data(), size, larger.data());
    content = larger;
    size += std::fread(content.data() + size, 1, content.size() - size, file.get());
    if (std::ferror(file.get()) != 0) fail_reading();
    require_picture_format({content.data(), size});
    if (size < content.size()) return Buffer::borrow(content.data(), size, content.owner());
  }
}

}  // namespace

Frame read_picture(const std::filesystem::path& path, const PictureOptions& options) {
  return naming(path.native(), [&] {
    const Buffer content = read_picture_file(path);
    return read_picture(Bytes(content.data(), content.size()), options);
  });
}

Frame read_picture(std::span<const std::byte> bytes, const PictureOptions& options) {
  check_picture_bytes(bytes.size());
  switch (const PictureFormat format = require_picture_format(bytes)) {
    case PictureFormat::jpeg: return decode_jpeg(bytes, options);
    case PictureFormat::png: return decode_png(bytes);
    case PictureFormat::bmp:
    case PictureFormat::plain_pnm: return decode_with_libav(bytes, format);
    case PictureFormat::heic:
    case PictureFormat::avif: return codecs_plugin().decode_heif(bytes, format);
    case PictureFormat::jxl: return codecs_plugin().decode_jxl(bytes);
    case PictureFormat::tiff: return codecs_plugin().decode_tiff(bytes);
    default: return vips_plugin().decode(bytes, format);
  }
}

}  // namespace tercel::media
