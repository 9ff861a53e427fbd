#include "pictures/vips/libvips.h"

#include <dlfcn.h>

#include <cstdlib>
#include <exception>
#include <filesystem>
#include <mutex>
#include <shared_mutex>
#include <string_view>

#include "support/failure.h"

namespace tercel::pictures {
namespace {

/// Its cause is in libvips' buffer of errors.
struct VipsFailure : std::exception {};

void start_vips() {
#ifdef TERCEL_BUNDLED_VIPS
  // A bundled libvips must find its own modules, and not those of the system's copy.
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(start_vips), &plugin);
  setenv("VIPSHOME", std::filesystem::path(plugin.dli_fname).parent_path().c_str(), 1);
#endif
  const auto quiet = static_cast<GLogLevelFlags>(G_LOG_LEVEL_WARNING | G_LOG_LEVEL_MESSAGE);
  g_log_set_handler("VIPS", quiet, [](const char*, GLogLevelFlags, const char*, void*) {}, nullptr);
  if (VIPS_INIT("tercel") != 0) support::fail("cannot start libvips: {}", vips_error_buffer());
  // A cached operation would keep pixels in memory, and refer to bytes that are gone.
  vips_cache_set_max(0);
}

/// The first message, which is the nearest to the fault, without the name of the code that gave it.
std::string first_error() {
  const std::unique_ptr<char, void (*)(void*)> buffer(vips_error_buffer_copy(), g_free);
  std::string_view line = buffer.get();
  line = line.substr(0, line.find('\n'));
  if (const std::size_t colon = line.find(": "); colon != line.npos) line.remove_prefix(colon + 2);
  return line.empty() ? "libvips gives no cause" : std::string(line);
}

}  // namespace

void check_vips(bool succeeded) {
  if (!succeeded) throw VipsFailure();
}

Reference<VipsOperation> make_operation(const char* name, const std::string& options) {
  if (vips_type_find("VipsOperation", name) == 0)
    support::fail<ErrorCode::unsupported>("this format needs {}, which the installed libvips lacks", name);
  Reference<VipsOperation> operation = adopt(vips_operation_new(name));
  check_vips(vips_object_set_from_string(VIPS_OBJECT(operation.get()), options.c_str()) == 0);
  return operation;
}

std::optional<std::string> try_vips(const std::function<void()>& body) {
  [[maybe_unused]] static const bool started = (start_vips(), true);

  // All threads share one buffer of errors. So a call that fails is made again alone, to learn its own cause.
  static std::shared_mutex buffer_in_use;
  static std::mutex turnstile;  // Without it, calls that overlap would keep the failed one waiting for ever.
  const auto succeeds = [&] {
    try {
      body();
      return true;
    } catch (const VipsFailure&) {
      return false;
    }
  };
  std::unique_lock turn(turnstile);
  std::shared_lock together(buffer_in_use);
  turn.unlock();
  if (succeeds()) return std::nullopt;
  together.unlock();

  turn.lock();
  const std::scoped_lock alone(buffer_in_use);
  vips_error_clear();
  return succeeds() ? std::nullopt : std::optional(first_error());
}

}  // namespace tercel::pictures
