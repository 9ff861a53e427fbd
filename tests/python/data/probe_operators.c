/* A library of operators that uses every member of tercel/ops_library.h, rightly and wrongly. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tercel/ops_library.h>

#ifndef VERSION
#define VERSION TERCEL_OPS_VERSION
#endif

static const tercel_host* host;

/* Describe() gives its attributes as text. */

enum { ROOM = 256 };
#define PRINT(text, ...) snprintf((text) + strlen(text), ROOM - strlen(text), __VA_ARGS__)

static const char* create_description(tercel_node* node, void** kernel) {
  char* text = *kernel = calloc(ROOM, 1);
  size_t count = 0;
  const int64_t* integers = host->integers(node, "integers", &count);
  PRINT(text, integers ? "integers" : "no integers");
  for (size_t i = 0; i < count; ++i) PRINT(text, " %d", (int)integers[i]);
  const double* numbers = host->numbers(node, "numbers", &count);
  for (size_t i = 0; i < count; ++i) PRINT(text, " %.2f", numbers[i]);
  const char* const* texts = host->texts(node, "texts", &count);
  for (size_t i = 0; i < count; ++i) PRINT(text, " <%s>", texts[i]);
  const char* one = host->text(node, "text");
  if (one) PRINT(text, " '%s'", one);
  const tercel_tensor* tensor = host->tensor(node, "tensor");
  if (tensor && tensor->dtype == TERCEL_I32 && tensor->rank == 2) {
    PRINT(text, " %dx%d to %d", (int)tensor->dims[0], (int)tensor->dims[1], ((int*)tensor->data)[tensor->elements - 1]);
  }
  return NULL;
}

static const char* describe(void* kernel, tercel_call* call) {
  const int64_t length = (int64_t)strlen(kernel);
  const tercel_tensor* y = host->output(call, 0, TERCEL_U8, 1, &length);
  if (y) memcpy(y->data, kernel, length);
  return NULL;
}

/* Twice(x...) doubles each input that is there into the output at its place. */

static const char* like_inputs(void* kernel, tercel_call* call) {
  (void)kernel;
  for (size_t i = 0; i < host->input_count(call); ++i) {
    const tercel_tensor* x = host->input(call, i);
    if (x) host->output(call, i, x->dtype, x->rank, x->dims);
  }
  return NULL;
}

static void double_one(void* data, int64_t task) {
  float** pair = data;
  pair[1][task] = 2 * pair[0][task];
}

static const char* twice(void* kernel, tercel_call* call) {
  (void)kernel;
  for (size_t i = 0; i < host->output_count(call); ++i) {
    const tercel_tensor* x = host->input(call, i);
    if (!x) continue;
    if (x->dtype != TERCEL_F32 || x->memory != TERCEL_HOST || host->stream(call)) return "needs f32 on the host";
    const tercel_tensor* y = host->output(call, i, x->dtype, x->rank, x->dims);
    if (!y) return NULL;
    float* pair[] = {x->data, y->data};
    host->parallel_for(call, x->elements, double_one, pair);
  }
  return NULL;
}

/* Make(type and dims...) asks for whatever output it is told to. */

static const char* make(void* kernel, tercel_call* call) {
  (void)kernel;
  const tercel_tensor* x = host->input(call, 0);
  const int64_t* wish = x->data;
  host->output(call, 0, (tercel_dtype)wish[0], (int32_t)x->elements - 1, wish + 1);
  return NULL;
}

const tercel_library* tercel_operators(const tercel_host* given) {
  static const tercel_operator operators[] = {
      {"acme", "Describe", 1, .create = create_description, .destroy = free, .run = describe},
      {"acme", "Twice", 1, .infer = like_inputs, .run = twice},
      {"acme", "Make", 1, .run = make},
  };
  static const tercel_library library = {VERSION, sizeof operators / sizeof *operators, operators};
  host = given;
  return given->version >= TERCEL_OPS_VERSION ? &library : NULL;
}
