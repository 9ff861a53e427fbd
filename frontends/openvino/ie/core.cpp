#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "devices.h"
#include "ie/blob.h"
#include "ie/executable.h"
#include "release.h"
#include "tercel/error.h"

using namespace tercel;
using namespace tercel::openvino;
using namespace tercel::openvino::ie;

struct ie_core {
  mutable Devices devices;  ///< Even a question marks a device as used.

  void add_extension(const char* library) {
    const std::scoped_lock lock(mutex_);
    operators_.load(library);
  }

  Operators operators() const {
    const std::scoped_lock lock(mutex_);
    return operators_;
  }

 private:
  mutable std::mutex mutex_;
  Operators operators_;
};

namespace {

void apply(const ie_config_t* config, Settings& settings) {
  for (; config != nullptr && config->name != nullptr && config->value != nullptr; config = config->next) {
    settings.set(config->name, config->value);
  }
}

Settings settings_for(const ie_core& core, const char* device, const ie_config_t* config) {
  Settings settings = core.devices.settings(device);
  apply(config, settings);
  return settings;
}

/// `read` gives what should be an export.
template <class Read>
ie_executable* load_export(const Settings& settings, const Read& read) {
  try {
    ie_network source(read());
    source.restore_ports();
    return new ie_executable(std::move(source), settings);
  } catch (const Failure& failure) {
    fail(Status::general_error, "{}", failure.what());
  }
}

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

struct Metric {
  std::string_view name;
  void (*get)(ie_param_t&);
};

std::string metric_names();

constexpr Metric kMetrics[] = {
    {"AVAILABLE_DEVICES", [](ie_param_t& value) { set_text(value, ""); }},
    {"SUPPORTED_METRICS", [](ie_param_t& value) { set_text(value, metric_names()); }},
    {"FULL_DEVICE_NAME", [](ie_param_t& value) { set_text(value, processor_name()); }},
    {"OPTIMIZATION_CAPABILITIES", [](ie_param_t& value) { set_text(value, "FP32, FP16, INT8, BIN"); }},
    {"SUPPORTED_CONFIG_KEYS", [](ie_param_t& value) { set_text(value, Settings::keys()); }},
    {"RANGE_FOR_ASYNC_INFER_REQUESTS", [](ie_param_t& value) { set_numbers(value, {1, 1, 1}); }},
    {"RANGE_FOR_STREAMS", [](ie_param_t& value) { set_numbers(value, {1, core_count()}); }},
    {"IMPORT_EXPORT_SUPPORT", [](ie_param_t&) {}},  // A param has no place for a boolean.
};

std::string metric_names() {
  std::string list;
  for (const Metric& metric : kMetrics) list.append(list.empty() ? "" : ", ").append(metric.name);
  return list;
}

}  // namespace

IEStatusCode ie_core_create(const char* plugins_xml, ie_core_t** core) {
  return call({plugins_xml, core}, [&] {
    auto made = std::make_unique<ie_core>();
    if (*plugins_xml != '\0') made->devices.add_from(plugins_xml, /*for_new_core=*/true);
    *core = made.release();
  });
}

void ie_core_free(ie_core_t** core) { free_handle(core); }

IEStatusCode ie_core_get_versions(const ie_core_t* core, const char* device, ie_core_versions_t* versions) {
  return call({core, device, versions}, [&] {
    std::vector<std::string> names = core->devices.resolve(device);
    std::ranges::sort(names);
    ie_core_versions_t made{new ie_core_version_t[names.size()]{}, names.size()};
    const Cleanup cleanup(&made, ie_core_versions_free);
    for (size_t index = 0; index < names.size(); ++index) {
      made.versions[index] = {2, 1, copy_text(names[index]).release(), build_string(), kDescription};
    }
    *versions = std::exchange(made, {});
  });
}

void ie_core_versions_free(ie_core_versions_t* versions) {
  if (versions == nullptr || versions->versions == nullptr) return;
  for (const auto& version : std::span(versions->versions, versions->num_vers)) delete[] version.device_name;
  delete[] std::exchange(*versions, {}).versions;
}

IEStatusCode ie_core_get_available_devices(const ie_core_t* core, ie_available_devices_t* devices) {
  return call({core, devices}, [&] {
    const std::vector<std::string> names = core->devices.available();
    ie_available_devices_t made{new char* [names.size()] {}, names.size()};
    const Cleanup cleanup(&made, ie_core_available_devices_free);
    for (size_t index = 0; index < names.size(); ++index) made.devices[index] = copy_text(names[index]).release();
    *devices = std::exchange(made, {});
  });
}

void ie_core_available_devices_free(ie_available_devices_t* devices) {
  if (devices == nullptr || devices->devices == nullptr) return;
  for (const char* name : std::span(devices->devices, devices->num_devices)) delete[] name;
  delete[] std::exchange(*devices, {}).devices;
}

IEStatusCode ie_core_set_config(ie_core_t* core, const ie_config_t* config, const char* device) {
  return call({core, config},
              [&] { core->devices.configure(device, [&](Settings& settings) { apply(config, settings); }); });
}

IEStatusCode ie_core_get_config(const ie_core_t* core, const char* device, const char* key, ie_param_t* value) {
  return call({core, device, key, value}, [&] { set_text(*value, core->devices.settings(device).get(key)); });
}

IEStatusCode ie_core_get_metric(const ie_core_t* core, const char* device, const char* key, ie_param_t* value) {
  return call({core, device, key, value}, [&] {
    const std::string engine = core->devices.settings(device).model_options().device;
    if (engine != "cpu" && std::string_view(key) == "FULL_DEVICE_NAME") return set_text(*value, engine);
    const Metric* metric = std::ranges::find(kMetrics, key, &Metric::name);
    require(metric != std::end(kMetrics), "there is no metric '{}'", key);
    metric->get(*value);
  });
}

IEStatusCode ie_core_register_plugin(ie_core_t* core, const char* library, const char* device) {
  return call({core, library, device}, [&] { core->devices.add(device, library); });
}

IEStatusCode ie_core_register_plugins(ie_core_t* core, const char* plugins_xml) {
  return call({core, plugins_xml}, [&] { core->devices.add_from(plugins_xml, /*for_new_core=*/false); });
}

IEStatusCode ie_core_unregister_plugin(ie_core_t* core, const char* device) {
  return call({core, device}, [&] { core->devices.unload(device); });
}

IEStatusCode ie_core_add_extension(ie_core_t* core, const char* library, const char* device) {
  return call({core, library, device}, [&] {
    core->devices.resolve(device);
    try {
      core->add_extension(library);
    } catch (const Error& error) {  // OpenVINO's own extensions are among the unsupported.
      fail(error.code() == ErrorCode::unsupported ? Status::not_implemented : Status::general_error, "{}",
           error.what());
    }
  });
}

IEStatusCode ie_core_read_network(ie_core_t* core, const char* model, const char* weights, ie_network_t** network) {
  return call({core, model, network},
              [&] { *network = new ie_network(read_network(model, weights, core->operators())); });
}

IEStatusCode ie_core_read_network_from_memory(ie_core_t* core, const uint8_t* model, size_t size,
                                              const ie_blob_t* weights, ie_network_t** network) {
  return call({core, model, weights, network}, [&] {
    const Buffer held = weights->memory->get();
    *network = new ie_network(
        read_network(std::as_bytes(std::span(model, size)), {held.data(), held.size()}, core->operators()));
  });
}

IEStatusCode ie_core_load_network(ie_core_t* core, const ie_network_t* network, const char* device,
                                  const ie_config_t* config, ie_executable_network_t** executable) {
  return call({core, network, device, executable},
              [&] { *executable = new ie_executable(*network, settings_for(*core, device, config)); });
}

IEStatusCode ie_core_load_network_from_file(ie_core_t* core, const char* model, const char* device,
                                            const ie_config_t* config, ie_executable_network_t** executable) {
  return call({core, model, device, executable}, [&] {
    const Settings settings = settings_for(*core, device, config);
    *executable = new ie_executable(ie_network(read_network(model, nullptr, core->operators())), settings);
  });
}

IEStatusCode ie_core_import_network(ie_core_t* core, const char* file, const char* device, const ie_config_t* config,
                                    ie_executable_network_t** executable) {
  return call({core, file, device, executable}, [&] {
    const Settings settings = settings_for(*core, device, config);
    require(std::filesystem::exists(file), Status::network_not_read, "{}: there is no such file", file);
    *executable = load_export(settings, [&] { return read_network(file, nullptr, core->operators()); });
  });
}

IEStatusCode ie_core_import_network_from_memory(ie_core_t* core, const uint8_t* content, size_t size,
                                                const char* device, const ie_config_t* config,
                                                ie_executable_network_t** executable) {
  return call({core, content, device, executable}, [&] {
    *executable = load_export(settings_for(*core, device, config), [&] {
      return read_network(std::as_bytes(std::span(content, size)), {}, core->operators());
    });
  });
}
