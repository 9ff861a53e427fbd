#include "quantize/bias_correction.h"

#include <cmath>
#include <numeric>

#include "quantize/around_axis.h"
#include "quantize/segments.h"

namespace tercel::quantize {
namespace {

std::vector<float> channel_means(const Tensor& tensor, int axis) {
  const AroundAxis layout(tensor.shape(), axis);
  std::vector<double> sums(layout.channels);
  layout.for_each_run(tensor.values<float>(), [&](int64_t channel, std::span<float> run) {
    sums[channel] += std::reduce(run.begin(), run.end(), 0.0);
  });
  std::vector<float> means;
  means.reserve(sums.size());
  for (const double sum : sums)
    means.push_back(static_cast<float>(sum / static_cast<double>(layout.outer * layout.inner)));
  return means;
}

/// Without the least and the greatest few, which may come from samples whose numbers were clipped.
float trimmed_mean(std::vector<float> numbers) {
  std::erase_if(numbers, [](float number) { return !std::isfinite(number); });
  if (numbers.size() < 3) return 0;
  std::ranges::sort(numbers);
  const int64_t trimmed = 1 + std::ssize(numbers) / 16;
  return std::reduce(numbers.begin() + trimmed, numbers.end() - trimmed) /
         static_cast<float>(std::ssize(numbers) - 2 * trimmed);
}

/// Of each channel.
std::vector<float> channel_spreads(const Tensor& tensor, int axis) {
  const AroundAxis layout(tensor.shape(), axis);
  std::vector<float> squares(layout.channels);
  layout.for_each_run(tensor.values<float>(), [&](int64_t channel, std::span<float> run) {
    squares[channel] += std::transform_reduce(run.begin(), run.end(), run.begin(), 0.0F);
  });
  for (float& square : squares) square = std::sqrt(square / static_cast<float>(layout.outer * layout.inner));
  return squares;
}

void shift_channels(const Tensor& tensor, int axis, std::span<const float> shifts) {
  AroundAxis(tensor.shape(), axis).for_each_run(tensor.values<float>(), [&](int64_t channel, std::span<float> run) {
    for (float& number : run) number += shifts[channel];
  });
}

Tensors named(const std::set<std::string_view>& names, const Tensors& all) {
  Tensors some;
  for (const std::string_view name : names) some.insert(*all.find(std::string(name)));
  return some;
}

/// For each channel, a number for each sample.
class ChannelTable {
 public:
  void add(std::span<const float> of_sample) {
    columns_.resize(of_sample.size());
    for (size_t channel = 0; channel < of_sample.size(); ++channel) columns_[channel].push_back(of_sample[channel]);
  }

  std::vector<float> means() const {
    std::vector<float> means(columns_.size());
    std::ranges::transform(columns_, means.begin(), trimmed_mean);
    return means;
  }

 private:
  std::vector<std::vector<float>> columns_;
};

std::vector<float> minus(std::vector<float> a, std::span<const float> b) {
  std::ranges::transform(a, b, a.begin(), std::minus());
  return a;
}

/// One step of Newton's method, with the activation's slope taken over a small shift.
std::vector<float> shifts_for_means(const Product& product, const Part& activation, std::span<const Tensors> samples,
                                    std::span<const std::vector<float>> wanted) {
  // These are shares of the size of a channel's sums.
  constexpr float kProbe = 0.02F;
  constexpr float kLargest = 0.25F;
  const std::string output(product.output());
  ChannelTable sizes;
  for (const Tensors& sample : samples) sizes.add(channel_spreads(sample.at(output), product.axis));
  std::vector<float> probes = sizes.means();
  for (float& probe : probes) probe *= kProbe;

  ChannelTable errors;
  ChannelTable rises;
  for (size_t index = 0; index < samples.size(); ++index) {
    Tensors inputs = samples[index];
    const std::vector<float> means = channel_means(activation(inputs).begin()->second, product.axis);
    shift_channels(inputs[output] = inputs[output].clone(), product.axis, probes);
    errors.add(minus(wanted[index], means));
    rises.add(minus(channel_means(activation(inputs).begin()->second, product.axis), means));
  }

  std::vector<float> shifts = errors.means();
  const std::vector<float> rise = rises.means();
  for (size_t channel = 0; channel < shifts.size(); ++channel) {
    // Where the activation is flat, the step would be out of all proportion.
    const float steps = shifts[channel] / rise[channel];
    shifts[channel] = std::abs(steps) <= kLargest / kProbe ? steps * probes[channel] : 0;
  }
  return shifts;
}

}  // namespace

BiasCorrection::BiasCorrection(const Document& original, std::span<const Product> products,
                               std::span<const Sample> samples, const ModelOptions& options, Progress progress)
    : samples_(samples), options_(options) {
  Names outputs;
  std::ranges::transform(products, std::back_inserter(outputs), &Product::activated);
  const Part probe(original, outputs, options);
  for (size_t index = 0; index < samples.size(); ++index) {
    const Tensors results = probe(samples[index].inputs);
    for (const Product& product : products)
      means_[&product].push_back(channel_means(results.at(std::string(product.activated)), product.axis));
    progress(share_done(index + 1, samples.size()));
  }
}

Shifts BiasCorrection::shifts_for(const Document& quantized, std::span<const Product* const> products,
                                  Progress progress) const {
  std::vector<Tensors> waiting;
  for (const Sample& sample : samples_) waiting.push_back(sample.inputs);
  const std::vector<Segment> segments = segments_of(quantized, products);
  Shifts shifts;
  for (size_t place = 0; place < products.size(); ++place) {
    const Product& product = *products[place];
    const Segment& segment = segments[place];
    const Part head(quantized, segment.outputs, options_, named(segment.inputs, waiting.front()));
    for (Tensors& tensors : waiting) {
      tensors.merge(head(tensors));
      for (const std::string_view name : segment.spent) {
        if (!segment.activation_inputs.contains(name)) tensors.erase(std::string(name));
      }
    }
    const Part activation(quantized, {product.activated}, options_, named(segment.activation_inputs, waiting.front()));
    shifts[&product] = shifts_for_means(product, activation, waiting, means_.at(&product));
    for (Tensors& tensors : waiting) {
      shift_channels(tensors.at(std::string(product.output())), product.axis, shifts[&product]);
      for (const std::string_view name : segment.spent) tensors.erase(std::string(name));
    }
    progress(share_done(place + 1, products.size()));
  }
  return shifts;
}

}  // namespace tercel::quantize
