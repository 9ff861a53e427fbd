#pragma once

#include <memory>
#include <string>

#include "devices/common/weight_store.h"
#include "devices/cpu/layers/epilogue.h"
#include "devices/cpu/layers/images.h"

namespace tercel::cpu {

/// A kernel with its weights and its element-wise steps. It computes any box of its result that starts at multiples of
/// its grain, and arranges that work to suit the caches. Threads and chains of layers only choose the boxes, and the
/// numbers do not depend on their choice.
class Layer {
 public:
  struct Traits {
    std::string kernel;
    Extent grain;
    /// For one image: arithmetic as the plain algorithm counts it, and the time in vector instructions.
    double flops = 0;
    double cost = 0;
    int64_t weight_floats = 0;
    /// How many pixels share one pass over the weights.
    int64_t block_pixels = 1;
    int64_t scratch_floats = 0;
    /// Whether it reads the first operand through these windows, and the others pixel for pixel.
    bool is_local = false;
    Window rows;
    Window columns;
    /// For a resampling, what each row and each column reads instead. Neither end of the ranges decreases.
    std::vector<Range> row_sources;
    std::vector<Range> column_sources;
    /// The operands whose every element it reads before it writes the result's element in that place.
    Range spent_operands;
    /// The type of the factors in its products, unless that is f32.
    std::string_view arithmetic;
  };

  virtual ~Layer() = default;

  const Traits& traits() const { return traits_; }

  virtual void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const = 0;

  /// The same by direct sums, for an input that has outliers. See `reach_of_outliers`.
  virtual void compute_directly(const Box& box, std::span<const Image> operands, const Image& result,
                                float* scratch) const {
    compute(box, operands, result, scratch);
  }

 protected:
  Traits traits_;
};

/// What the planner offers to a layer that is being made. A layer asks for its operands, and then for its epilogue.
class LayerSite {
 public:
  enum class Channels { adjacent, anywhere };

  /// The operation to compute.
  virtual const Value& value() const = 0;
  virtual const Kernels& kernels() const = 0;
  virtual WeightStore& weights() const = 0;
  virtual int threads() const = 0;
  /// Whether no product lies between the graph's inputs and the first operand.
  virtual bool is_first_product() const = 0;

  /// Adds an operand: that of `value`, broadcast to `shape` if it is smaller and otherwise reshaped to it.
  virtual void read(int operand, const Shape& shape, Channels channels) = 0;

  /// Whether the element-wise steps could read their operands in this shape without a copy.
  virtual bool can_read_as(const Shape& shape) = 0;

  /// Settles that the layer sees its result in this shape.
  virtual Epilogue epilogue(const Shape& shape, InRegisters in_registers) = 0;
  Epilogue epilogue(const Shape& shape) { return epilogue(shape, InRegisters::nothing); }

 protected:
  ~LayerSite() = default;
};

}  // namespace tercel::cpu
