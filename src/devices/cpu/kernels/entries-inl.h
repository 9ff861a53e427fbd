// How each file of kernels enters its own into a target's table. Like every -inl.h, this is read once for each target.

#if defined(TERCEL_CPU_ENTRIES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_CPU_ENTRIES_INL_H
#undef TERCEL_CPU_ENTRIES_INL_H
#else
#define TERCEL_CPU_ENTRIES_INL_H
#endif

#include <hwy/highway.h>

#include "devices/cpu/kernels/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {

#if HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

/// Of a plain product. Four vectors by six pixels load the least for each product that 32 registers allow, and two by
/// six for 16.
inline constexpr int kPanelVectors = kRegisters / 8;

void add_multiply(Kernels& kernels);
void add_balancing(Kernels& kernels);
void add_dots(Kernels& kernels, bool has_dot_products);
void add_narrowing(Kernels& kernels);
void add_integer_winograd(Kernels& kernels);
void add_codes(Kernels& kernels);
void add_winograd(Kernels& kernels);
void add_windows(Kernels& kernels);
void add_planes(Kernels& kernels);
void add_skipping(Kernels& kernels);
void add_attention(Kernels& kernels);
void add_indexing(Kernels& kernels);
void add_maps(Kernels& kernels);
void add_lines(Kernels& kernels);
void add_magnitudes(Kernels& kernels);
void add_movement(Kernels& kernels);

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
