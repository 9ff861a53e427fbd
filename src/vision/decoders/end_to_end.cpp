// YOLOv10, YOLO26 and exports with suppression inside: finished rows of corners in pixels, score and class, and then a
// mask's coefficients, keypoints or an angle. With an angle, the box is a centre and a size.

#include "base/elements.h"
#include "vision/decoders/yolo.h"

namespace tercel::decoders {
namespace {

const HeadOutput* end_to_end_rows(const Head& head, Extra extra) {
  return head.shaped({1, Head::kAny, 6 + values_in(head, extra)});
}

}  // namespace

Match match_end_to_end(const Head& head, Extra extra) {
  const HeadOutput* rows = end_to_end_rows(head, extra);
  return rows ? Match{as_shortlist(head, rows->shape[1])} : Match();
}

Decoded decode_end_to_end(const Head& head, Extra extra) {
  const HeadOutput& rows = *end_to_end_rows(head, extra);
  const int64_t length = rows.shape[2];
  if (rows.shape[1] == 0) return {};
  Decoded decoded{{}, read_details(head, extra, rows.values + 6, length, 1)};
  for (int64_t i = 0; i < rows.shape[1]; ++i) {
    const float* row = rows.values + i * length;
    if (!(row[4] > head.min_score)) continue;
    Candidate candidate{{row[0], row[1], row[2], row[3]}, row[4], convert<int>(row[5]), i};
    if (extra == Extra::angle) {
      candidate.box = box_around(row[0], row[1], row[2], row[3]);
      candidate.angle = row[6];
    }
    decoded.candidates.push_back(candidate);
  }
  return decoded;
}

}  // namespace tercel::decoders
