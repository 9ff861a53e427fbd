// Pango is opened on demand: linked, it would bring twenty libraries into every program that loads this one.

#include <dlfcn.h>

#include <mutex>

#include "base/fork.h"
#include "vision/drawing/fonts.h"

namespace tercel {
namespace {

class Pango {
 public:
  std::optional<Coverage> write(std::string_view text, float size) {
    if (library_ == nullptr) return {};
    const std::scoped_lock lock(mutex_);
    if (layout_ == nullptr) {
      void* fonts = call<void*>("pango_cairo_font_map_new");
      layout_ = call<void*>("pango_layout_new", call<void*>("pango_font_map_create_context", fonts));
      call("pango_layout_set_single_paragraph_mode", layout_, 1);
      font_ = call<void*>("pango_font_description_from_string", "Sans Medium");
    }
    constexpr double kCapitalsInEm = 0.73;
    call("pango_font_description_set_absolute_size", font_, size / kCapitalsInEm * kUnitsInPixel);
    call("pango_layout_set_font_description", layout_, font_);
    char* valid = call<char*>("g_utf8_make_valid", text.data(), static_cast<std::ptrdiff_t>(text.size()));
    call("pango_layout_set_text", layout_, valid, -1);
    call("g_free", valid);
    if (call<int>("pango_layout_get_unknown_glyphs_count", layout_) > 0) return {};
    return rasterized();
  }

 private:
  static constexpr int kUnitsInPixel = 1024;

  /// The arguments must have the C function's own types. Every object is a pointer.
  template <class Result = void, class... Arguments>
  Result call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(::dlsym(library_, name))(arguments...);
  }

  Coverage rasterized() const {
    constexpr int kAlphaOnly = 2;  // CAIRO_FORMAT_A8, whose rows are multiples of four bytes.
    Region region{.y = -call<int>("pango_layout_get_baseline", layout_) / kUnitsInPixel};
    call("pango_layout_get_pixel_size", layout_, &region.width, &region.height);
    region.width = (region.width + 3) / 4 * 4;
    Coverage line(region);
    void* surface = call<void*>("cairo_image_surface_create_for_data", line.values.data(), kAlphaOnly, region.width,
                                region.height, region.width);
    void* context = call<void*>("cairo_create", surface);
    call("pango_cairo_show_layout", context, layout_);
    call("cairo_destroy", context);
    call("cairo_surface_finish", surface);
    call("cairo_surface_destroy", surface);
    return line;
  }

  void* library_ = ::dlopen("libpangocairo-1.0.so.0", RTLD_LAZY | RTLD_LOCAL);
  ForkSafeMutex mutex_;
  void* layout_ = nullptr;
  void* font_ = nullptr;
};

}  // namespace

std::optional<Coverage> write_in_system_font(std::string_view text, float size) {
  static Pango pango;
  return pango.write(text, size);
}

}  // namespace tercel
