#include "tercel/request.h"

#include "runtime/model_state.h"

namespace tercel {

struct Request::State {
  explicit State(std::shared_ptr<Model::State> owner) : model(std::move(owner)), binding(model->new_binding()) {}

  std::shared_ptr<Model::State> model;
  Binding binding;
};

Request::Request(const Model& model) : state_(std::make_unique<State>(model.state_)) {}
Request::Request(Request&& other) noexcept = default;
Request& Request::operator=(Request&& other) noexcept = default;
Request::~Request() = default;

void Request::set_input(std::string_view name, Tensor tensor) { state_->binding.set_input(name, std::move(tensor)); }

void Request::set_output(std::string_view name, Tensor tensor) { state_->binding.set_output(name, std::move(tensor)); }

void Request::run() { state_->binding.run(nullptr); }

std::vector<StepProfile> Request::profile() {
  std::vector<StepProfile> steps;
  state_->binding.run(&steps);
  return steps;
}

const Tensor& Request::output(size_t index) const { return state_->binding.output(index); }

const Tensor& Request::output(std::string_view name) const { return state_->binding.output(name); }

}  // namespace tercel
