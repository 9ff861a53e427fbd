// Reduce, Softmax and Normalize. Their lines lie either along the channels or along the columns of an image.

#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

class LineLayer final : public Layer {
 public:
  LineLayer(LayerSite& site, const Shape& input, const Shape& result, bool along)
      : kernels_(site.kernels()),
        op_(site.value().op()),
        epilogue_(site.epilogue(result)),
        length_(input[along ? -1 : -2]),
        along_(along),
        reads_codes_(site.value().operand(0).dtype() == DType::u8) {
    const Extent extent = extent_of(result);
    const auto* reduction = site.value().as<Reduce>();
    const std::string_view name = reduction                    ? to_string(reduction->kind)
                                  : site.value().as<Softmax>() ? "softmax"
                                                               : "normalize";
    const Extent read = extent_of(input);
    traits_ = {.kernel = with_steps(std::string(name), epilogue_),
               .grain = along ? Extent{1, 1, extent.channels}
                              : Extent{1, extent.columns, (reads_codes_ ? 4 : 1) * int64_t{kernels_.lanes}},
               .flops = static_cast<double>(read.elements()),
               .cost = (reads_codes_ ? 1.0
                        : reduction  ? 2.0
                                     : 12.0) *
                       read.pixels() * ceil_div(read.channels, kernels_.lanes),
               .scratch_floats = 2 * kBlockFloats + (epilogue_.narrows() ? std::max(length_, kBlockFloats) : 0),
               .is_local = (along || reduction != nullptr) && input == site.value().operand(0).shape()};
    if (!along) traits_.columns = {length_, length_};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const Image& input = operands[0];
    const Box all = along_ ? flattened(box, operands, result) : box;
    const int64_t step = along_ ? std::max<int64_t>(kBlockFloats / length_, 1) : all.columns.size();
    for (int64_t y = all.rows.begin; y < all.rows.end; ++y) {
      for (int64_t x = all.columns.begin; x < all.columns.end; x += step) {
        const Box part{{y, y + 1}, all.columns.from(x, step), all.channels};
        const Image head =
            epilogue_.narrows() ? Image::dense(scratch + 2 * kBlockFloats, 0, length_).moved_to(part) : result;
        if (reads_codes_) {
          kernels_.integers.sum_pixels(input.from(part), {1, length_, part.channels.size()}, head.at(part));
        } else if (turns()) {
          run_turned(input.from(part), head.from(part), part.extent(), scratch);
        } else {
          run({input.at(part), input.pixel_stride, head.at(part), head.pixel_stride,
               along_ ? part.columns.size() : part.channels.size(), length_, along_});
        }
        if (!epilogue_.is_idle()) epilogue_.apply(part, operands, head, result);
      }
    }
  }

 private:
  /// As many lines at a time as stay in the first-level cache for the element-wise steps.
  static constexpr int64_t kBlockFloats = 2048;

  /// A short line spends its time on combining lanes, so it is quicker to give each line a lane.
  bool turns() const { return along_ && length_ <= kernels_.lanes; }

  void run_turned(const Image& input, const Image& result, const Extent& extent, float* scratch) const {
    const int64_t count = extent.columns;
    const Image before{scratch, 0, 0, 1, count};
    const Image after{scratch + kBlockFloats, 0, 0, 1, count};
    kernels_.copy(input, before, {1, count, length_});
    run({before.data, count, after.data, count, count, length_, false});
    kernels_.copy(after, result, extent);
  }

  void run(const Lines& job) const {
    if (const auto* op = std::get_if<Reduce>(&op_)) return kernels_.reduce(job, op->kind);
    if (const auto* op = std::get_if<Normalize>(&op_)) return kernels_.normalize(job, static_cast<float>(op->epsilon));
    kernels_.softmax(job);
  }

  const Kernels& kernels_;
  Op op_;
  Epilogue epilogue_;
  int64_t length_;
  bool along_;
  bool reads_codes_;
};

Dims axes_of(const Value& value) {
  if (const auto* op = value.as<Softmax>()) return {op->axis};
  return value.as<Reduce>() ? value.as<Reduce>()->axes : value.as<Normalize>()->axes;
}

}  // namespace

bool leaves_result_apart(const Value& head) {
  if (head.dtype() == DType::i32) return true;
  return (head.as<Softmax>() || head.as<Normalize>()) && axes_of(head)[-1] == head.rank() - 1;
}

LineShapes read_lines(LayerSite& site, const Dims& axes) {
  const Value& value = site.value();
  const int first = static_cast<int>(axes[0]);
  const int last = static_cast<int>(axes[-1]) + 1;
  const int64_t inner = subrange(value.shape(), last, value.rank()).elements();
  const auto framed = [&](const Shape& shape) {
    const Shape lines = joined(subrange(shape, 0, first), {subrange(shape, first, last).elements()});
    return inner == 1 ? lines : joined(lines, {inner});
  };
  const Shape input = framed(value.operand(0).shape());
  site.read(0, input, LayerSite::Channels::adjacent);
  return {input, framed(value.shape()), inner == 1};
}

std::unique_ptr<Layer> make_lines(LayerSite& site) {
  const auto [input, result, along] = read_lines(site, axes_of(site.value()));
  return std::make_unique<LineLayer>(site, input, result, along);
}

}  // namespace tercel::cpu
