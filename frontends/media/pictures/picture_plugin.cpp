#include "media/pictures/picture_plugin.h"

#include <dlfcn.h>

#include <filesystem>

#include "media/base/failure.h"

namespace tercel::media {

const PicturePlugin& picture_plugin() {
#ifdef TERCEL_PICTURE_PLUGIN
  static const PicturePlugin* const plugin = [] {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(picture_plugin), &self);
    const auto path = std::filesystem::path(self.dli_fname).parent_path() / TERCEL_PICTURE_PLUGIN;
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    const void* table = library != nullptr ? dlsym(library, "tercel_picture_plugin") : nullptr;
    if (table == nullptr) fail<ErrorCode::unsupported>("cannot load the plugin for pictures: {}", dlerror());
    return static_cast<const PicturePlugin*>(table);
  }();
  return *plugin;
#else
  return tercel_picture_plugin;  // A static library has it inside.
#endif
}

}  // namespace tercel::media
