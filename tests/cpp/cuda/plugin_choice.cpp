#include "cuda/plugin_choice.h"

#include <dlfcn.h>

#include <cstdlib>

#include "simulated_gpu/simulated_gpu.h"

namespace tercel {
namespace {

constexpr const char* kVariable = "TERCEL_CUDA_PLUGIN";

[[maybe_unused]] const int kDefaultIsSet = setenv(kVariable, simulated_plugin().c_str(), /*overwrite=*/0);

}  // namespace

std::string simulated_plugin() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&simulated_gpu_enqueue), &library);
  return library.dli_fname;
}

PluginChoice::PluginChoice(const std::string& path) : before_(std::getenv(kVariable)) {
  setenv(kVariable, path.c_str(), 1);
}

PluginChoice::~PluginChoice() { setenv(kVariable, before_.c_str(), 1); }

}  // namespace tercel
