/* The C interface of a shared library of custom operators. Such a library exports `tercel_operators`, and does not link
   to Tercel. Later versions only add members at the ends of these structs, and go on loading earlier libraries. */

#ifndef TERCEL_OPS_LIBRARY_H
#define TERCEL_OPS_LIBRARY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using): this is C. */

#define TERCEL_OPS_VERSION 1

typedef enum {
  TERCEL_BOOL,
  TERCEL_U8,
  TERCEL_U16,
  TERCEL_U32,
  TERCEL_U64,
  TERCEL_I8,
  TERCEL_I16,
  TERCEL_I32,
  TERCEL_I64,
  TERCEL_F16,
  TERCEL_BF16,
  TERCEL_F32,
  TERCEL_F64
} tercel_dtype;

typedef enum { TERCEL_HOST, TERCEL_CUDA } tercel_memory;

/* Dense and row-major. In a shape rule, `data` is NULL. */
typedef struct {
  tercel_dtype dtype;
  int32_t rank;
  const int64_t* dims;
  int64_t elements;
  void* data;
  tercel_memory memory;
  int32_t device;
} tercel_tensor;

/* Each of these, and all that is got from it, is valid until the function that it was passed to returns. */
typedef struct tercel_node tercel_node;
typedef struct tercel_call tercel_call;

/* What Tercel does for a library. A function that fails returns NULL, and Tercel fails the load or the run with its own
   message, once the library's function has returned. */
typedef struct {
  uint32_t version;

  /* An attribute, or NULL if the node has none of that name. A single value is a list of one. */
  const int64_t* (*integers)(tercel_node* node, const char* name, size_t* count);
  const double* (*numbers)(tercel_node* node, const char* name, size_t* count);
  const char* const* (*texts)(tercel_node* node, const char* name, size_t* count);
  const char* (*text)(tercel_node* node, const char* name);
  const tercel_tensor* (*tensor)(tercel_node* node, const char* name);

  size_t (*input_count)(tercel_call* call);
  size_t (*output_count)(tercel_call* call);
  /* NULL if the node leaves it out. */
  const tercel_tensor* (*input)(tercel_call* call, size_t index);
  /* In a run, gives an output its memory. In a shape rule, says what it will be. */
  const tercel_tensor* (*output)(tercel_call* call, size_t index, tercel_dtype dtype, int32_t rank,
                                 const int64_t* dims);

  /* The device's stream; NULL on the host. */
  void* (*stream)(tercel_call* call);
  /* Runs tasks 0 to `count` - 1 on the run's threads. Tasks do not use `call`. */
  void (*parallel_for)(tercel_call* call, int64_t count, void (*body)(void* data, int64_t task), void* data);
} tercel_host;

/* The functions return NULL, or a message, which Tercel copies at once. All but `run` may be NULL. */
typedef struct {
  const char* domain;
  const char* name;
  int32_t version;

  const char* (*create)(tercel_node* node, void** kernel);
  void (*destroy)(void* kernel);
  /* The shape rule. It calls `output` for each output, or for none if only a run can tell. */
  const char* (*infer)(void* kernel, tercel_call* call);
  /* May be called on several threads at once. */
  const char* (*run)(void* kernel, tercel_call* call);
  /* Not 0 if `run` can take tensors that lie on a GPU, as it then does in a model on one. */
  int32_t runs_on_gpu;
} tercel_operator;

typedef struct {
  uint32_t version; /* TERCEL_OPS_VERSION */
  size_t count;
  const tercel_operator* operators;
} tercel_library;

/* `host` and the result last as long as the process. */
__attribute__((visibility("default"))) const tercel_library* tercel_operators(const tercel_host* host);

/* NOLINTEND(modernize-use-using) */

#ifdef __cplusplus
}
#endif

#endif
