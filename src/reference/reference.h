#pragma once

// One plain kernel for each core operator, on any element type: the oracle that tuned kernels are tested against, the
// constant folder, and what a device falls back on.

#include <optional>
#include <span>
#include <vector>

#include "graph/value.h"

namespace tercel::reference {

/// Computes `op` into `result`. All are dense host tensors, of types that the operator's shape rule has passed.
void run(const Op& op, std::span<const Tensor> operands, const Tensor& result);

/// Computes `outputs`, lazy constants included, from the tensors that the `Input`s stand for.
/// A result may share memory with an input or a literal.
std::vector<Tensor> evaluate(std::span<const Value> outputs, std::span<const Tensor> inputs);

/// A constant's elements, which must not be written to.
Tensor evaluate(const Value& constant);

/// A constant as a literal with the same fingerprint, so that nothing computes it again.
Value fold(const Value& constant);

/// The number that `value` is, if it is a constant with one element.
std::optional<double> scalar_value(const Value& value);

}  // namespace tercel::reference
