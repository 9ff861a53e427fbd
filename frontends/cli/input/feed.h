#pragma once

#include <future>
#include <memory>

#include "input/sources.h"
#include "item.h"

namespace tercel::cli {

/// Reads one file into items. The last of them is its end, whatever happens.
class Feed {
 public:
  /// Starts to open the file, which for a picture is all the work, on a thread of its own.
  Feed(const Source& source, std::size_t number, const ReadOptions& options);

  Item next();

 private:
  void read_frame(Item& item);

  const Source& source_;
  std::size_t number_;
  int every_;
  std::future<std::unique_ptr<Reader>> opening_;
  std::unique_ptr<Reader> reader_;
};

}  // namespace tercel::cli
