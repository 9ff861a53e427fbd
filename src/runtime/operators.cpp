#include "tercel/operators.h"

#include "base/error.h"

namespace tercel {
namespace {

using Run = std::function<void(KernelContext&)>;
using Infer = std::function<OutputSpecs(const NodeInfo&, InputSpecs)>;

class FunctionKernel final : public Kernel {
 public:
  FunctionKernel(NodeInfo node, Run run, Infer infer)
      : node_(std::move(node)), run_(std::move(run)), infer_(std::move(infer)) {}

  void run(KernelContext& context) const override { run_(context); }
  OutputSpecs infer(InputSpecs inputs) const override { return infer_ ? infer_(node_, inputs) : OutputSpecs(); }

 private:
  NodeInfo node_;
  Run run_;
  Infer infer_;
};

}  // namespace

void Operators::add(OperatorId id, Factory factory) {
  require_argument(!id.name.empty(), "an operator needs a name");
  require_argument(id.version >= 1, "operator {} has version {}, and versions start at 1", id.name, id.version);
  require_argument(static_cast<bool>(factory), "operator {} has no kernel", id.name);
  if (id.domain == "ai.onnx") id.domain.clear();
  std::erase_if(entries_, [&](const Entry& entry) {
    return entry.id.name == id.name && entry.id.domain == id.domain && entry.id.version == id.version;
  });
  entries_.push_back({std::move(id), std::move(factory)});
}

void Operators::add(OperatorId id, Run run, Infer infer) {
  require_argument(static_cast<bool>(run), "operator {} has no kernel", id.name);
  add(std::move(id), Factory([run = std::move(run), infer = std::move(infer)](const NodeInfo& node) {
        return std::make_unique<FunctionKernel>(node, run, infer);
      }));
}

}  // namespace tercel
