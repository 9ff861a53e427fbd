#include "media/pictures/plugin_loader.h"

#include <dlfcn.h>

#include <filesystem>

#include "media/base/failure.h"

namespace tercel::media {

#ifdef TERCEL_PLUGIN_VERSION

namespace {

/// From the folder `tercel` beside this library.
const void* load_plugin(std::string_view name) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(load_plugin), &self);
  const std::string file = fmt::format("tercel/libtercel_{}-{}.so", name, TERCEL_PLUGIN_VERSION);
  void* library = dlopen((std::filesystem::path(self.dli_fname).parent_path() / file).c_str(), RTLD_LAZY);
  const void* table = library != nullptr ? dlsym(library, fmt::format("tercel_{}_plugin", name).c_str()) : nullptr;
  if (table == nullptr) fail<ErrorCode::unsupported>("cannot load the plugin for this format: {}", dlerror());
  return table;
}

}  // namespace

const pictures::CodecsPlugin& codecs_plugin() {
  static const void* const table = load_plugin("codecs");
  return *static_cast<const pictures::CodecsPlugin*>(table);
}

const pictures::VipsPlugin& vips_plugin() {
  static const void* const table = load_plugin("vips");
  return *static_cast<const pictures::VipsPlugin*>(table);
}

#else  // A static library has them inside.

const pictures::CodecsPlugin& codecs_plugin() { return pictures::tercel_codecs_plugin; }
const pictures::VipsPlugin& vips_plugin() { return pictures::tercel_vips_plugin; }

#endif

}  // namespace tercel::media
