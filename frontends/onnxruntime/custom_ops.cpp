#include "custom_ops.h"

#include <dlfcn.h>

namespace tercel::ort {
namespace {

/// Only a session's kernels are told what the file declares.
std::vector<TensorInfo> declared_infos(const std::vector<std::string>& names, const NodeInfo& node,
                                       const Surroundings& surroundings) {
  std::vector<TensorInfo> infos;
  for (const std::string& name : names) {
    const auto found = node.declared.find(name);
    infos.push_back(surroundings.provider && found != node.declared.end() ? info_of(found->second) : TensorInfo());
  }
  return infos;
}

/// Without a session, the model's device is not known yet, and only a kernel for the CPU serves on both.
Provider provider_for(const std::vector<Definition>& candidates, std::optional<Provider> session) {
  const auto has = [&](Provider provider) {
    return std::ranges::count(candidates, provider, &Definition::provider) > 0;
  };
  const bool prefers_cuda = session ? session == Provider::cuda : !has(Provider::cpu);
  return prefers_cuda && has(Provider::cuda) ? Provider::cuda : Provider::cpu;
}

class AdoptedKernel final : public Kernel {
 public:
  /// Where operators of one name differ by type, the choice may have to wait until the engine tells the inputs' types.
  AdoptedKernel(std::vector<Definition> candidates, const NodeInfo& node, std::shared_ptr<Surroundings> surroundings)
      : surroundings_(std::move(surroundings)),
        candidates_(std::move(candidates)),
        info_{node, surroundings_->logger, declared_infos(node.inputs, node, *surroundings_),
              declared_infos(node.outputs, node, *surroundings_)} {
    const Provider provider = provider_for(candidates_, surroundings_->provider);
    std::erase_if(candidates_, [&](const Definition& op) { return op.provider != provider; });
    info_.runs_on_gpu = provider == Provider::cuda;
    require(!candidates_.empty(), Code::not_implemented, "the operator has no kernel for the CPU");
    std::erase_if(candidates_, [&](const Definition& op) { return node.version < op.start_version; });
    require(!candidates_.empty(), Code::fail, "the operator is not in version {} of its domain", node.version);
    // One whose versions have ended serves until another takes over.
    const auto has_ended = [&](const Definition& op) { return node.version > op.end_version; };
    if (!std::ranges::all_of(candidates_, has_ended)) std::erase_if(candidates_, has_ended);
    keep_fitting(info_.inputs);
    if (candidates_.size() == 1) settle(info_.inputs);
  }

  OutputSpecs infer(InputSpecs specs) const override {
    ShapeCall call{info_.node, {}, std::vector<TensorInfo>(info_.outputs.size())};
    for (const auto& spec : specs) call.inputs.push_back(spec ? info_of(spec->dtype, spec->shape) : TensorInfo());
    const Definition& op = settle_or_report(call.inputs);
    if (op.functions.infer == nullptr) return {};
    try {
      throw_if_failed(op.functions.infer(op.self, &call));
      const std::vector<ElementType> types = output_types(op, call.inputs);
      OutputSpecs outputs;
      for (const TensorInfo& output : call.outputs) {
        const bool has_symbols = !std::ranges::all_of(output.symbols, &std::string::empty);
        if (!output.has_shape || has_symbols) return {};
        outputs.push_back({to_dtype(types[outputs.size()]), to_shape(output.dims.data(), output.dims.size())});
      }
      return outputs;
    } catch (const Failure&) {  // A size is left open, or the sizes were made up. The run will tell.
      return {};
    }
  }

  bool runs_on_gpu() const override { return info_.runs_on_gpu; }

  void run(KernelContext& context) const override {
    require(!runs_on_gpu() || context.stream() != nullptr, Code::not_implemented,
            "the operator has no kernel for the CPU");
    KernelCall call{context, info_.logger};
    std::vector<TensorInfo> types(info_.inputs.size());
    call.inputs.resize(types.size());
    call.outputs.resize(info_.outputs.size());
    for (size_t index = 0; index < types.size(); ++index) {
      if (!context.has_input(index)) continue;
      call.inputs[index] = value_of(context.input(index));
      types[index].type = to_element_type(context.input(index).dtype());
    }
    const Definition& op = settle(types);
    for (size_t index = 0; index < types.size() && runs_on_gpu(); ++index) {
      if (!context.has_input(index) || !op.wants_on_host(index)) continue;
      synchronize(context.input(index).buffer().location());
      call.inputs[index] = value_of(context.input(index).to({}));
    }
    call.output_types = output_types(op, types);
    if (op.functions.compute_v2) return throw_if_failed(op.functions.compute_v2(kernel_.get(), &call));
    op.functions.compute(kernel_.get(), &call);
  }

 private:
  /// Throws, changing nothing, if none fits.
  void keep_fitting(std::span<const TensorInfo> inputs) const {
    std::string reason;
    const auto misfits = [&](const Definition& op) {
      reason = op.inputs.misfit(info_.node.inputs, inputs, "input");
      if (reason.empty()) reason = op.outputs.misfit(info_.node.outputs, {}, "output");
      return !reason.empty();
    };
    const bool none_fits = std::ranges::all_of(candidates_, misfits);
    require(!none_fits, Code::invalid_graph, "the node does not fit its operator: {}", reason);
    if (candidates_.size() > 1) std::erase_if(candidates_, misfits);
  }

  /// Checks the inputs, and makes the kernel unless that has been done.
  const Definition& settle(std::span<const TensorInfo> inputs) const {
    const std::scoped_lock lock(mutex_);
    keep_fitting(inputs);
    if (!is_made_) make(inputs);
    return candidates_[0];
  }

  const Definition& settle_or_report(std::span<const TensorInfo> inputs) const {
    try {
      return settle(inputs);
    } catch (const Failure& failure) {
      const std::scoped_lock lock(surroundings_->mutex);
      surroundings_->refusal.emplace(failure.code(), fmt::format("node '{}': {}", info_.node.name, failure.what()));
      throw;
    }
  }

  void make(std::span<const TensorInfo> inputs) const {
    candidates_.erase(candidates_.begin() + 1, candidates_.end());
    const Definition& op = candidates_[0];
    for (size_t index = 0; index < inputs.size(); ++index) {
      const ElementType known = inputs[index].type;
      info_.inputs[index].type = known != ElementType::undefined ? known : op.inputs.type_at(index);
    }
    const std::vector<ElementType> types = output_types(op, info_.inputs);
    for (size_t index = 0; index < types.size(); ++index) {
      if (op.outputs.type_at(index) != ElementType::undefined) info_.outputs[index].type = types[index];
    }

    void* made = nullptr;
    try {
      if (op.functions.create_v2) {
        throw_if_failed(op.functions.create_v2(op.self, &Api::instance(), &info_, &made));
      } else {
        made = op.functions.create(op.self, &Api::instance(), &info_);
      }
    } catch (const std::exception& failure) {
      throw Failure(Code::runtime_exception, failure.what());
    }
    kernel_ = {made, op.functions.destroy ? op.functions.destroy : [](void*) {}};
    is_made_ = true;
  }

  /// An output of any type has the one that the file declares, or else that of the first input of any type.
  std::vector<ElementType> output_types(const Definition& op, std::span<const TensorInfo> inputs) const {
    ElementType inherited = ElementType::undefined;
    for (size_t index = 0; index < inputs.size() && inherited == ElementType::undefined; ++index) {
      if (op.inputs.type_at(index) == ElementType::undefined) inherited = inputs[index].type;
    }
    std::vector<ElementType> types;
    for (const TensorInfo& declared : info_.outputs) {
      ElementType type = op.outputs.type_at(types.size());
      if (type == ElementType::undefined) type = declared.type;
      types.push_back(type != ElementType::undefined ? type : inherited);
    }
    return types;
  }

  std::shared_ptr<Surroundings> surroundings_;

  // These change only until the kernel is made.
  mutable std::mutex mutex_;
  mutable std::vector<Definition> candidates_;
  mutable KernelInfo info_;
  mutable std::shared_ptr<void> kernel_;
  mutable bool is_made_ = false;
};

/// `OrtCustomOpDomain`. Libraries release theirs whenever they like, so options share what it holds.
using DomainHandle = std::shared_ptr<Domain>;

void call_registration(void* function, SessionOptions& options) {
  throw_if_failed(reinterpret_cast<Status* (*)(SessionOptions*, const ApiBase*)>(function)(&options, &kApiBase));
}

void* register_library(const char* path, SessionOptions& options) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Failure(Code::fail, fmt::format("the library cannot be loaded: {}", dlerror()));
  void* registration = dlsym(library, "RegisterCustomOps");
  if (registration == nullptr) dlclose(library);
  require(registration != nullptr, Code::fail, "{}: the library does not export RegisterCustomOps", path);
  call_registration(registration, options);
  return library;
}

/// A library that links to the real ONNX Runtime would hand that our objects.
void refuse_another_engine(void* registration) {
  Dl_info library{};
  dladdr(registration, &library);
  void* entry = dlsym(dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD), "OrtGetApiBase");
  require_argument(entry == nullptr || reinterpret_cast<const ApiBase* (*)()>(entry)() == &kApiBase,
                   "it links to ONNX Runtime itself: start the program with `tercel exec`");
}

}  // namespace

void add_custom_ops(const SessionOptions& options, const std::shared_ptr<Surroundings>& surroundings,
                    Operators& operators) {
  std::map<std::pair<std::string, std::string>, std::vector<Definition>> by_name;
  for (const auto& domain : options.domains) {
    for (const CustomOp* op : domain->operators) by_name[{domain->name, op->name(op)}].emplace_back(*op);
  }
  for (const auto& [id, definitions] : by_name) {
    operators.add({id.first, id.second},
                  Operators::Factory([surroundings, candidates = definitions](const NodeInfo& node) {
                    return std::make_unique<AdoptedKernel>(candidates, node, surroundings);
                  }));
  }
}

std::optional<Code> kernel_code(const Error& error) {
  if (!error.cause()) return std::nullopt;
  try {
    std::rethrow_exception(error.cause());
  } catch (const Failure& failure) {
    return failure.code();
  } catch (...) {
    return Code::runtime_exception;
  }
}

void serve_custom_ops(Api& api) {
  using enum Slot;
  api.serve(CreateCustomOpDomain, [](std::string_view name, DomainHandle*& out) {
    out = new DomainHandle(std::make_shared<Domain>(Domain{std::string(name)}));
  });
  api.serve_release<DomainHandle>(ReleaseCustomOpDomain);
  api.serve(CustomOpDomain_Add, [](DomainHandle& domain, const CustomOp& op) { domain->operators.push_back(&op); });
  api.serve(AddCustomOpDomain,
            [](SessionOptions& options, const DomainHandle& domain) { options.domains.push_back(domain); });
  api.serve(RegisterCustomOpsLibrary,
            [](SessionOptions& options, const char& path, void*& out) { out = register_library(&path, options); });
  // This one is never closed, since its kernels' exceptions may outlive any owner.
  api.serve(RegisterCustomOpsLibrary_V2,
            [](SessionOptions& options, const char& path) { register_library(&path, options); });
  api.serve(RegisterCustomOpsUsingFunction, [](SessionOptions& options, const char& name) {
    void* registration = dlsym(RTLD_DEFAULT, &name);
    require(registration != nullptr, Code::fail, "the process has no function {}", &name);
    call_registration(registration, options);
  });
  api.serve(EnableOrtCustomOps, [](SessionOptions&) {
    throw Failure(Code::fail, "onnxruntime-extensions is not built in: register its library");
  });
}

/// For `Operators::load`, which passes a library's `RegisterCustomOps`.
extern "C" [[gnu::visibility("default")]] void tercel_adopt_operators(void* registration, Operators& operators) {
  try {
    refuse_another_engine(registration);
    SessionOptions options;
    call_registration(registration, options);
    add_custom_ops(options, std::make_shared<Surroundings>(), operators);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& failure) {
    throw Error(ErrorCode::invalid_argument, failure.what());
  }
}

}  // namespace tercel::ort
