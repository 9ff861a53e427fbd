// OpenVINO's PrePostProcessor: the client's wishes are noted, and `build` turns them into conversions.

#include <map>
#include <utility>

#include "ov/layout.h"
#include "ov/model.h"

using namespace tercel;
using namespace tercel::openvino;
using namespace tercel::openvino::ov;

namespace {

struct InputPlan {
  std::optional<DType> dtype;
  AxisNames tensor_layout;
  AxisNames model_layout;
  std::vector<Conversion> steps;  ///< Each does one thing. Here, `dtype` is the type that the step gives.
};

struct OutputPlan {
  std::optional<DType> dtype;
};

/// Several kinds of handle lead to one plan, and may outlive the one that they came from.
template <class Plan>
struct Handle {
  std::shared_ptr<Plan> plan;
};

bool is_float(DType dtype) { return dtype >= DType::f16; }

Shape order_for(const InputPlan& plan, const Port& port, const PortDetails& details) {
  const AxisNames model_layout = plan.model_layout.empty() ? AxisNames(details.layout) : plan.model_layout;
  if (plan.tensor_layout.empty() || model_layout.empty()) return {};
  require(port.shape.has_value(), "'{}' has no fixed rank, so it cannot take a layout", port.name);
  return plan.tensor_layout.places_in(model_layout, port.shape->rank());
}

/// A conversion goes in front of those before it, so the last step comes first.
void apply(const InputPlan& plan, const Port& port, const PortDetails& details, Network& network) {
  std::vector<Conversion> conversions;
  DType dtype = plan.dtype.value_or(port.dtype);
  for (Conversion step : plan.steps) {
    require(step.dtype || is_float(dtype), "'{}' must be converted to a float before a mean or a scale", port.name);
    step.dtype = std::exchange(dtype, step.dtype.value_or(dtype));
    conversions.push_back(step);
  }
  conversions.push_back({dtype, order_for(plan, port, details)});
  for (; !conversions.empty(); conversions.pop_back()) {
    conversions.back().wraps = true;
    network.convert_inputs({{port.name, conversions.back()}});
  }
}

}  // namespace

struct ov_layout_t {
  AxisNames names;
};

struct ov_preprocess_input_info_t : Handle<InputPlan> {};
struct ov_preprocess_input_tensor_info_t : Handle<InputPlan> {};
struct ov_preprocess_input_model_info_t : Handle<InputPlan> {};
struct ov_preprocess_preprocess_steps_t : Handle<InputPlan> {};
struct ov_preprocess_output_info_t : Handle<OutputPlan> {};
struct ov_preprocess_output_tensor_info_t : Handle<OutputPlan> {};

struct ov_preprocess_prepostprocessor_t {
  explicit ov_preprocess_prepostprocessor_t(std::shared_ptr<SharedModel> shared)
      : model(std::move(shared)), inputs(model->inputs.size()), outputs(model->outputs.size()) {
    for (auto& input : inputs) input = std::make_shared<InputPlan>();
    for (auto& output : outputs) output = std::make_shared<OutputPlan>();
  }

  void build() const {
    Network network = model->network;
    SharedPorts ports = model->inputs;
    for (size_t index = 0; index < inputs.size(); ++index) {
      const InputPlan& plan = *inputs[index];
      PortDetails details = ports[index]->details;
      apply(plan, model->network.inputs()[index], details, network);
      if (!plan.model_layout.empty()) details.layout = plan.model_layout.to_string();
      if (!plan.tensor_layout.empty()) details.layout = plan.tensor_layout.to_string();
      // Handles to the old input go on showing it.
      ports[index] = std::make_shared<SharedPort>(true, std::move(details), network.inputs()[index]);
    }
    std::map<std::string, Conversion> casts;
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (outputs[index]->dtype) casts[network.outputs()[index].name] = {.dtype = outputs[index]->dtype, .wraps = true};
    }
    network.convert_outputs(casts);

    model->inputs = std::move(ports);
    model->update(std::move(network));
    for (const auto& input : inputs) *input = {};  // Building again must not repeat the steps.
  }

  std::shared_ptr<SharedModel> model;
  std::vector<std::shared_ptr<InputPlan>> inputs;
  std::vector<std::shared_ptr<OutputPlan>> outputs;
};

ov_status_e ov_layout_create(const char* text, ov_layout_t** layout) {
  return call({text, layout}, [&] { *layout = new ov_layout_t{AxisNames(text)}; });
}

ov_status_e ov_preprocess_prepostprocessor_create(const ov_model_t* model, ov_preprocess_prepostprocessor_t** plan) {
  return call({model, plan}, [&] { *plan = new ov_preprocess_prepostprocessor_t(model->shared); });
}

ov_status_e ov_preprocess_prepostprocessor_build(const ov_preprocess_prepostprocessor_t* plan, ov_model_t** model) {
  return call({plan, model}, [&] {
    plan->build();
    *model = new ov_model_t{plan->model};
  });
}

ov_status_e ov_preprocess_prepostprocessor_get_input_info(const ov_preprocess_prepostprocessor_t* plan,
                                                          ov_preprocess_input_info_t** input) {
  return call({plan, input},
              [&] { *input = new ov_preprocess_input_info_t{{plan->inputs[plan->model->only_input()]}}; });
}

ov_status_e ov_preprocess_prepostprocessor_get_input_info_by_name(const ov_preprocess_prepostprocessor_t* plan,
                                                                  const char* name,
                                                                  ov_preprocess_input_info_t** input) {
  return call({plan, name, input},
              [&] { *input = new ov_preprocess_input_info_t{{plan->inputs[plan->model->input_named(name)]}}; });
}

ov_status_e ov_preprocess_prepostprocessor_get_output_info_by_name(const ov_preprocess_prepostprocessor_t* plan,
                                                                   const char* name,
                                                                   ov_preprocess_output_info_t** output) {
  return call({plan, name, output},
              [&] { *output = new ov_preprocess_output_info_t{{plan->outputs[plan->model->output_named(name)]}}; });
}

ov_status_e ov_preprocess_prepostprocessor_get_output_info_by_index(const ov_preprocess_prepostprocessor_t* plan,
                                                                    size_t index,
                                                                    ov_preprocess_output_info_t** output) {
  return call({plan, output},
              [&] { *output = new ov_preprocess_output_info_t{{plan->outputs[plan->model->output_at(index)]}}; });
}

ov_status_e ov_preprocess_input_info_get_tensor_info(const ov_preprocess_input_info_t* input,
                                                     ov_preprocess_input_tensor_info_t** tensor) {
  return call({input, tensor}, [&] { *tensor = new ov_preprocess_input_tensor_info_t{{input->plan}}; });
}

ov_status_e ov_preprocess_input_info_get_model_info(const ov_preprocess_input_info_t* input,
                                                    ov_preprocess_input_model_info_t** model) {
  return call({input, model}, [&] { *model = new ov_preprocess_input_model_info_t{{input->plan}}; });
}

ov_status_e ov_preprocess_input_info_get_preprocess_steps(const ov_preprocess_input_info_t* input,
                                                          ov_preprocess_preprocess_steps_t** steps) {
  return call({input, steps}, [&] { *steps = new ov_preprocess_preprocess_steps_t{{input->plan}}; });
}

ov_status_e ov_preprocess_output_info_get_tensor_info(const ov_preprocess_output_info_t* output,
                                                      ov_preprocess_output_tensor_info_t** tensor) {
  return call({output, tensor}, [&] { *tensor = new ov_preprocess_output_tensor_info_t{{output->plan}}; });
}

ov_status_e ov_preprocess_input_tensor_info_set_layout(ov_preprocess_input_tensor_info_t* tensor, ov_layout_t* layout) {
  return call({tensor, layout}, [&] { tensor->plan->tensor_layout = layout->names; });
}

ov_status_e ov_preprocess_input_model_info_set_layout(ov_preprocess_input_model_info_t* model, ov_layout_t* layout) {
  return call({model, layout}, [&] { model->plan->model_layout = layout->names; });
}

ov_status_e ov_preprocess_input_tensor_info_set_element_type(ov_preprocess_input_tensor_info_t* tensor,
                                                             ov_element_type_e type) {
  return call({tensor}, [&] { tensor->plan->dtype = to_dtype(type); });
}

ov_status_e ov_preprocess_output_set_element_type(ov_preprocess_output_tensor_info_t* tensor, ov_element_type_e type) {
  return call({tensor}, [&] { tensor->plan->dtype = to_dtype(type); });
}

ov_status_e ov_preprocess_preprocess_steps_convert_element_type(ov_preprocess_preprocess_steps_t* steps,
                                                                ov_element_type_e type) {
  return call({steps}, [&] { steps->plan->steps.push_back({.dtype = to_dtype(type)}); });
}

ov_status_e ov_preprocess_preprocess_steps_mean(ov_preprocess_preprocess_steps_t* steps, float value) {
  return call({steps}, [&] { steps->plan->steps.push_back({.subtract = value}); });
}

ov_status_e ov_preprocess_preprocess_steps_scale(ov_preprocess_preprocess_steps_t* steps, float value) {
  return call({steps}, [&] { steps->plan->steps.push_back({.divide = value}); });
}

void ov_layout_free(ov_layout_t* layout) { delete layout; }
void ov_preprocess_prepostprocessor_free(ov_preprocess_prepostprocessor_t* plan) { delete plan; }
void ov_preprocess_input_info_free(ov_preprocess_input_info_t* input) { delete input; }
void ov_preprocess_input_tensor_info_free(ov_preprocess_input_tensor_info_t* tensor) { delete tensor; }
void ov_preprocess_input_model_info_free(ov_preprocess_input_model_info_t* model) { delete model; }
void ov_preprocess_preprocess_steps_free(ov_preprocess_preprocess_steps_t* steps) { delete steps; }
void ov_preprocess_output_info_free(ov_preprocess_output_info_t* output) { delete output; }
void ov_preprocess_output_tensor_info_free(ov_preprocess_output_tensor_info_t* tensor) { delete tensor; }
