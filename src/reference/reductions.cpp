#include <bit>
#include <utility>
#include <vector>

#include "base/elements.h"
#include "base/memory_budget.h"
#include "reference/kernels.h"
#include "reference/numbers.h"
#include "reference/walk.h"

namespace tercel::reference {
namespace {

/// Combines each element of `x` into the one of `totals` that broadcasts to it. All start as `identity`.
template <class T, class Total, Total (*kCombine)(Total, Total)>
void fold_into(const Tensor& x, Total identity, const Tensor& totals) {
  std::fill_n(data_as<Total>(totals), totals.elements(), identity);
  for_each_row(x.shape(), {view_of(x), view_of(totals, x.shape())}, [](Row row) {
    const auto element = row.of<const T>(0);
    const auto total = row.of<Total>(1);
    for (int64_t i = 0; i < row.length; ++i) total[i] = kCombine(total[i], static_cast<Total>(element[i]));
  });
}

/// The sum, mean or product, in the widest type of `T`'s kind.
template <class T>
Tensor wide_totals(ReduceKind kind, const Tensor& x, const Shape& shape) {
  using Total = std::conditional_t<std::is_integral_v<T> && std::is_signed_v<T>, int64_t, Wide<T>>;
  Tensor totals(dtype_of<Total>, shape);
  if (kind == ReduceKind::product) {
    fold_into<T, Total, multiply>(x, 1, totals);
  } else {
    fold_into<T, Total, add>(x, 0, totals);
  }
  const int64_t count = x.elements() / totals.elements();
  if (kind == ReduceKind::mean && (count > 0 || std::is_floating_point_v<T>)) {
    for (Total& total : totals.values<Total>()) total /= static_cast<Total>(count);
  }
  return totals;
}

/// An integer that sorts as `value` does, with NaN above everything.
template <class T>
std::uint64_t sort_key(T value) {
  constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return kHighest<std::uint64_t>;
    const auto magnitude = std::bit_cast<std::uint64_t>(std::abs(double{value}));
    return value < 0 ? kSignBit - magnitude : kSignBit + magnitude;
  } else {
    return static_cast<std::uint64_t>(value) + (std::is_signed_v<T> ? kSignBit : 0);
  }
}

}  // namespace

void compute(const Reduce& op, Tensors in, const Tensor& out) {
  if (op.widens) return compute(Reduce{op.kind, op.axes}, std::array{converted(in[0], DType::f32)}, out);
  visit_number(out.dtype(), [&]<class T>(T) {
    if (op.kind == ReduceKind::max) {
      fold_into<T, T, greater_of>(in[0], kLowest<T>, out);
    } else if (op.kind == ReduceKind::min) {
      fold_into<T, T, lesser_of>(in[0], out.dtype() == DType::boolean ? 1 : kHighest<T>, out);
    } else {
      convert_elements(wide_totals<T>(op.kind, in[0], out.shape()), out);
    }
  });
}

void compute(const Accumulate& op, Tensors in, const Tensor& out) {
  const Lines lines(out.shape(), op.axis);
  const bool sum = op.kind == ReduceKind::sum;
  visit_number(out.dtype(), [&]<class T>(T) {
    for (int64_t outer = 0; outer < lines.outer; ++outer) {
      for (int64_t inner = 0; inner < lines.inner; ++inner) {
        const auto x = lines.at<const T>(in[0], outer, inner);
        const auto y = lines.at<T>(out, outer, inner);
        Wide<T> total = sum ? 0 : 1;
        for (int64_t i = 0; i < lines.length; ++i) {
          total = sum ? total + static_cast<Wide<T>>(x[i]) : total * static_cast<Wide<T>>(x[i]);
          y[i] = static_cast<T>(total);
        }
      }
    }
  });
}

void compute(const TopK& op, Tensors in, const Tensor& out) {
  const Lines lines(in[0].shape(), op.axis);
  const Lines results(out.shape(), op.axis);
  const std::uint64_t reversal = op.largest ? ~std::uint64_t{0} : 0;
  using Ranked = std::pair<std::uint64_t, int64_t>;
  require_room(lines.length, sizeof(Ranked));
  std::vector<Ranked> ranked(lines.length);
  for (int64_t outer = 0; outer < lines.outer; ++outer) {
    for (int64_t inner = 0; inner < lines.inner; ++inner) {
      visit_number(in[0].dtype(), [&]<class T>(T) {
        const auto x = lines.at<const T>(in[0], outer, inner);
        for (int64_t i = 0; i < lines.length; ++i) ranked[i] = {sort_key(x[i]) ^ reversal, i};
      });
      // This takes length * log(count) steps, so the search for one element is linear.
      std::partial_sort(ranked.begin(), ranked.begin() + op.count, ranked.end());
      const auto indices = results.at<int64_t>(out, outer, inner);
      for (int64_t i = 0; i < op.count; ++i) indices[i] = ranked[i].second;
    }
  }
}

void compute(const Softmax& op, Tensors in, const Tensor& out) {
  const Lines lines(out.shape(), op.axis);
  visit_float(out.dtype(), [&]<class T>(T) {
    for (int64_t outer = 0; outer < lines.outer; ++outer) {
      for (int64_t inner = 0; inner < lines.inner; ++inner) {
        const auto x = lines.at<const T>(in[0], outer, inner);
        const auto y = lines.at<T>(out, outer, inner);
        double largest = kLowest<double>;
        for (int64_t i = 0; i < lines.length; ++i) largest = std::max<double>(largest, x[i]);
        double sum = 0;
        for (int64_t i = 0; i < lines.length; ++i) sum += y[i] = static_cast<T>(std::exp(x[i] - largest));
        for (int64_t i = 0; i < lines.length; ++i) y[i] = static_cast<T>(y[i] / sum);
      }
    }
  });
}

void compute(const Normalize& op, Tensors in, const Tensor& out) {
  const Shape& shape = out.shape();
  Shape reduced = shape;
  for (const int64_t axis : op.axes) reduced[axis] = 1;
  const int64_t count = shape.elements() / reduced.elements();
  visit_float(out.dtype(), [&]<class T>(T) {
    const Tensor means = wide_totals<T>(ReduceKind::mean, in[0], reduced);
    const Tensor spreads(DType::f64, reduced);
    const std::initializer_list<View> views{view_of(in[0]), view_of(means, shape), view_of(spreads, shape),
                                            view_of(out)};
    std::fill_n(data_as<double>(spreads), spreads.elements(), 0);
    for_each_row(shape, views, [](Row row) {
      for (int64_t i = 0; i < row.length; ++i) {
        const double deviation = row.of<T>(0)[i] - row.of<double>(1)[i];
        row.of<double>(2)[i] += deviation * deviation;
      }
    });
    for (double& spread : spreads.values<double>()) spread = std::sqrt(spread / count + op.epsilon);
    for_each_row(shape, views, [](Row row) {
      for (int64_t i = 0; i < row.length; ++i) {
        row.of<T>(3)[i] = static_cast<T>((row.of<T>(0)[i] - row.of<double>(1)[i]) / row.of<double>(2)[i]);
      }
    });
  });
}

}  // namespace tercel::reference
