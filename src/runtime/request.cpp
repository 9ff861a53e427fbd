#include "tercel/request.h"

#include <tuple>

#include "runtime/model_state.h"
#include "runtime/request_queue.h"

namespace tercel {

struct Request::State {
  State(std::shared_ptr<Model::State> owner, std::unique_ptr<ExecutionContext> context)
      : model(std::move(owner)),
        control(context->control()),
        binding(model->new_binding(std::move(context))),
        queue(std::make_shared<RequestQueue>([this] { binding.run(nullptr); }, control)) {}

  /// The binding, for anything but a run.
  Binding& idle() {
    queue->require_idle();
    return binding;
  }

  std::shared_ptr<Model::State> model;
  RunControl& control;
  Binding binding;
  std::shared_ptr<RequestQueue> queue;
};

Request::Request(const Model& model)
    : state_(std::make_unique<State>(model.state_, model.state_->device->make_context())) {}

Request::Request(Request&& other) noexcept = default;

Request& Request::operator=(Request&& other) noexcept {
  if (this == &other) return *this;
  std::destroy_at(this);
  return *std::construct_at(this, std::move(other));
}

Request::~Request() {
  // What `fork` caught half way through a run is in no state to be freed.
  if (state_ && !state_->queue->close()) std::ignore = state_.release();
}

void Request::set_input(std::string_view name, Tensor tensor) { state_->idle().set_input(name, std::move(tensor)); }

void Request::set_frames(std::string_view name, std::span<const FrameRegion> frames) {
  state_->idle().set_frames(name, frames);
}

void Request::set_output(std::string_view name, Tensor tensor) { state_->idle().set_output(name, std::move(tensor)); }

void Request::clear() { state_->idle().clear(); }

void Request::limit_threads(int threads) {
  require_argument(threads >= 0, "threads should be 0 or more, got {}", threads);
  state_->queue->require_idle();
  state_->control.thread_limit = threads == 0 ? RunControl::kUnlimited : threads;
}

void* Request::stream() const { return state_->binding.stream(); }

void Request::run() {
  state_->queue->run([&] { state_->binding.run(nullptr); });
}

void Request::start(Callback callback) { state_->queue->start(std::move(callback)); }

bool Request::running() const { return state_->queue->running(); }

void Request::wait() { wait_for(std::chrono::duration<double>::max()); }

bool Request::wait_for(std::chrono::duration<double> timeout) { return state_->queue->wait(timeout); }

void Request::cancel() { state_->queue->cancel(); }

std::vector<StepProfile> Request::profile() {
  std::vector<StepProfile> steps;
  state_->queue->run([&] { state_->binding.run(&steps); });
  return steps;
}

const Tensor& Request::output(size_t index) const { return state_->idle().output(index); }

const Tensor& Request::output(std::string_view name) const { return state_->idle().output(name); }

}  // namespace tercel
