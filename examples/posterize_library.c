/* The operator acme.Posterize as a shared library, for `tercel run MODEL --ops libposterize.so`. */

#include <math.h>
#include <stdlib.h>
#include <tercel/ops_library.h>

static const tercel_host* host;

static const char* create(tercel_node* node, void** kernel) {
  size_t count = 0;
  const int64_t* levels = host->integers(node, "levels", &count);
  if (levels && (count != 1 || *levels < 2)) return "needs two levels or more";
  float* steps = *kernel = malloc(sizeof(float));
  if (!steps) return "out of memory";
  *steps = levels ? (float)(*levels - 1) : 1;
  return NULL;
}

/* Serves as the shape rule too, where tensors have no data. */
static const char* run(void* kernel, tercel_call* call) {
  const tercel_tensor* x = host->input(call, 0);
  if (!x || x->dtype != TERCEL_F32) return "needs an f32 input";
  const tercel_tensor* y = host->output(call, 0, TERCEL_F32, x->rank, x->dims);
  if (!y || !y->data) return NULL;
  const float steps = *(const float*)kernel;
  for (int64_t i = 0; i < x->elements; ++i) ((float*)y->data)[i] = rintf(((const float*)x->data)[i] * steps) / steps;
  return NULL;
}

const tercel_library* tercel_operators(const tercel_host* given) {
  static const tercel_operator operators[] = {{"acme", "Posterize", 1, create, free, .infer = run, .run = run}};
  static const tercel_library library = {TERCEL_OPS_VERSION, 1, operators};
  host = given;
  return &library;
}
