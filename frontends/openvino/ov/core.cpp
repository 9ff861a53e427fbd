#include <cstdarg>

#include "devices.h"
#include "ov/model.h"
#include "ov/request.h"

using namespace tercel;
using namespace tercel::openvino;
using namespace tercel::openvino::ov;

struct ov_core_t {
  mutable Devices devices;
};

ov_status_e ov_core_create(ov_core_t** core) {
  return call({core}, [&] { *core = new ov_core_t; });
}

void ov_core_free(ov_core_t* core) { delete core; }

ov_status_e ov_core_read_model(const ov_core_t* core, const char* path, const char* weights, ov_model_t** model) {
  return call({core, path, model},
              [&] { *model = new ov_model_t{std::make_shared<SharedModel>(read_network(path, weights))}; });
}

ov_status_e ov_core_compile_model(const ov_core_t* core, const ov_model_t* model, const char* device, size_t count,
                                  ov_compiled_model_t** compiled, ...) {
  std::va_list properties;
  va_start(properties, compiled);
  const ov_status_e status = call({core, model, compiled}, [&] {
    require(count % 2 == 0, Status::invalid_c_param, "properties come in pairs, but there are {} arguments", count);
    Settings settings = core->devices.settings(device != nullptr ? device : "AUTO");
    for (size_t pair = 0; pair < count / 2; ++pair) {
      const char* key = va_arg(properties, const char*);
      const char* value = va_arg(properties, const char*);
      require(key != nullptr && value != nullptr, Status::invalid_c_param, "a property is NULL");
      settings.set(key, value);
    }
    const Network& network = model->shared->network;
    *compiled = new ov_compiled_model_t{Model(network, settings.model_options())};
    log("loaded", network.name());
  });
  va_end(properties);
  return status;
}
