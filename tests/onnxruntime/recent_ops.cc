// A library of operators on ONNX Runtime 1.26's "lite" header: statuses, shape rules, loggers and the thread pool.

#define ORT_API_MANUAL_INIT
#include <onnxruntime_lite_custom_op.h>

#include <cstdio>

namespace {

using Floats = Ort::Custom::Tensor<float>;

/// Repeats each value, and multiplies the copies by a tensor's values.
struct Repeat {
  Repeat(const OrtApi* /*api*/, const OrtKernelInfo* given) {
    const Ort::ConstKernelInfo info(given);
    const Ort::Value tensor = info.GetTensorAttribute("factors", Ort::AllocatorWithDefaultOptions());
    factors.assign(tensor.GetTensorData<float>(), tensor.GetTensorData<float>() + info.GetAttribute<int64_t>("times"));
    const Ort::TypeInfo input = info.GetInputTypeInfo(0), output = info.GetOutputTypeInfo(0);
    std::printf("%s takes %s of rank %zu, and gives %s of type %d\n", info.GetNodeName().c_str(),
                info.GetInputName(0).c_str(), input.GetTensorTypeAndShapeInfo().GetDimensionsCount(),
                info.GetOutputName(0).c_str(), output.GetTensorTypeAndShapeInfo().GetElementType());
    const Ort::Logger logger = info.GetLogger();
    ORT_CXX_LOG(logger, ORT_LOGGING_LEVEL_WARNING, "this is shown");
    ORT_CXX_LOG(logger, ORT_LOGGING_LEVEL_INFO, "this is not");
  }

  static Ort::Status InferOutputShape(Ort::ShapeInferContext& context) {
    Ort::ShapeInferContext::Shape shape = context.GetInputShape(0);
    shape.emplace_back(context.GetAttrInt("times"));
    return context.SetOutputShape(0, shape);
  }

  void Compute(OrtKernelContext* given, const Floats& x, Floats& y) {
    std::vector<int64_t> dims = x.Shape();
    dims.push_back(static_cast<int64_t>(factors.size()));
    float* result = y.Allocate(dims);
    std::function<void(size_t)> task = [&](size_t index) {
      result[index] = x.Data()[index / factors.size()] * factors[index % factors.size()];
    };
    const Ort::KernelContext context(given);
    context.ParallelFor([](void* data, size_t index) { (*static_cast<decltype(task)*>(data))(index); },
                        x.NumberOfElement() * factors.size(), 0, &task);
    ORT_CXX_LOG(context.GetLogger(), ORT_LOGGING_LEVEL_ERROR, "computed");
  }

  std::vector<float> factors;
};

Ort::Status refuse_negatives(OrtKernelContext* given, const Floats& x, Floats& y) {
  const size_t size = x.NumberOfElement() * sizeof(float);
  if (size > 0 && x.Data()[0] < 0) return {"the first value is negative", ORT_NO_MODEL};
  const Ort::MemoryInfo host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  OrtAllocator* allocator = nullptr;
  Ort::ThrowOnError(Ort::GetApi().KernelContext_GetAllocator(given, host, &allocator));
  void* scratch = allocator->Alloc(allocator, size + 1);
  std::copy_n(x.Data(), x.NumberOfElement(), static_cast<float*>(scratch));
  std::copy_n(static_cast<float*>(scratch), x.NumberOfElement(), y.Allocate(x.Shape()));
  allocator->Free(allocator, scratch);
  Ort::GetApi().ReleaseAllocator(allocator);
  return Ort::Status(nullptr);
}

void one(const Floats& /*x*/, Floats& y) { *y.Allocate({1}) = 1; }

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  Ort::InitApi(base->GetApi(ORT_API_VERSION));
  using Ort::Custom::CreateLiteCustomOp;
  constexpr const char* kCpu = "CPUExecutionProvider";
  static const OrtCustomOp* const operators[] = {CreateLiteCustomOp<Repeat>("Repeat", kCpu),
                                                 CreateLiteCustomOp("RefuseNegatives", kCpu, refuse_negatives),
                                                 CreateLiteCustomOp("Versioned", kCpu, one, {}, 3, 4)};
  static const Ort::CustomOpDomain domain = [] {
    Ort::CustomOpDomain made("test");
    for (const OrtCustomOp* op : operators) made.Add(op);
    return made;
  }();
  return Ort::GetApi().AddCustomOpDomain(options, domain);
}
