// A sans-serif drawn with a round pen, so that it has every size and needs no library.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "support/text.h"
#include "vision/drawing/fonts.h"

namespace tercel {
namespace {

constexpr float kCapital = 14;
constexpr float kPenRadius = 1.05F;
constexpr float kGap = 4.1F;  ///< From the pen's last place in one glyph to its first in the next.
constexpr float kAscent = 17;
constexpr float kDescent = 6;

/// The pen's paths, from the space to the tilde, with ';' where it lifts. A step is a point "x,y", or an elliptic arc
/// "x,y,rx,ry,from,to" about a centre, in degrees counter-clockwise. y points up: small letters reach 10, capitals 14.
constexpr std::array<std::string_view, 95> kPaths{
    "",
    "0,14 0,4.5; 0,.2",                                                                        // !
    "0,14 0,10; 3.5,14 3.5,10",                                                                // "
    "4,14 2,0; 8.5,14 6.5,0; .7,9.6 10.5,9.6; 0,4.4 9.8,4.4",                                  // #
    "4,10.2,3.7,3,25,250 4,3.8,4,3.1,70,-160; 4,15.5 4,-1.5",                                  // $
    "2.5,11,2.5,3,0,360; 10.5,3,2.5,3,0,360; 11,14 2,0",                                       // %
    "11,0 4.6,11.3,2.7,2.7,220,-55 4,3.6,4,3.6,125,320 10.3,6.5",                              // &
    "0,14 0,10",                                                                               // '
    "8,6,8,11,128,232",                                                                        // (
    "-4.9,6,8,11,52,-52",                                                                      // )
    "3.5,14 3.5,6.5; .2,12.2 6.8,8.3; .2,8.3 6.8,12.2",                                        // *
    "0,6 9,6; 4.5,1.5 4.5,10.5",                                                               // +
    "1,.8 0,-2.7",                                                                             // ,
    "0,5.5 5,5.5",                                                                             // -
    "0,.2",                                                                                    // .
    "6,14.5 0,-1.5",                                                                           // /
    "4.2,9,4.2,5,0,180 4.2,5,4.2,5,180,360 8.4,9",                                             // 0
    "0,11.3 4,14 4,0",                                                                         // 1
    "4,10.2,3.9,3.8,165,-40 0,0 8.3,0",                                                        // 2
    "3.9,10.7,3.7,3.3,155,-90 3,7.4; 4,3.7,4.2,3.7,90,-160",                                   // 3
    "7,0 7,14 0,3.7 9.3,3.7",                                                                  // 4
    "7.5,14 1.3,14 3.8,4.5,4.4,4.5,135,-150",                                                  // 5
    "4.2,4.4,4.2,4.4,0,360; 5.4,5,5.4,9,180,70",                                               // 6
    "0,14 8.2,14 2.5,0",                                                                       // 7
    "4.2,10.8,3.6,3.2,0,360; 4.2,3.8,4.2,3.8,0,360",                                           // 8
    "4.2,9.6,4.2,4.4,0,360; 3,9,5.4,9,0,-110",                                                 // 9
    "0,.2; 0,9",                                                                               // :
    "1,.8 0,-2.7; 1,9",                                                                        // ;
    "8,10.5 0,6 8,1.5",                                                                        // <
    "0,8.3 9,8.3; 0,3.7 9,3.7",                                                                // =
    "0,10.5 8,6 0,1.5",                                                                        // >
    "3.5,10.8,3.6,3.2,160,-55 3.5,6.3 3.5,4.5; 3.5,.2",                                        // ?
    "6.8,5.5,2.8,3.5,0,360; 9.6,9 11.8,4.4,2.2,2.4,180,360 7,5.5,7,8,0,295",                   // @
    "0,0 5.5,14 11,0; 1.8,4.2 9.2,4.2",                                                        // A
    "0,7.5 5,10.75,3.3,3.25,-90,90 0,14 0,0 5.2,3.75,3.8,3.75,-90,90",                         // B
    "6.2,7,6.2,7,45,315",                                                                      // C
    "0,0 0,14 4,7,6.3,7,90,-90 0,0",                                                           // D
    "8,14 0,14 0,0 8,0; 0,7.3 7.2,7.3",                                                        // E
    "8,14 0,14 0,0; 0,7 7,7",                                                                  // F
    "6.2,7,6.2,7,48,325 11.3,6.6 6.7,6.6",                                                     // G
    "0,14 0,0; 10,14 10,0; 0,7.3 10,7.3",                                                      // H
    "0,14 0,0",                                                                                // I
    "6.5,14 3.2,3.7,3.3,3.7,0,-165",                                                           // J
    "0,14 0,0; 8.7,14 0,4.8; 3.3,8.1 9.3,0",                                                   // K
    "0,14 0,0 7.7,0",                                                                          // L
    "0,0 0,14 6.3,1.5 12.6,14 12.6,0",                                                         // M
    "0,0 0,14 10,0 10,14",                                                                     // N
    "6.2,7,6.2,7,0,360",                                                                       // O
    "0,0 0,14 4.7,9.9,4.1,4.1,90,-90 0,5.8",                                                   // P
    "6.2,7,6.2,7,0,360; 7.3,3.7 12,-1.2",                                                      // Q
    "0,0 0,14 4.7,10.1,3.9,3.9,90,-90 0,6.2; 4.8,6.2 9,0",                                     // R
    "4.5,10.6,4.1,3.4,25,250 4.5,3.5,4.5,3.5,70,-160",                                         // S
    "0,14 10,14; 5,14 5,0",                                                                    // T
    "0,14 5,4.8,5,4.8,180,360 10,14",                                                          // U
    "0,14 5.4,0 10.8,14",                                                                      // V
    "0,14 3.8,0 8,13.5 12.2,0 16,14",                                                          // W
    "0,14 10,0; 10,14 0,0",                                                                    // X
    "0,14 5.1,6 10.2,14; 5.1,6 5.1,0",                                                         // Y
    ".3,14 9.3,14 0,0 9.5,0",                                                                  // Z
    "3,15 0,15 0,-3 3,-3",                                                                     // [
    "0,14.5 6,-1.5",                                                                           // backslash
    "0,15 3,15 3,-3 0,-3",                                                                     // ]
    "0,8.5 3.7,14 7.4,8.5",                                                                    // ^
    "0,-2.5 8,-2.5",                                                                           // _
    "0,14.7 2,12.2",                                                                           // `
    "3.9,7,3.5,3,150,0 7.4,0; 7.4,5.9 3.2,2.8,3.2,2.8,90,300 7.4,2.3",                         // a
    "0,14.5 0,0; 4,5,4,5,0,360",                                                               // b
    "4.3,5,4.3,5,45,315",                                                                      // c
    "8,14.5 8,0; 4,5,4,5,0,360",                                                               // d
    ".2,5.2 4.1,5,4.1,5,2,318",                                                                // e
    "1.8,0 4.6,11.7,2.8,2.8,180,80; 0,10 5,10",                                                // f
    "4,5.2,4,4.8,0,360; 8,10 4,-.7,4,3.5,0,-148",                                              // g
    "0,14.5 0,0; 3.8,6.2,3.8,3.8,180,0 7.6,0",                                                 // h
    "0,10 0,0; 0,14",                                                                          // i
    "2,10 -.3,-1.9,2.3,2.3,0,-85; 2,14",                                                       // j
    "0,14.5 0,0; 6.6,10 0,3.6; 2.6,5.9 7.1,0",                                                 // k
    "0,14.5 2,2,2,2,180,265",                                                                  // l
    "0,10 0,0; 3.2,6.6,3.2,3.4,180,0 6.4,0; 9.6,6.6,3.2,3.4,180,0 12.8,0",                     // m
    "0,10 0,0; 3.8,6.2,3.8,3.8,180,0 7.6,0",                                                   // n
    "4.3,5,4.3,5,0,360",                                                                       // o
    "0,10 0,-4; 4,5,4,5,0,360",                                                                // p
    "8,10 8,-4; 4,5,4,5,0,360",                                                                // q
    "0,10 0,0; 4,5.8,4,4.2,180,80",                                                            // r
    "3.5,7.6,3.2,2.4,28,250 3.5,2.5,3.5,2.5,70,-155",                                          // s
    "1.8,13 4.2,2.4,2.4,2.4,180,290; 0,10 5,10",                                               // t
    "0,10 3.8,3.8,3.8,3.8,180,360; 7.6,10 7.6,0",                                              // u
    "0,10 4,0 8,10",                                                                           // v
    "0,10 3,0 6.3,9.7 9.6,0 12.6,10",                                                          // w
    "0,10 7.6,0; 7.6,10 0,0",                                                                  // x
    "0,10 4.1,0; 8,10 .9,-1.7,2.5,2.4,-15,-95",                                                // y
    ".2,10 7,10 0,0 7.2,0",                                                                    // z
    "4.4,12.6,2.2,2.4,90,180 0,8.4,2.2,2.4,0,-90 0,3.6,2.2,2.4,90,0 4.4,-.6,2.2,2.4,180,270",  // {
    "0,15 0,-3",                                                                               // |
    "0,12.6,2.2,2.4,90,0 4.4,8.4,2.2,2.4,180,270 4.4,3.6,2.2,2.4,90,180 0,-.6,2.2,2.4,0,-90",  // }
    "2.2,5.2,2.3,2,165,30 6.6,6.8,2.3,2,210,345",                                              // ~
};

struct Glyph {
  std::vector<std::array<Point, 2>> segments;
  float width = 0;
};

void add_step(std::string_view step, std::vector<Point>& path) {
  std::vector<float> numbers;
  for (const std::string_view text : split(step, ',')) numbers.push_back(parse_number<float>(text).value_or(0));
  if (numbers.size() == 2) return path.push_back({numbers[0], numbers[1]});
  constexpr float kDegreesInChord = 15;
  const int chords = static_cast<int>(std::ceil(std::abs(numbers[5] - numbers[4]) / kDegreesInChord));
  for (int i = 0; i <= chords; ++i) {
    const float angle = (numbers[4] + (numbers[5] - numbers[4]) * i / chords) * std::numbers::pi_v<float> / 180;
    path.push_back({numbers[0] + numbers[2] * std::cos(angle), numbers[1] + numbers[3] * std::sin(angle)});
  }
}

Glyph glyph_from(std::string_view paths) {
  if (paths.empty()) return {.width = 2.5};
  Glyph glyph;
  for (const std::string_view steps : split(paths, ';')) {
    std::vector<Point> path;
    for (const std::string_view step : split(steps, ' ')) add_step(step, path);
    if (path.size() == 1) path.push_back(path.front());
    for (size_t i = 1; i < path.size(); ++i) glyph.segments.push_back({path[i - 1], path[i]});
    glyph.width = std::max(glyph.width, std::ranges::max(path, {}, &Point::x).x);
  }
  return glyph;
}

const Glyph& glyph_for(char c) {
  static const auto glyphs = [] {
    std::array<Glyph, kPaths.size()> all;
    std::ranges::transform(kPaths, all.begin(), glyph_from);
    return all;
  }();
  return glyphs[c > ' ' && c <= '~' ? c - ' ' : 0];
}

}  // namespace

Coverage write_in_own_font(std::string_view text, float size) {
  const float unit = size / (kCapital + 2 * kPenRadius), radius = kPenRadius * unit;
  float width = 2 * kPenRadius - kGap;
  for (const char c : text) width += glyph_for(c).width + kGap;
  Coverage line(Box{0, -(kAscent + kPenRadius) * unit, width * unit, kDescent * unit}.region());

  float pen = kPenRadius;
  const auto placed = [&](Point point) { return Point{(pen + point.x) * unit, -point.y * unit - radius}; };
  for (const char c : text) {
    const Glyph& glyph = glyph_for(c);
    for (const auto& [from, to] : glyph.segments) {
      constexpr float kDotGrowth = 1.25F;  // A dot as wide as a stroke looks thinner.
      line.add_stroke(placed(from), placed(to), from.x == to.x && from.y == to.y ? kDotGrowth * radius : radius);
    }
    pen += glyph.width + kGap;
  }
  return line;
}

}  // namespace tercel
