#pragma once

// How the planner and the kernels meet: the planner owns memory and order, and the kernels say what computes a value.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "devices/cuda/driver.h"
#include "passes/fusion.h"

namespace tercel::cuda {

/// In bytes, of every tensor that a layer is given.
inline constexpr std::int64_t kAlignment = 256;

/// Where a layer's tensors are on the GPU in one run. Each is dense.
struct Addresses {
  std::span<std::byte* const> operands;  ///< As `LayerSite::read` numbered them. Null for one without elements.
  std::byte* result = nullptr;           ///< It overlaps no operand.
  std::byte* scratch = nullptr;
  std::int32_t* fault = nullptr;  ///< Zero at first. A kernel that meets bad data sets it, which fails the run.
};

/// Computes the result of one fused group, which has elements. It is immutable, and requests share it.
class Layer {
 public:
  struct Traits {
    std::string kernel;  ///< For the profile, such as "cuDNN conv 3x3 + add, max".
    double flops = 0;
    int launches = 0;
    bool calls_library = false;
    std::size_t scratch_bytes = 0;
    std::string_view fault;  ///< What a set `Addresses::fault` means. Empty if the layer never sets it, and gets none.
  };

  virtual ~Layer() = default;
  virtual Traits traits() const = 0;

  /// May be recorded, so it only queues work: it neither waits, nor allocates on the GPU, nor copies from the host.
  virtual void enqueue(Queue& queue, const Addresses& addresses) const = 0;
};

/// What a layer is made from.
class LayerSite {
 public:
  virtual const Graph& graph() const = 0;
  virtual const Fusion::Group& group() const = 0;
  virtual Driver& driver() const = 0;

  /// False for a value that only exists inside some group, which no other layer can read.
  virtual bool can_be_stored(Graph::Id id) const = 0;

  /// Whether products of f32 may round their factors to TF32.
  virtual bool allows_tf32() const = 0;

  /// Makes a value from outside the group an operand, and returns its number. Only what is read gets computed, so a
  /// layer may read the operand of a Transpose, Slice or Broadcast with strides, and spare the copy.
  virtual int read(Graph::Id id) = 0;

  /// The same for a constant that need not be in the graph, such as transposed weights. It is uploaded once.
  virtual int read(const Value& constant) = 0;

 protected:
  ~LayerSite() = default;
};

/// Says operators that have no kernel in ones that have.
Graph legalize(Graph graph);

/// The part that a computed value can play in a layer, or `none` if the CPU has to compute it. The planner itself sees
/// to Input, Reshape, Bitcast, Custom, constants and values without elements, and does not ask about them.
Fusion::Role role_of(const Value& value);

/// Serves any group that those roles allow. Null if a library turns its head down.
std::unique_ptr<const Layer> make_layer(LayerSite& site);

}  // namespace tercel::cuda
