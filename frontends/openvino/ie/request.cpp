#include <algorithm>

#include "ie/executable.h"
#include "ie/frames.h"
#include "inference.h"

using namespace tercel;
using namespace tercel::openvino;
using namespace tercel::openvino::ie;

namespace {

/// A port and its blob, which is only made if the client does not bring one.
class Slot {
 public:
  Slot(const PortInfo& chosen, const Port& own) : info(chosen), port(own) {}

  const ie_blob& blob() {
    if (!blob_) {
      const int bits = info.precision == MIXED ? 8 * size_of(port.dtype) : find_precision(info.precision).bits;
      ie_blob made{info.layout == SCALAR ? default_layout(info.dims.rank()) : info.layout, info.precision, bits,
                   info.dims};
      made.allocate();
      blob_ = std::move(made);
    }
    return *blob_;
  }

  void set(const ie_blob& blob) {
    require(!blob.is_yuv() || info.takes_frames(), Status::not_implemented, "'{}' has no color format for a YUV blob",
            info.name);
    require(blob.precision == info.precision && (blob.precision != MIXED || blob.bits == 8 * size_of(port.dtype)),
            Status::parameter_mismatch, "'{}' is {}, but the blob is {}", info.name,
            find_precision(info.precision).name, find_precision(blob.precision).name);
    if (!blob.is_yuv()) blob.bytes();  // Refuses one that has been deallocated.
    if (info.takes_frames()) {
      require(blob.dims.rank() == 4 && blob.layout != SCALAR, "'{}' takes pictures, but the blob is {}", info.name,
              to_string(blob.dims));
    } else {
      require_same_form(blob);
    }
    blob_ = blob;
  }

  /// The blob's memory as the model sees it: all of it, or just so many items of the batch.
  Tensor tensor(std::optional<int64_t> items = {}) {
    Shape shape = info.dims;
    std::ranges::transform(memory_order(info.layout, shape.rank()), shape.begin(),
                           [&](int axis) { return info.dims[axis]; });
    if (items) shape[0] = *items;
    return {port.dtype, shape, blob().bytes()};
  }

  const PortInfo& info;
  const Port& port;

 private:
  void require_same_form(const ie_blob& blob) const {
    const bool same_count = blob.elements() == info.dims.elements();
    if (!same_count || blob.dims != info.dims) {
      fail(same_count ? Status::parameter_mismatch : Status::general_error, "'{}' is {}, but the blob is {}", info.name,
           to_string(info.dims), to_string(blob.dims));
    }
    const int rank = blob.dims.rank();
    require(blob.layout == ANY || memory_order(blob.layout, rank) == memory_order(info.layout, rank),
            Status::parameter_mismatch, "'{}' and the blob have different layouts", info.name);
    require(rank != 4 || (blob.dims[2] == blob.whole[2] && blob.dims[3] == blob.whole[3]), Status::parameter_mismatch,
            "'{}' needs a resize algorithm to take a region", info.name);
  }

  std::optional<ie_blob> blob_;
};

std::vector<Slot> slots_for(const PortList& chosen, const std::vector<Port>& ports) {
  std::vector<Slot> slots;
  slots.reserve(chosen.size());
  for (const PortInfo& info : chosen) slots.emplace_back(info, ports[info.index]);
  return slots;
}

}  // namespace

struct ie_infer_request {
  explicit ie_infer_request(std::shared_ptr<const Loaded> shared)
      : loaded(std::move(shared)),
        inputs(slots_for(loaded->inputs, loaded->model.inputs())),
        outputs(slots_for(loaded->outputs, loaded->model.outputs())),
        batch(loaded->batch),
        inference(
            loaded->model, [this](Request& request) { bind(request); },
            [this](Request& request) { collect(request); }) {}

  Slot& slot(const char* name, Status if_unknown) {
    if (const auto place = find_port(loaded->inputs, name)) return inputs[*place];
    if (const auto place = find_port(loaded->outputs, name)) return outputs[*place];
    fail(if_unknown, "there is no input or output '{}'", name);
  }

  /// How many items of this port's batch the model computes, if that can vary.
  std::optional<int64_t> items(const Slot& slot) const {
    return loaded->batch_shrinks && loaded->is_batched(slot.info) ? std::optional(batch) : std::nullopt;
  }

  /// Whether the model computes more of this output than the client is to see.
  bool is_cut(const Slot& output) const {
    return !loaded->batch_shrinks && batch < loaded->batch && loaded->is_batched(output.info);
  }

  void bind(Request& request) {
    for (Slot& input : inputs) {
      const std::string& name = input.port.name;
      if (!input.info.takes_frames()) {
        request.set_input(name, input.tensor(items(input)));
        continue;
      }
      const int64_t count = items(input).value_or(input.info.dims[0]);
      if (is_fused(input.info)) {
        request.set_frames(name, frames_of(input.blob(), input.info, count));
      } else {
        request.set_input(name, resize_planes(input.blob(), input.info, count));
      }
    }
    for (Slot& output : outputs) {
      const Tensor target = output.tensor(items(output));
      request.set_output(output.port.name, is_cut(output) ? Tensor(target.dtype(), target.shape()) : target);
    }
  }

  void collect(const Request& request) {
    for (Slot& output : outputs) {
      if (!is_cut(output)) continue;
      const Tensor target = output.tensor(batch);
      std::copy_n(request.output(output.info.index).data(), target.byte_size(), target.data());
    }
  }

  std::shared_ptr<const Loaded> loaded;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  int64_t batch;
  Inference inference;
};

IEStatusCode ie_exec_network_create_infer_request(ie_executable_network_t* executable, ie_infer_request_t** request) {
  return call({executable, request}, [&] { *request = new ie_infer_request(executable->loaded); });
}

void ie_infer_request_free(ie_infer_request_t** request) { free_handle(request); }

IEStatusCode ie_infer_request_get_blob(ie_infer_request_t* request, const char* name, ie_blob_t** blob) {
  return call({request, name, blob}, [&] {
    const auto lock = request->inference.lock_idle();
    *blob = new ie_blob(request->slot(name, Status::general_error).blob());
  });
}

IEStatusCode ie_infer_request_set_blob(ie_infer_request_t* request, const char* name, const ie_blob_t* blob) {
  return call({request, name, blob}, [&] {
    const auto lock = request->inference.lock_idle();
    request->slot(name, Status::not_found).set(*blob);
  });
}

IEStatusCode ie_infer_request_set_batch(ie_infer_request_t* request, size_t batch) {
  return call({request}, [&] {
    const auto lock = request->inference.lock_idle();
    const int64_t most = request->loaded->batch;
    require(most > 0, "the network needs the setting DYN_BATCH_ENABLED, and its batch outermost in every blob");
    require(batch >= 1 && batch <= static_cast<size_t>(most), "the batch can be from 1 to {}, not {}", most, batch);
    request->batch = static_cast<int64_t>(batch);
  });
}

IEStatusCode ie_infer_request_infer(ie_infer_request_t* request) {
  return call({request}, [&] { request->inference.run(); });
}

IEStatusCode ie_infer_request_infer_async(ie_infer_request_t* request) {
  return call({request}, [&] { request->inference.start(); });
}

IEStatusCode ie_infer_set_completion_callback(ie_infer_request_t* request, ie_complete_call_back_t* callback) {
  return call({request, callback}, [&] {
    request->inference.set_callback([callback] {
      if (callback->completeCallBackFunc != nullptr) callback->completeCallBackFunc(callback->args);
    });
  });
}

IEStatusCode ie_infer_request_wait(ie_infer_request_t* request, int64_t milliseconds) {
  return call({request}, [&] { return request->inference.wait(milliseconds); });
}
