/* Tercel's declarations of the Inference Engine C API. Link with -linference_engine_c_api or -lopenvino_c.
 *
 * Handles are independent references, and may be freed in any order. Each *_free function nulls what it released, and
 * does nothing when given NULL. A call that fails leaves its results untouched. */

#ifndef TERCEL_IE_C_API_H
#define TERCEL_IE_C_API_H

#include <stdint.h>
#include <stdio.h>

/* NOLINTBEGIN(modernize-use-using): this is C. */

#ifdef __cplusplus
/* As in C, these enums can then hold any int, and a wrong one is refused. */
#define TERCEL_AS_INT : int
extern "C" {
#else
#define TERCEL_AS_INT
#endif

#pragma GCC visibility push(default)

typedef enum TERCEL_AS_INT {
  OK = 0,
  GENERAL_ERROR = -1,
  NOT_IMPLEMENTED = -2,
  NETWORK_NOT_LOADED = -3,
  PARAMETER_MISMATCH = -4,
  NOT_FOUND = -5,
  OUT_OF_BOUNDS = -6,
  UNEXPECTED = -7,
  REQUEST_BUSY = -8,
  RESULT_NOT_READY = -9,
  NOT_ALLOCATED = -10,
  INFER_NOT_STARTED = -11,
  NETWORK_NOT_READ = -12,
  INFER_CANCELLED = -13,
} IEStatusCode;

/* A layout orders memory. Dims keep the model's order, so an NHWC image is still [N,C,H,W]. */
typedef enum TERCEL_AS_INT {
  ANY = 0,
  NCHW = 1,
  NHWC = 2,
  NCDHW = 3,
  NDHWC = 4,
  OIHW = 64,
  SCALAR = 95,
  C = 96,
  CHW = 128,
  HW = 192,
  NC = 193,
  CN = 194,
  BLOCKED = 200,
} layout_e;

typedef enum TERCEL_AS_INT {
  MIXED = 0,
  FP32 = 10,
  FP16 = 11,
  FP64 = 13,
  Q78 = 20,
  I16 = 30,
  U4 = 39,
  U8 = 40,
  I4 = 49,
  I8 = 50,
  U16 = 60,
  I32 = 70,
  BIN = 71,
  I64 = 72,
  U64 = 73,
  U32 = 74,
  CUSTOM = 80,
  UNSPECIFIED = 255,
} precision_e;

/* What a source blob holds. Unless that is RAW, the network is given blue, green and red. */
typedef enum TERCEL_AS_INT { RAW = 0, RGB = 1, BGR = 2, RGBX = 3, BGRX = 4, NV12 = 5, I420 = 6 } colorformat_e;

typedef enum TERCEL_AS_INT { NO_RESIZE = 0, RESIZE_BILINEAR = 1, RESIZE_AREA = 2 } resize_alg_e;

typedef struct ie_core ie_core_t;
typedef struct ie_network ie_network_t;
typedef struct ie_executable ie_executable_network_t;
typedef struct ie_infer_request ie_infer_request_t;
typedef struct ie_blob ie_blob_t;

typedef struct ie_version {
  char* api_version;
} ie_version_t;

typedef struct ie_core_version {
  size_t major;
  size_t minor;
  const char* device_name;
  const char* build_number;
  const char* description;
} ie_core_version_t;

typedef struct ie_core_versions {
  ie_core_version_t* versions;
  size_t num_vers;
} ie_core_versions_t;

typedef struct ie_available_devices {
  char** devices;
  size_t num_devices;
} ie_available_devices_t;

/* A list of settings. It ends at the first NULL in any field. */
typedef struct ie_config {
  const char* name;
  const char* value;
  struct ie_config* next;
} ie_config_t;

/* Settings and lists come back as text; numbers and ranges in the other members. */
typedef struct ie_param {
  union {
    char* params;
    unsigned int number;
    unsigned int range_for_async_infer_request[3];
    unsigned int range_for_streams[2];
  };
} ie_param_t;

typedef struct dimensions {
  size_t ranks;
  size_t dims[8];
} dimensions_t;

typedef struct tensor_desc {
  layout_e layout;
  dimensions_t dims;
  precision_e precision;
} tensor_desc_t;

typedef struct roi {
  size_t id; /* Which image of the batch. */
  size_t posX;
  size_t posY;
  size_t sizeX;
  size_t sizeY;
} roi_t;

typedef struct input_shape {
  char* name;
  dimensions_t shape;
} input_shape_t;

typedef struct input_shapes {
  input_shape_t* shapes;
  size_t shape_num;
} input_shapes_t;

typedef struct ie_blob_buffer {
  union {
    void* buffer;
    const void* cbuffer;
  };
} ie_blob_buffer_t;

typedef struct ie_complete_call_back {
  void (*completeCallBackFunc)(void* args);
  void* args;
} ie_complete_call_back_t;

/* No function takes these two, but clients may name them. */
typedef struct ie_param_config {
  char* name;
  ie_param_t* param;
} ie_param_config_t;

typedef struct desc {
  char msg[256];
} desc_t;

/* Tercel's one addition: why the last call on this thread to fail did so, or "". Valid until the next one fails.
 * It is cut after 2047 bytes; with TERCEL_LOG=1 in the environment, all of it goes to standard error. */
const char* tercel_last_error(void);

ie_version_t ie_c_api_version(void);
void ie_version_free(ie_version_t* version);
void ie_param_free(ie_param_t* param);

/* Does nothing. */
void ie_shutdown(void);

/* Cores */

/* `plugins_xml` may be "". */
IEStatusCode ie_core_create(const char* plugins_xml, ie_core_t** core);
void ie_core_free(ie_core_t** core);

IEStatusCode ie_core_get_versions(const ie_core_t* core, const char* device, ie_core_versions_t* versions);
void ie_core_versions_free(ie_core_versions_t* versions);
IEStatusCode ie_core_get_available_devices(const ie_core_t* core, ie_available_devices_t* devices);
void ie_core_available_devices_free(ie_available_devices_t* devices);

/* A NULL `device` means every one. */
IEStatusCode ie_core_set_config(ie_core_t* core, const ie_config_t* config, const char* device);
IEStatusCode ie_core_get_config(const ie_core_t* core, const char* device, const char* key, ie_param_t* value);
IEStatusCode ie_core_get_metric(const ie_core_t* core, const char* device, const char* key, ie_param_t* value);

IEStatusCode ie_core_register_plugin(ie_core_t* core, const char* library, const char* device);
IEStatusCode ie_core_register_plugins(ie_core_t* core, const char* plugins_xml);
IEStatusCode ie_core_unregister_plugin(ie_core_t* core, const char* device);
IEStatusCode ie_core_add_extension(ie_core_t* core, const char* library, const char* device);

/* Reads IR or ONNX. With NULL or "" for `weights`, an IR model's are in the .bin file beside it. */
IEStatusCode ie_core_read_network(ie_core_t* core, const char* model, const char* weights, ie_network_t** network);
IEStatusCode ie_core_read_network_from_memory(ie_core_t* core, const uint8_t* model, size_t size,
                                              const ie_blob_t* weights, ie_network_t** network);

/* In these four, `config` may be NULL. Later changes to a network do not reach what was loaded from it. */
IEStatusCode ie_core_load_network(ie_core_t* core, const ie_network_t* network, const char* device,
                                  const ie_config_t* config, ie_executable_network_t** executable);
IEStatusCode ie_core_load_network_from_file(ie_core_t* core, const char* model, const char* device,
                                            const ie_config_t* config, ie_executable_network_t** executable);
IEStatusCode ie_core_import_network(ie_core_t* core, const char* file, const char* device, const ie_config_t* config,
                                    ie_executable_network_t** executable);
IEStatusCode ie_core_import_network_from_memory(ie_core_t* core, const uint8_t* content, size_t size,
                                                const char* device, const ie_config_t* config,
                                                ie_executable_network_t** executable);
IEStatusCode ie_core_export_network(ie_executable_network_t* executable, const char* file);

/* Networks. Ports are numbered in the order of their names. */

void ie_network_free(ie_network_t** network);
IEStatusCode ie_network_get_name(const ie_network_t* network, char** name);
void ie_network_name_free(char** name);

IEStatusCode ie_network_get_inputs_number(const ie_network_t* network, size_t* count);
IEStatusCode ie_network_get_input_name(const ie_network_t* network, size_t index, char** name);
IEStatusCode ie_network_get_input_dims(const ie_network_t* network, const char* name, dimensions_t* dims);
IEStatusCode ie_network_get_input_precision(const ie_network_t* network, const char* name, precision_e* precision);
IEStatusCode ie_network_set_input_precision(ie_network_t* network, const char* name, precision_e precision);
IEStatusCode ie_network_get_input_layout(const ie_network_t* network, const char* name, layout_e* layout);
IEStatusCode ie_network_set_input_layout(ie_network_t* network, const char* name, layout_e layout);
IEStatusCode ie_network_get_input_resize_algorithm(const ie_network_t* network, const char* name, resize_alg_e* resize);
IEStatusCode ie_network_set_input_resize_algorithm(ie_network_t* network, const char* name, resize_alg_e resize);
IEStatusCode ie_network_get_color_format(const ie_network_t* network, const char* name, colorformat_e* color);
IEStatusCode ie_network_set_color_format(ie_network_t* network, const char* name, colorformat_e color);

IEStatusCode ie_network_get_input_shapes(ie_network_t* network, input_shapes_t* shapes);
void ie_network_input_shapes_free(input_shapes_t* shapes);
/* Names that the network does not have are ignored. */
IEStatusCode ie_network_reshape(ie_network_t* network, input_shapes_t shapes);

IEStatusCode ie_network_get_outputs_number(const ie_network_t* network, size_t* count);
IEStatusCode ie_network_get_output_name(const ie_network_t* network, size_t index, char** name);
IEStatusCode ie_network_get_output_dims(const ie_network_t* network, const char* name, dimensions_t* dims);
IEStatusCode ie_network_get_output_precision(const ie_network_t* network, const char* name, precision_e* precision);
IEStatusCode ie_network_set_output_precision(ie_network_t* network, const char* name, precision_e precision);
IEStatusCode ie_network_get_output_layout(const ie_network_t* network, const char* name, layout_e* layout);
IEStatusCode ie_network_set_output_layout(ie_network_t* network, const char* name, layout_e layout);

/* Executable networks */

void ie_exec_network_free(ie_executable_network_t** executable);
IEStatusCode ie_exec_network_create_infer_request(ie_executable_network_t* executable, ie_infer_request_t** request);
IEStatusCode ie_exec_network_get_metric(const ie_executable_network_t* executable, const char* key, ie_param_t* value);
IEStatusCode ie_exec_network_get_config(const ie_executable_network_t* executable, const char* key, ie_param_t* value);
/* Settings are fixed by loading, so this gives NOT_IMPLEMENTED. */
IEStatusCode ie_exec_network_set_config(ie_executable_network_t* executable, const ie_config_t* config);

/* Requests. One that is computing gives REQUEST_BUSY; it is idle again before its callback starts. */

/* Waits for the computation and its callback. */
void ie_infer_request_free(ie_infer_request_t** request);

/* Neither of these copies the blob's memory. */
IEStatusCode ie_infer_request_get_blob(ie_infer_request_t* request, const char* name, ie_blob_t** blob);
IEStatusCode ie_infer_request_set_blob(ie_infer_request_t* request, const char* name, const ie_blob_t* blob);

/* Needs the setting DYN_BATCH_ENABLED. */
IEStatusCode ie_infer_request_set_batch(ie_infer_request_t* request, size_t batch);

IEStatusCode ie_infer_request_infer(ie_infer_request_t* request);
IEStatusCode ie_infer_request_infer_async(ie_infer_request_t* request);
/* The request keeps this pointer, and reads it each time that an asynchronous run ends. */
IEStatusCode ie_infer_set_completion_callback(ie_infer_request_t* request, ie_complete_call_back_t* callback);
/* -1 waits without limit. */
IEStatusCode ie_infer_request_wait(ie_infer_request_t* request, int64_t milliseconds);

/* Blobs */

IEStatusCode ie_blob_make_memory(const tensor_desc_t* description, ie_blob_t** blob);
/* Uses the caller's memory, which must outlive every use of the blob. `size` is ignored. */
IEStatusCode ie_blob_make_memory_from_preallocated(const tensor_desc_t* description, void* memory, size_t size,
                                                   ie_blob_t** blob);
IEStatusCode ie_blob_make_memory_with_roi(const ie_blob_t* parent, const roi_t* roi, ie_blob_t** blob);
/* Planes are U8 and NHWC. */
IEStatusCode ie_blob_make_memory_nv12(const ie_blob_t* y, const ie_blob_t* uv, ie_blob_t** blob);
IEStatusCode ie_blob_make_memory_i420(const ie_blob_t* y, const ie_blob_t* u, const ie_blob_t* v, ie_blob_t** blob);

IEStatusCode ie_blob_size(ie_blob_t* blob, int* elements);
IEStatusCode ie_blob_byte_size(ie_blob_t* blob, int* bytes);
/* For a region, this is where its parent starts. */
IEStatusCode ie_blob_get_buffer(const ie_blob_t* blob, ie_blob_buffer_t* buffer);
IEStatusCode ie_blob_get_cbuffer(const ie_blob_t* blob, ie_blob_buffer_t* buffer);
IEStatusCode ie_blob_get_dims(const ie_blob_t* blob, dimensions_t* dims);
IEStatusCode ie_blob_get_layout(const ie_blob_t* blob, layout_e* layout);
IEStatusCode ie_blob_get_precision(const ie_blob_t* blob, precision_e* precision);

void ie_blob_free(ie_blob_t** blob);
/* Frees the handle, and takes the memory away from every other handle to this blob. */
void ie_blob_deallocate(ie_blob_t** blob);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
#undef TERCEL_AS_INT

/* NOLINTEND(modernize-use-using) */

#endif
