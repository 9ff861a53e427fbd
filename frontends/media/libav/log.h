#pragma once

#include <string>

struct AVCodecContext;

/// Tells the messages about Tercel's work in libav's one log from those about the program's.
namespace tercel::media {

/// While it lives, what libav logs on this thread is about Tercel's work.
class OwnLog {
 public:
  OwnLog();
  OwnLog(const OwnLog&) = delete;
  OwnLog& operator=(const OwnLog&) = delete;
  ~OwnLog();

 private:
  bool was_own_;
};

/// The same for what a codec logs on threads of its own.
void own_log_of(AVCodecContext& codec);

/// The first error that libav logs on this thread while the object lives. Often, it alone tells the cause: `check`
/// prefers it to the status code.
class Complaint {
 public:
  /// Listens to the libav object `subject`, or to all.
  explicit Complaint(const void* subject = nullptr);
  Complaint(const Complaint&) = delete;
  Complaint& operator=(const Complaint&) = delete;
  ~Complaint();

  /// The innermost on this thread, or null.
  static Complaint* current();

  bool wants(const void* subject) const { return text_.empty() && (subject_ == nullptr || subject_ == subject); }
  void note(std::string text) { text_ = std::move(text); }

  /// Empty if there was none.
  const std::string& text() const { return text_; }

 private:
  OwnLog log_;
  const void* subject_;
  Complaint* outer_;
  std::string text_;
};

}  // namespace tercel::media
