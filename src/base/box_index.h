#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"

namespace tercel {

/// Finds the boxes that are near another without looking at them all. Each is filed under its corner, in a grid whose
/// cells are just large enough for it.
class BoxIndex {
 public:
  struct Bounds {
    double x0, y0, x1, y1;
  };

  void add(const Bounds& bounds, int64_t id);

  /// Whether `test` holds for any box that touches `bounds`. It is asked about none twice.
  bool any_near(const Bounds& bounds, FunctionRef<bool(int64_t id)> test) const;

 private:
  struct Entry {
    Bounds bounds;
    int64_t id;
  };

  struct Grid {
    std::vector<Entry> all;
    std::unordered_map<std::uint64_t, std::vector<Entry>> by_cell;
  };

  /// Up to this many, it is quicker to look at them all.
  static constexpr std::size_t kFew = 64;

  void file(const Entry& entry);

  std::vector<Entry> recent_;
  std::map<double, Grid> grids_;  ///< By the size of a cell.
};

}  // namespace tercel
