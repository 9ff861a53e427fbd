#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/export.h"
#include "tercel/model.h"
#include "tercel/tensor.h"

namespace tercel {

/// One step of a profiled run.
struct StepProfile {
  std::string node;    ///< The model's name for the step's main node.
  std::string kernel;  ///< The kernel, and what is fused into it.
  std::string output;  ///< The result's type, such as "f32[1,56,56,64]".
  double seconds = 0;
  double flops = 0;        ///< Arithmetic as the plain algorithm counts it; 0 for moving data.
  bool reference = false;  ///< Whether the step fell to an untuned reference kernel.
};

/// The inputs, outputs and working memory for running a model again and again. One thread uses a request at a time;
/// requests of one model run side by side. A request keeps its model alive.
class TERCEL_API Request {
 public:
  explicit Request(const Model& model);
  Request(Request&& other) noexcept;
  Request& operator=(Request&& other) noexcept;
  ~Request();

  /// Keeps `tensor`, uncopied, for every later run. Throws if its name, type or shape does not fit the model.
  void set_input(std::string_view name, Tensor tensor);

  /// Has every later run write this output into `tensor`, whose type and shape must be the result's, and which must not
  /// overlap an input or another output.
  void set_output(std::string_view name, Tensor tensor);

  /// Runs the model. Repeated with the same shapes, it allocates nothing, unless a shape or a branch depends on data
  /// or a step needs a reference kernel.
  void run();

  /// Runs the model and times each step.
  std::vector<StepProfile> profile();

  /// A result of the last run. Unless it was supplied with `set_output`, later runs leave a copy of it untouched.
  const Tensor& output(std::size_t index) const;
  const Tensor& output(std::string_view name) const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tercel
