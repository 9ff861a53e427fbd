#pragma once

// The part of OpenVINO's newer C API that FFmpeg imports. Clients are compiled against OpenVINO's own header; this one
// is not installed, since FFmpeg's configure would take it for the whole API.

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

using ov_status_e = int;
using ov_element_type_e = int;  ///< Its numbering depends on the release.

struct ov_shape_t {
  std::int64_t rank;
  std::int64_t* dims;
};

/// Static if the two are equal; -1 is no bound.
struct ov_dimension_t {
  std::int64_t min;
  std::int64_t max;
};

struct ov_partial_shape_t {
  ov_dimension_t rank;
  ov_dimension_t* dims;
};

struct ov_callback_t {
  void (*callback_func)(void* args);
  void* args;
};

struct ov_version_t {
  const char* buildNumber;
  const char* description;
};

struct ov_core_t;
struct ov_model_t;
struct ov_output_const_port_t;
struct ov_layout_t;
struct ov_preprocess_prepostprocessor_t;
struct ov_preprocess_input_info_t;
struct ov_preprocess_input_tensor_info_t;
struct ov_preprocess_input_model_info_t;
struct ov_preprocess_preprocess_steps_t;
struct ov_preprocess_output_info_t;
struct ov_preprocess_output_tensor_info_t;
struct ov_compiled_model_t;
struct ov_infer_request_t;
struct ov_tensor_t;

ov_status_e ov_get_openvino_version(ov_version_t* version);
void ov_version_free(ov_version_t* version);
void ov_free(const char* text);

ov_status_e ov_shape_free(ov_shape_t* shape);
ov_status_e ov_shape_to_partial_shape(ov_shape_t shape, ov_partial_shape_t* partial);
ov_status_e ov_partial_shape_create(std::int64_t rank, const ov_dimension_t* dims, ov_partial_shape_t* partial);
void ov_partial_shape_free(ov_partial_shape_t* partial);

ov_status_e ov_core_create(ov_core_t** core);
void ov_core_free(ov_core_t* core);
ov_status_e ov_core_read_model(const ov_core_t* core, const char* path, const char* weights, ov_model_t** model);
/// `count` strings follow: keys and values in turn.
ov_status_e ov_core_compile_model(const ov_core_t* core, const ov_model_t* model, const char* device, std::size_t count,
                                  ov_compiled_model_t** compiled, ...);

void ov_model_free(ov_model_t* model);
ov_status_e ov_model_const_input(const ov_model_t* model, ov_output_const_port_t** port);
ov_status_e ov_model_const_input_by_name(const ov_model_t* model, const char* name, ov_output_const_port_t** port);
ov_status_e ov_model_const_output_by_name(const ov_model_t* model, const char* name, ov_output_const_port_t** port);
ov_status_e ov_model_const_output_by_index(const ov_model_t* model, std::size_t index, ov_output_const_port_t** port);
ov_status_e ov_model_outputs_size(const ov_model_t* model, std::size_t* count);
ov_status_e ov_model_reshape_single_input(const ov_model_t* model, ov_partial_shape_t shape);

ov_status_e ov_const_port_get_shape(const ov_output_const_port_t* port, ov_shape_t* shape);
ov_status_e ov_port_get_element_type(const ov_output_const_port_t* port, ov_element_type_e* type);
ov_status_e ov_port_get_any_name(const ov_output_const_port_t* port, char** name);
void ov_output_const_port_free(ov_output_const_port_t* port);

ov_status_e ov_layout_create(const char* text, ov_layout_t** layout);
void ov_layout_free(ov_layout_t* layout);

ov_status_e ov_preprocess_prepostprocessor_create(const ov_model_t* model, ov_preprocess_prepostprocessor_t** plan);
void ov_preprocess_prepostprocessor_free(ov_preprocess_prepostprocessor_t* plan);
ov_status_e ov_preprocess_prepostprocessor_build(const ov_preprocess_prepostprocessor_t* plan, ov_model_t** model);
ov_status_e ov_preprocess_prepostprocessor_get_input_info(const ov_preprocess_prepostprocessor_t* plan,
                                                          ov_preprocess_input_info_t** input);
ov_status_e ov_preprocess_prepostprocessor_get_input_info_by_name(const ov_preprocess_prepostprocessor_t* plan,
                                                                  const char* name, ov_preprocess_input_info_t** input);
ov_status_e ov_preprocess_prepostprocessor_get_output_info_by_name(const ov_preprocess_prepostprocessor_t* plan,
                                                                   const char* name,
                                                                   ov_preprocess_output_info_t** output);
ov_status_e ov_preprocess_prepostprocessor_get_output_info_by_index(const ov_preprocess_prepostprocessor_t* plan,
                                                                    std::size_t index,
                                                                    ov_preprocess_output_info_t** output);

ov_status_e ov_preprocess_input_info_get_tensor_info(const ov_preprocess_input_info_t* input,
                                                     ov_preprocess_input_tensor_info_t** tensor);
ov_status_e ov_preprocess_input_info_get_model_info(const ov_preprocess_input_info_t* input,
                                                    ov_preprocess_input_model_info_t** model);
ov_status_e ov_preprocess_input_info_get_preprocess_steps(const ov_preprocess_input_info_t* input,
                                                          ov_preprocess_preprocess_steps_t** steps);
ov_status_e ov_preprocess_input_tensor_info_set_layout(ov_preprocess_input_tensor_info_t* tensor, ov_layout_t* layout);
ov_status_e ov_preprocess_input_tensor_info_set_element_type(ov_preprocess_input_tensor_info_t* tensor,
                                                             ov_element_type_e type);
ov_status_e ov_preprocess_input_model_info_set_layout(ov_preprocess_input_model_info_t* model, ov_layout_t* layout);
void ov_preprocess_input_info_free(ov_preprocess_input_info_t* input);
void ov_preprocess_input_tensor_info_free(ov_preprocess_input_tensor_info_t* tensor);
void ov_preprocess_input_model_info_free(ov_preprocess_input_model_info_t* model);

ov_status_e ov_preprocess_preprocess_steps_convert_element_type(ov_preprocess_preprocess_steps_t* steps,
                                                                ov_element_type_e type);
ov_status_e ov_preprocess_preprocess_steps_mean(ov_preprocess_preprocess_steps_t* steps, float value);
ov_status_e ov_preprocess_preprocess_steps_scale(ov_preprocess_preprocess_steps_t* steps, float value);
void ov_preprocess_preprocess_steps_free(ov_preprocess_preprocess_steps_t* steps);

ov_status_e ov_preprocess_output_info_get_tensor_info(const ov_preprocess_output_info_t* output,
                                                      ov_preprocess_output_tensor_info_t** tensor);
ov_status_e ov_preprocess_output_set_element_type(ov_preprocess_output_tensor_info_t* tensor, ov_element_type_e type);
void ov_preprocess_output_info_free(ov_preprocess_output_info_t* output);
void ov_preprocess_output_tensor_info_free(ov_preprocess_output_tensor_info_t* tensor);

ov_status_e ov_compiled_model_create_infer_request(const ov_compiled_model_t* compiled, ov_infer_request_t** request);
void ov_compiled_model_free(ov_compiled_model_t* compiled);

ov_status_e ov_infer_request_set_input_tensor(ov_infer_request_t* request, const ov_tensor_t* tensor);
ov_status_e ov_infer_request_get_tensor_by_const_port(ov_infer_request_t* request, const ov_output_const_port_t* port,
                                                      ov_tensor_t** tensor);
ov_status_e ov_infer_request_infer(ov_infer_request_t* request);
ov_status_e ov_infer_request_start_async(ov_infer_request_t* request);
ov_status_e ov_infer_request_set_callback(ov_infer_request_t* request, const ov_callback_t* callback);
void ov_infer_request_free(ov_infer_request_t* request);

ov_status_e ov_tensor_create(ov_element_type_e type, ov_shape_t shape, ov_tensor_t** tensor);
ov_status_e ov_tensor_data(const ov_tensor_t* tensor, void** data);
ov_status_e ov_tensor_get_shape(const ov_tensor_t* tensor, ov_shape_t* shape);
void ov_tensor_free(ov_tensor_t* tensor);
}
#pragma GCC visibility pop
