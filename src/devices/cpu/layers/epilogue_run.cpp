// Running an epilogue's instructions, block by block.

#include <bit>

#include "devices/cpu/layers/epilogue.h"

namespace tercel::cpu {
namespace {

// Room for all of a block's temporaries: a half of the smallest first-level cache.
constexpr int64_t kScratchBytes = 16384;
constexpr int64_t kCacheLine = 64;

/// Whether a source is first copied, so that its elements are adjacent. A few channels of many would fill no vector.
bool needs_gathering(const Image& source, int64_t channels) {
  return source.channel_stride != 1 || (channels < 4 && source.pixel_stride != channels && source.pixel_stride != 0);
}

}  // namespace

Box flattened(const Box& box, std::span<const Image> operands, const Image& result) {
  const auto is_seamless = [&](const Image& image) { return image.is_seamless(box.columns.size()); };
  if (box.rows.size() == 1 || !is_seamless(result) || !std::ranges::all_of(operands, is_seamless)) return box;
  return {
      box.rows.from(box.rows.begin, 1), {box.columns.begin, box.columns.begin + box.extent().pixels()}, box.channels};
}

void Epilogue::apply(const Box& box, std::span<const Image> operands, const Image& head, const Image& result) const {
  if (program_.empty()) return kernels_->copy(head.from(box), result.from(box), box.extent());
  const Places places{operands, head, result};
  bool gathers = false;
  bool seamless = result.is_seamless(box.columns.size()) && head.is_seamless(box.columns.size());
  for (const Instruction& instruction : program_) {
    for (const Slot& slot : instruction.sources) {
      if (slot.kind != Slot::Kind::operand) continue;
      gathers |= needs_gathering(operands[slot.index], box.channels.size());
      seamless &= operands[slot.index].is_seamless(box.columns.size());
    }
  }
  const Box all = seamless ? flattened(box, {}, result) : box;
  if (program_.size() == 1 && !gathers) {
    for (int64_t y = all.rows.begin; y < all.rows.end; ++y)
      apply_to_block({{y, y + 1}, all.columns, all.channels}, places);
    return;
  }
  const int64_t room = kScratchBytes / (std::max(temporary_bytes_, 4) + (gathers ? 12 : 4));
  const int64_t channels = all.channels.size() <= room ? all.channels.size() : room / 16 * 16;
  const int64_t pixels = room / channels;
  for (int64_t y = all.rows.begin; y < all.rows.end; ++y) {
    for (int64_t x = all.columns.begin; x < all.columns.end; x += pixels) {
      for (int64_t c = all.channels.begin; c < all.channels.end; c += channels) {
        apply_to_block({{y, y + 1}, all.columns.from(x, pixels), all.channels.from(c, channels)}, places);
      }
    }
  }
}

void Epilogue::apply_to_block(const Box& block, const Places& places) const {
  alignas(kCacheLine) float scratch[(kScratchBytes + 4 * (Fusion::kMaxSteps + 8) * kCacheLine) / sizeof(float)];
  const Extent extent = block.extent();
  const auto temporary = [&](int64_t index) {
    return Image::dense(scratch + index * round_up(extent.elements(), kCacheLine) / sizeof(float), extent.columns,
                        extent.channels);
  };
  const auto place = [&](const Slot& slot) {
    if (slot.kind == Slot::Kind::temporary) return temporary(slot.index);
    if (slot.kind == Slot::Kind::operand) return places.operands[slot.index].from(block);
    return (slot.kind == Slot::Kind::head ? places.head : places.result).from(block);
  };
  const auto adjacent = [&](const Image& source, const Slot& slot, int index) {
    if (slot.kind != Slot::Kind::operand || !needs_gathering(source, extent.channels)) return source;
    const Image gathered = temporary(temporary_bytes_ + 4 * index);
    kernels_->copy_of(slot.dtype)(source, gathered, extent);
    return gathered;
  };

  for (const Instruction& instruction : program_) {
    const Image target = place(instruction.target);
    const std::array<Slot, 3>& slots = instruction.sources;
    if (instruction.kernel == nullptr) {
      const Image a = adjacent(place(slots[0]), slots[0], 0);
      const Image b = instruction.arity > 1 ? adjacent(place(slots[1]), slots[1], 1) : a;
      requantizers_[instruction.requantizer].apply(*kernels_, block, a, b, target);
      continue;
    }
    Mapping job{
        {}, target.corner(size_of(instruction.target.dtype)), target.pixel_stride, extent.columns, extent.channels};
    for (int i = 0; i < instruction.arity; ++i) {
      const Slot& slot = slots[i];
      if (slot.kind == Slot::Kind::number || slot.kind == Slot::Kind::table) {
        job.sources[i] = {&slot.number, 0, true};
        if (slot.kind == Slot::Kind::table) job.sources[i].data = tables_[slot.index].data();
        continue;
      }
      Image source = place(slot);
      const bool is_uniform = source.pixel_stride == 0 && (source.channel_stride == 0 || extent.channels == 1);
      const bool is_number = is_uniform && i > 0 && !job.sources[0].is_number;
      if (!is_number) source = adjacent(source, slot, i);
      job.sources[i] = {source.corner(size_of(slot.dtype)), source.pixel_stride, is_number};
    }
    run(instruction, job);
  }
}

void Epilogue::run(const Instruction& instruction, Mapping job) {
  // Pixels that do not fill their vectors are taken several at a time, and what is the same for all is repeated.
  constexpr int64_t kMostChannels = 96;
  const int64_t channels = job.channels;
  const int64_t joined = kWidestVector >> std::min(std::countr_zero(static_cast<std::uint64_t>(channels)), 4);
  const std::span sources = std::span(job.sources).first(instruction.arity);
  const auto repeats = [](const Mapping::Source& source) { return !source.is_number && source.pixel_stride == 0; };
  const auto suits = [&](const Mapping::Source& source) {
    return source.is_number || source.pixel_stride == channels || repeats(source);
  };
  if (joined == 1 || joined * channels > kMostChannels || job.pixels < 4 * joined || job.result_stride != channels ||
      repeats(sources[0]) || !std::ranges::any_of(sources, repeats) || !std::ranges::all_of(sources, suits)) {
    return instruction.kernel(job);
  }
  Mapping wide = job;
  wide.pixels /= joined;
  wide.channels = wide.result_stride = joined * channels;
  const int64_t done = wide.pixels * wide.channels;
  float repeated[3][kMostChannels];
  for (int i = 0; i < instruction.arity; ++i) {
    if (repeats(sources[i])) {
      for (int64_t pixel = 0; pixel < joined; ++pixel)
        std::copy_n(static_cast<const float*>(sources[i].data), channels, &repeated[i][pixel * channels]);
      wide.sources[i].data = repeated[i];
    } else if (!sources[i].is_number) {
      wide.sources[i].pixel_stride = wide.channels;
      sources[i].data = static_cast<const std::byte*>(sources[i].data) + done * size_of(instruction.sources[i].dtype);
    }
  }
  instruction.kernel(wide);
  job.result = static_cast<std::byte*>(job.result) + done * size_of(instruction.target.dtype);
  job.pixels %= joined;
  if (job.pixels > 0) instruction.kernel(job);
}

}  // namespace tercel::cpu
