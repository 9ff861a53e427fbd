#include "media/libav/libav.h"

#include <array>

#include "media/base/failure.h"

namespace tercel::media {

int check(int status, std::string_view action) {
  if (status >= 0) return status;
  if (const Complaint* complaint = Complaint::current(); complaint != nullptr && !complaint->text().empty())
    fail("cannot {}: {}", action, complaint->text());
  std::array<char, AV_ERROR_MAX_STRING_SIZE> cause{};
  fail("cannot {}: {}", action, av_make_error_string(cause.data(), cause.size(), status));
}

}  // namespace tercel::media
