#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "media/libav/libav.h"
#include "pictures/picture_splitter.h"

namespace tercel::media {

/// The bytes of a file, a pipe or memory. One can look ahead in any of them, and stop waiting for a pipe.
class ByteInput final : public pictures::ByteSource {
 public:
  /// Once `stopped` is true, a wait for bytes fails.
  ByteInput(const std::string& path, const std::atomic<bool>& stopped);
  explicit ByteInput(std::span<const std::byte> bytes);
  ByteInput(const ByteInput&) = delete;
  ByteInput& operator=(const ByteInput&) = delete;
  ~ByteInput() override;

  /// Nothing for a pipe.
  std::optional<std::uint64_t> size() const { return size_; }

  std::string_view peek(std::size_t count) override;
  std::string_view peek_to_end() { return peek(SIZE_MAX); }
  void skip(std::size_t count) override { ahead_.remove_prefix(count); }

  /// The input from its start, in place of `peek`, if nothing has been skipped.
  AVIOContext& for_libav();

 private:
  /// Returns how many bytes came, which is 0 at the end, or libav's code for a failure.
  int receive(void* target, int count);
  int read_for_libav(std::uint8_t* target, int count);
  std::int64_t seek_for_libav(std::int64_t offset, int whence);

  int descriptor_ = -1;
  const std::atomic<bool>* stopped_ = nullptr;
  std::optional<std::uint64_t> size_;
  std::string buffer_;
  std::string_view ahead_;     ///< The end of `buffer_`, or of the caller's memory.
  std::int64_t position_ = 0;  ///< Of libav's next read.
  bool has_ended_ = false;
  AVIOContext* libav_ = nullptr;
};

inline std::span<const std::byte> as_bytes(std::string_view bytes) { return std::as_bytes(std::span(bytes)); }

}  // namespace tercel::media
