#include <vector>

#include "base/processor.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/kernels.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/entries-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {

namespace {

Kernels make_kernels(std::string_view name, int lanes, bool has_dot_products) {
  Kernels kernels{name, lanes, level2_cache_bytes() / int64_t{sizeof(float)}};
  add_dots(kernels, has_dot_products);
  add_narrowing(kernels);
  add_integer_winograd(kernels);
  add_codes(kernels);
  add_multiply(kernels);
  add_balancing(kernels);
  add_winograd(kernels);
  add_windows(kernels);
  add_planes(kernels);
  add_skipping(kernels);
  add_attention(kernels);
  add_indexing(kernels);
  add_maps(kernels);
  add_lines(kernels);
  add_magnitudes(kernels);
  add_movement(kernels);
  return kernels;
}

}  // namespace

void add_tables(std::vector<Kernels>& tables) {
  constexpr int kLanes = hwy::HWY_NAMESPACE::MaxLanes(hwy::HWY_NAMESPACE::ScalableTag<float>());
  constexpr std::string_view kWithDots = HWY_ARCH_ARM ? "NEON_DOT" : HWY_TARGET == HWY_AVX2 ? "AVX2_VNNI" : "AVX3_VNNI";
  if (has_dot_products(32 * kLanes)) tables.push_back(make_kernels(kWithDots, kLanes, true));
  tables.push_back(make_kernels(hwy::TargetName(HWY_TARGET), kLanes, false));
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::cpu {

std::span<const Kernels> supported_kernels() {
  static const std::vector<Kernels> supported = [] {
    std::vector<Kernels> tables;
    [[maybe_unused]] const int64_t targets = hwy::SupportedTargets();
#if (HWY_TARGETS & HWY_AVX3) && HWY_STATIC_TARGET != HWY_AVX3
    if ((targets & HWY_AVX3) != 0) N_AVX3::add_tables(tables);
#endif
#if (HWY_TARGETS & HWY_AVX2) && HWY_STATIC_TARGET != HWY_AVX2
    if ((targets & HWY_AVX2) != 0) N_AVX2::add_tables(tables);
#endif
    // What the compiler may assume anyway: NEON on 64-bit Arm, and plain code on x86.
    HWY_STATIC_DISPATCH(add_tables)(tables);
    return tables;
  }();
  return supported;
}

}  // namespace tercel::cpu
#endif
