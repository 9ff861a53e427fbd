#include "devices.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <pugixml.hpp>

#include "status.h"
#include "support/text.h"
#include "tercel/error.h"

namespace tercel::openvino {
namespace {

/// These choose among the devices that follow their colon.
bool is_chooser(std::string_view name) { return name == "AUTO" || name == "HETERO" || name == "MULTI"; }

std::string_view before(char mark, std::string_view text) { return text.substr(0, text.find(mark)); }

bool is_cpu_plugin(std::string_view library) {
  std::string_view name = before('.', library.substr(library.rfind('/') + 1));
  if (name.starts_with("lib")) name.remove_prefix(3);
  return name == "openvino_intel_cpu_plugin" || name == "openvino_arm_cpu_plugin" || name == "MKLDNNPlugin";
}

}  // namespace

Devices::Devices() { add_to(devices_, "CPU", "openvino_intel_cpu_plugin"); }

void Devices::add(const std::string& name, const std::string& library) {
  const std::scoped_lock lock(mutex_);
  add_to(devices_, name, library);
}

void Devices::add_from(const char* plugins_xml, bool for_new_core) {
  std::error_code unreadable;
  require(std::filesystem::is_regular_file(plugins_xml, unreadable), "{}: there is no such file", plugins_xml);
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_file(plugins_xml);
  require(parsed, "{}: {}", plugins_xml, parsed.description());
  require(document.child("ie"), "{}: this does not list plugins: its root is not <ie>", plugins_xml);

  const std::scoped_lock lock(mutex_);
  Map devices = devices_;
  for (const pugi::xml_node plugin : document.child("ie").child("plugins").children("plugin")) {
    const std::string name = plugin.attribute("name").value();
    require(plugin.attribute("location"), "{}: plugin '{}' has no location", plugins_xml, name);
    const bool is_built_in = name == "CPU" || is_chooser(name);
    if (!is_built_in || !for_new_core) add_to(devices, name, plugin.attribute("location").value());
    const auto added = devices.find(name);
    if (added == devices.end() || !is_cpu_plugin(added->second.library)) continue;
    for (const pugi::xml_node property : plugin.child("properties").children("property")) {
      added->second.settings.set(property.attribute("key").value(), property.attribute("value").value());
    }
  }
  devices_ = std::move(devices);
}

void Devices::unload(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  const auto found = devices_.find(name);
  require(found != devices_.end() && found->second.is_used, "device '{}' is not in use", name);
  found->second.is_used = false;
}

std::vector<std::string> Devices::available() {
  const std::scoped_lock lock(mutex_);
  const bool has_gpu = is_usable("GPU");
  std::vector<std::string> names;
  for (auto& [name, device] : devices_) {
    if (name == "GPU" ? !has_gpu : !is_cpu_plugin(device.library)) continue;
    device.is_used = true;
    names.push_back(name);
  }
  return names;
}

std::vector<std::string> Devices::resolve(std::string_view device) {
  const std::scoped_lock lock(mutex_);
  const auto found = find(device);
  found->second.is_used = true;
  if (found->first == device) return {found->first};
  return {std::string(before(':', device)), found->first};
}

Settings Devices::settings(std::string_view device) {
  const std::scoped_lock lock(mutex_);
  Device& found = find(device)->second;
  found.is_used = true;
  return found.settings;
}

void Devices::configure(const char* device, const std::function<void(Settings&)>& change) {
  const std::scoped_lock lock(mutex_);
  const std::string only = device != nullptr ? find(device)->first : "";
  Map devices = devices_;
  for (auto& [name, each] : devices) {
    if (device == nullptr || name == only) change(each.settings);
  }
  devices_ = std::move(devices);
}

void Devices::add_to(Map& devices, const std::string& name, const std::string& library) {
  require(!name.empty() && name.find('.') == std::string::npos, "a device cannot be named '{}'", name);
  require(!is_chooser(name) && devices.emplace(name, Device{library}).second, "there is already a device '{}'", name);
}

Devices::Map::iterator Devices::find(std::string_view device) {
  if (is_chooser(device)) return devices_.find("CPU");
  if (is_chooser(before(':', device))) {
    // Each may have a number of requests, as in "MULTI:GPU(4),CPU(2)".
    const std::vector<std::string_view> candidates = split_list(device.substr(device.find(':') + 1));
    for (std::string_view candidate : candidates) {
      if (const std::string_view name = before('(', candidate); is_usable(name)) return devices_.find(name);
    }
    if (!candidates.empty()) find_gpu(before('(', candidates.front()));  // For the reason, if it is a GPU.
  }
  if (const auto gpu = find_gpu(device); gpu != devices_.end()) return gpu;
  const auto found = devices_.find(device);
  require(found != devices_.end(), "there is no device '{}'; Tercel has CPU, and GPU where there is one", device);
  require(is_cpu_plugin(found->second.library), Status::unexpected, "device '{}' needs {}, and Tercel loads no plugins",
          device, found->second.library);
  return found;
}

// The CUDA plugin is large, so a GPU is only looked for once its name comes up. Throws if it cannot be used.
Devices::Map::iterator Devices::find_gpu(std::string_view name) {
  const std::int64_t index = name == "GPU"              ? 0
                             : name.starts_with("GPU.") ? parse_number<std::int64_t>(name.substr(4)).value_or(-1)
                                                        : -1;
  const auto known = devices_.find(name);
  if (index < 0 || index > INT_MAX || (known != devices_.end() && is_cpu_plugin(known->second.library)))
    return devices_.end();
  if (known != devices_.end() && known->second.is_gpu) return known;
  const Location location{Location::Kind::cuda, static_cast<int>(index)};
  synchronize(location);
  return devices_.insert_or_assign(std::string(name), Device{.settings = Settings(location.index), .is_gpu = true})
      .first;
}

bool Devices::is_usable(std::string_view name) try {
  const auto found = devices_.find(name);
  return (found != devices_.end() && is_cpu_plugin(found->second.library)) || find_gpu(name) != devices_.end();
} catch (const Error&) {
  return false;
}

}  // namespace tercel::openvino
