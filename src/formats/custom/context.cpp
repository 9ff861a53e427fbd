#include "formats/custom/context.h"

#include <algorithm>

#include "base/failure.h"
#include "base/gpu_access.h"
#include "base/team.h"

namespace tercel {

const NodeInfo& KernelContext::node() const { return state_.node; }

bool KernelContext::has_input(size_t index) const {
  return index < state_.inputs.size() && state_.inputs[index] != nullptr;
}

const Tensor& KernelContext::input(size_t index) const {
  require_well_formed(has_input(index), "input {} is missing", index);
  return *state_.inputs[index];
}

Tensor KernelContext::output(size_t index, DType dtype, const Shape& shape) {
  require_argument(dtype <= DType::f64, "the type for output {} is not one of DType's", index);
  const TensorType wanted{dtype, shape};
  const auto allocate = [&, gpu = state_.site.gpu] {
    return gpu != nullptr ? Tensor(dtype, shape, gpu->allocate(wanted.byte_size())) : Tensor(dtype, shape);
  };
  if (index >= state_.outputs.size()) return allocate();
  auto& [tensor, asked_for] = state_.outputs[index];
  if (!tensor) tensor = allocate();
  require_argument(type_of(*tensor) == wanted, "the kernel asks for output {} as {}, but {} {}", index, wanted,
                   asked_for ? "has already made it" : "its shape rule said", type_of(*tensor));
  asked_for = true;
  return *tensor;
}

void* KernelContext::stream() const { return state_.site.gpu != nullptr ? state_.site.gpu->stream() : nullptr; }

int KernelContext::threads() const { return state_.site.team ? state_.site.team->size() : state_.site.threads; }

void KernelContext::parallel_for(int64_t count, const std::function<void(int64_t)>& body) {
  if (count <= 1 || state_.sharing.test_and_set()) {
    for (int64_t task = 0; task < count; ++task) body(task);
    return;
  }
  const std::exception_ptr failure = failure_of([&] {
    std::optional<Team> own;
    Team& team = state_.site.team ? *state_.site.team : own.emplace(state_.site.threads);
    // Tasks may be as small as one element, so they are handed out in runs.
    constexpr int64_t kRunsPerThread = 64;
    const int64_t length = (count - 1) / (team.size() * kRunsPerThread) + 1;
    team.for_each((count - 1) / length + 1, [&](int64_t run, int /*member*/) {
      const int64_t first = run * length;
      for (int64_t task = first; task - first < length && task < count; ++task) body(task);
    });
  });
  state_.sharing.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tercel
