#pragma once

// OpenVINO's operators. To add one, write its function in the file of its family under operators/, and add a line to
// the table at the end of that file. An operator asks `version()` for its opset, where its forms differ.

#include <map>
#include <string>
#include <string_view>

#include "formats/ir/data.h"
#include "lowering/lowering.h"

namespace tercel::ir {

class OperatorTable {
 public:
  using Lower = Lowered (*)(NodeLowering&, Data);
  using Execute = std::vector<Datum> (*)(const HostCall&, Data);
  using Outline = std::vector<TensorType> (*)(NodeLowering&, Data);

  struct Entry {
    std::string_view name;
    SourceOperator meaning;
  };

  void add(std::string_view name, Lower lower, Execute execute = nullptr, Outline outline = nullptr);

  /// Null if there is no such operator. Files differ in how they capitalise, so `type` is in lower case.
  const SourceOperator* find(std::string_view type) const;

  const std::map<std::string, Entry, std::less<>>& entries() const { return entries_; }

 private:
  std::map<std::string, Entry, std::less<>> entries_;
};

/// Every operator that Tercel knows, besides Parameter, Const and Result.
const OperatorTable& operators();

}  // namespace tercel::ir
