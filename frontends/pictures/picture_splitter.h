#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tercel::pictures {

/// The bytes of a file or a pipe, in which one can look ahead.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// Waits until `count` bytes lie ahead or the input ends. Returns all that have come, until the next call.
  virtual std::string_view peek(std::size_t count) = 0;

  /// Passes over bytes that `peek` has shown.
  virtual void skip(std::size_t count) = 0;
};

/// Cuts a run of JPEG, PNG or binary PNM files into its pictures. It finds each one's end without a byte of the next,
/// which libav's parsers wait for. It passes over what cameras append to a photo: trailers, and the previews and other
/// views that it can tell from a next picture.
class PictureSplitter {
 public:
  static bool knows(std::string_view start);

  /// A file is far more often one photo than a run of unlike ones, so less is needed there to call a JPEG a preview.
  PictureSplitter(ByteSource& input, bool is_file) : input_(input), is_file_(is_file) {}

  /// Waits for the next picture, whose bytes stay until the next call. They are empty at the end.
  std::string_view next();

  /// What the structure of the picture ahead tells. All but its size are for JPEG.
  struct Outline {
    std::size_t bytes = 0;
    std::int64_t pixels = 0;
    std::size_t attached = 0;      ///< The JPEGs after it that its multi-picture index lists.
    std::size_t listed_bytes = 0;  ///< Of the first of those, until it has come.
    bool has_exif = false;
    bool has_metadata = false;  ///< Of any kind, as every JPEG has that was saved as a file of its own.
  };

 private:
  void skip_padding();
  bool belongs_to_last(const Outline& picture);

  ByteSource& input_;
  bool is_file_;
  Outline last_;
};

}  // namespace tercel::pictures
