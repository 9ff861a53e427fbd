#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

/// What counts as damaged or cut off in a recording.
namespace tercel::streams {

/// Tells a recording's end from a cut. libav gives both as the end of the file.
class CutDetector {
 public:
  using Content = std::shared_ptr<void>;

  /// How much of a file's start `compare_size` needs.
  static constexpr std::size_t kHeadBytes = 256;

  /// Takes the video's next packet, and returns those to decode now. One that libav calls corrupt waits for the next:
  /// only what follows tells damage, which a decoder can conceal, from a cut.
  std::vector<Content> pass(Content packet, bool corrupt);

  /// For a file whose size is known. Matroska's header says how large it is, and libav only logs the difference.
  void compare_size(std::span<const std::byte> head, std::uint64_t size);

  /// For a reader that has other evidence, such as a complaint of the demuxer's at the end of the file.
  void note_cut() { is_cut_ = true; }

  /// Once there are no more packets: the error to give after the last frame, if there is one.
  std::optional<std::string_view> fault() const;

 private:
  Content corrupt_;
  bool is_cut_ = false;
};

/// Follows damage while every frame is decoded. `Stream` does so where some are skipped.
class DamageTracker {
 public:
  /// The decoder refused a packet. Before the first frame that is no loss: a recording can start between keyframes.
  void lose_frame();

  /// Whether the next frame is damaged, builds on one that is, or follows a loss. `picture_type` is I, P, B or the
  /// like.
  bool accept(char picture_type, bool corrupt);

  /// Those that were lost, or in which the decoder itself found damage.
  std::int64_t damaged_frames() const { return damaged_; }

  /// Whether frames were lost after the last that was accepted, so that no frame has told of it.
  bool ends_in_loss() const { return follows_loss_; }

 private:
  std::int64_t damaged_ = 0;
  bool has_begun_ = false;
  bool follows_loss_ = false;
  bool builds_on_damage_ = false;
};

inline constexpr std::string_view kNoFrames = "no frame can be decoded";

}  // namespace tercel::streams
