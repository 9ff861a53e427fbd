#include <vector>

#include "base/processor.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/kernels.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/entries-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {

Kernels make_kernels() {
  Kernels kernels{hwy::TargetName(HWY_TARGET), hwy::HWY_NAMESPACE::MaxLanes(hwy::HWY_NAMESPACE::ScalableTag<float>())};
  kernels.cache_floats = level2_cache_bytes() / sizeof(float);
  add_multiply(kernels);
  add_balancing(kernels);
  add_winograd(kernels);
  add_windows(kernels);
  add_maps(kernels);
  add_lines(kernels);
  add_magnitudes(kernels);
  add_movement(kernels);
  return kernels;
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
    if ((targets & HWY_AVX3) != 0) tables.push_back(N_AVX3::make_kernels());
#endif
#if (HWY_TARGETS & HWY_AVX2) && HWY_STATIC_TARGET != HWY_AVX2
    if ((targets & HWY_AVX2) != 0) tables.push_back(N_AVX2::make_kernels());
#endif
    // What the compiler may assume anyway: NEON on 64-bit Arm, and plain code on x86.
    tables.push_back(HWY_STATIC_DISPATCH(make_kernels)());
    return tables;
  }();
  return supported;
}

}  // namespace tercel::cpu
#endif
