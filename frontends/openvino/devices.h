#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "settings.h"

namespace tercel::openvino {

/// A core's devices. No plugin is ever loaded: OpenVINO's CPU plugin, under any name, means Tercel's CPU device.
/// GPU and GPU.N mean its CUDA device. Safe for threads.
class Devices {
 public:
  Devices();

  /// Registers a name. It is only an error to use one whose library is another plugin.
  void add(const std::string& name, const std::string& library);

  /// Registers all that a plugins.xml lists, or none of it. A new core's file may also name the built-in devices.
  void add_from(const char* plugins_xml, bool for_new_core);

  /// Only a device that has been used can be unloaded, and it can then be used again.
  void unload(std::string_view name);

  std::vector<std::string> available();

  /// What `device` stands for: "HETERO:CPU" gives "HETERO" and "CPU". The last one does the work.
  std::vector<std::string> resolve(std::string_view device);

  Settings settings(std::string_view device);

  /// Changes a device's settings, or with null every device's. If `change` throws, nothing has changed.
  void configure(const char* device, const std::function<void(Settings&)>& change);

 private:
  struct Device {
    std::string library;
    Settings settings;
    bool is_used = false;
    bool is_gpu = false;
  };
  using Map = std::map<std::string, Device, std::less<>>;

  static void add_to(Map& devices, const std::string& name, const std::string& library);
  Map::iterator find(std::string_view device);
  Map::iterator find_gpu(std::string_view name);
  bool is_usable(std::string_view name);

  std::mutex mutex_;
  Map devices_;
};

}  // namespace tercel::openvino
