#include "vision/tracking/assignment.h"

#include <functional>
#include <map>
#include <queue>
#include <tuple>

// The Hungarian method on sparse rows. Each column has a price, and each row holds the column that is worth most to it
// after that price. A new row takes the cheapest chain of displacements that ends in a free column, or in a row that
// goes without; the prices along the way then rise to keep everyone content.
namespace tercel {
namespace {

class HungarianSolver {
 public:
  HungarianSolver(std::span<const std::vector<Option>> rows, int columns)
      : rows_(rows),
        column_of_(rows.size(), kUnassigned),
        surplus_(rows.size()),
        row_of_(columns, kUnassigned),
        price_(columns) {}

  void admit(int newcomer) {
    using Bid = std::tuple<double, int, int>;  // The chain's cost, the column or `kUnassigned`, and the row.
    std::priority_queue<Bid, std::vector<Bid>, std::greater<>> bids;
    const auto displace = [&](int row, double cost) {
      bids.emplace(cost + surplus_[row], kUnassigned, row);
      for (const auto& [column, gain] : rows_[row])
        bids.emplace(cost + surplus_[row] + price_[column] - gain, column, row);
    };
    std::map<int, std::pair<double, int>> reached;  // By column: the cost, and the row that would take it.
    for (displace(newcomer, 0);;) {
      const auto [cost, column, row] = bids.top();
      bids.pop();
      if (column == kUnassigned || row_of_[column] == kUnassigned) {
        surplus_[newcomer] -= cost;
        for (const auto& [held, way] : reached) {
          price_[held] += cost - way.first;
          surplus_[row_of_[held]] -= cost - way.first;
        }
        return pass_along(row, column, reached);
      }
      if (reached.try_emplace(column, cost, row).second) displace(row_of_[column], cost);
    }
  }

  const std::vector<int>& columns() const { return column_of_; }

 private:
  /// Gives `row` the column, and the one that it had to the row that displaced it, back to the newcomer.
  void pass_along(int row, int column, const std::map<int, std::pair<double, int>>& reached) {
    while (true) {
      if (column != kUnassigned) row_of_[column] = row;
      std::swap(column, column_of_[row]);
      if (column == kUnassigned) return;
      row = reached.at(column).second;
    }
  }

  std::span<const std::vector<Option>> rows_;
  std::vector<int> column_of_;
  std::vector<double> surplus_;  ///< A row's gain, less the price.
  std::vector<int> row_of_;
  std::vector<double> price_;
};

}  // namespace

std::vector<int> assign(std::span<const std::vector<Option>> rows, int columns) {
  HungarianSolver solver(rows, columns);
  for (int row = 0; row < std::ssize(rows); ++row) solver.admit(row);
  return solver.columns();
}

}  // namespace tercel
