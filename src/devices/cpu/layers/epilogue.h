#pragma once

#include <string>
#include <vector>

#include "devices/cpu/layers/requantizer.h"
#include "passes/fusion.h"

namespace tercel::cpu {

/// How much of a `Finish` a head's kernel does.
enum class InRegisters { nothing, clamp, sum_and_clamp };

/// A fused group's element-wise steps. A first sum and clamp may go into the head's kernel; the others run one after
/// another on blocks that stay in the first-level cache, each as a tight loop of its own.
class Epilogue {
 public:
  /// An operand that the steps read, as the layer will be given it.
  struct Operand {
    int index;
    bool has_adjacent_channels;
  };

  /// Four for the head, and four for each step: a selection's two choices, and the two sides of its comparison.
  static constexpr int kMaxOperands = 4 + 4 * Fusion::kMaxSteps;

  /// Which values can be steps.
  static std::vector<Fusion::Role> roles_in(const Graph& graph, const Kernels& kernels);

  struct Setting {
    InRegisters in_registers;
    /// Whether each sum must be made in its turn and rounded by itself.
    bool exact;
    /// How many the layer sees in its result.
    int64_t channels;
  };

  Epilogue(const Graph& graph, const Fusion::Group& group, const Kernels& kernels, const Setting& setting,
           FunctionRef<Operand(Graph::Id)> read);

  Finish finish(std::span<const Image> operands) const {
    return {addend_ < 0 ? nullptr : &operands[addend_], low_, high_};
  }

  /// Runs the steps that `finish` leaves, on a box that holds the head's result.
  void apply(const Box& box, std::span<const Image> operands, const Image& result) const {
    if (!program_.empty()) apply(box, operands, result, result);
  }

  /// The same for a head whose result lies elsewhere. Without steps, that is copied.
  void apply(const Box& box, std::span<const Image> operands, const Image& head, const Image& result) const;

  /// The addend, unless a later step reads it too.
  Range spent_operands() const;

  /// Whether the result is codes.
  bool narrows() const { return !program_.empty() && is_code(program_.back().target.dtype); }
  bool is_idle() const { return program_.empty(); }
  int64_t length() const { return std::ssize(program_); }
  /// Such as "add, relu".
  const std::string& names() const { return names_; }

 private:
  class Compiler;

  struct Slot {
    enum class Kind { result, head, temporary, operand, number, table };

    Kind kind = Kind::result;
    DType dtype = DType::f32;
    int index = 0;
    float number = 0;
  };

  struct Instruction {
    MapKernel kernel;  ///< Null for a requantizer.
    int arity;
    std::array<Slot, 3> sources;
    Slot target;
    int requantizer = 0;
  };

  /// What the slots of a run stand for.
  struct Places {
    std::span<const Image> operands;
    const Image& head;
    const Image& result;
  };

  void apply_to_block(const Box& block, const Places& places) const;
  static void run(const Instruction& instruction, Mapping job);

  const Kernels* kernels_;
  int addend_ = -1;
  float low_ = -Finish::kInfinity;
  float high_ = Finish::kInfinity;
  std::vector<Instruction> program_;
  std::vector<Requantizer> requantizers_;
  std::vector<Tensor> tables_;
  int temporary_bytes_ = 0;  ///< For each element of a block. A temporary's index counts those before it.
  std::string names_;
};

/// `box` as one long row, if all the images allow it.
Box flattened(const Box& box, std::span<const Image> operands, const Image& result);

}  // namespace tercel::cpu
