#pragma once

#include <string>
#include <variant>
#include <vector>

#include "devices/common/view.h"
#include "devices/cuda/kernels/launch.h"
#include "devices/cuda/layers/layer.h"

namespace tercel::cuda {

/// Threads that keep a large GPU busy. With fewer, a kernel does better to give each thread less.
inline constexpr int64_t kPlentyOfThreads = 1 << 17;

/// Where one of a layer's tensors is in a run.
struct Slot {
  enum class Kind { operand, result, scratch, fault };
  static constexpr size_t kUnread = -1;

  Kind kind{};
  DType dtype{};
  size_t place = 0;      ///< An operand's number, or the offset in the scratch memory.
  Graph::Id value = -1;  ///< For an operand that the planner has not been asked for yet.
};

/// A call of cuDNN or cuBLASLt.
struct Call {
  void addresses(const auto& visit) {
    for (Address* address : {&x, &weights, &bias, &residual, &result, &workspace}) visit(*address);
  }

  std::shared_ptr<const Routine> routine;
  Address x;
  Address weights;
  Address bias;
  Address residual;
  Address result;
  Address workspace;
};

/// The types that kernels compute on.
inline bool is_real(DType dtype) { return dtype == DType::f32 || dtype == DType::f16; }

/// Whether a value only moves its operand's elements, in a way that strides may be able to say.
bool is_viewable(const Value& value);
/// Such a value as a view of its operand's. Nothing if that takes a copy.
std::optional<View> moved(const View& source, const Value& value);

/// Gathers the launches and library calls of one layer. A view's buffer is one of its slots.
class Builder {
 public:
  explicit Builder(LayerSite& site);

  LayerSite& site() const { return site_; }
  const Abilities& gpu() const { return site_.driver().abilities(); }
  const Graph& graph() const { return site_.graph(); }
  const Fusion::Group& group() const { return site_.group(); }
  const Value& head() const { return graph()[group().head]; }
  Graph::Id operand(int index) const { return graph().operands(group().head)[index]; }

  /// A value with whatever strides spare the copies that lead to it.
  View view(Graph::Id id);
  /// Whether that can be had of a value that is no operand of the group.
  bool can_view(Graph::Id id) const;
  /// A view, unless reading it in row-major order would waste most of each access of memory.
  View coalesced(Graph::Id id);
  View dense(Graph::Id id);
  /// A dense transpose. That of a constant is made once.
  View transposed(Graph::Id id, const Dims& order);

  /// Uploaded once. It need not be in the graph.
  View constant(const Value& value);

  View result() const { return View::dense(0, graph()[group().result()].shape()); }
  View scratch(const TensorType& type);
  /// Where a head whose kernel ends in no epilogue leaves its value.
  View staging();

  DType dtype(const View& view) const { return slots_[view.buffer].dtype; }
  Address address(const View& view);
  /// The word that fails the run with this message.
  Address fault(std::string_view message);

  void add(const Launch& launch) {
    work_.emplace_back(launch);
    ++traits_.launches;
  }
  void add(Call call) {
    work_.emplace_back(std::move(call));
    traits_.calls_library = true;
  }

  /// `name` is the head's. The steps' names follow it.
  std::unique_ptr<const Layer> finish(std::string name, double flops = 0);

 private:
  View stored(Graph::Id id);
  View add_slot(const Slot& slot, const Shape& shape);

  LayerSite& site_;
  std::vector<Slot> slots_;
  std::vector<std::variant<Launch, Call>> work_;
  Layer::Traits traits_;
};

}  // namespace tercel::cuda
