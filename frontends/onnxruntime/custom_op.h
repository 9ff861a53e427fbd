#pragma once

#include <cstddef>

#include "api.h"
#include "kernel_calls.h"

namespace tercel::ort {

enum class Characteristic : int { required, optional, variadic };

/// `OrtCustomOp`, as far as it is used. A client's ends where its version did.
struct CustomOp {
  std::uint32_t version;
  void* (*create)(const CustomOp*, const Api*, const KernelInfo*);
  const char* (*name)(const CustomOp*);
  const char* (*provider)(const CustomOp*);
  ElementType (*input_type)(const CustomOp*, size_t);
  size_t (*input_count)(const CustomOp*);
  ElementType (*output_type)(const CustomOp*, size_t);
  size_t (*output_count)(const CustomOp*);
  void (*compute)(void*, KernelCall*);
  void (*destroy)(void*);
  // From version 8:
  Characteristic (*input_characteristic)(const CustomOp*, size_t);
  Characteristic (*output_characteristic)(const CustomOp*, size_t);
  // From version 13:
  int (*input_memory_type)(const CustomOp*, size_t);
  // From version 14:
  int (*input_min_arity)(const CustomOp*);
  int (*input_homogeneity)(const CustomOp*);
  int (*output_min_arity)(const CustomOp*);
  int (*output_homogeneity)(const CustomOp*);
  // From version 16:
  Status* (*create_v2)(const CustomOp*, const Api*, const KernelInfo*, void**);
  Status* (*compute_v2)(void*, KernelCall*);
  // From version 17:
  Status* (*infer)(const CustomOp*, ShapeCall*);
  int (*start_version)(const CustomOp*);
  int (*end_version)(const CustomOp*);
};

/// What an operator takes or gives.
struct Parameters {
  std::vector<ElementType> types;  ///< `undefined` stands for any.
  std::vector<Characteristic> characteristics;
  size_t min_arity = 1;  ///< Of a variadic last one, like the next.
  bool is_homogeneous = true;

  /// The type for a node's port.
  ElementType type_at(size_t index) const { return types[std::min(index, types.size() - 1)]; }

  /// Why a node's ports, by their names and what is known of their types, do not fit; empty if they do.
  std::string misfit(const std::vector<std::string>& names, std::span<const TensorInfo> known, const char* role) const;
};

enum class Provider { cpu, cuda, other };

/// A client's operator, read with regard to its version.
struct Definition {
  explicit Definition(const CustomOp& given);

  /// A CUDA kernel may ask for an input there, such as a shape.
  bool wants_on_host(size_t input) const {
    return functions.input_memory_type && functions.input_memory_type(self, input) != 0;
  }

  const CustomOp* self;  ///< To pass to its functions.
  CustomOp functions{};  ///< Null where its version has none.
  Parameters inputs;
  Parameters outputs;
  Provider provider = Provider::cpu;
  int start_version = 1;
  int end_version = INT32_MAX;
};

}  // namespace tercel::ort
