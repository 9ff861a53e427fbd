#include "tercel/draw.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/float_mode.h"
#include "vision/drawing/canvas.h"
#include "vision/drawing/fonts.h"

namespace tercel {
namespace {

constexpr Color kWhite{255, 255, 255};
constexpr Color kInk{16, 20, 28};

/// All are light enough for `kInk` to be read on them. Neighbours differ most.
constexpr std::array<Color, 12> kPalette{{{61, 220, 132},
                                          {255, 122, 162},
                                          {255, 204, 51},
                                          {56, 200, 255},
                                          {255, 145, 64},
                                          {187, 154, 255},
                                          {182, 232, 66},
                                          {255, 116, 104},
                                          {64, 228, 212},
                                          {240, 140, 240},
                                          {128, 168, 255},
                                          {226, 192, 150}}};

const Color& color_of(int class_id) { return kPalette[static_cast<unsigned>(class_id) % kPalette.size()]; }

/// The limbs between COCO's 17 keypoints: face, arms, trunk, legs.
constexpr size_t kBodyPoints = 17;
constexpr std::array<std::array<int, 2>, 16> kLimbs{{{0, 1},
                                                     {0, 2},
                                                     {1, 3},
                                                     {2, 4},
                                                     {5, 7},
                                                     {7, 9},
                                                     {6, 8},
                                                     {8, 10},
                                                     {5, 6},
                                                     {5, 11},
                                                     {6, 12},
                                                     {11, 12},
                                                     {11, 13},
                                                     {13, 15},
                                                     {12, 14},
                                                     {14, 16}}};

/// The start of a label, on one line.
std::string shortened(std::string_view label) {
  constexpr int kMaxCharacters = 40;
  std::string text;
  int characters = 0;
  for (const unsigned char c : label) {
    const bool continues_character = (c & 0xc0) == 0x80;
    characters += continues_character ? 0 : 1;
    if (characters > kMaxCharacters || text.size() == 4 * kMaxCharacters) return text + "...";
    text += c < ' ' ? ' ' : static_cast<char>(c);
  }
  return text;
}

class Painter {
 public:
  Painter(const Frame& target, const DrawOptions& options) : canvas_(target) {
    require_argument(options.scale >= 0.1F && options.scale <= 10, "a drawing's scale is from 0.1 to 10, got {}",
                     options.scale);
    const float side = (target.width() + target.height()) / 2.0F;
    line_ = std::max(static_cast<int>(std::lround(std::max(side / 360, 2.0F) * options.scale)), 1);
    text_ = std::round(std::clamp(std::max(side / 64, 10.0F) * options.scale, 5.0F, 400.0F));
  }

  void draw_mask(const Detection& object) const {
    constexpr float kOpacity = 0.45F;
    const auto& [region, pixels] = object.mask;
    if (pixels.empty()) return;
    require_argument(region.width > 0 && std::ssize(pixels) == int64_t{region.width} * region.height,
                     "a mask of {}x{} has {} pixels", region.width, region.height, pixels.size());
    std::vector<std::uint8_t> covered(pixels.size());
    std::ranges::transform(pixels, covered.begin(), [](std::uint8_t pixel) { return pixel != 0; });
    canvas_.paint(region, covered, kOpacity, color_of(object.class_id));
  }

  void draw_outline(const Detection& object) const {
    const Color& color = color_of(object.class_id);
    if (object.oriented) {
      const std::array<Point, 4> corners = object.oriented->corners();
      for (int i = 0; i < 4; ++i) canvas_.stroke(corners[i], corners[(i + 1) % 4], line_ / 2.0F, color);
      return;
    }
    // Inside the box, so that all of it shows at the frame's edge.
    const auto [x, y, width, height] = object.box.region();
    const int across = std::min(line_, width), down = std::min(line_, height);
    for (const int top : {y, y + height - down}) canvas_.fill({x, top, width, down}, color);
    for (const int left : {x, x + width - across}) canvas_.fill({left, y, across, height}, color);
  }

  void draw_keypoints(const Detection& object) const {
    const std::vector<Keypoint>& points = object.keypoints;
    const auto is_seen = [](const Keypoint& point) { return point.score >= 0.5F; };
    for (size_t i = 0; i < kLimbs.size() && points.size() == kBodyPoints; ++i) {
      const Keypoint &a = points[kLimbs[i][0]], &b = points[kLimbs[i][1]];
      if (is_seen(a) && is_seen(b))
        canvas_.stroke({a.x, a.y}, {b.x, b.y}, line_ * 0.6F, color_of(static_cast<int>(i / 4)));
    }
    for (const Keypoint& point : points) {
      if (!is_seen(point)) continue;
      canvas_.stroke({point.x, point.y}, {point.x, point.y}, line_ * 1.5F, color_of(object.class_id));
      canvas_.stroke({point.x, point.y}, {point.x, point.y}, line_ * 0.8F, kWhite);
    }
  }

  /// On top of the box, or inside it where there is no room.
  void draw_label(const Detection& object) const {
    Region box = object.box.region();
    if (intersection(box, canvas_.bounds()).width == 0) return;
    if (object.oriented) {
      const Point top = std::ranges::min(object.oriented->corners(), {}, &Point::y);
      box = Box{top.x, top.y, top.x, top.y}.region();
    }
    const int above = box.y + line_ - tag_height();
    draw_tag({object.class_id, object.score, object.label}, box.x, above >= 0 ? above : box.y,
             color_of(object.class_id), kInk);
  }

  void draw_list(std::span<const Prediction> predictions) const {
    int y = 2 * line_;
    for (const Prediction& prediction : predictions) {
      const bool first = &prediction == predictions.data();
      if (!first && y + tag_height() > canvas_.bounds().height) return;
      draw_tag(prediction, 2 * line_, y, first ? kPalette[0] : kInk, first ? kInk : kWhite);
      y += tag_height() + line_;
    }
  }

 private:
  int tag_height() const { return static_cast<int>(1.9F * text_); }

  Coverage caption(const Prediction& what) const {
    const std::string text = fmt::format("{} {:.2f}", shortened(what.label), what.score);
    const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
    if (is_ascii && !what.label.empty()) return write_in_own_font(text, text_);
    if (std::optional<Coverage> line = is_ascii ? std::nullopt : write_in_system_font(text, text_))
      return std::move(*line);
    return write_in_own_font(fmt::format("#{} {:.2f}", what.class_id, what.score), text_);
  }

  /// A caption on a plate, moved as far as it takes to be inside the frame.
  void draw_tag(const Prediction& what, int x, int y, const Color& paper, const Color& ink) const {
    Coverage text = caption(what);
    const int margin = static_cast<int>(0.45F * text_);
    Region plate{0, 0, text.region.width + 2 * margin, tag_height()};
    plate.x = std::max(std::min(x, canvas_.bounds().width - plate.width), 0);
    plate.y = std::max(std::min(y, canvas_.bounds().height - plate.height), 0);
    canvas_.paint(Coverage::rounded(plate, line_), paper);
    text.region.x += plate.x + margin;
    text.region.y += plate.y + static_cast<int>(1.4F * text_);
    canvas_.paint(text, ink);
  }

  Canvas canvas_;
  int line_ = 0;    ///< The width of lines.
  float text_ = 0;  ///< The height of capitals.
};

}  // namespace

void draw(const Frame& target, std::span<const Detection> detections, const DrawOptions& options) {
  const StandardFloatMode mode;
  const Painter painter(target, options);
  // In layers, so that no mask or line hides a label. Within each, the best comes last and lies on top.
  for (const auto layer :
       {&Painter::draw_mask, &Painter::draw_outline, &Painter::draw_keypoints, &Painter::draw_label}) {
    if (layer == &Painter::draw_label && !options.labels) break;
    for (size_t i = detections.size(); i > 0; --i) (painter.*layer)(detections[i - 1]);
  }
}

void draw(const Frame& target, std::span<const Prediction> predictions, const DrawOptions& options) {
  const StandardFloatMode mode;
  const Painter painter(target, options);
  if (options.labels) painter.draw_list(predictions);
}

}  // namespace tercel
