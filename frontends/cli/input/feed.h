#pragma once

#include <memory>

#include "input/sources.h"
#include "item.h"

namespace tercel::cli {

/// Reads one source into items. The last of them is its end, whatever happens.
class Feed {
 public:
  /// A camera has been given its own options for reading.
  Feed(const Source& source, std::size_t number, const media::ReadOptions& reading, const media::WriteOptions& writing)
      : source_(source), number_(number), reading_(reading), writing_(writing) {}

  Item next();

 private:
  void open();

  const Source& source_;
  std::size_t number_;
  const media::ReadOptions& reading_;
  const media::WriteOptions& writing_;
  int every_ = 1;  ///< Of the frames that the reader gives, for the model.
  std::shared_ptr<media::Reader> reader_;
  std::shared_ptr<media::Writer> writer_;
};

}  // namespace tercel::cli
