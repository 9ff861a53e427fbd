#include "base/box_index.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tercel {
namespace {

constexpr double kFarthestCell = 1 << 30;

bool is_finite(const BoxIndex::Bounds& box) { return std::isfinite(box.x0 + box.y0 + box.x1 + box.y1); }

int64_t cell_of(double place, double size) {
  return static_cast<int64_t>(std::clamp(std::floor(place / size), -kFarthestCell, kFarthestCell));
}

std::uint64_t key_of(int64_t x, int64_t y) { return static_cast<std::uint64_t>(x * (int64_t{1} << 32) + y); }

}  // namespace

void BoxIndex::add(const Bounds& bounds, int64_t id) {
  recent_.push_back({bounds, id});
  if (grids_.empty() && recent_.size() <= kFew) return;
  for (const Entry& entry : recent_) file(entry);
  recent_.clear();
}

void BoxIndex::file(const Entry& entry) {
  const Bounds& bounds = entry.bounds;
  if (!is_finite(bounds)) return grids_[std::numeric_limits<double>::infinity()].all.push_back(entry);
  // Sizes go up by fours, so that there are few grids.
  const double side = std::max({bounds.x1 - bounds.x0, bounds.y1 - bounds.y0, 0x1p-40});
  const double size = std::ldexp(1, (std::ilogb(side) | 1) + 1);
  Grid& grid = grids_[size];
  grid.all.push_back(entry);
  grid.by_cell[key_of(cell_of(bounds.x0, size), cell_of(bounds.y0, size))].push_back(entry);
}

bool BoxIndex::any_near(const Bounds& bounds, FunctionRef<bool(int64_t)> test) const {
  const auto holds = [&](const Entry& entry) {
    const Bounds& box = entry.bounds;
    // One comparison, which is easier to predict than four.
    const double gap =
        std::max(std::max(box.x0 - bounds.x1, bounds.x0 - box.x1), std::max(box.y0 - bounds.y1, bounds.y0 - box.y1));
    return !(gap > 0) && test(entry.id);
  };
  const auto any_in = [&](double size, const Grid& grid) {
    // A look into a cell takes as long as this many tests.
    constexpr double kLook = 16;
    const double cells = (std::abs(bounds.x1 - bounds.x0) / size + 2) * (std::abs(bounds.y1 - bounds.y0) / size + 2);
    if (!is_finite(bounds) || std::isinf(size) || kLook * cells > static_cast<double>(grid.all.size()))
      return std::ranges::any_of(grid.all, holds);
    for (int64_t x = cell_of(bounds.x0, size) - 1; x <= cell_of(bounds.x1, size); ++x) {
      for (int64_t y = cell_of(bounds.y0, size) - 1; y <= cell_of(bounds.y1, size); ++y) {
        const auto cell = grid.by_cell.find(key_of(x, y));
        if (cell != grid.by_cell.end() && std::ranges::any_of(cell->second, holds)) return true;
      }
    }
    return false;
  };
  return std::ranges::any_of(recent_, holds) ||
         std::ranges::any_of(grids_, [&](const auto& entry) { return any_in(entry.first, entry.second); });
}

}  // namespace tercel
