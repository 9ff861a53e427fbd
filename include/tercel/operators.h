#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "tercel/export.h"
#include "tercel/tensor.h"

namespace tercel {

/// What an ONNX file declares of a tensor, which need not be true.
struct DeclaredTensor {
  std::optional<DType> dtype;        ///< Absent if it is not declared, or Tercel lacks it.
  std::optional<Shape> shape;        ///< Likewise. An open size is `kDynamic`.
  std::vector<std::string> symbols;  ///< As a `Port` has them.
};

/// A node of a custom operator, as its file describes it.
struct TERCEL_API NodeInfo {
  /// An attribute in IR, which does not say what type it has.
  struct Untyped {
    std::string text;
  };
  using Attribute = std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>, std::vector<double>,
                                 std::vector<std::string>, Tensor, Untyped>;

  std::string name;
  int version = 1;                   ///< Of the node's domain in an ONNX model. In IR, that of the operator.
  std::vector<std::string> inputs;   ///< The tensors' names, empty for one that the node leaves out.
  std::vector<std::string> outputs;  ///< Likewise.
  std::map<std::string, Attribute, std::less<>> attributes;

  /// By name, those of the inputs and outputs that an ONNX model's main graph declares.
  std::map<std::string, DeclaredTensor, std::less<>> declared = {};

  /// An attribute as one of `Attribute`'s types. An integer serves as a double, a single value as a list, and IR's text
  /// as whatever it spells. Throws if the attribute is missing or is something else.
  template <class T>
  T get(std::string_view attribute) const {
    return std::get<T>(convert(attribute, Attribute(std::in_place_type<T>)));
  }

  template <class T>
  T get(std::string_view attribute, std::type_identity_t<T> otherwise) const {
    return attributes.contains(attribute) ? get<T>(attribute) : otherwise;
  }

 private:
  Attribute convert(std::string_view attribute, const Attribute& like) const;
};

/// One call of a kernel. Its tensors are dense, in the model's own layout and types, and last until the call returns.
class TERCEL_API KernelContext {
 public:
  struct State;

  explicit KernelContext(State& state) : state_(state) {}

  /// Also has the number of inputs and outputs.
  const NodeInfo& node() const;

  bool has_input(std::size_t index) const;

  /// Not to be written to; its buffer says where it lies. Throws if the node leaves it out.
  const Tensor& input(std::size_t index) const;

  /// Uninitialised memory for an output; the same if it is asked for again. One that the node leaves out need not be
  /// asked for, and is discarded.
  Tensor output(std::size_t index, DType dtype, const Shape& shape);

  /// The device's stream, which work on the tensors has to be queued on. Null on the host.
  void* stream() const;

  /// The most threads that `parallel_for` uses.
  int threads() const;

  /// Runs tasks 0 to `count` - 1 on the run's threads, and rethrows the first exception. Tasks do not call `output`.
  void parallel_for(std::int64_t count, const std::function<void(std::int64_t task)>& body);

 private:
  State& state_;
};

/// What is known of a tensor before it is computed.
struct TensorSpec {
  DType dtype = DType::f32;
  Shape shape;

  friend bool operator==(const TensorSpec&, const TensorSpec&) = default;
};

/// One for each of a node's inputs; absent where the node leaves one out.
using InputSpecs = std::span<const std::optional<TensorSpec>>;

/// One for each of a node's outputs, or none at all if only a run can tell.
using OutputSpecs = std::vector<TensorSpec>;

/// Computes one node. It is made when the model is read, and serves all runs, which may be simultaneous.
class TERCEL_API Kernel {
 public:
  virtual ~Kernel() = default;

  /// An exception fails that run alone, with an `Error` that names the node and has it as its `cause`.
  virtual void run(KernelContext& context) const = 0;

  /// The shape rule, with which the node is planned together with its neighbours. It may be tried on made-up sizes.
  virtual OutputSpecs infer(InputSpecs /*inputs*/) const { return {}; }

  /// Whether `run` can take tensors that lie on a GPU, as it then does in a model on one. Otherwise it gets host
  /// copies.
  virtual bool runs_on_gpu() const { return false; }
};

/// Serves an ONNX node of this domain and name, from this version of the domain until a later one that is registered.
/// IR has no domains, so there the name is enough.
struct OperatorId {
  std::string domain;
  std::string name;
  int version = 1;
};

/// Custom operators to read models with. Copies are independent, and a network keeps the kernels that it has made.
class TERCEL_API Operators {
 public:
  using Factory = std::function<std::unique_ptr<Kernel>(const NodeInfo& node)>;

  /// Each `add` replaces an operator with the same id.
  void add(OperatorId id, Factory factory);

  /// Adds a `Kernel` that is constructed from a `NodeInfo`.
  template <class Class>
  void add(OperatorId id) {
    add(std::move(id), Factory([](const NodeInfo& node) { return std::make_unique<Class>(node); }));
  }

  /// Adds an operator that keeps nothing for its node.
  void add(OperatorId id, std::function<void(KernelContext&)> run,
           std::function<OutputSpecs(const NodeInfo&, InputSpecs)> infer = {});

  /// Adds those of a shared library, written against tercel/ops_library.h or for ONNX Runtime. It stays loaded.
  void load(const std::filesystem::path& library);

  struct Entry {
    OperatorId id;
    Factory factory;
  };
  /// All that have been added, in that order.
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace tercel
