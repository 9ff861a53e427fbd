#include "devices/cuda/plugin/descriptor.h"

#include <algorithm>
#include <string>

#include "tercel/error.h"

namespace tercel::cuda {
namespace {

std::vector<cudnnBackendDescriptor_t> handles_of(std::span<const Descriptor> descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Descriptor::handle);
  return handles;
}

}  // namespace

void check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  char detail[512]{};
  cudnnGetLastErrorString(detail, sizeof(detail));
  throw Error(
      status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ? ErrorCode::out_of_memory : ErrorCode::device,
      std::string(call) + " failed: " + cudnnGetErrorString(status) + (detail[0] != 0 ? ": " : "") + detail);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t kind) {
  check(cudnnBackendCreateDescriptor(kind, &state_->handle), "cudnnBackendCreateDescriptor");
}

Descriptor& Descriptor::set(Name name, Type type, std::int64_t count, const void* values) {
  check(cudnnBackendSetAttribute(handle(), name, type, count, values), "cudnnBackendSetAttribute");
  return *this;
}

Descriptor& Descriptor::set(Name name, std::span<const Descriptor> parts) {
  for (const Descriptor& part : parts) state_->needed.push_back(part.state_);
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(parts),
             static_cast<const void*>(handles_of(parts).data()));
}

Descriptor& Descriptor::finalize() {
  check(cudnnBackendFinalize(handle()), "cudnnBackendFinalize");
  return *this;
}

// Engines turn a graph down with statuses of several kinds, and not only with CUDNN_STATUS_NOT_SUPPORTED.
bool Descriptor::try_finalize() { return cudnnBackendFinalize(handle()) == CUDNN_STATUS_SUCCESS; }

std::int64_t Descriptor::get(Name name, Type type, std::int64_t most, void* values) const {
  std::int64_t count = 0;
  check(cudnnBackendGetAttribute(handle(), name, type, most, &count, values), "cudnnBackendGetAttribute");
  return most == 0 ? count : std::min(count, most);
}

std::int64_t Descriptor::count(Name name) const { return get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr); }

// cuDNN fills in descriptors that the caller has created.
std::vector<Descriptor> Descriptor::parts(Name name, cudnnBackendDescriptorType_t kind, std::int64_t most) const {
  std::vector<Descriptor> parts;
  if (most == 0) return parts;
  while (std::ssize(parts) < most) parts.emplace_back(kind).state_->needed.push_back(state_);
  const std::int64_t found =
      get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(handles_of(parts).data()));
  parts.erase(parts.begin() + found, parts.end());
  return parts;
}

}  // namespace tercel::cuda
