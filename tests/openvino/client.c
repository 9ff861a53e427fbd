/* Calls every ie_* function and prints what comes of it, which should be the same on Tercel and on OpenVINO 2023.0.
 *
 *   client negate.xml plugins.xml EXPORT */

#include <c_api/ie_c_api.h>
#include <stddef.h>
#include <string.h>

#define SHOW(call) printf("%s = %d\n", #call, (int)(call))

_Static_assert(sizeof(ie_core_version_t) == 40 && sizeof(ie_config_t) == 24 && sizeof(ie_param_t) == 16, "");
_Static_assert(sizeof(dimensions_t) == 72 && sizeof(tensor_desc_t) == 88 && offsetof(tensor_desc_t, precision) == 80,
               "");
_Static_assert(sizeof(roi_t) == 40 && sizeof(input_shape_t) == 80 && sizeof(IEStatusCode) == 4, "");
_Static_assert(sizeof(ie_version_t) == 8 && sizeof(ie_blob_buffer_t) == 8 && sizeof(ie_core_versions_t) == 16, "");
_Static_assert(sizeof(input_shapes_t) == 16 && sizeof(ie_available_devices_t) == 16, "");
_Static_assert(sizeof(ie_complete_call_back_t) == 16 && sizeof(layout_e) == 4 && sizeof(precision_e) == 4, "");

static ie_config_t dynamic_batch = {"DYN_BATCH_ENABLED", "YES", NULL};
static ie_config_t in_f32 = {"ENFORCE_BF16", "NO", NULL};

static void show_text(ie_param_t* param) {
  printf("  '%s'\n", param->params);
  ie_param_free(param);
}

static void show_name(char** name) {
  printf("  '%s'\n", *name);
  ie_network_name_free(name);
}

static void show_dims(const dimensions_t* dims) {
  for (size_t axis = 0; axis < dims->ranks; ++axis) printf("  %zu", dims->dims[axis]);
  printf("\n");
}

static void show_blob(ie_blob_t* blob) {
  int size = 0, bytes = 0;
  layout_e layout = ANY;
  precision_e precision = MIXED;
  dimensions_t dims;
  SHOW(ie_blob_size(blob, &size) | ie_blob_byte_size(blob, &bytes) | ie_blob_get_dims(blob, &dims));
  SHOW(ie_blob_get_layout(blob, &layout) | ie_blob_get_precision(blob, &precision));
  printf("  %d elements, %d bytes, layout %d, precision %d\n", size, bytes, layout, precision);
  show_dims(&dims);
}

static void show_output(ie_infer_request_t* request) {
  ie_blob_t* blob = NULL;
  ie_blob_buffer_t memory;
  int size = 0;
  SHOW(ie_infer_request_get_blob(request, "out", &blob));
  SHOW(ie_blob_get_cbuffer(blob, &memory) | ie_blob_size(blob, &size));
  for (int at = 0; at < size; ++at) printf(" %g", ((const float*)memory.cbuffer)[at] + 0.0);
  printf("\n");
  ie_blob_free(&blob);
}

static ie_blob_t* pattern(size_t batch, size_t channels, size_t side, int seed) {
  const tensor_desc_t description = {NHWC, {4, {batch, channels, side, side}}, U8};
  ie_blob_t* blob = NULL;
  ie_blob_buffer_t memory;
  SHOW(ie_blob_make_memory(&description, &blob));
  SHOW(ie_blob_get_buffer(blob, &memory));
  /* The mean of four multiples of 4 needs no rounding. */
  for (size_t at = 0; at < batch * channels * side * side; ++at) ((uint8_t*)memory.buffer)[at] = 4 * (at * 11 + seed);
  return blob;
}

static void run(ie_executable_network_t** executable, ie_blob_t* input) {
  ie_infer_request_t* request = NULL;
  SHOW(ie_exec_network_create_infer_request(*executable, &request));
  ie_exec_network_free(executable);
  show_blob(input);
  SHOW(ie_infer_request_set_blob(request, "data", input));
  SHOW(ie_infer_request_infer(request));
  show_output(request);
  ie_blob_deallocate(&input);
  ie_infer_request_free(&request);
}

static void devices(ie_core_t* core, const char* plugins) {
  ie_version_t version = ie_c_api_version();
  ie_core_versions_t versions;
  ie_available_devices_t available;
  ie_param_t param;
  SHOW(version.api_version[0] == '2');
  ie_version_free(&version);
  SHOW(ie_core_set_config(core, &in_f32, "CPU"));
  SHOW(ie_core_get_versions(core, "CPU", &versions));
  printf("  %s %zu.%zu\n", versions.versions[0].device_name, versions.versions[0].major, versions.versions[0].minor);
  ie_core_versions_free(&versions);
  SHOW(ie_core_get_available_devices(core, &available));
  printf("  %s\n", available.devices[0]);
  ie_core_available_devices_free(&available);
  SHOW(ie_core_get_config(core, "CPU", "CPU_THREADS_NUM", &param));
  show_text(&param);
  SHOW(ie_core_get_metric(core, "CPU", "RANGE_FOR_ASYNC_INFER_REQUESTS", &param));
  SHOW(param.range_for_async_infer_request[2]);
  SHOW(ie_core_register_plugin(core, "absent", "ABSENT"));
  SHOW(ie_core_get_metric(core, "ABSENT", "FULL_DEVICE_NAME", &param));
  SHOW(ie_core_unregister_plugin(core, "ABSENT"));
  SHOW(ie_core_register_plugins(core, plugins));
  SHOW(ie_core_add_extension(core, "absent.so", "CPU"));
}

static void ports(ie_network_t* network) {
  size_t inputs = 0, outputs = 0;
  char* name = NULL;
  dimensions_t dims;
  input_shapes_t shapes;
  precision_e precisions[2];
  layout_e layouts[2];
  resize_alg_e resize;
  colorformat_e color;
  SHOW(ie_network_get_name(network, &name));
  show_name(&name);
  SHOW(ie_network_get_inputs_number(network, &inputs) | ie_network_get_outputs_number(network, &outputs));
  SHOW(ie_network_get_input_name(network, inputs, &name));
  SHOW(ie_network_get_input_name(network, inputs - 1, &name));
  show_name(&name);
  SHOW(ie_network_get_output_name(network, outputs - 1, &name));
  show_name(&name);

  SHOW(ie_network_set_input_precision(network, "data", U8));
  SHOW(ie_network_set_output_precision(network, "out", FP32));
  SHOW(ie_network_set_input_layout(network, "data", NHWC));
  SHOW(ie_network_set_output_layout(network, "out", NC));
  SHOW(ie_network_get_input_shapes(network, &shapes));
  shapes.shapes[0].shape.dims[2] = shapes.shapes[0].shape.dims[3] = 4;
  SHOW(ie_network_reshape(network, shapes));
  ie_network_input_shapes_free(&shapes);

  SHOW(ie_network_get_input_dims(network, "x", &dims));
  SHOW(ie_network_get_output_dims(network, "out", &dims));
  show_dims(&dims);
  SHOW(ie_network_get_input_precision(network, "data", &precisions[0]));
  SHOW(ie_network_get_output_precision(network, "out", &precisions[1]));
  SHOW(ie_network_get_input_layout(network, "data", &layouts[0]));
  SHOW(ie_network_get_output_layout(network, "out", &layouts[1]));
  SHOW(ie_network_get_input_resize_algorithm(network, "data", &resize));
  SHOW(ie_network_get_color_format(network, "data", &color));
  printf("  %d %d %d %d %d %d\n", precisions[0], precisions[1], layouts[0], layouts[1], resize, color);
}

/* Returns the size. */
static size_t slurp(const char* path, uint8_t* bytes, size_t capacity) {
  FILE* file = fopen(path, "rb");
  const size_t size = fread(bytes, 1, capacity, file);
  fclose(file);
  return size;
}

static void export_and_import(ie_core_t* core, ie_network_t* network, const char* path) {
  static uint8_t bytes[1 << 16];
  ie_executable_network_t* executable = NULL;
  ie_param_t param;
  SHOW(ie_core_load_network(core, network, "CPU", NULL, &executable));
  SHOW(ie_exec_network_get_metric(executable, "NETWORK_NAME", &param));
  show_text(&param);
  SHOW(ie_exec_network_get_config(executable, "DYN_BATCH_ENABLED", &param));
  show_text(&param);
  SHOW(ie_exec_network_set_config(executable, &dynamic_batch));
  SHOW(ie_core_export_network(executable, path));
  run(&executable, pattern(1, 3, 4, 0));
  SHOW(ie_core_import_network(core, path, "CPU", NULL, &executable));
  run(&executable, pattern(1, 3, 4, 1));
  const size_t size = slurp(path, bytes, sizeof bytes);
  SHOW(ie_core_import_network_from_memory(core, bytes, size, "CPU", NULL, &executable));
  run(&executable, pattern(1, 3, 4, 2));
}

static void pictures(ie_core_t* core, ie_network_t* network) {
  ie_executable_network_t* executable = NULL;
  ie_blob_t* planes[] = {pattern(1, 1, 4, 3), pattern(1, 2, 2, 30), pattern(1, 1, 2, 20), pattern(1, 1, 2, 40)};
  ie_blob_t* source = NULL;
  SHOW(ie_network_set_color_format(network, "data", NV12));
  SHOW(ie_core_load_network(core, network, "CPU", NULL, &executable));
  SHOW(ie_blob_make_memory_nv12(planes[0], planes[1], &source));
  run(&executable, source);
  SHOW(ie_network_set_color_format(network, "data", I420));
  SHOW(ie_core_load_network(core, network, "CPU", NULL, &executable));
  SHOW(ie_blob_make_memory_i420(planes[0], planes[2], planes[3], &source));
  run(&executable, source);
  for (int plane = 0; plane < 4; ++plane) ie_blob_free(&planes[plane]);

  ie_blob_t* parent = pattern(2, 3, 12, 5);
  const roi_t roi = {1, 3, 2, 8, 8};
  SHOW(ie_network_set_color_format(network, "data", RGB));
  SHOW(ie_network_set_input_resize_algorithm(network, "data", RESIZE_BILINEAR));
  SHOW(ie_core_load_network(core, network, "CPU", NULL, &executable));
  SHOW(ie_blob_make_memory_with_roi(parent, &roi, &source));
  ie_blob_free(&parent);
  run(&executable, source);
}

static void count_call(void* calls) { ++*(int*)calls; }

static void asynchronous(ie_core_t* core, const char* model) {
  float x[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  const tensor_desc_t description = {NCHW, {4, {1, 3, 2, 2}}, FP32};
  int calls = 0;
  ie_complete_call_back_t callback = {count_call, &calls};
  ie_executable_network_t* executable = NULL;
  ie_infer_request_t* request = NULL;
  ie_blob_t* input = NULL;
  SHOW(ie_core_load_network_from_file(core, model, "CPU", &dynamic_batch, &executable));
  SHOW(ie_exec_network_create_infer_request(executable, &request));
  SHOW(ie_blob_make_memory_from_preallocated(&description, x, 12, &input));
  SHOW(ie_infer_request_set_blob(request, "x", input));
  SHOW(ie_infer_request_set_blob(request, "data", input));
  SHOW(ie_infer_request_set_batch(request, 2));
  SHOW(ie_infer_request_set_batch(request, 1));
  SHOW(ie_infer_request_wait(request, -1));
  SHOW(ie_infer_set_completion_callback(request, &callback));
  SHOW(ie_infer_request_infer_async(request));
  SHOW(ie_infer_request_wait(request, -1));
  SHOW(ie_infer_request_wait(request, -2));
  SHOW(calls);
  show_output(request);
  ie_blob_free(&input);
  ie_exec_network_free(&executable);
  ie_infer_request_free(&request);
}

int main(int argc, char** argv) {
  static uint8_t xml[1 << 12];
  const tensor_desc_t no_weights = {ANY, {1, {0}}, U8};
  ie_core_t* core = NULL;
  ie_network_t* network = NULL;
  ie_blob_t* weights = NULL;
  if (argc != 4) return 2;

  SHOW(ie_core_create("", &core));
  devices(core, argv[2]);
  SHOW(ie_core_read_network(core, "absent.xml", NULL, &network));
  SHOW(ie_core_read_network(core, argv[1], NULL, &network));
  ports(network);
  export_and_import(core, network, argv[3]);
  ie_network_free(&network);

  const size_t size = slurp(argv[1], xml, sizeof xml);
  SHOW(ie_blob_make_memory(&no_weights, &weights));
  SHOW(ie_core_read_network_from_memory(core, xml, size, weights, &network));
  ie_blob_free(&weights);
  memset(xml, 0, size);
  ports(network);
  pictures(core, network);
  ie_network_free(&network);

  asynchronous(core, argv[1]);
  ie_core_free(&core);
  return 0;
}
