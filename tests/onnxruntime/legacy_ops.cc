// A library of operators for ONNX Runtime 1.15, written with every member of its Ort::CustomOpApi.

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdio>

namespace {

using Api = Ort::CustomOpApi;
using Type = ONNXTensorElementDataType;
using Dims = std::vector<int64_t>;

constexpr Type kFloat = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
constexpr Type kInt64 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
constexpr Type kAny = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;

struct Port {
  Type type = kFloat;
  OrtCustomOpInputOutputCharacteristic characteristic = INPUT_OUTPUT_REQUIRED;
};

template <class Kernel>
struct Operator : Ort::CustomOpBase<Operator<Kernel>, Kernel> {
  Operator(const char* name, std::vector<Port> inputs = {{}}, std::vector<Port> outputs = {{}},
           const char* provider = nullptr)
      : name(name), inputs(std::move(inputs)), outputs(std::move(outputs)), provider(provider) {}

  void* CreateKernel(const OrtApi& api, const OrtKernelInfo* info) const { return new Kernel(api, info); }
  const char* GetName() const { return name; }
  const char* GetExecutionProviderType() const { return provider; }
  size_t GetInputTypeCount() const { return inputs.size(); }
  size_t GetOutputTypeCount() const { return outputs.size(); }
  Type GetInputType(size_t index) const { return inputs[index].type; }
  Type GetOutputType(size_t index) const { return outputs[index].type; }
  auto GetInputCharacteristic(size_t index) const { return inputs[index].characteristic; }
  auto GetOutputCharacteristic(size_t index) const { return outputs[index].characteristic; }
  int GetVariadicInputMinArity() const { return 2; }

  const char* name;
  std::vector<Port> inputs, outputs;
  const char* provider;
};

template <class Body>
void attempt(const char* what, const Body& body) {
  try {
    body();
    std::printf("%s succeeds\n", what);
  } catch (const Ort::Exception& error) {
    std::printf("%s fails with %d\n", what, error.GetOrtErrorCode());
  }
}

struct Base {
  Base(const OrtApi& table, const OrtKernelInfo* /*info*/) : api(table) {}

  template <class T>
  struct Input {
    Dims dims;
    size_t count;
    const T* data;
  };

  template <class T = float>
  Input<T> input(OrtKernelContext* context, size_t index) {
    const OrtValue* value = api.KernelContext_GetInput(context, index);
    OrtTensorTypeAndShapeInfo* info = api.GetTensorTypeAndShape(value);
    const Input<T> result{api.GetTensorShape(info), api.GetTensorShapeElementCount(info), api.GetTensorData<T>(value)};
    api.ReleaseTensorTypeAndShapeInfo(info);
    return result;
  }

  template <class T = float>
  T* output(OrtKernelContext* context, size_t index, const Dims& dims) {
    OrtValue* value = api.KernelContext_GetOutput(context, index, dims.data(), dims.size());
    return value != nullptr ? api.GetTensorMutableData<T>(value) : nullptr;
  }

  Api api;
};

/// Scales and shifts, and prints all that it can find out.
struct Describe : Base {
  Describe(const OrtApi& table, const OrtKernelInfo* node) : Base(table, node), info(api.CopyKernelInfo(node)) {
    std::printf("made '%s' with", api.KernelInfoGetAttribute<std::string>(node, "label").c_str());
    for (const int64_t size : api.KernelInfoGetAttribute<Dims>(node, "sizes")) std::printf(" %d", int(size));
    for (const float weight : api.KernelInfoGetAttribute<std::vector<float>>(node, "weights"))
      std::printf(" %g", weight);
    std::printf("\n%zu sizes as floats\n", api.KernelInfoGetAttribute<std::vector<float>>(node, "sizes").size());
    attempt("an absent attribute", [&] { api.KernelInfoGetAttribute<float>(node, "absent"); });
    attempt("an absent list", [&] { api.KernelInfoGetAttribute<Dims>(node, "absent"); });
    attempt("an integer as a float", [&] { api.KernelInfoGetAttribute<float>(node, "shift"); });
    attempt("a float as text", [&] { api.KernelInfoGetAttribute<std::string>(node, "scale"); });
    char letter;
    size_t size = 1;
    attempt("a short buffer",
            [&] { api.ThrowOnError(table.KernelInfoGetAttribute_string(node, "label", &letter, &size)); });
    std::printf("it needs %zu\n", size);
  }

  ~Describe() {
    api.ReleaseKernelInfo(info);
    std::puts("destroyed");
  }

  void Compute(OrtKernelContext* context) {
    const OrtValue* value = api.KernelContext_GetInput(context, 0);
    OrtTensorTypeAndShapeInfo* shape = api.GetTensorTypeAndShape(value);
    Dims dims(api.GetDimensionsCount(shape));
    api.GetDimensions(shape, dims.data(), dims.size());
    const int64_t other[] = {7, 11};
    api.SetDimensions(shape, other, 2);
    std::printf("type %d in %s, %zu set, stream %p, a tenth input %p\n", api.GetTensorElementType(shape),
                Ort::ConstMemoryInfo(api.GetTensorMemoryInfo(value)).GetAllocatorName().c_str(),
                api.GetTensorShapeElementCount(shape), api.KernelContext_GetGPUComputeStream(context),
                static_cast<const void*>(api.KernelContext_GetInput(context, 9)));
    api.ReleaseTensorTypeAndShapeInfo(shape);

    const auto x = input(context, 0);
    const auto scale = api.KernelInfoGetAttribute<float>(info, "scale");
    const auto shift = api.KernelInfoGetAttribute<int64_t>(info, "shift");
    float* y = output(context, 0, dims);
    std::transform(x.data, x.data + x.count, y, [&](float item) { return item * scale + shift; });
    std::printf("the same again: %d\n", output(context, 0, dims) == y);
    attempt("another shape", [&] { output(context, 0, {7, 11}); });
  }

  OrtKernelInfo* info;
};

/// The size of its output depends on the data.
struct Positives : Base {
  using Base::Base;
  void Compute(OrtKernelContext* context) {
    const auto x = input(context, 0);
    const auto is_positive = [](float item) { return item > 0; };
    std::copy_if(x.data, x.data + x.count, output(context, 0, {std::count_if(x.data, x.data + x.count, is_positive)}),
                 is_positive);
  }
};

/// Adds whichever inputs it has, and gives the sum to whichever outputs.
struct Total : Base {
  using Base::Base;
  void Compute(OrtKernelContext* context) {
    const size_t inputs = api.KernelContext_GetInputCount(context), outputs = api.KernelContext_GetOutputCount(context);
    std::vector<float> sum(input(context, 0).count, 1000.0F * inputs + 100.0F * outputs);
    for (size_t index = 0; index < inputs; ++index) {
      if (api.KernelContext_GetInput(context, index) == nullptr) continue;
      std::transform(sum.begin(), sum.end(), input(context, index).data, sum.begin(), std::plus());
    }
    for (size_t index = 0; index < outputs; ++index) {
      if (float* y = output(context, index, input(context, 0).dims)) std::copy(sum.begin(), sum.end(), y);
    }
  }
};

template <class T, int kFactor>
struct Multiply : Base {
  using Base::Base;
  void Compute(OrtKernelContext* context) {
    const auto x = input<T>(context, 0);
    std::transform(x.data, x.data + x.count, output<T>(context, 0, x.dims), [](T item) { return item * kFactor; });
  }
};

/// Has the engine compute a LeakyRelu and a Transpose.
struct Delegate : Base {
  Delegate(const OrtApi& table, const OrtKernelInfo* info) : Base(table, info) {
    const float alpha = 0.5;
    const int64_t order[] = {1, 0};
    leak = make(info, "LeakyRelu", 16, api.CreateOpAttr("alpha", &alpha, 1, ORT_OP_ATTR_FLOAT));
    transpose = make(info, "Transpose", 13, api.CreateOpAttr("perm", order, 2, ORT_OP_ATTR_INTS));
    attempt("an unknown operator",
            [&] { api.CreateOp(info, "Unknown", "", 13, nullptr, nullptr, 0, nullptr, 0, 1, 1); });
  }

  ~Delegate() {
    api.ReleaseOp(leak);
    api.ReleaseOp(transpose);
  }

  OrtOp* make(const OrtKernelInfo* info, const char* name, int version, OrtOpAttr* attribute) {
    const char* constraint = "T";
    OrtOp* op = api.CreateOp(info, name, "", version, &constraint, &kFloat, 1, &attribute, 1, 1, 1);
    api.ReleaseOpAttr(attribute);
    return op;
  }

  void Compute(OrtKernelContext* context) {
    const OrtValue* x = api.KernelContext_GetInput(context, 0);
    const Dims dims = input(context, 0).dims, swapped{dims[1], dims[0]};
    OrtValue* leaked = api.KernelContext_GetOutput(context, 0, dims.data(), 2);
    OrtValue* transposed = api.KernelContext_GetOutput(context, 1, swapped.data(), 2);
    api.InvokeOp(context, leak, &x, 1, &leaked, 1);
    api.InvokeOp(context, transpose, &leaked, 1, &transposed, 1);
  }

  OrtOp* leak;
  OrtOp* transpose;
};

struct Picky : Multiply<float, 1> {
  Picky(const OrtApi& table, const OrtKernelInfo* info)
      : Multiply(table, info), least(api.KernelInfoGetAttribute<float>(info, "least")) {}

  void Compute(OrtKernelContext* context) {
    const auto x = input(context, 0);
    if (x.count > 0 && x.data[0] < least) throw std::range_error("the first value is too small");
    Multiply::Compute(context);
  }

  float least;
};

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  Ort::InitApi(base->GetApi(ORT_API_VERSION));
  constexpr Port kOptional{kFloat, INPUT_OUTPUT_OPTIONAL}, kVariadic{kFloat, INPUT_OUTPUT_VARIADIC};
  static const Operator<Describe> describe("Describe");
  static const Operator<Positives> positives("Positives");
  static const Operator<Total> optional("Optional", {{}, kOptional, kOptional}, {{}, kOptional, kOptional});
  static const Operator<Total> variadic("Variadic", {kVariadic}, {kVariadic});
  static const Operator<Multiply<float, 2>> for_floats("Multiply");
  static const Operator<Multiply<int64_t, 3>> for_integers("Multiply", {{kInt64}}, {{kInt64}});
  static const Operator<Multiply<int64_t, 1>> any("Any", {{kAny}}, {{kAny}});
  static const Operator<Multiply<float, 1>> elsewhere("Elsewhere", {{}}, {{}}, "ROCMExecutionProvider");
  static const Operator<Delegate> delegate("Delegate", {{}}, {{}, {}});
  static const Operator<Picky> picky("Picky");
  static const Ort::CustomOpDomain domain = [] {
    Ort::CustomOpDomain made("test");
    for (const OrtCustomOp* op :
         std::initializer_list<const OrtCustomOp*>{&describe, &positives, &optional, &variadic, &for_floats,
                                                   &for_integers, &any, &elsewhere, &delegate, &picky})
      made.Add(op);
    return made;
  }();
  return Ort::GetApi().AddCustomOpDomain(options, domain);
}
