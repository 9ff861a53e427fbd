// The two recurrences that frameworks export: an LSTM without peepholes and a GRU that resets late, both with the usual
// activations. Rows are steps in time, and columns are the batch.

#include <cmath>

#include "base/elements.h"
#include "devices/cpu/layers/layers.h"
#include "devices/cpu/layers/packed_weights.h"
#include "reference/reference.h"

namespace tercel::cpu {
namespace {

class Recurrence final : public Layer {
 public:
  explicit Recurrence(LayerSite& site)
      : kernels_(site.kernels()),
        epilogue_(site.epilogue(site.value().shape())),
        is_lstm_(site.value().as<Recur>()->cell == CellKind::lstm),
        hidden_(site.value().operand(1).dim(0)),
        width_(site.value().operand(1).dim(1)),
        panels_(panels_of({0, width_}, kernels_.plain, kernels_.lanes)),
        extra_(site.weights().get(site.value().operand(3))),
        sigmoid_(kernels_.find_map(Unary{UnaryKind::sigmoid}, DType::f32)),
        tanh_(kernels_.find_map(Unary{UnaryKind::tanh}, DType::f32)),
        add_(kernels_.find_map(Binary{BinaryKind::add}, DType::f32)),
        subtract_(kernels_.find_map(Binary{BinaryKind::sub}, DType::f32)),
        multiply_(kernels_.find_map(Binary{BinaryKind::mul}, DType::f32)) {
    const Value& weights = site.value().operand(1);
    packed_ = site.weights().get(Fingerprint::of(std::string_view("recurrence"), weights.fingerprint()),
                                 [&] { return pack(weights); });
    const Extent result = extent_of(site.value().shape());
    const double products = static_cast<double>(result.pixels()) * hidden_ * width_;
    traits_ = {.kernel = with_steps(is_lstm_ ? "lstm" : "gru", epilogue_),
               .grain = {result.rows, 1, result.channels},
               .flops = 2 * products,
               .cost = products / kernels_.lanes,
               .block_pixels = result.pixels(),
               .scratch_floats = result.columns * width_};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const int64_t batch = box.columns.size();
    const Image sums = Image::dense(scratch, batch, width_);
    for (int64_t step = 0; step < box.rows.end; ++step) {
      const Image input = operands[0].from(step, box.columns.begin, 0);
      const Image old =
          step == 0 ? operands[1].from(0, box.columns.begin, 0) : result.from(step - 1, box.columns.begin, 0);
      for (const Range& panel : panels_) {
        const Segment all{0, hidden_};
        kernels_.plain.multiply({.left = {old.at(0, 0, 0), old.pixel_stride},
                                 .segments = {&all, 1},
                                 .pixels = batch,
                                 .panel = reinterpret_cast<const float*>(packed_.data()) + panel.begin * hidden_,
                                 .width = panel.size(),
                                 .result = sums.at(0, 0, panel.begin),
                                 .result_stride = width_});
      }
      const Image state = result.from(step, box.columns.begin, 0);
      is_lstm_ ? step_lstm(input, old, sums, state, batch) : step_gru(input, old, sums, state, batch);
    }
    epilogue_.apply(box, operands, result);
  }

 private:
  Tensor pack(const Value& weights) const {
    const Tensor plain = reference::evaluate(weights);
    Tensor packed(DType::f32, {kernels_.padded(width_), hidden_});
    std::ranges::fill(packed.values<float>(), 0.0F);
    for (const Range& panel : panels_) {
      kernels_.copy(
          Image::dense(plain.values<float>().data(), hidden_, width_).from(0, 0, panel.begin),
          Image::dense(&packed.values<float>()[panel.begin * hidden_], hidden_, kernels_.padded(panel.size())),
          {1, hidden_, panel.size()});
    }
    return packed;
  }

  /// `target = kernel(sources...)` on so many gates of each of `batch` pixels.
  void map(MapKernel kernel, int64_t batch, int64_t gates, const Image& target, const auto&... sources) const {
    kernel({{Mapping::Source{sources.at(0, 0, 0), sources.pixel_stride}...},
            target.at(0, 0, 0),
            target.pixel_stride,
            batch,
            gates * hidden_});
  }

  Image gate(const Image& image, int64_t index) const { return image.from(0, 0, index * hidden_); }

  void step_lstm(const Image& input, const Image& old, const Image& sums, const Image& state, int64_t batch) const {
    const Image candidate = gate(sums, 3);
    const Image cell = gate(state, 1);
    map(add_, batch, 4, sums, sums, input);
    map(sigmoid_, batch, 3, sums, sums);
    map(tanh_, batch, 1, candidate, candidate);
    map(multiply_, batch, 1, candidate, candidate, gate(sums, 0));
    map(kernels_.multiply_add, batch, 1, cell, gate(sums, 2), gate(old, 1), candidate);
    map(tanh_, batch, 1, candidate, cell);
    map(multiply_, batch, 1, state, candidate, gate(sums, 1));
  }

  void step_gru(const Image& input, const Image& old, const Image& sums, const Image& state, int64_t batch) const {
    const Image candidate = gate(sums, 2);
    const Image bias = Image::dense(reinterpret_cast<float*>(extra_.data()), 0, 0);
    map(add_, batch, 2, sums, sums, input);
    map(sigmoid_, batch, 2, sums, sums);
    map(add_, batch, 1, candidate, candidate, bias);
    map(kernels_.multiply_add, batch, 1, candidate, candidate, gate(sums, 1), gate(input, 2));
    map(tanh_, batch, 1, candidate, candidate);
    map(subtract_, batch, 1, state, old, candidate);
    map(kernels_.multiply_add, batch, 1, state, state, gate(sums, 0), candidate);
  }

  const Kernels& kernels_;
  Epilogue epilogue_;
  bool is_lstm_;
  int64_t hidden_;
  int64_t width_;
  std::vector<Range> panels_;
  Tensor extra_;
  Tensor packed_;
  MapKernel sigmoid_;
  MapKernel tanh_;
  MapKernel add_;
  MapKernel subtract_;
  MapKernel multiply_;
};

}  // namespace

bool is_usual_recurrence(const Value& value) {
  const Recur& op = *value.as<Recur>();
  const auto is_tanh = [](const Activation& f) {
    return f.kind == ActivationKind::tanh && f.alpha == 1 && f.beta == 1;
  };
  if (op.gate.kind != ActivationKind::sigmoid || !is_tanh(op.candidate) || !is_tanh(op.output) || !std::isinf(op.clip))
    return false;
  if (!value.operand(1).is_constant() || !value.operand(3).is_constant()) return false;
  if (op.cell != CellKind::lstm) return op.cell == CellKind::gru_late_reset;
  return std::ranges::all_of(to_vector<float>(reference::evaluate(value.operand(3))),
                             [](float peephole) { return peephole == 0; });
}

std::unique_ptr<Layer> make_recurrence(LayerSite& site) {
  for (const int operand : {0, 2})
    site.read(operand, site.value().operand(operand).shape(), LayerSite::Channels::adjacent);
  return std::make_unique<Recurrence>(site);
}

}  // namespace tercel::cpu
