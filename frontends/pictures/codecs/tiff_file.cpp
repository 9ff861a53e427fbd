#include "pictures/codecs/tiff_file.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>
#include <string_view>

namespace tercel::pictures {

TiffFile::TiffFile(Bytes bytes) : bytes_(bytes) {
  // Errors in tags that are not needed do not count.
  tiff_.reset(open());
  if (!tiff_) refuse();
}

TIFF* TiffFile::open() {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  const auto on_error = [](TIFF*, void* file, const char*, const char* format, va_list arguments) {
    of(file).note_message(true, format, arguments);
    return 1;
  };
  const auto on_warning = [](TIFF*, void* file, const char*, const char* format, va_list arguments) {
    of(file).note_message(false, format, arguments);
    return 1;
  };
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 2 * kMaxPictureBytes);

  const auto read = [](thandle_t handle, void* target, tmsize_t wanted) -> tmsize_t {
    TiffFile& file = of(handle);
    const Bytes rest = file.bytes_.subspan(std::min<std::uint64_t>(file.position_, file.bytes_.size()));
    const tmsize_t count = std::min(wanted, std::ssize(rest));
    std::copy_n(rest.data(), count, static_cast<std::byte*>(target));
    file.position_ += count;
    file.ran_out_ |= count < wanted;
    return count;
  };
  const auto seek = [](thandle_t handle, toff_t offset, int origin) -> toff_t {
    TiffFile& file = of(handle);
    if (origin == SEEK_CUR) offset += file.position_;
    if (origin == SEEK_END) offset += file.bytes_.size();
    return file.position_ = offset;
  };
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto close = [](thandle_t) { return 0; };
  const auto size = [](thandle_t handle) -> toff_t { return of(handle).bytes_.size(); };
  return TIFFClientOpenExt("TIFF", "rm", this, read, write, seek, close, size, nullptr, nullptr, options.get());
}

void TiffFile::note_message(bool is_error, const char* format, va_list arguments) {
  std::array<char, 256> buffer{};
  std::vsnprintf(buffer.data(), buffer.size(), format, arguments);
  const std::string_view message = buffer.data();
  // The decoders of JPEG and of faxes only warn when their data fails them, and go on.
  constexpr std::array kSignsOfLoss{"remature end", "Premature EOF", "bad Huffman code", "instead of RST"};
  const auto is_in_message = [&](const char* sign) { return message.find(sign) != message.npos; };
  if (fault_.empty() && (is_error || std::ranges::any_of(kSignsOfLoss, is_in_message))) fault_ = message;
}

void TiffFile::refuse() const {
  if (ran_out_) fail_cut_off(PictureFormat::tiff);
  fail_damaged(PictureFormat::tiff, fault_.empty() ? "its pixels cannot be read" : fault_);
}

}  // namespace tercel::pictures
