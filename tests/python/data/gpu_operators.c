/* y = 2x on the simulated GPU. */

#include <dlfcn.h>
#include <stdlib.h>
#include <tercel/ops_library.h>

typedef struct {
  const float* x;
  float* y;
  int64_t count;
} Work;

static void kernel(void* data) {
  Work* work = data;
  for (int64_t i = 0; i < work->count; ++i) work->y[i] = 2 * work->x[i];
  free(work);
}

static void launch(void* stream, Work arguments) {
  void (*enqueue)(void*, void (*)(void*), void*) = NULL;
  *(void**)&enqueue = dlsym(dlopen(getenv("TERCEL_CUDA_PLUGIN"), RTLD_NOW), "simulated_gpu_enqueue");
  Work* work = malloc(sizeof *work);
  *work = arguments;
  enqueue(stream, kernel, work);
}

static const tercel_host* host;

static const char* run(void* unused, tercel_call* call) {
  (void)unused;
  const tercel_tensor* x = host->input(call, 0);
  const tercel_tensor* y = host->output(call, 0, x->dtype, x->rank, x->dims);
  if (x->memory != TERCEL_CUDA || y->memory != TERCEL_CUDA) return "needs a GPU";
  launch(host->stream(call), (Work){x->data, y->data, x->elements});
  return NULL;
}

const tercel_library* tercel_operators(const tercel_host* given) {
  static const tercel_operator operators[] = {{"acme", "Twice", 1, .run = run, .runs_on_gpu = 1}};
  static const tercel_library library = {TERCEL_OPS_VERSION, 1, operators};
  host = given;
  return &library;
}
