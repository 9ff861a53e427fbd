#pragma once

#include <tiffio.h>

#include <cstdarg>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "pictures/decoding.h"

namespace tercel::pictures {

/// A TIFF in memory, open at its first picture. It keeps libtiff's messages to itself.
class TiffFile {
 public:
  explicit TiffFile(Bytes bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() = default;

  TIFF* get() const { return tiff_.get(); }

  /// A tag with one value, if the file has it. `T` must be the type that libtiff gives it.
  template <class T>
  std::optional<T> find(std::uint32_t tag) const {
    T value{};
    return TIFFGetField(get(), tag, &value) != 0 ? std::optional(value) : std::nullopt;
  }

  /// A tag with a count and a list. Empty if the file lacks it.
  template <class Count, class T>
  std::span<const T> list(std::uint32_t tag) const {
    Count count = 0;
    const T* values = nullptr;
    TIFFGetField(get(), tag, &count, &values);
    return {values, count};
  }

  /// Runs `read`, which returns whether it succeeded. Throws if not, or if libtiff says that it made pixels up.
  template <class Read>
  void check(const Read& read) {
    fault_.clear();
    ran_out_ = false;
    if (!read() || !fault_.empty()) refuse();
  }

 private:
  static TiffFile& of(void* handle) { return *static_cast<TiffFile*>(handle); }

  TIFF* open();
  void note_message(bool is_error, const char* format, va_list arguments);
  [[noreturn]] void refuse() const;

  Bytes bytes_;
  std::uint64_t position_ = 0;
  bool ran_out_ = false;  ///< Whether a read has passed the end.
  std::string fault_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

}  // namespace tercel::pictures
