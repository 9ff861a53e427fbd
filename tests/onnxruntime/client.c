// Goes through ONNX Runtime's C API and prints all that it is told, so that two engines can be compared line by line.
// It runs in the folder that tests/python/support/ort_models.py writes.

#include <onnxruntime_c_api.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SHOW(call) printf("%s: %d\n", #call, code_of(api->call))
#define MUST(call) must(#call, api->call)

static const OrtApi* api;
static OrtEnv* env;
static OrtMemoryInfo* cpu;

static int code_of(OrtStatus* status) {
  const int code = status ? (int)api->GetErrorCode(status) : 0;
  if (status && !*api->GetErrorMessage(status)) puts("a status has no message");
  api->ReleaseStatus(status);
  return code;
}

static void must(const char* call, OrtStatus* status) {
  if (!status) return;
  fprintf(stderr, "%s: %s\n", call, api->GetErrorMessage(status));
  exit(1);
}

// An allocator of the client's own, which counts its blocks.
static int blocks;
static void* take(OrtAllocator* self, size_t size) { return ++blocks, malloc(size); }
static void give(OrtAllocator* self, void* block) { blocks -= block != NULL, free(block); }
static const OrtMemoryInfo* place(const OrtAllocator* self) { return cpu; }
static OrtAllocator counting = {.version = 1, .Alloc = take, .Free = give, .Info = place};

static void show_text(const char* what, char* text) {
  printf("%s: %s, %d blocks\n", what, text ? text : "NULL", blocks);
  if (text) MUST(AllocatorFree(&counting, text));
}

static void show_shape(const OrtTensorTypeAndShapeInfo* info) {
  ONNXTensorElementDataType type;
  size_t rank;
  int64_t dims[8];
  const char* symbols[8];
  MUST(GetTensorElementType(info, &type));
  MUST(GetDimensionsCount(info, &rank));
  MUST(GetDimensions(info, dims, rank));
  MUST(GetSymbolicDimensions(info, symbols, rank));
  printf("  type %d [", type);
  for (size_t axis = 0; axis < rank; ++axis) printf(" %d%s", (int)dims[axis], symbols[axis]);
  puts(" ]");
}

static void show_type(OrtTypeInfo* type) {
  enum ONNXType kind;
  const OrtTensorTypeAndShapeInfo* info;
  MUST(GetOnnxTypeFromTypeInfo(type, &kind));
  MUST(CastTypeInfoToTensorInfo(type, &info));
  printf("  kind %d", kind);
  show_shape(info);
  api->ReleaseTypeInfo(type);
}

static float* floats_of(OrtValue* value) {
  void* data;
  MUST(GetTensorMutableData(value, &data));
  return data;
}

/// Also releases it.
static void show_value(OrtValue* value) {
  OrtTensorTypeAndShapeInfo* info;
  size_t count, rank;
  int64_t dims[8];
  MUST(GetTensorTypeAndShape(value, &info));
  MUST(GetTensorShapeElementCount(info, &count));
  MUST(GetDimensionsCount(info, &rank));
  MUST(GetDimensions(info, dims, rank));
  for (size_t axis = 0; axis < rank; ++axis) printf(" [%d]", (int)dims[axis]);
  for (size_t index = 0; index < count; ++index) printf(" %g", floats_of(value)[index]);
  puts("");
  api->ReleaseTensorTypeAndShapeInfo(info);
  api->ReleaseValue(value);
}

/// Has the elements 1, 2, 3 and so on.
static OrtValue* matrix(int64_t rows, int64_t columns) {
  OrtValue* value;
  MUST(CreateTensorAsOrtValue(&counting, (int64_t[]){rows, columns}, 2, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &value));
  for (int index = 0; index < rows * columns; ++index) floats_of(value)[index] = (float)index + 1;
  return value;
}

static OrtSession* load(const char* path, const OrtSessionOptions* options) {
  OrtSession* session;
  MUST(CreateSession(env, path, options, &session));
  return session;
}

#define SHOW_PORTS(session, Kind)                                     \
  do {                                                                \
    size_t count;                                                     \
    char* name;                                                       \
    OrtTypeInfo* type;                                                \
    MUST(SessionGet##Kind##Count(session, &count));                   \
    for (size_t index = 0; index < count; ++index) {                  \
      MUST(SessionGet##Kind##Name(session, index, &counting, &name)); \
      show_text(#Kind, name);                                         \
      MUST(SessionGet##Kind##TypeInfo(session, index, &type));        \
      show_type(type);                                                \
    }                                                                 \
    SHOW(SessionGet##Kind##Name(session, count, &counting, &name));   \
    SHOW(SessionGet##Kind##TypeInfo(session, count, &type));          \
  } while (0)

static void show_session(const char* path, const OrtSessionOptions* options) {
  printf("== %s\n", path);
  OrtSession* session = load(path, options);
  SHOW_PORTS(session, Input);
  SHOW_PORTS(session, Output);
  SHOW_PORTS(session, OverridableInitializer);
  OrtModelMetadata* metadata;
  MUST(SessionGetModelMetadata(session, &metadata));
  api->ReleaseSession(session);

  OrtStatus* (*const getters[])(const OrtModelMetadata*, OrtAllocator*, char**) = {
      api->ModelMetadataGetProducerName, api->ModelMetadataGetGraphName, api->ModelMetadataGetDomain,
      api->ModelMetadataGetDescription, api->ModelMetadataGetGraphDescription};
  char *text, **keys;
  for (size_t index = 0; index < COUNT(getters); ++index) {
    must("a getter", getters[index](metadata, &counting, &text));
    show_text("metadata", text);
  }
  int64_t version, count;
  MUST(ModelMetadataGetVersion(metadata, &version));
  MUST(ModelMetadataLookupCustomMetadataMap(metadata, &counting, "labels", &text));
  show_text("labels", text);
  MUST(ModelMetadataGetCustomMetadataMapKeys(metadata, &counting, &keys, &count));
  printf("version %lld, %d keys\n", (long long)version, (int)count);
  for (int index = 0; index < count; ++index) show_text("key", keys[index]);
  give(&counting, keys);
  api->ReleaseModelMetadata(metadata);
}

static void load_what_is_wrong(void) {
  const char* paths[] = {"absent.onnx",       "junk.onnx",           "truncated.onnx",         "empty.onnx",
                         "unknown_op.onnx",   "unknown_domain.onnx", "missing_attribute.onnx", "undefined_value.onnx",
                         "no_broadcast.onnx", "lost_weights.onnx"};
  for (size_t index = 0; index < COUNT(paths); ++index) {
    OrtSession* session = NULL;
    const int code = code_of(api->CreateSession(env, paths[index], NULL, &session));
    printf("%s: %d, untouched %d\n", paths[index], code, session == NULL);
    api->ReleaseSession(session);
  }
  OrtSession* session;
  SHOW(CreateSessionFromArray(env, "", 0, NULL, &session));
  SHOW(CreateSessionFromArray(env, "\xff\xff\xff\xff", 4, NULL, &session));
}

static void use_options(void) {
  OrtSessionOptions *options, *clone;
  MUST(CreateSessionOptions(&options));
  SHOW(SetSessionExecutionMode(options, ORT_SEQUENTIAL));
  SHOW(EnableProfiling(options, "profile"));
  SHOW(DisableProfiling(options));
  SHOW(DisableMemPattern(options));
  SHOW(EnableMemPattern(options));
  SHOW(DisableCpuMemArena(options));
  SHOW(EnableCpuMemArena(options));
  SHOW(SetSessionLogId(options, "id"));
  SHOW(SetSessionLogVerbosityLevel(options, 0));
  SHOW(SetSessionLogSeverityLevel(options, 3));
  SHOW(SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL));
  SHOW(SetSessionGraphOptimizationLevel(options, 50));
  SHOW(SetIntraOpNumThreads(options, 2));
  SHOW(SetInterOpNumThreads(options, 1));
  SHOW(AddSessionConfigEntry(options, "any.key", "value"));
  SHOW(AddFreeDimensionOverrideByName(options, "n", 5));
  SHOW(SessionOptionsAppendExecutionProvider_ROCM(options, &(OrtROCMProviderOptions){0}));
  SHOW(SessionOptionsAppendExecutionProvider(options, "CoreML", NULL, NULL, 0));
  SHOW(SessionOptionsAppendExecutionProvider(options, "unheard of", NULL, NULL, 0));
  SHOW(EnableOrtCustomOps(options));
  SHOW(RegisterCustomOpsLibrary_V2(options, "./absent.so"));
  SHOW(RegisterCustomOpsLibrary_V2(options, "libm.so.6"));
  MUST(CloneSessionOptions(options, &clone));
  api->ReleaseSessionOptions(options);

  int has, has_other;
  char text[16];
  size_t size = 2;
  MUST(HasSessionConfigEntry(clone, "any.key", &has));
  MUST(HasSessionConfigEntry(clone, "other", &has_other));
  SHOW(GetSessionConfigEntry(clone, "any.key", text, &size));
  SHOW(GetSessionConfigEntry(clone, "any.key", text, &size));
  SHOW(GetSessionConfigEntry(clone, "other", text, &size));
  printf("%d %d %s %zu\n", has, has_other, text, size);
  show_session("net.onnx", clone);
  api->ReleaseSessionOptions(clone);

  char** providers;
  int count;
  MUST(GetAvailableProviders(&providers, &count));
  puts(providers[count - 1]);
  MUST(ReleaseAvailableProviders(providers, count));
}

static void show_memory(const OrtMemoryInfo* info) {
  const char* name;
  int id, order;
  OrtMemType memory;
  OrtAllocatorType allocator;
  OrtMemoryInfoDeviceType device;
  MUST(MemoryInfoGetName(info, &name));
  MUST(MemoryInfoGetId(info, &id));
  MUST(MemoryInfoGetMemType(info, &memory));
  MUST(MemoryInfoGetType(info, &allocator));
  MUST(CompareMemoryInfo(info, cpu, &order));
  api->MemoryInfoGetDeviceType(info, &device);
  printf("%s %d %d %d %d %d\n", name, id, memory, allocator, device, order);
}

static void use_memory(void) {
  OrtMemoryInfo* other;
  SHOW(CreateMemoryInfo("unheard of", OrtDeviceAllocator, 0, OrtMemTypeDefault, &other));
  MUST(CreateMemoryInfo("Cpu", OrtDeviceAllocator, 0, OrtMemTypeCPUOutput, &other));
  show_memory(cpu);
  show_memory(other);
  api->ReleaseMemoryInfo(other);

  OrtAllocator* allocator;
  const OrtMemoryInfo* info;
  void *block, *none;
  MUST(GetAllocatorWithDefaultOptions(&allocator));
  MUST(AllocatorGetInfo(allocator, &info));
  show_memory(info);
  MUST(AllocatorAlloc(allocator, 10, &block));
  MUST(AllocatorAlloc(allocator, 0, &none));
  printf("misaligned by %d, none %d\n", (int)((uintptr_t)block % 64), none == NULL);
  allocator->Free(allocator, block);
}

static void use_values(void) {
  float data[7] = {1, 2, 3, 4, 5, 6};
  const ONNXTensorElementDataType f32 = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  OrtValue* value;
  SHOW(CreateTensorWithDataAsOrtValue(cpu, data, 23, (int64_t[]){2, 3}, 2, f32, &value));
  SHOW(CreateTensorWithDataAsOrtValue(cpu, data, 24, (int64_t[]){-2, 3}, 2, f32, &value));
  MUST(CreateTensorWithDataAsOrtValue(cpu, data, sizeof data, NULL, 0, f32, &value));
  show_value(value);
  MUST(CreateTensorWithDataAsOrtValue(cpu, data, sizeof data, (int64_t[]){2, 3}, 2, f32, &value));

  int is_tensor, has_value;
  enum ONNXType kind;
  const void* start;
  void* element;
  const OrtMemoryInfo* memory;
  MUST(IsTensor(value, &is_tensor));
  MUST(HasValue(value, &has_value));
  MUST(GetValueType(value, &kind));
  MUST(GetTensorData(value, &start));
  MUST(TensorAt(value, (int64_t[]){1, 1}, 2, &element));
  SHOW(TensorAt(value, (int64_t[]){1, 3}, 2, &element));
  SHOW(TensorAt(value, (int64_t[]){1}, 1, &element));
  printf("%d %d %d %d %g\n", is_tensor, has_value, kind, start == data, *(float*)element);
  MUST(GetTensorMemoryInfo(value, &memory));
  show_memory(memory);

  OrtTensorTypeAndShapeInfo* info;
  size_t count;
  int64_t dims[2] = {9, 9};
  MUST(GetTensorTypeAndShape(value, &info));
  MUST(GetDimensions(info, dims, 1));
  printf("%d %d\n", (int)dims[0], (int)dims[1]);
  MUST(SetDimensions(info, (int64_t[]){-1, -1}, 2));
  MUST(SetTensorElementType(info, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8));
  show_shape(info);
  SHOW(GetTensorShapeElementCount(info, &count));
  MUST(SetDimensions(info, (int64_t[]){-1, 3}, 2));
  SHOW(GetTensorShapeElementCount(info, &count));
  api->ReleaseTensorTypeAndShapeInfo(info);
  show_value(value);

  const int types[] = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16};
  for (size_t index = 0; index < COUNT(types); ++index) {
    OrtTypeInfo* type;
    MUST(CreateTensorAsOrtValue(&counting, (int64_t[]){5}, 1, types[index], &value));
    MUST(GetTensorSizeInBytes(value, &count));
    MUST(GetTypeInfo(value, &type));
    printf("%zu bytes in %d blocks", count, blocks);
    show_type(type);
    api->ReleaseValue(value);
  }
}

static const char* const kInputs[] = {"x", "bias", "gain"};

/// Runs net.onnx for one output, which may be supplied. Releases the values.
static void run(const char* what, OrtSession* session, const OrtRunOptions* options, OrtValue* x, OrtValue* bias,
                const char* name, OrtValue* output) {
  const int code = code_of(api->Run(session, options, kInputs, (const OrtValue*[]){x, bias}, 2, &name, 1, &output));
  printf("%s: %d\n", what, code);
  code == 0 ? show_value(output) : api->ReleaseValue(output);
  api->ReleaseValue(x);
  api->ReleaseValue(bias);
}

static void run_rightly_and_wrongly(OrtSession* session) {
  OrtValue *bytes, *row;
  MUST(CreateTensorAsOrtValue(&counting, (int64_t[]){2, 3}, 2, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, &bytes));
  MUST(CreateTensorAsOrtValue(&counting, (int64_t[]){3}, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &row));
  run("wrong type", session, NULL, bytes, matrix(2, 3), "sum", NULL);
  run("wrong rank", session, NULL, row, matrix(2, 3), "sum", NULL);
  run("wrong size", session, NULL, matrix(2, 4), matrix(2, 3), "sum", NULL);
  run("no broadcast", session, NULL, matrix(2, 3), matrix(4, 3), "sum", NULL);
  run("NULL input", session, NULL, matrix(2, 3), NULL, "sum", NULL);
  run("inner value", session, NULL, matrix(2, 3), matrix(2, 3), "inner", NULL);
  run("supplied", session, NULL, matrix(2, 3), matrix(2, 3), "sum", matrix(2, 3));
  run("supplied, wrong fixed size", session, NULL, matrix(2, 3), matrix(2, 3), "sum", matrix(2, 4));
  run("supplied, wrong open size", session, NULL, matrix(2, 3), matrix(2, 3), "sum", matrix(3, 3));
  run("one name, two sizes", session, NULL, matrix(4, 3), matrix(1, 3), "product", NULL);
  run("empty batch", session, NULL, matrix(0, 3), matrix(0, 3), "sum", NULL);

  OrtValue *x = matrix(2, 3), *gain, *outputs[4] = {0};
  MUST(CreateTensorWithDataAsOrtValue(cpu, (float[]){-1, 0, 1}, 12, (int64_t[]){3}, 1, 1, &gain));
  const OrtValue* inputs[] = {x, x, gain};
  const char* names[] = {"same", "sum", "fixed", "sum"};
  SHOW(Run(session, NULL, kInputs, inputs, 1, names, 2, outputs));
  SHOW(Run(session, NULL, kInputs, inputs, 2, names, 0, outputs));
  SHOW(Run(session, NULL, (const char*[]){"x", "other"}, inputs, 2, names, 1, outputs));
  SHOW(Run(session, NULL, (const char*[]){"x", ""}, inputs, 2, names, 1, outputs));
  SHOW(Run(session, NULL, kInputs, inputs, 3, names, 4, outputs));
  printf("aliases the input: %d\n", floats_of(outputs[0]) == floats_of(x));
  run("the default again", session, NULL, matrix(2, 3), matrix(1, 3), "sum", NULL);
  for (size_t index = 0; index < COUNT(outputs); ++index) show_value(outputs[index]);
  SHOW(Run(session, NULL, kInputs, inputs, 2, names + 1, 1, &x));
  show_value(x);
  api->ReleaseValue(gain);
}

static void use_run_options(OrtSession* session) {
  OrtRunOptions* options;
  int verbosity, severity;
  const char* tag;
  MUST(CreateRunOptions(&options));
  MUST(RunOptionsSetRunLogVerbosityLevel(options, 2));
  MUST(RunOptionsSetRunLogSeverityLevel(options, 4));
  MUST(RunOptionsSetRunTag(options, "tag"));
  MUST(RunOptionsGetRunLogVerbosityLevel(options, &verbosity));
  MUST(RunOptionsGetRunLogSeverityLevel(options, &severity));
  MUST(RunOptionsGetRunTag(options, &tag));
  printf("%d %d %s\n", verbosity, severity, tag);
  MUST(RunOptionsSetTerminate(options));
  run("terminated", session, options, matrix(1, 3), matrix(1, 3), "sum", NULL);
  run("still terminated", session, options, matrix(1, 3), matrix(1, 3), "sum", NULL);
  MUST(RunOptionsUnsetTerminate(options));
  run("no longer", session, options, matrix(1, 3), matrix(1, 3), "sum", NULL);
  api->ReleaseRunOptions(options);
}

static void show_bound(const OrtIoBinding* binding) {
  char* names;
  size_t *lengths, count;
  OrtValue** values;
  MUST(GetBoundOutputNames(binding, &counting, &names, &lengths, &count));
  MUST(GetBoundOutputValues(binding, &counting, &values, &count));
  printf("%zu bound\n", count);
  for (size_t index = 0, offset = 0; index < count; offset += lengths[index++]) {
    printf("%.*s", (int)lengths[index], names + offset);
    show_value(values[index]);
  }
  if (count > 0) give(&counting, names), give(&counting, lengths), give(&counting, values);
}

static void use_binding(OrtSession* session) {
  OrtIoBinding* binding;
  OrtValue *x = matrix(2, 3), *larger = matrix(3, 3), *bias = matrix(1, 3), *sum = matrix(2, 3);
  MUST(CreateIoBinding(session, &binding));
  show_bound(binding);
  MUST(BindInput(binding, "x", x));
  MUST(BindInput(binding, "bias", bias));
  api->ReleaseValue(bias);
  MUST(BindOutputToDevice(binding, "product", cpu));
  MUST(BindOutput(binding, "sum", sum));
  SHOW(SynchronizeBoundInputs(binding));
  for (int round = 0; round < 2; ++round, floats_of(x)[0] = 10) {
    SHOW(RunWithBinding(session, NULL, binding));
    SHOW(SynchronizeBoundOutputs(binding));
    show_bound(binding);
  }
  show_value(sum);
  MUST(BindInput(binding, "x", larger));
  SHOW(RunWithBinding(session, NULL, binding));
  api->ClearBoundOutputs(binding);
  MUST(BindOutputToDevice(binding, "sum", cpu));
  SHOW(RunWithBinding(session, NULL, binding));
  show_bound(binding);
  api->ClearBoundInputs(binding);
  SHOW(RunWithBinding(session, NULL, binding));
  SHOW(BindOutputToDevice(binding, "other", cpu));
  SHOW(RunWithBinding(session, NULL, binding));
  SHOW(BindInput(binding, "other", x));  // Last, since it spoils ONNX Runtime's binding.
  api->ReleaseIoBinding(binding);
  api->ReleaseValue(x);
  api->ReleaseValue(larger);
}

struct Call {
  const OrtValue* inputs[2];
  const char* name;
  OrtValue *output, **outputs;
  size_t count;
  int code;
  sem_t done;
};

static void on_done(void* data, OrtValue** outputs, size_t count, OrtStatus* status) {
  struct Call* call = data;
  call->outputs = outputs, call->count = count, call->code = code_of(status);
  sem_post(&call->done);
}

static void run_asynchronously(void) {
  OrtSessionOptions* options;
  MUST(CreateSessionOptions(&options));
  MUST(SetIntraOpNumThreads(options, 2));
  OrtSession* session = load("net.onnx", options);
  api->ReleaseSessionOptions(options);
  struct Call calls[6];
  for (int index = 0; index < 6; ++index) {
    struct Call* call = calls + index;
    *call =
        (struct Call){.inputs = {matrix(index, 3), matrix(index == 4 ? 2 : 1, 3)}, .name = index == 3 ? "?" : "sum"};
    sem_init(&call->done, 0, 0);
    MUST(RunAsync(session, NULL, kInputs, call->inputs, 2, &call->name, 1, &call->output, on_done, call));
  }
  for (struct Call* call = calls; call < calls + 6; ++call) sem_wait(&call->done);
  api->ReleaseSession(session);
  for (struct Call* call = calls; call < calls + 6; ++call) {
    printf("called back with %d and %zu outputs\n", call->code, call->count);
    if (call->count > 0) show_value(call->outputs == &call->output ? call->output : NULL);
    for (int index = 0; index < 2; ++index) api->ReleaseValue((OrtValue*)call->inputs[index]);
  }
}

static OrtSession* load_from_memory(const char* path) {
  static char bytes[4096];
  FILE* file = fopen(path, "rb");
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  OrtSession* session;
  MUST(CreateSessionFromArray(env, bytes, size, NULL, &session));
  memset(bytes, 0, size);
  return session;
}

int main(void) {
  const OrtApiBase* base = OrtGetApiBase();
  api = base->GetApi(ORT_API_VERSION);
  const uint32_t newest = (uint32_t)atoi(strchr(base->GetVersionString(), '.') + 1);
  printf("%d %d %d %d\n", base->GetApi(1) == api, base->GetApi(newest) == api, !base->GetApi(0),
         !base->GetApi(newest + 1));
  printf("status %d, training %d\n", code_of(api->CreateStatus(ORT_NO_MODEL, "text")), !!api->GetTrainingApi(1));
  OrtEnv* second;
  MUST(CreateEnv(ORT_LOGGING_LEVEL_FATAL, "client", &env));
  MUST(CreateEnv(ORT_LOGGING_LEVEL_FATAL, "second", &second));
  printf("one environment: %d\n", env == second);
  api->ReleaseEnv(second);
  SHOW(DisableTelemetryEvents(env));
  MUST(CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu));

  const char* models[] = {"net.onnx", "any_rank.onnx", "undeclared_output.onnx", "external.onnx"};
  for (size_t index = 0; index < COUNT(models); ++index) show_session(models[index], NULL);
  load_what_is_wrong();
  use_options();
  use_memory();
  use_values();
  OrtSession* session = load_from_memory("net.onnx");
  run_rightly_and_wrongly(session);
  use_run_options(session);
  use_binding(session);
  api->ReleaseSession(session);
  session = load("external.onnx", NULL);
  run("external weights", session, NULL, matrix(2, 3), matrix(1, 3), "product", NULL);
  api->ReleaseSession(session);
  run_asynchronously();

  api->ReleaseMemoryInfo(cpu);
  api->ReleaseEnv(env);
  printf("%d blocks left\n", blocks);
}
