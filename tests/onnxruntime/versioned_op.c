// An operator whose struct is of the version in $VERSION, and ends where that version's does, at an unreadable page.

#include <onnxruntime_c_api.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const OrtApi* api;

static void* create(const OrtCustomOp* op, const OrtApi* table, const OrtKernelInfo* info) { return "first"; }

static OrtStatus* create_v2(const OrtCustomOp* op, const OrtApi* table, const OrtKernelInfo* info, void** kernel) {
  *kernel = "second";
  float unused;
  return api->KernelInfoGetAttribute_float(info, "least", &unused);
}

static OrtStatus* compute_v2(void* kernel, OrtKernelContext* context) {
  OrtValue* output;
  void* data;
  OrtStatus* status = api->KernelContext_GetOutput(context, 0, (int64_t[]){1}, 1, &output);
  if (!status) status = api->GetTensorMutableData(output, &data);
  if (!status) *(float*)data = (float)strlen(kernel);
  return status;
}

static void compute(void* kernel, OrtKernelContext* context) { api->ReleaseStatus(compute_v2(kernel, context)); }
static void destroy(void* kernel) { printf("the %s kind is destroyed\n", (const char*)kernel); }
static const char* name(const OrtCustomOp* op) { return "Picky"; }
static const char* provider(const OrtCustomOp* op) { return NULL; }
static size_t one(const OrtCustomOp* op) { return 1; }
static int yes(const OrtCustomOp* op) { return 1; }
static ONNXTensorElementDataType type(const OrtCustomOp* op, size_t index) {
  return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
}
static OrtCustomOpInputOutputCharacteristic required(const OrtCustomOp* op, size_t index) {
  return INPUT_OUTPUT_REQUIRED;
}
static OrtMemType memory(const OrtCustomOp* op, size_t index) { return OrtMemTypeDefault; }

static size_t size_at(uint32_t version) {
  if (version < 8) return offsetof(OrtCustomOp, GetInputCharacteristic);
  if (version < 13) return offsetof(OrtCustomOp, GetInputMemoryType);
  if (version < 14) return offsetof(OrtCustomOp, GetVariadicInputMinArity);
  if (version < 16) return offsetof(OrtCustomOp, CreateKernelV2);
  if (version < 17) return offsetof(OrtCustomOp, InferOutputShapeFn);
  return version < 18 ? offsetof(OrtCustomOp, GetMayInplace) : sizeof(OrtCustomOp);
}

OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  api = base->GetApi(1);
  const uint32_t version = (uint32_t)atoi(getenv("VERSION"));
  const OrtCustomOp whole = {version,  create,   name,   provider, type, one, type, one,       compute,   destroy,
                             required, required, memory, yes,      yes,  yes, yes,  create_v2, compute_v2};
  const size_t page = (size_t)getpagesize();
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + page, page, PROT_NONE);
  const OrtCustomOp* op = memcpy(pages + page - size_at(version), &whole, size_at(version));

  static OrtCustomOpDomain* domain;
  OrtStatus* status = api->CreateCustomOpDomain("test", &domain);
  if (!status) status = api->CustomOpDomain_Add(domain, op);
  return status ? status : api->AddCustomOpDomain(options, domain);
}
