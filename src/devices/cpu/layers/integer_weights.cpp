#include "devices/cpu/layers/integer_weights.h"

#include <cstring>

#include "devices/cpu/bounded_weights.h"
#include "devices/cpu/layers/packer.h"
#include "graph/build.h"
#include "reference/reference.h"

namespace tercel::cpu {
namespace {

/// Writes one panel.
struct WordPacker {
  void pack(const IntegerWeights::Panel& panel, std::int32_t* packed) const {
    // First each output gets a row of its own, as long as a window and with zeros to fill its words.
    const int64_t element_size = 4 / dots.depth;
    const int64_t padded_run = round_up(run, dots.depth);
    const int64_t words = taps * grouping.inputs / run * padded_run / dots.depth;
    std::vector<float> rows(panel.width * words);
    const Image windows{rows.data(), 0, words * dots.depth, grouping.inputs, 1};
    const int64_t own_outputs = grouping.outputs / grouping.merged;
    for (int64_t first = panel.outputs.begin; first < panel.outputs.end;) {
      const Range alike = panel.outputs.from(first, own_outputs - first % own_outputs);
      const int64_t member = first % grouping.outputs / own_outputs;
      reader.read(alike, dots,
                  windows.from(first - panel.outputs.begin, 0, member * grouping.inputs / grouping.merged));
      first = alike.end;
    }
    for (int64_t output = 0; output < panel.outputs.size() && padded_run != run; ++output) {
      std::byte* row = windows.from(output, 0, 0).corner(element_size);
      for (int64_t index = taps * grouping.inputs / run - 1; index >= 0; --index) {
        std::byte* place = row + index * padded_run * element_size;
        std::memmove(place, row + index * run * element_size, run * element_size);
        std::memset(place + run * element_size, 0, (padded_run - run) * element_size);
      }
    }
    std::int32_t* matrix = packed + panel.width;
    kernels.copy({rows.data(), 0, 0, 1, words}, Image::dense(reinterpret_cast<float*>(matrix), words, panel.width),
                 {1, words, panel.width});

    // Halves need no sums, since their left side is centred.
    dots.depth == 4 ? sum_columns(dots, matrix, words, panel.width, packed) : void(std::fill_n(packed, panel.width, 0));
  }

  const Kernels& kernels;
  const DotKernels& dots;
  CodeReader reader;
  Grouping grouping;
  int64_t taps;
  int64_t run;
};

bool has_bounded_weights(const Value& conv, const Kernels& kernels) {
  constexpr int64_t kOutputs = 16;
  const Value& weights = conv.operand(1);
  const CodeReader reader(weights, conv.operand(3), kernels);
  const int64_t depth = weights.elements() / weights.dim(0);
  std::vector<float> room(kOutputs * depth / sizeof(float));
  for (int64_t first = 0; first < weights.dim(0); first += kOutputs) {
    const Range outputs = Range{0, weights.dim(0)}.from(first, kOutputs);
    reader.read(outputs, kernels.integers.bounded_bytes, {room.data(), 0, depth, weights.dim(1), 1});
    const std::span codes(reinterpret_cast<const std::int8_t*>(room.data()), outputs.size() * depth);
    if (largest_partial_sum<int>(codes) > kWeightBound) return false;
  }
  return true;
}

}  // namespace

bool has_symmetric_weights(const Value& conv) {
  const float middle = conv.operand(1).dtype() == DType::i8 ? 0 : 128;
  const Tensor zeros = reference::evaluate(conv.operand(3));
  return std::ranges::all_of(zeros.values<float>(), [&](float zero) { return zero == middle; });
}

const DotKernels& dots_for(const Value& conv, const Kernels& kernels) {
  const bool takes_bytes = kernels.integers.bytes.multiply != nullptr && has_symmetric_weights(conv);
  return takes_bytes ? kernels.integers.bytes : kernels.integers.halves;
}

const DotKernels& dense_dots_for(const Value& conv, const Kernels& kernels) {
  const DotKernels& bounded = kernels.integers.bounded_bytes;
  const bool may_suit =
      bounded.multiply != nullptr && conv.operand(1).dim(1) % kBoundedRun == 0 && has_symmetric_weights(conv);
  return may_suit && has_bounded_weights(conv, kernels) ? bounded : dots_for(conv, kernels);
}

void sum_columns(const DotKernels& dots, const std::int32_t* panel, int64_t rows, int64_t width, std::int32_t* sums) {
  const std::vector<std::uint32_t> ones(rows, dots.depth == 4 ? 0x0101'0101U * (1 + dots.left_offset) : 0x0001'0001U);
  const Segment all{0, rows * dots.depth};
  dots.multiply(
      {.left = {ones.data()}, .segments = {&all, 1}, .pixels = 1, .panel = panel, .width = width, .sums = sums});
}

std::span<const PackedWeights::Panel> take_tile(std::span<const PackedWeights::Panel>& panels, int64_t width) {
  size_t count = 1;
  while (count < panels.size() && width_of(panels.first(count + 1)) <= width) ++count;
  return std::exchange(panels, panels.subspan(count)).first(count);
}

CodeReader::CodeReader(const Value& weights, const Value& zeros, const Kernels& kernels)
    : kernels_(kernels),
      zeros_(reference::evaluate(zeros)),
      taps_(weights.dim(2) * weights.dim(3)),
      inputs_(weights.dim(1)) {
  // The transpose that a matrix product leaves on its weights is done on the way.
  const Value matrix = reshape(weights, {weights.dim(0), inputs_ * taps_});
  const bool transposed = matrix.as<Transpose>() != nullptr;
  codes_ = reference::evaluate(transposed ? matrix.operand(0) : matrix);
  const int64_t step = transposed ? weights.dim(0) : 1;
  weights_ = {reinterpret_cast<float*>(codes_.data()), 0, transposed ? 1 : inputs_ * taps_, step, taps_ * step};
}

void CodeReader::read(Range outputs, const DotKernels& dots, const Image& to) const {
  const auto copy = [&](Image from, Image target) {
    if (taps_ > 1) return kernels_.copy_bytes(from, target, {outputs.size(), taps_, inputs_});
    from.pixel_stride = from.row_stride;
    target.pixel_stride = target.row_stride;
    kernels_.copy_bytes(from, target, {1, outputs.size(), inputs_});
  };
  const bool is_signed = codes_.dtype() == DType::i8;
  if (dots.depth == 4 && is_signed) return copy(weights_.from(outputs.begin, 0, 0), to);

  std::vector<float> room(outputs.size() * taps_ * inputs_ / sizeof(float) + 1);
  const Image codes = Image::dense(room.data(), taps_, inputs_);
  copy(weights_.from(outputs.begin, 0, 0), codes);
  if (dots.depth == 4) {
    for (std::byte& code : std::as_writable_bytes(std::span(room))) code ^= std::byte{128};
    return copy(codes, to);
  }
  const int flip = is_signed ? 128 : 0;
  for (int64_t row = 0; row < outputs.size(); ++row) {
    const int zero = static_cast<int>(zeros_.values<float>()[outputs.begin + row]) + flip;
    kernels_.integers.center(codes.from(row, 0, 0), to.from(row, 0, 0), {1, taps_, inputs_}, flip, zero);
  }
}

IntegerWeights::IntegerWeights(const LayerSite& site, const Grouping& grouping, const DotKernels& dots, int64_t run) {
  const Value& conv = site.value();
  const int lanes = site.kernels().lanes;
  const int64_t taps = conv.operand(1).dim(2) * conv.operand(1).dim(3);
  rows_ = 1 + taps * grouping.inputs / run * ceil_div(run, dots.depth);
  int64_t size = 0;
  for (int64_t group = 0; group < grouping.count; ++group) {
    const Range all{group * grouping.outputs, (group + 1) * grouping.outputs};
    for (const Range& outputs : panels_of(all, dots, lanes)) {
      panels_.push_back({outputs, group * grouping.inputs, round_up(outputs.size(), lanes), size});
      size += rows_ * panels_.back().width;
    }
  }

  const auto key = Fingerprint::of(std::string_view("words"), conv.operand(1).fingerprint(),
                                   conv.operand(3).fingerprint(), grouping.count, grouping.merged, run);
  const auto prepare = [=, &dots, &kernels = site.kernels(), weights = conv.operand(1), zeros = conv.operand(3)] {
    return WordPacker{kernels, dots, {weights, zeros, kernels}, grouping, taps, run};
  };
  packed_ = pack_panels<std::int32_t>(site, key, size, panels_, prepare);
  words_ = packed_.values<std::int32_t>();
}

std::span<const std::int32_t> IntegerWeights::after(const Panel& panel) const {
  if (&panel == &panels_.back()) return {};
  const Panel& next = *(&panel + 1);
  return words_.subspan(next.offset, rows_ * next.width);
}

}  // namespace tercel::cpu
