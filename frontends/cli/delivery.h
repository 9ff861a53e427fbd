#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "commands.h"
#include "feed.h"
#include "media/writer.h"
#include "progress.h"

namespace tercel::cli {

/// Takes the items of all sources in order: prints the answers, writes the outputs and reports what went wrong.
class Delivery {
 public:
  /// `warning` is said once, with the first answer that it bears on. `threads` are for encoding.
  Delivery(std::span<const Source> sources, const MediaArguments& arguments, std::string warning, int threads);

  void take(Item& item);

  /// Completes the output that is being written, with the frames so far.
  void finish_early();

  /// Whether the rest of this source would be thrown away, and so need not be read. For any thread to ask.
  bool has_failed(std::size_t source) const { return failed_source_ == source; }

  int exit_status() const { return status_; }

 private:
  void take_frame(Item& item);
  void take_end(Item& item);
  void print(const Item& item);
  void write(Item& item);
  std::optional<double> share_done(const Item& item) const;
  void complain(std::string_view message);

  std::span<const Source> sources_;
  const MediaArguments& arguments_;
  std::string warning_;
  int threads_;
  Progress progress_;
  int status_ = 0;
  std::atomic<std::size_t> failed_source_ = SIZE_MAX;
  std::unique_ptr<Writer> writer_;
  std::string output_name_;  ///< The writer's, for messages.
  Answer latest_;            ///< Drawn again on the frames that the model does not get.
};

}  // namespace tercel::cli
