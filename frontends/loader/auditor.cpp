// What `tercel exec` puts in LD_AUDIT. The dynamic loader asks it about every library that a program or its children
// need or open, before it looks at any RPATH, and it answers with the stand-in. See rtld-audit(7).
//
// It lives in a namespace of its own, with a second copy of all that it links to, so it uses only the C library.

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>

namespace {

/// Libraries that Tercel stands in for, whatever version follows the name.
constexpr const char* kServed[] = {"libinference_engine_c_api.so", "libopenvino_c.so"};

/// Whichever release of this one is asked for, the same file serves.
constexpr const char* kOnnxRuntime[] = {"libonnxruntime.so"};

/// The real engines, which a program may also reach through a C++ API, a Python module or a renamed copy.
constexpr const char* kEngines[] = {"libinference_engine", "libopenvino", "libonnxruntime",
                                    "onnxruntime_pybind11_state"};

/// As the loader's, when it cannot find a library.
constexpr int kExitNotLoaded = 127;

const char* file_name(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

/// A Python wheel's own copy of a library has a hash after its name: libonnxruntime-0123abcd.so.1.
bool ends_name(const char* rest) {
  return *rest == '\0' || *rest == '.' || (*rest == '-' && std::strspn(rest + 1, "0123456789abcdef") == 8);
}

template <size_t kCount>
bool is_among(const char* path, const char* const (&libraries)[kCount]) {
  const char* name = file_name(path);
  for (const char* library : libraries) {
    const size_t length = std::strlen(library);
    if (std::strncmp(name, library, length) == 0 && ends_name(name + length)) return true;
  }
  return false;
}

/// Where the stand-in with this library's name would be. The loader calls one hook at a time.
char* stand_in_for(const char* library) {
  static char path[PATH_MAX];
  Dl_info self{};
  dladdr(path, &self);
  const auto folder_length = static_cast<int>(file_name(self.dli_fname) - self.dli_fname);
  std::snprintf(path, sizeof path, "%.*scompat/%s", folder_length, self.dli_fname, file_name(library));
  return path;
}

char* existing_stand_in_for(const char* library) {
  char* path = stand_in_for(library);
  if (access(path, R_OK) == 0) return path;
  dprintf(STDERR_FILENO, "tercel: the program needs %s, and there is no stand-in for that release at %s\n", library,
          path);
  _exit(kExitNotLoaded);
}

bool has_onnx_runtime = false;

/// The loader aborts unless it knows a library by each name that it is needed under, and an answer from here teaches it
/// only the first. So for a later name it has to find the link itself, on LD_LIBRARY_PATH, and is kept from all others.
char* find_onnx_runtime(char* name, unsigned flag) {
  const char* link = stand_in_for(name);
  if (flag != LA_SER_ORIG) return std::strcmp(name, link) == 0 ? name : nullptr;
  if (has_onnx_runtime && name == file_name(name) && access(link, R_OK) == 0) return name;
  return existing_stand_in_for("libonnxruntime.so.1");
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones.

[[gnu::visibility("default")]] unsigned la_version(unsigned /*version*/) { return 1; }

[[gnu::visibility("default")]] char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned flag) {
  if (is_among(name, kOnnxRuntime)) return find_onnx_runtime(const_cast<char*>(name), flag);
  return flag == LA_SER_ORIG && is_among(name, kServed) ? existing_stand_in_for(name) : const_cast<char*>(name);
}

[[gnu::visibility("default")]] unsigned la_objopen(link_map* map, Lmid_t /*space*/, uintptr_t* /*cookie*/) {
  if (is_among(map->l_name, kOnnxRuntime)) has_onnx_runtime = true;
  if (is_among(map->l_name, kEngines) && std::strcmp(map->l_name, stand_in_for(map->l_name)) != 0) {
    dprintf(STDERR_FILENO, "tercel: the program loads %s itself, and what it asks of that does not run on Tercel\n",
            map->l_name);
  }
  return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
