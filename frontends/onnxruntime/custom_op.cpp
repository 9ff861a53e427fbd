#include "custom_op.h"

#include <cstring>

namespace tercel::ort {
namespace {

size_t size_at(uint32_t version) {
  if (version >= 17) return sizeof(CustomOp);
  if (version >= 16) return offsetof(CustomOp, infer);
  if (version >= 14) return offsetof(CustomOp, create_v2);
  if (version >= 13) return offsetof(CustomOp, input_min_arity);
  return version >= 8 ? offsetof(CustomOp, input_memory_type) : offsetof(CustomOp, input_characteristic);
}

Parameters read_parameters(const CustomOp* op, size_t count, decltype(CustomOp::input_type) type,
                           decltype(CustomOp::input_characteristic) characteristic, int (*min_arity)(const CustomOp*),
                           int (*homogeneity)(const CustomOp*)) {
  Parameters result;
  for (size_t index = 0; index < count; ++index) {
    result.types.push_back(type(op, index));
    result.characteristics.push_back(characteristic ? characteristic(op, index) : Characteristic::required);
  }
  if (count == 0 || result.characteristics.back() != Characteristic::variadic) return result;
  if (min_arity) result.min_arity = std::max(min_arity(op), 0);
  if (homogeneity) result.is_homogeneous = homogeneity(op) != 0;
  return result;
}

}  // namespace

std::string Parameters::misfit(const std::vector<std::string>& names, std::span<const TensorInfo> known,
                               const char* role) const {
  const bool is_variadic = !types.empty() && characteristics.back() == Characteristic::variadic;
  const size_t single = types.size() - (is_variadic ? 1 : 0);
  if (!is_variadic && names.size() > single)
    return fmt::format("it has {} {}s, and the operator at most {}", names.size(), role, single);
  if (is_variadic && min_arity > 0 && names.size() < single + min_arity) {
    return fmt::format("it has {} {}s, and the operator at least {}", names.size(), role, single + min_arity);
  }
  for (size_t index = 0; index < single; ++index) {
    const bool is_absent = index >= names.size() || names[index].empty();
    if (is_absent && characteristics[index] == Characteristic::required)
      return fmt::format("{} {} is missing", role, index);
  }
  for (size_t index = 0; index < known.size(); ++index) {
    ElementType wanted = type_at(index);
    if (wanted == ElementType::undefined && index > single && is_homogeneous) wanted = known[single].type;
    if (wanted != ElementType::undefined && known[index].type != ElementType::undefined &&
        known[index].type != wanted) {
      return fmt::format("{} {} has element type {}, and the operator takes {}", role, index,
                         static_cast<int>(known[index].type), static_cast<int>(wanted));
    }
  }
  return {};
}

Definition::Definition(const CustomOp& given) : self(&given) {
  require(given.version <= TERCEL_ORT_API, Code::fail, "a custom operator is of version {}, and the newest is {}",
          given.version, TERCEL_ORT_API);
  std::memcpy(&functions, &given, size_at(given.version));
  const CustomOp& op = functions;
  inputs = read_parameters(self, op.input_count(self), op.input_type, op.input_characteristic, op.input_min_arity,
                           op.input_homogeneity);
  outputs = read_parameters(self, op.output_count(self), op.output_type, op.output_characteristic, op.output_min_arity,
                            op.output_homogeneity);
  if (const char* named = op.provider ? op.provider(self) : nullptr) {
    const std::string_view name = named;
    provider = name == "CPUExecutionProvider"    ? Provider::cpu
               : name == "CUDAExecutionProvider" ? Provider::cuda
                                                 : Provider::other;
  }
  if (op.start_version) start_version = op.start_version(self);
  if (op.end_version) end_version = op.end_version(self);
}

}  // namespace tercel::ort
