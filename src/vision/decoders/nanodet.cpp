// Heads of the generalised focal loss: for each cell, class scores, and for each side of a box, the logits of its
// distance in cells. NanoDet and PicoDet give two outputs for each grid, and count from a cell's centre. NanoDet-Plus
// gives one output, and counts from the corner.

#include <algorithm>

#include "vision/decoders/families.h"
#include "vision/decoders/grids.h"

namespace tercel::decoders {
namespace {

constexpr int64_t kUsualBins = 8;

/// A cell counts under each class that scores enough.
void add_cell(const Head& head, std::span<const float> scores, std::span<const float> logits, Point origin, int stride,
              Decoded& decoded) {
  std::optional<Box> box;
  for (int id = 0; id < std::ssize(scores); ++id) {
    if (!(scores[id] > head.min_score)) continue;
    if (!box) box = box_of_bins(origin, logits.data(), std::ssize(logits) / 4, 1, stride);
    decoded.candidates.push_back({*box, scores[id], id});
  }
}

/// Each has its scores, and then its logits.
std::vector<Level> scored_levels(const Head& head) {
  const std::vector<Level> levels = levels_of(head, Arrangement::rows);
  const auto has_bins = [](const CellValues& part) { return part.length % 4 == 0 && part.length > 4; };
  return !levels.empty() && levels[0].parts.size() == 2 && has_bins(levels[0].parts[1]) ? levels : std::vector<Level>();
}

/// The two families differ in the order of their colours, and only names tell them apart.
Match match_named(const Head& head, std::string_view sign, std::string_view rivals_sign) {
  const std::vector<Level> levels = scored_levels(head);
  if (levels.empty()) return {};
  const auto has = [&](std::string_view text) { return head.outputs[0].name.find(text) != std::string_view::npos; };
  return Match::offered_if(!has(rivals_sign), has(sign), levels[0].parts[0].length);
}

constexpr std::string_view kNanoDetSign = "cls_pred", kPaddleSign = ".tmp_";

const HeadOutput* joined_rows(const Head& head) {
  const HeadOutput* rows = head.shaped({1, Head::kAny, Head::kAny});
  return rows != nullptr && rows->shape[2] > 4 * kUsualBins && head.outputs.size() == 1 ? rows : nullptr;
}

}  // namespace

Match match_nanodet(const Head& head) { return match_named(head, kNanoDetSign, kPaddleSign); }

Match match_picodet(const Head& head) { return match_named(head, kPaddleSign, kNanoDetSign); }

Decoded decode_nanodet(const Head& head) {
  Decoded decoded;
  for (const auto& [grid, parts] : scored_levels(head)) {
    for (int64_t cell = 0; cell < grid.cells(); ++cell) {
      add_cell(head, std::span(parts[0].of(cell), parts[0].length), std::span(parts[1].of(cell), parts[1].length),
               grid.place(cell, 0.5F, 0.5F), grid.stride, decoded);
    }
  }
  return decoded;
}

Match match_nanodet_plus(const Head& head) {
  const HeadOutput* rows = joined_rows(head);
  if (rows == nullptr || pyramid_of(head, rows->shape[1]).empty()) return {};
  const int64_t classes = rows->shape[2] - 4 * kUsualBins;
  return Match::by_values(head, classes, [&] {
    const std::span first(rows->values, rows->shape[2]);
    return are_probabilities(first.first(classes)) && !are_probabilities(first.last(4 * kUsualBins - 4));
  });
}

Decoded decode_nanodet_plus(const Head& head) {
  const HeadOutput& rows = *joined_rows(head);
  const int64_t classes = rows.shape[2] - 4 * kUsualBins;
  const std::vector<Grid> grids = pyramid_of(head, rows.shape[1]);
  // The first NanoDet, which has three grids, can be exported in this form too.
  const float origin = grids.size() > 3 ? 0 : 0.5F;
  const float* next = rows.values;
  Decoded decoded;
  for (const Grid& grid : grids) {
    for (int64_t cell = 0; cell < grid.cells(); ++cell, next += rows.shape[2]) {
      const std::span row(next, rows.shape[2]);
      add_cell(head, row.first(classes), row.subspan(classes), grid.place(cell, origin, origin), grid.stride, decoded);
    }
  }
  return decoded;
}

}  // namespace tercel::decoders
