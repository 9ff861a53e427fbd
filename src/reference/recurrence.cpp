#include <span>
#include <vector>

#include "reference/kernels.h"
#include "reference/numbers.h"

namespace tercel::reference {
namespace {

double activate(const Activation& activation, double x) {
  const auto [kind, alpha, beta] = activation;
  switch (kind) {
    case ActivationKind::sigmoid: return 1 / (1 + std::exp(-x));
    case ActivationKind::tanh: return alpha * std::tanh(beta * x);
    case ActivationKind::affine: return alpha * x + beta;
    case ActivationKind::hard_sigmoid: return std::clamp(alpha * x + beta, 0.0, 1.0);
    case ActivationKind::leaky_relu: return x < 0 ? alpha * x : x;
    case ActivationKind::thresholded_relu: return x > alpha ? x : 0;
    case ActivationKind::elu: return x < 0 ? alpha * std::expm1(x) : x;
    case ActivationKind::softsign: return x / (1 + std::abs(x));
    case ActivationKind::softplus: break;
  }
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

/// Takes one sequence one step further.
template <class T>
class Stepper {
 public:
  Stepper(const Recur& op, const Tensor& weights, const Tensor& extra)
      : op_(op), hidden_(weights.shape()[0]), weights_(data_as<T>(weights)), extra_(data_as<T>(extra)) {}

  void operator()(const T* input, const T* old, T* state) {
    sums_.assign(input, input + op_.gates() * hidden_);
    switch (op_.cell) {
      case CellKind::plain: return plain(old, state);
      case CellKind::gru:
      case CellKind::gru_late_reset: return gru(old, state);
      case CellKind::lstm:
      case CellKind::lstm_coupled: return lstm(old, state);
    }
  }

 private:
  /// Adds `vector` times the weights of `count` gates, from `first` on, to `sums`.
  void accumulate(double* sums, const auto* vector, int first, int count) const {
    for (int64_t k = 0; k < hidden_; ++k) {
      add_scaled(sums, vector[k], weights_ + (k * op_.gates() + first) * hidden_, count * hidden_);
    }
  }

  std::span<double> sums_of(int gate) { return std::span(sums_).subspan(gate * hidden_, hidden_); }

  double gate(double sum) const { return activate(op_.gate, std::clamp(sum, -op_.clip, op_.clip)); }
  double candidate(double sum) const { return activate(op_.candidate, std::clamp(sum, -op_.clip, op_.clip)); }

  void plain(const T* old, T* state) {
    accumulate(sums_.data(), old, 0, 1);
    for (int64_t i = 0; i < hidden_; ++i) state[i] = static_cast<T>(candidate(sums_[i]));
  }

  void gru(const T* old, T* state) {
    accumulate(sums_.data(), old, 0, 2);
    const std::span update = sums_of(0);
    const std::span reset = sums_of(1);
    const std::span fresh = sums_of(2);
    if (op_.cell == CellKind::gru_late_reset) {
      std::vector<double> carried(extra_, extra_ + hidden_);
      accumulate(carried.data(), old, 2, 1);
      for (int64_t i = 0; i < hidden_; ++i) fresh[i] += gate(reset[i]) * carried[i];
    } else {
      for (int64_t i = 0; i < hidden_; ++i) reset[i] = gate(reset[i]) * old[i];
      accumulate(fresh.data(), reset.data(), 2, 1);
    }
    for (int64_t i = 0; i < hidden_; ++i) {
      state[i] = static_cast<T>(std::lerp(candidate(fresh[i]), static_cast<double>(old[i]), gate(update[i])));
    }
  }

  void lstm(const T* old, T* state) {
    accumulate(sums_.data(), old, 0, 4);
    for (int64_t i = 0; i < hidden_; ++i) {
      const auto peeping = [&](int index, double cell) {
        return gate(sums_of(index)[i] + extra_[index * hidden_ + i] * cell);
      };
      const double old_cell = old[hidden_ + i];
      const double admit = peeping(0, old_cell);
      const double keep = op_.cell == CellKind::lstm_coupled ? 1 - admit : peeping(2, old_cell);
      const double cell = keep * old_cell + admit * candidate(sums_of(3)[i]);
      state[i] = static_cast<T>(peeping(1, cell) * activate(op_.output, cell));
      state[hidden_ + i] = static_cast<T>(cell);
    }
  }

  const Recur& op_;
  int64_t hidden_;
  const T* weights_;
  const T* extra_;
  std::vector<double> sums_;
};

}  // namespace

void compute(const Recur& op, Tensors in, const Tensor& out) {
  const int64_t batch = out.shape()[1];
  const int64_t width = out.shape()[2];
  visit_float(out.dtype(), [&]<class T>(T) {
    Stepper<T> step(op, in[1], in[3]);
    T* states = data_as<T>(out);
    for (int64_t row = 0; row < out.shape()[0] * batch; ++row) {
      const T* old = row < batch ? data_as<T>(in[2]) + row * width : states + (row - batch) * width;
      step(data_as<T>(in[0]) + row * in[0].shape()[2], old, states + row * width);
    }
  });
}

}  // namespace tercel::reference
