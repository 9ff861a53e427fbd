#include <vector>

#include "base/elements.h"
#include "graph/build.h"
#include "reference/kernels.h"
#include "reference/numbers.h"
#include "reference/reference.h"
#include "reference/walk.h"
#include "tercel/watch.h"

namespace tercel::reference {

void compute(const MatMul& op, Tensors in, const Tensor& out) {
  if (in.size() == 4) return compute(op, std::array{centered(in[0], in[2]), centered(in[1], in[3])}, out);
  const int64_t depth = in[0].shape()[-1];
  const int64_t columns = out.shape()[-1];
  if (depth == 0) {
    std::fill_n(out.data(), out.byte_size(), std::byte{0});
    return;
  }
  // The walk stops once for each row of the result, at the start of a row of a and of a whole matrix of b.
  const Shape rows = with_dim(out.shape(), -1, 1);
  View matrices = view_of(in[1], rows);
  matrices.strides[-2] = 0;
  visit_number(out.dtype(), [&]<class T>(T) {
    std::vector<Wide<T>> sums(columns);
    for_each_row(rows, {view_of(in[0], rows), matrices, view_of(out)}, [&](Row row) {
      for (int64_t i = 0; i < row.length; ++i) {
        Watch::poll();
        const T* a = &row.of<const T>(0)[i];
        const T* b = &row.of<const T>(1)[i];
        std::fill(sums.begin(), sums.end(), 0);
        for (int64_t k = 0; k < depth; ++k) add_scaled(sums.data(), a[k], b + k * columns, columns);
        std::copy(sums.begin(), sums.end(), &row.of<T>(2)[i]);
      }
    });
  });
}

void compute(const Attention& op, Tensors in, const Tensor& out) {
  std::vector<Value> operands(in.size());
  std::ranges::transform(in, operands.begin(), weight);
  convert_elements(evaluate(op.expanded(operands)), out);
}

}  // namespace tercel::reference
