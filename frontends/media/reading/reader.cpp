#include "media/reading/reader.h"

#include <utility>

#include "media/base/failure.h"
#include "media/reading/picture_file.h"
#include "media/reading/picture_reader.h"
#include "media/reading/video_reader.h"

namespace tercel::media {

std::unique_ptr<Reader> open_reader(const std::string& path, const ReadOptions& options) {
  Owned<AVIOContext> file = open_file(path, AVIO_FLAG_READ);
  std::string start(kPictureSignatureBytes, '\0');
  const int count = avio_read(file.get(), reinterpret_cast<unsigned char*>(start.data()), kPictureSignatureBytes);
  if (count == AVERROR_EOF) fail("the file is empty");
  start.resize(check(count, "read"));
  // This works in a pipe too, since libav has the bytes in its buffer.
  if (avio_seek(file.get(), 0, SEEK_SET) != 0) fail("cannot go back to the start");

  // Only its name tells a stream of JPEG pictures from one picture with previews after it.
  if (av_match_ext(path.c_str(), "mjpeg,mjpg"))
    return read_video(std::move(file), options, av_find_input_format("mjpeg"));
  return starts_like_picture(start) ? read_picture(*file) : read_video(std::move(file), options);
}

}  // namespace tercel::media
