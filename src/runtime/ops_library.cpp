// Tercel's side of tercel/ops_library.h.

#include "tercel/ops_library.h"

#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <fstream>
#include <list>

#include "base/error.h"
#include "base/failure.h"
#include "tercel/operators.h"
#include "tercel/tercel.h"

static_assert(TERCEL_F64 == static_cast<int>(tercel::DType::f64) && TERCEL_I8 == static_cast<int>(tercel::DType::i8));

namespace tercel {
namespace {

/// One call into a library: keeps what it is lent, and the first failure on our side, which cannot unwind through C.
class Visit {
 public:
  template <class T>
  T& keep(T value) {
    auto held = std::make_shared<T>(std::move(value));
    lent_.push_back(held);
    return *held;
  }

  const tercel_tensor* lend(DType dtype, const Shape& shape, const Buffer& buffer = {}) {
    const Location where = keep(buffer).location();
    return &keep(tercel_tensor{static_cast<tercel_dtype>(dtype), shape.rank(), keep(shape).begin(), shape.elements(),
                               buffer.data(), static_cast<tercel_memory>(where.kind), where.index});
  }
  const tercel_tensor* lend(const Tensor& tensor) { return lend(tensor.dtype(), tensor.shape(), tensor.buffer()); }

  /// What `body` returns, or null if it throws.
  template <class Body>
  auto attempt(const Body& body) {
    decltype(body()) result = nullptr;
    const std::exception_ptr failure = failure_of([&] { result = body(); });
    if (!failure_) failure_ = failure;
    return result;
  }

  /// `message` is what the library's function returned.
  void finish(const char* message) const {
    if (failure_) std::rethrow_exception(failure_);
    if (message != nullptr) fail(ErrorCode::invalid_argument, "{}", message);
  }

 private:
  std::list<std::shared_ptr<void>> lent_;
  std::exception_ptr failure_;
};

}  // namespace
}  // namespace tercel

struct tercel_node {
  const tercel::NodeInfo& info;
  tercel::Visit visit;
};

/// A run, which has a context, or a use of the shape rule.
struct tercel_call {
  tercel::KernelContext* context;
  size_t input_count;
  size_t output_count;
  tercel::InputSpecs input_specs;
  std::vector<std::optional<tercel::TensorSpec>> output_specs;
  tercel::Visit visit;
};

namespace tercel {
namespace {

/// `show` gives the library's view of the attribute, once that is a `T`.
template <class T, class Show>
auto attribute(tercel_node* node, const char* name, const Show& show) {
  return node->visit.attempt([&] {
    require_argument(name != nullptr, "an attribute's name is NULL");
    return node->info.attributes.contains(name) ? show(node->visit.keep(node->info.get<T>(name))) : nullptr;
  });
}

/// An empty list is not null, which would mean that it is missing.
template <class T>
const T* show_list(std::vector<T>& list, size_t* count) {
  if (count != nullptr) *count = list.size();
  list.reserve(1);
  return list.data();
}

template <class T>
const T* list_attribute(tercel_node* node, const char* name, size_t* count) {
  if (count != nullptr) *count = 0;
  return attribute<std::vector<T>>(node, name, [&](std::vector<T>& list) { return show_list(list, count); });
}

const char* const* texts(tercel_node* node, const char* name, size_t* count) {
  if (count != nullptr) *count = 0;
  return attribute<std::vector<std::string>>(node, name, [&](const std::vector<std::string>& list) {
    auto& pointers = node->visit.keep(std::vector<const char*>());
    for (const std::string& text : list) pointers.push_back(text.c_str());
    return show_list(pointers, count);
  });
}

const char* text(tercel_node* node, const char* name) {
  return attribute<std::string>(node, name, [](const std::string& value) { return value.c_str(); });
}

const tercel_tensor* tensor(tercel_node* node, const char* name) {
  return attribute<Tensor>(node, name, [&](const Tensor& value) { return node->visit.lend(value); });
}

const tercel_tensor* input(tercel_call* call, size_t index) {
  return call->visit.attempt([&]() -> const tercel_tensor* {
    if (call->context) return call->context->has_input(index) ? call->visit.lend(call->context->input(index)) : nullptr;
    if (index >= call->input_count || !call->input_specs[index]) return nullptr;
    return call->visit.lend(call->input_specs[index]->dtype, call->input_specs[index]->shape);
  });
}

const tercel_tensor* output(tercel_call* call, size_t index, tercel_dtype type, int32_t rank, const int64_t* dims) {
  return call->visit.attempt([&] {
    require_argument(rank == 0 || (rank > 0 && dims != nullptr), "output {} has no dims for rank {}", index, rank);
    const TensorSpec spec{static_cast<DType>(type), Shape(dims, dims + rank)};
    if (call->context) return call->visit.lend(call->context->output(index, spec.dtype, spec.shape));
    call->output_specs.resize(call->output_count);
    if (index < call->output_count) call->output_specs[index] = spec;
    return call->visit.lend(spec.dtype, spec.shape);
  });
}

void parallel_for(tercel_call* call, int64_t count, void (*body)(void*, int64_t), void* data) {
  call->visit.attempt([&] {
    require_argument(call->context != nullptr, "a shape rule has no threads");
    call->context->parallel_for(count, [&](int64_t task) { body(data, task); });
    return nullptr;
  });
}

constexpr tercel_host kHost{
    .version = TERCEL_OPS_VERSION,
    .integers = list_attribute<int64_t>,
    .numbers = list_attribute<double>,
    .texts = texts,
    .text = text,
    .tensor = tensor,
    .input_count = [](tercel_call* call) { return call->input_count; },
    .output_count = [](tercel_call* call) { return call->output_count; },
    .input = input,
    .output = output,
    .stream = [](tercel_call* call) { return call->context ? call->context->stream() : nullptr; },
    .parallel_for = parallel_for,
};

class LibraryKernel final : public Kernel {
 public:
  LibraryKernel(const tercel_operator& op, const NodeInfo& info) : op_(op), outputs_(info.outputs) {
    tercel_node node{info};
    void* made = nullptr;
    const char* message = op.create ? op.create(&node, &made) : nullptr;
    if (message == nullptr) kernel_ = {made, op.destroy ? op.destroy : [](void*) {}};
    node.visit.finish(message);
  }

  void run(KernelContext& context) const override {
    tercel_call call{&context, context.node().inputs.size(), outputs_.size()};
    call.visit.finish(op_.run(kernel_.get(), &call));
  }

  OutputSpecs infer(InputSpecs inputs) const override {
    tercel_call call{nullptr, inputs.size(), outputs_.size(), inputs};
    if (op_.infer) call.visit.finish(op_.infer(kernel_.get(), &call));
    OutputSpecs specs;
    for (const std::optional<TensorSpec>& spec : call.output_specs) {
      require_argument(spec || outputs_[specs.size()].empty(), "the shape rule gives no output {}", specs.size());
      specs.push_back(spec.value_or(TensorSpec{DType::u8, {0}}));
    }
    return specs;
  }

  bool runs_on_gpu() const override { return op_.runs_on_gpu != 0; }

 private:
  const tercel_operator& op_;
  std::vector<std::string> outputs_;
  std::shared_ptr<void> kernel_;
};

/// The loader would map the missing part of such a file, and crash on it. The table of sections comes last.
bool is_cut_off(const std::filesystem::path& path) {
  ElfW(Ehdr) header{};
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof header);
  std::error_code unreadable;
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ehsize == sizeof header &&
         header.e_shoff > file_size(path, unreadable);
}

/// It is never closed: kernels, their exceptions and their threads may all outlive any owner that it could have.
void* open_library(const std::filesystem::path& path) {
  if (is_cut_off(path)) fail(ErrorCode::io, "the library is cut off");
  std::error_code unreadable;
  // The loader would not look for a bare name in the current folder.
  const bool is_here = !path.has_parent_path() && exists(path, unreadable);
  void* library = dlopen((is_here ? "." / path : path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(ErrorCode::io, "the library cannot be loaded: {}", dlerror());
  return library;
}

void add_own(const tercel_library* library, Operators& operators) {
  require_argument(library != nullptr && library->version >= 1, "its tercel_operators gives no versioned table");
  if (library->version > TERCEL_OPS_VERSION) {
    fail(ErrorCode::unsupported, "it is written for version {} of the interface, and this Tercel has version {}",
         library->version, TERCEL_OPS_VERSION);
  }
  for (const tercel_operator& op : std::span(library->operators, library->count)) {
    require_argument(op.domain && op.name && op.run, "an operator lacks its domain, its name or its `run`");
    operators.add({op.domain, op.name, op.version}, Operators::Factory([&op](const NodeInfo& node) {
                    return std::make_unique<LibraryKernel>(op, node);
                  }));
  }
}

/// The stand-in for ONNX Runtime, which lies below this library's folder, has the API that such operators call.
void add_through_stand_in(void* registration, Operators& operators) {
  Dl_info self{};
  dladdr(version().data(), &self);
  const auto path = std::filesystem::path(self.dli_fname).replace_filename("tercel/compat/libonnxruntime.so.1");
  void* stand_in = with_context([&] { return open_library(path); }, "it needs the stand-in for ONNX Runtime");
  const auto adopt = reinterpret_cast<void (*)(void*, Operators&)>(dlsym(stand_in, "tercel_adopt_operators"));
  require_argument(adopt != nullptr, "{} is not Tercel's stand-in for ONNX Runtime", path.native());
  adopt(registration, operators);
}

}  // namespace

void Operators::load(const std::filesystem::path& library) {
  Operators extended = *this;
  const auto add_all = [&] {
    require_argument(!library.empty(), "the library's path is empty");
    void* handle = open_library(library);
    if (void* own = dlsym(handle, "tercel_operators")) {
      return add_own(reinterpret_cast<decltype(&tercel_operators)>(own)(&kHost), extended);
    }
    void* registration = dlsym(handle, "RegisterCustomOps");
    if (registration == nullptr) {
      fail(ErrorCode::unsupported, "the library exports neither tercel_operators nor RegisterCustomOps");
    }
    add_through_stand_in(registration, extended);
  };
  with_context(add_all, "{}", library.native());
  *this = std::move(extended);
}

}  // namespace tercel
