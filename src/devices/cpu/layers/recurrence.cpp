// Recurrent cells, as a product and a few element-wise kernels for each step. Rows are steps in time, and columns are
// the batch.

#include <cmath>
#include <utility>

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
        op_(*site.value().as<Recur>()),
        hidden_(site.value().operand(1).dim(0)),
        width_(site.value().operand(1).dim(1)),
        late_(op_.cell == CellKind::gru ? 2 * hidden_ : width_),
        extra_(site.weights().get(site.value().operand(3))),
        sigmoid_(kernels_.find_map(Unary{UnaryKind::sigmoid}, DType::f32)),
        tanh_(kernels_.find_map(Unary{UnaryKind::tanh}, DType::f32)),
        softplus_(kernels_.find_map(Unary{UnaryKind::softplus}, DType::f32)),
        leaky_(kernels_.find_map(Binary{BinaryKind::prelu}, DType::f32)),
        add_(kernels_.find_map(Binary{BinaryKind::add}, DType::f32)),
        subtract_(kernels_.find_map(Binary{BinaryKind::sub}, DType::f32)),
        multiply_(kernels_.find_map(Binary{BinaryKind::mul}, DType::f32)) {
    has_peepholes_ =
        op_.states() == 2 && std::ranges::any_of(to_vector<float>(reference::evaluate(site.value().operand(3))),
                                                 [](float weight) { return weight != 0; });
    int64_t offset = 0;
    for (const Range& gates : {Range{0, late_}, Range{late_, width_}}) {
      if (gates.empty()) continue;
      for (const Range& outputs : panels_of(gates, kernels_.plain, kernels_.lanes))
        offset += hidden_ * panels_.emplace_back(Panel{outputs, 0, kernels_.padded(outputs.size()), offset}).width;
    }
    const Value& weights = site.value().operand(1);
    packed_ = site.weights().get(Fingerprint::of(std::string_view("recurrence"), weights.fingerprint(), late_),
                                 [&] { return pack(weights, offset); });
    const Extent result = extent_of(site.value().shape());
    const double products = static_cast<double>(result.pixels()) * hidden_ * width_;
    traits_ = {.kernel = with_steps(op_.gates() == 4   ? "lstm"
                                    : op_.gates() == 3 ? "gru"
                                                       : "rnn",
                                    epilogue_),
               .grain = {result.rows, 1, result.channels},
               .flops = 2 * products,
               .cost = products / kernels_.lanes,
               .block_pixels = result.pixels(),
               .scratch_floats = result.columns * width_};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const int64_t batch = box.columns.size();
    for (int64_t time = 0; time < box.rows.end; ++time) {
      const Image old = time == 0 ? operands[1] : result.from(time - 1, 0, 0);
      const Moment now{time,
                       batch,
                       operands[0].from(time, box.columns.begin, 0),
                       old.from(0, box.columns.begin, 0),
                       Image::dense(scratch, batch, width_),
                       result.from(time, box.columns.begin, 0)};
      multiply(now, now.old, {0, late_});
      op_.gates() == 4 ? step_lstm(now) : op_.gates() == 3 ? step_gru(now) : step_plain(now);
    }
    epilogue_.apply(box, operands, result);
  }

 private:
  using Panel = PackedWeights::Panel;

  /// What one step works on.
  struct Moment {
    int64_t time;
    int64_t batch;
    Image input;
    Image old;
    Image sums;
    Image state;
  };

  Tensor pack(const Value& weights, int64_t size) const {
    const Tensor plain = reference::evaluate(weights);
    Tensor packed(DType::f32, {size});
    std::ranges::fill(packed.values<float>(), 0.0F);
    for (const Panel& panel : panels_) {
      kernels_.copy(Image::dense(plain.values<float>().data(), hidden_, width_).from(0, 0, panel.outputs.begin),
                    Image::dense(&packed.values<float>()[panel.offset], hidden_, panel.width),
                    {1, hidden_, panel.outputs.size()});
    }
    return packed;
  }

  void multiply(const Moment& now, const Image& left, Range outputs) const {
    const std::span panels = starting_in(panels_, outputs);
    const Segment all{0, hidden_};
    for (size_t index = 0; index < panels.size(); ++index) {
      // To and fro, so that a step starts with the weights that are still in the cache.
      const Panel& panel = panels[now.time % 2 == 0 ? index : panels.size() - 1 - index];
      kernels_.plain.multiply({.left = {left.at(0, 0, 0), left.pixel_stride},
                               .segments = {&all, 1},
                               .pixels = now.batch,
                               .panel = reinterpret_cast<const float*>(packed_.data()) + panel.offset,
                               .width = panel.outputs.size(),
                               .result = now.sums.at(0, 0, panel.outputs.begin),
                               .result_stride = width_});
    }
  }

  static Mapping::Source source(const Image& image) { return {image.at(0, 0, 0), image.pixel_stride}; }
  static Mapping::Source source(const float& number) { return {&number, 0, true}; }

  /// `target = kernel(sources...)` on so many gates.
  void map(const Moment& now, MapKernel kernel, int64_t gates, const Image& target, const auto&... sources) const {
    kernel({{source(sources)...}, target.at(0, 0, 0), target.pixel_stride, now.batch, gates * hidden_});
  }

  void activate(const Moment& now, const Activation& activation, int64_t gates, const Image& to, Image from) const {
    const auto alpha = static_cast<float>(activation.alpha);
    const auto beta = static_cast<float>(activation.beta);
    const auto apply = [&](MapKernel kernel, const auto&... numbers) {
      map(now, kernel, gates, to, std::exchange(from, to), numbers...);
    };
    switch (activation.kind) {
      case ActivationKind::sigmoid: return apply(sigmoid_);
      case ActivationKind::softplus: return apply(softplus_);
      case ActivationKind::leaky_relu: return apply(leaky_, alpha);
      case ActivationKind::tanh:
        if (beta != 1) apply(multiply_, beta);
        apply(tanh_);
        if (alpha != 1) apply(multiply_, alpha);
        return;
      default:
        apply(kernels_.multiply_add, alpha, beta);
        if (activation.kind == ActivationKind::hard_sigmoid) apply(kernels_.clamp, 0.0F, 1.0F);
    }
  }

  void clip_and_activate(const Moment& now, const Activation& activation, int64_t gates, const Image& sums) const {
    const auto clip = static_cast<float>(op_.clip);
    if (!std::isinf(clip)) map(now, kernels_.clamp, gates, sums, sums, -clip, clip);
    activate(now, activation, gates, sums, sums);
  }

  Image gate(const Image& image, int64_t index) const { return image.from(0, 0, index * hidden_); }
  Image extra(int64_t index) const { return gate(Image::dense(reinterpret_cast<float*>(extra_.data()), 0, 0), index); }

  void step_plain(const Moment& now) const {
    map(now, add_, 1, now.state, now.sums, now.input);
    clip_and_activate(now, op_.candidate, 1, now.state);
  }

  void step_lstm(const Moment& now) const {
    const Image candidate = gate(now.sums, 3);
    const Image cell = gate(now.state, 1);
    const auto peep = [&](int64_t index, const Image& seen) {
      const Image sums = gate(now.sums, index);
      map(now, kernels_.multiply_add, 1, sums, seen, extra(index), sums);
      clip_and_activate(now, op_.gate, 1, sums);
    };
    map(now, add_, 4, now.sums, now.sums, now.input);
    if (has_peepholes_) {
      for (const int64_t index : {0, 2}) peep(index, gate(now.old, 1));
    } else {
      clip_and_activate(now, op_.gate, 3, now.sums);
    }
    if (op_.cell == CellKind::lstm_coupled) map(now, subtract_, 1, gate(now.sums, 2), 1.0F, now.sums);
    clip_and_activate(now, op_.candidate, 1, candidate);
    map(now, multiply_, 1, candidate, candidate, now.sums);
    map(now, kernels_.multiply_add, 1, cell, gate(now.sums, 2), gate(now.old, 1), candidate);
    if (has_peepholes_) peep(1, cell);
    activate(now, op_.output, 1, candidate, cell);
    map(now, multiply_, 1, now.state, candidate, gate(now.sums, 1));
  }

  void step_gru(const Moment& now) const {
    const Image reset = gate(now.sums, 1);
    const Image candidate = gate(now.sums, 2);
    map(now, add_, 2, now.sums, now.sums, now.input);
    clip_and_activate(now, op_.gate, 2, now.sums);
    if (op_.cell == CellKind::gru_late_reset) {
      map(now, add_, 1, candidate, candidate, extra(0));
      map(now, kernels_.multiply_add, 1, candidate, candidate, reset, gate(now.input, 2));
    } else {
      map(now, multiply_, 1, reset, reset, now.old);
      multiply(now, reset, {late_, width_});
      map(now, add_, 1, candidate, candidate, gate(now.input, 2));
    }
    clip_and_activate(now, op_.candidate, 1, candidate);
    map(now, subtract_, 1, now.state, now.old, candidate);
    map(now, kernels_.multiply_add, 1, now.state, now.state, now.sums, candidate);
  }

  const Kernels& kernels_;
  Epilogue epilogue_;
  Recur op_;
  int64_t hidden_;
  int64_t width_;
  int64_t late_;  ///< The sums from here on wait for the reset gate.
  bool has_peepholes_ = false;
  std::vector<Panel> panels_;
  Tensor extra_;
  Tensor packed_;
  MapKernel sigmoid_;
  MapKernel tanh_;
  MapKernel softplus_;
  MapKernel leaky_;
  MapKernel add_;
  MapKernel subtract_;
  MapKernel multiply_;
};

}  // namespace

bool suits_recurrence(const Value& value) {
  const Recur& op = *value.as<Recur>();
  const auto is_rare = [](const Activation& activation) {
    using enum ActivationKind;
    return activation.kind == thresholded_relu || activation.kind == elu || activation.kind == softsign;
  };
  return value.operand(1).is_constant() && value.operand(3).is_constant() &&
         std::ranges::none_of(std::array{op.gate, op.candidate, op.output}, is_rare);
}

std::unique_ptr<Layer> make_recurrence(LayerSite& site) {
  for (const int operand : {0, 2})
    site.read(operand, site.value().operand(operand).shape(), LayerSite::Channels::adjacent);
  return std::make_unique<Recurrence>(site);
}

}  // namespace tercel::cpu
