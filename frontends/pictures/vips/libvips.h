#pragma once

#include <vips/vips.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

/// Ownership, failures and start-up for libvips.
namespace tercel::pictures {

struct Unreference {
  void operator()(void* object) const { g_object_unref(object); }
  void operator()(VipsOperation* operation) const {
    vips_object_unref_outputs(VIPS_OBJECT(operation));
    g_object_unref(operation);
  }
};

template <class T>
using Reference = std::unique_ptr<T, Unreference>;

/// Throws for `try_vips` to catch, unless a call to libvips has succeeded.
void check_vips(bool succeeded);

template <class T>
Reference<T> adopt(T* object) {
  check_vips(object != nullptr);
  return Reference<T>(object);
}

/// An operation by its name, never one that libvips picks. `options` are as on its command line: "Q=80,strip".
Reference<VipsOperation> make_operation(const char* name, const std::string& options);

/// Runs `body`, which uses libvips and may be run twice. Returns the cause if libvips fails in it, or else nothing.
std::optional<std::string> try_vips(const std::function<void()>& body);

}  // namespace tercel::pictures
