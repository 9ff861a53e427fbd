#include "api.h"

#include <cstdio>
#include <memory>

#include "tercel/error.h"

namespace tercel::ort {
namespace {

/// The one status that needs no memory. It is never deleted.
Status out_of_memory{Code::fail, "out of memory"};

Status* make_status(Code code, const char* message) noexcept {
  try {
    return new Status{code, message != nullptr ? message : ""};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

void release_status(Status* status) {
  if (status != &out_of_memory) delete status;
}

Status* succeed() { return nullptr; }

/// Serves as no result, a zero or a NULL.
void* nothing() { return nullptr; }

const Api* get_api(uint32_t version) {
  if (version >= 1 && version <= TERCEL_ORT_API) return &Api::instance();
  std::fprintf(stderr, "tercel: version %u of ONNX Runtime's API was asked for, and 1 to %d are served\n", version,
               TERCEL_ORT_API);
  return nullptr;
}

const char* get_version_string() { return TERCEL_ORT_RELEASE; }

}  // namespace

const ApiBase kApiBase{get_api, get_version_string};

Status* current_status() noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    return make_status(failure.code(), failure.what());
  } catch (const Error& error) {
    return make_status(error.code() == ErrorCode::invalid_argument ? Code::invalid_argument : Code::fail, error.what());
  } catch (const std::exception& error) {
    return make_status(Code::runtime_exception, error.what());
  } catch (...) {
    return make_status(Code::runtime_exception, "an unknown exception");
  }
}

void throw_if_failed(Status* status) {
  const std::unique_ptr<Status, void (*)(Status*)> held(status, release_status);
  if (status != nullptr && status->code != Code::ok) throw Failure(status->code, status->message);
}

const Api& Api::instance() {
  static const Api api;
  return api;
}

// A stub takes no parameters. In the calling conventions that Tercel is built for, the caller cleans up its own.
Api::Api() {
#define STATUS(name) \
  serve_plain(Slot::name, +[] { return make_status(Code::not_implemented, #name " is not implemented in Tercel"); });
#define PLAIN(name) serve_plain(Slot::name, nothing);
#include "slots.inc"
#undef STATUS
#undef PLAIN

  serve_plain(Slot::CreateStatus, make_status);
  serve_plain(Slot::GetErrorCode, +[](const Status* status) { return status ? status->code : Code::ok; });
  serve_plain(Slot::GetErrorMessage, +[](const Status* status) { return status ? status->message.c_str() : ""; });
  serve_plain(Slot::ReleaseStatus, release_status);
  serve_plain(Slot::GetBuildInfoString, +[] { return "Tercel, standing in for ONNX Runtime"; });
  for (const auto serve_part : {serve_cuda_provider, serve_custom_ops, serve_inner_ops, serve_kernel_calls,
                                serve_memory, serve_options, serve_runs, serve_sessions, serve_values}) {
    serve_part(*this);
  }
}

void Api::accept(std::initializer_list<Slot> slots) {
  for (const Slot slot : slots) serve_plain(slot, succeed);
}

extern "C" {
[[gnu::visibility("default")]] const ApiBase* OrtGetApiBase() { return &kApiBase; }

[[gnu::visibility("default")]] Status* OrtSessionOptionsAppendExecutionProvider_CPU(void* /*options*/, int /*arena*/) {
  return nullptr;
}
}

}  // namespace tercel::ort
