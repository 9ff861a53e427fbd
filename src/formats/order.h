#pragma once

#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace tercel {

/// The nodes 0, 1, ... with each moved after its `sources`, and otherwise in order. Throws if there is a cycle.
std::vector<int> topological_order(std::vector<std::vector<int>> sources, FunctionRef<std::string_view(int)> name_of);

}  // namespace tercel
