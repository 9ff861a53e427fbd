#pragma once

// What a custom operator's functions are given.

#include <list>

#include "options.h"
#include "tercel/operators.h"
#include "values.h"

namespace tercel::ort {

/// `OrtKernelInfo`.
struct KernelInfo {
  NodeInfo node;
  Logger logger;
  std::vector<TensorInfo> inputs;  ///< As far as they are known at load, like the next.
  std::vector<TensorInfo> outputs;
  bool runs_on_gpu = false;
};

/// `OrtKernelContext`.
struct KernelCall {
  KernelContext& context;
  const Logger& logger;
  std::vector<ElementType> output_types;
  std::vector<std::optional<Value>> inputs;
  std::vector<std::optional<Value>> outputs;
};

/// `OrtOpAttr`.
struct OpAttribute {
  std::string name;
  NodeInfo::Attribute value;
};

/// `OrtOpAttrType`.
enum class AttributeType : int { integer = 1, integers, number, numbers, text, texts };

/// `OrtShapeInferContext`.
struct ShapeCall {
  const NodeInfo& node;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::list<OpAttribute> lent;
};

}  // namespace tercel::ort
