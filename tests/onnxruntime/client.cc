// A program on ONNX Runtime's C++ header: client.cc [LIBRARY MODEL...]. It prints what the models give with that
// library of operators, or else tries threads, bindings and termination. It runs in the folder that ort_models.py
// writes.

#include <onnxruntime_cxx_api.h>

#include <cstdio>
#include <future>
#include <numeric>
#include <thread>

namespace {

constexpr const char* kInputs[] = {"x", "bias"};
constexpr const char* kSum[] = {"sum"};

Ort::Value matrix(int64_t rows, float first) {
  const int64_t dims[] = {rows, 3};
  Ort::Value value = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), dims, 2);
  std::iota(value.GetTensorMutableData<float>(), value.GetTensorMutableData<float>() + rows * 3, first);
  return value;
}

std::string text_of(const Ort::Value& value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  std::string text;
  for (const int64_t dim : info.GetShape()) text += '[' + std::to_string(dim) + ']';
  for (size_t index = 0; index < info.GetElementCount(); ++index) {
    const bool is_float = info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    text += ' ' + (is_float ? std::to_string(value.GetTensorData<float>()[index])
                            : std::to_string(value.GetTensorData<int64_t>()[index]));
  }
  return text;
}

template <class Body>
void attempt(const char* what, const Body& body) {
  try {
    body();
  } catch (const Ort::Exception& error) {
    std::printf("%s fails with %d\n", what, error.GetOrtErrorCode());
    std::fprintf(stderr, "%s\n", error.what());
  }
}

void run_asynchronously(
    Ort::Session& session, const Ort::RunOptions& options, const Ort::Value& x, const char* name,
    const std::function<void()>& meanwhile = [] {}) {
  Ort::Value output{nullptr};
  std::promise<OrtStatus*> outcome;
  const auto on_done = [](void* data, OrtValue**, size_t, OrtStatus* status) {
    static_cast<decltype(outcome)*>(data)->set_value(status);
  };
  session.RunAsync(options, kInputs, &x, 1, &name, &output, 1, on_done, &outcome);
  meanwhile();
  Ort::ThrowOnError(outcome.get_future().get());
  std::printf("%s, later: %s\n", name, text_of(output).c_str());
}

/// The model has one input. An operator that is meant to fail does so on the first, negative, values.
void show_model(const Ort::Env& env, const char* path, const Ort::SessionOptions& options) {
  Ort::Session session(env, path, options);
  std::puts("loaded");
  const std::vector<std::string> names = session.GetOutputNames();
  std::vector<const char*> outputs;
  for (const std::string& name : names) outputs.push_back(name.c_str());
  for (const Ort::Value& x : {matrix(2, -2), matrix(1, 0), matrix(3, 1), matrix(0, 0)}) {
    attempt("a run", [&] {
      const std::vector<Ort::Value> results = session.Run({}, kInputs, &x, 1, outputs.data(), outputs.size());
      for (size_t index = 0; index < results.size(); ++index)
        std::printf("%s: %s\n", outputs[index], text_of(results[index]).c_str());
    });
  }
  attempt("a later run", [&] { run_asynchronously(session, {}, matrix(1, -1), outputs[0]); });
}

void share_a_session(Ort::Session& session) {
  const auto sums = [&](int rows) {
    std::string all;
    for (int round = 0; round < 100; ++round) {
      const Ort::Value inputs[] = {matrix(rows + round % 3, round), matrix(1, 0)};
      all += text_of(session.Run({}, kInputs, inputs, 2, kSum, 1)[0]);
    }
    return all;
  };
  std::vector<std::future<std::string>> results;
  for (int rows = 1; rows <= 4; ++rows) results.push_back(std::async(std::launch::async, sums, rows));
  for (auto& result : results) std::printf("a thread's results: %zx\n", std::hash<std::string>()(result.get()));
}

void use_a_binding(Ort::Session& session) {
  Ort::IoBinding binding(session);
  binding.BindInput("x", matrix(2, 0));
  binding.BindInput("bias", matrix(1, 5));
  binding.BindOutput("sum", Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeCPU));
  session.Run({}, binding);
  std::printf("%s: %s\n", binding.GetOutputNames().at(0).c_str(), text_of(binding.GetOutputValues().at(0)).c_str());
}

void terminate_runs(Ort::Session endless) {
  Ort::RunOptions options;
  const auto terminate_soon = [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    options.SetTerminate();
  };
  const Ort::Value x = matrix(1, 0);
  std::thread terminator(terminate_soon);
  attempt("an endless run", [&] { endless.Run(options, kInputs, &x, 1, kSum, 1); });
  terminator.join();
  options.UnsetTerminate();
  attempt("a later endless run", [&] { run_asynchronously(endless, options, x, "sum", terminate_soon); });
}

void log(void* /*data*/, OrtLoggingLevel severity, const char*, const char*, const char* place, const char* message) {
  if (std::string_view(place).find("_ops.cc") != std::string_view::npos)
    std::printf("log %d at %s: %s\n", severity, place, message);
}

}  // namespace

int main(int count, char** arguments) {
  const Ort::Env env(ORT_LOGGING_LEVEL_WARNING, "client", log, nullptr);
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(2).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
  if (count > 1) {
    options.RegisterCustomOpsLibrary(arguments[1]);
    for (const char* model : std::vector(arguments + 2, arguments + count)) {
      std::printf("== %s\n", model);
      attempt("loading", [&] { show_model(env, model, options); });
    }
    return 0;
  }
  Ort::Session session(env, "net.onnx", options);
  std::puts(session.GetModelMetadata().GetProducerNameAllocated(Ort::AllocatorWithDefaultOptions()).get());
  for (const std::string& name : session.GetInputNames()) std::puts(name.c_str());
  share_a_session(session);
  use_a_binding(session);
  terminate_runs(Ort::Session(env, "endless.onnx", options));
}
