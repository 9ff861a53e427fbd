#pragma once

#include <string>

namespace tercel {

/// The simulated GPU's file. Tests use that, unless TERCEL_CUDA_PLUGIN names a real plugin.
std::string simulated_plugin();

/// Has another plugin opened for its scope.
class PluginChoice {
 public:
  explicit PluginChoice(const std::string& path);
  PluginChoice(const PluginChoice&) = delete;
  PluginChoice& operator=(const PluginChoice&) = delete;
  ~PluginChoice();

 private:
  std::string before_;
};

}  // namespace tercel
