/* Preloaded, this asks OpenVINO or its stand-in for PRECISION, which is "f32" or "f16". OpenVINO computes in bf16
 * wherever the processor can, and FFmpeg has no option for that. FFmpeg passes no properties of its own to
 * ov_core_compile_model. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

struct config {
  const char* name;
  const char* value;
  const struct config* next;
};

int ie_core_load_network(void* core, void* network, const char* device, const struct config* config, void** loaded) {
  const struct config hinted = {"ENFORCE_BF16", strcmp(PRECISION, "f32") == 0 ? "NO" : "YES", config};
  __typeof__(ie_core_load_network)* next = dlsym(RTLD_NEXT, __func__);
  return next(core, network, device, &hinted, loaded);
}

int ov_core_compile_model(void* core, void* model, const char* device, size_t count, void** compiled, ...) {
  __typeof__(ov_core_compile_model)* next = dlsym(RTLD_NEXT, __func__);
  return count == 0 ? next(core, model, device, 2, compiled, "INFERENCE_PRECISION_HINT", PRECISION) : -1;
}
