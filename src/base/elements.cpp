#include "base/elements.h"

#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace tercel {
namespace {

// These convert as many of the leading elements as the processor has a quick way for, and return how many.

template <class From, class To>
size_t convert_leading(std::span<const From> /*from*/, To* /*to*/) {
  return 0;
}

#if defined(__x86_64__)
[[gnu::target("f16c")]] void narrow_eight_at_a_time(const float* from, Float16* to, size_t count) {
  for (size_t i = 0; i < count; i += 8)
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
}

[[gnu::target("f16c")]] void widen_eight_at_a_time(const Float16* from, float* to, size_t count) {
  for (size_t i = 0; i < count; i += 8)
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
}

/// Every processor with AVX2 has F16C, which Clang has no name for here.
size_t leading_count(size_t all) { return __builtin_cpu_supports("avx2") ? all / 8 * 8 : 0; }

size_t convert_leading(std::span<const float> from, Float16* to) {
  const size_t count = leading_count(from.size());
  if (count > 0) narrow_eight_at_a_time(from.data(), to, count);
  return count;
}

size_t convert_leading(std::span<const Float16> from, float* to) {
  const size_t count = leading_count(from.size());
  if (count > 0) widen_eight_at_a_time(from.data(), to, count);
  return count;
}
#elif defined(__aarch64__)
size_t convert_leading(std::span<const float> from, Float16* to) {
  for (size_t i = 0; i + 4 <= from.size(); i += 4)
    vst1_u16(reinterpret_cast<std::uint16_t*>(to + i), vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(&from[i]))));
  return from.size() / 4 * 4;
}

size_t convert_leading(std::span<const Float16> from, float* to) {
  for (size_t i = 0; i + 4 <= from.size(); i += 4)
    vst1q_f32(to + i, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(reinterpret_cast<const std::uint16_t*>(&from[i])))));
  return from.size() / 4 * 4;
}
#endif

}  // namespace

void convert_elements(const Tensor& from, const Tensor& to) {
  visit_dtype(from.dtype(), [&]<class From>(std::type_identity<From>) {
    const std::span<const From> source = from.values<const From>();
    visit_dtype(to.dtype(), [&]<class To>(std::type_identity<To>) {
      To* target = to.values<To>().data();
      for (size_t i = convert_leading(source, target); i < source.size(); ++i) target[i] = convert<To>(source[i]);
    });
  });
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result(dtype, tensor.shape());
  convert_elements(tensor, result);
  return result;
}

bool identical(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.empty() || std::memcmp(a.data(), b.data(), a.byte_size()) == 0);
}

}  // namespace tercel
