// DetectionOutput's rows, for the whole batch: image, class, score, and corners as fractions. Image -1 ends them.

#include "base/elements.h"
#include "vision/decoders/families.h"

namespace tercel::decoders {
namespace {

const HeadOutput* ssd_rows(const Head& head) { return head.shaped({1, 1, Head::kAny, 7}); }

}  // namespace

Match match_ssd(const Head& head) { return ssd_rows(head) ? Match::of(true) : Match(); }

Decoded decode_ssd(const Head& head) {
  const HeadOutput& rows = *ssd_rows(head);
  Decoded decoded;
  for (int64_t i = 0; i < rows.shape[2] && rows.values[7 * i] >= 0; ++i) {
    const float* row = rows.values + 7 * i;
    if (convert<int>(row[0]) != head.image || !(row[2] > head.min_score)) continue;
    decoded.candidates.push_back({head.in_pixels({row[3], row[4], row[5], row[6]}), row[2], convert<int>(row[1])});
  }
  return decoded;
}

}  // namespace tercel::decoders
