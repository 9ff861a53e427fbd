#include "base/float_mode.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace tercel {
namespace {

#if defined(__x86_64__)
constexpr std::uint64_t kFlushBits = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;
std::uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(std::uint64_t mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
constexpr std::uint64_t kFlushBits = 1U << 24;
std::uint64_t float_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr std::uint64_t kFlushBits = 0;
std::uint64_t float_mode() { return 0; }
void set_float_mode(std::uint64_t /*mode*/) {}
#endif

}  // namespace

FlushDenormals::FlushDenormals() : saved_mode_(float_mode()) { set_float_mode(saved_mode_ | kFlushBits); }

FlushDenormals::~FlushDenormals() { set_float_mode(saved_mode_); }

}  // namespace tercel
