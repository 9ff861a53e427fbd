// Element-wise operations. To tune another one, give it a line in `find_unary` or `find_binary`.

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/maps.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/bytes-inl.h"
#include "devices/cpu/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

template <auto kFunction, class From, class Access>
HWY_INLINE Vector apply(const Access& access, const Vector (&numbers)[3], const bool (&varies)[3], const From* first,
                        const float* const (&rows)[3], int64_t channel) {
  const auto operand = [&](int i) HWY_ATTR {
    if (!varies[i]) return numbers[i];
    return i == 0 ? load_floats(access, first + channel) : access.load(rows[i] + channel);
  };
  if constexpr (std::is_invocable_v<decltype(kFunction), Vector>) {
    return kFunction(operand(0));
  } else if constexpr (std::is_invocable_v<decltype(kFunction), Vector, Vector>) {
    return kFunction(operand(0), operand(1));
  } else {
    return kFunction(operand(0), operand(1), operand(2));
  }
}

HWY_INLINE void put(const auto& access, Vector x, float* to) { access.store(x, to); }
HWY_INLINE void put(const auto& access, Vector x, std::uint8_t* to) {
  store_codes(access, saturated(nearest(within(x, splat(0), splat(255)))), to);
}

/// `kNumbers` has a bit for each source that is a number. `From` is the type of the first.
template <auto kFunction, int kArity, int kNumbers, class From = float, class To = float>
void map_with(const Mapping& given) {
  Mapping job = given;
  constexpr bool kVaries[3] = {(kNumbers & 1) == 0, (kNumbers & 2) == 0, (kNumbers & 4) == 0};
  Vector numbers[3] = {splat(0), splat(0), splat(0)};
  bool seamless = job.result_stride == job.channels;
  TERCEL_UNROLL
  for (int i = 0; i < kArity; ++i) {
    if (!kVaries[i]) numbers[i] = splat(*static_cast<const float*>(job.sources[i].data));
    seamless &= !kVaries[i] || job.sources[i].pixel_stride == job.channels;
  }
  if (seamless) job.channels *= std::exchange(job.pixels, 1);

  const int64_t whole = job.channels / kLanes * kLanes;
  const Part rest(job.channels - whole);
  for (int64_t pixel = 0; pixel < job.pixels; ++pixel) {
    const From* first = static_cast<const From*>(job.sources[0].data) + pixel * job.sources[0].pixel_stride;
    const float* rows[3] = {};
    TERCEL_UNROLL
    for (int i = 1; i < kArity; ++i)
      rows[i] = static_cast<const float*>(job.sources[i].data) + pixel * job.sources[i].pixel_stride;
    To* to = static_cast<To*>(job.result) + pixel * job.result_stride;
    for (int64_t channel = 0; channel < whole; channel += kLanes)
      put(Whole(), apply<kFunction>(Whole(), numbers, kVaries, first, rows, channel), to + channel);
    if (whole < job.channels) put(rest, apply<kFunction>(rest, numbers, kVaries, first, rows, whole), to + whole);
  }
}

template <Vector (*kFunction)(Vector), class From = float, class To = float>
void map(const Mapping& job) {
  map_with<kFunction, 1, 0, From, To>(job);
}

template <Vector (*kFunction)(Vector, Vector)>
void map(const Mapping& job) {
  if (job.sources[0].is_number) return map_with<kFunction, 2, 1>(job);
  job.sources[1].is_number ? map_with<kFunction, 2, 2>(job) : map_with<kFunction, 2, 0>(job);
}

template <Vector (*kFunction)(Vector, Vector, Vector), class From = float, class To = float>
void map(const Mapping& job) {
  constexpr MapKernel kByNumbers[] = {map_with<kFunction, 3, 0, From, To>, map_with<kFunction, 3, 2, From, To>,
                                      map_with<kFunction, 3, 4, From, To>, map_with<kFunction, 3, 6, From, To>};
  kByNumbers[(job.sources[1].is_number ? 1 : 0) + (job.sources[2].is_number ? 2 : 0)](job);
}

HWY_INLINE Vector truth(hn::Mask<Floats> mask) { return hn::IfThenElseZero(mask, splat(1)); }

HWY_INLINE Vector abs(Vector x) { return hn::Abs(x); }
HWY_INLINE Vector neg(Vector x) { return hn::Neg(x); }
HWY_INLINE Vector floor(Vector x) { return hn::Floor(x); }
HWY_INLINE Vector ceil(Vector x) { return hn::Ceil(x); }
HWY_INLINE Vector round(Vector x) { return hn::Round(x); }
HWY_INLINE Vector sqrt(Vector x) { return hn::Sqrt(x); }

HWY_INLINE Vector add(Vector a, Vector b) { return a + b; }
HWY_INLINE Vector sub(Vector a, Vector b) { return a - b; }
HWY_INLINE Vector mul(Vector a, Vector b) { return a * b; }
HWY_INLINE Vector div(Vector a, Vector b) { return a / b; }
HWY_INLINE Vector prelu(Vector a, Vector b) { return hn::IfThenElse(a < splat(0), a * b, a); }
HWY_INLINE Vector equal(Vector a, Vector b) { return truth(a == b); }
HWY_INLINE Vector less(Vector a, Vector b) { return truth(a < b); }
HWY_INLINE Vector less_equal(Vector a, Vector b) { return truth(a <= b); }

HWY_INLINE Vector select(Vector condition, Vector a, Vector b) { return hn::IfThenElse(condition == splat(0), b, a); }
HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector c) { return hn::MulAdd(a, b, c); }

HWY_INLINE Vector identity(Vector x) { return x; }
HWY_INLINE Vector dequantize(Vector code, Vector scale, Vector zero) { return (code - zero) * scale; }
HWY_INLINE Vector quantize(Vector x, Vector scale, Vector zero) { return hn::Round(x / scale) + zero; }
HWY_INLINE Vector quantize_shifted(Vector x, Vector scale, Vector zero) { return x / scale + zero; }

MapKernel find_unary(UnaryKind kind) {
  switch (kind) {
    case UnaryKind::abs: return map<abs>;
    case UnaryKind::neg: return map<neg>;
    case UnaryKind::floor: return map<floor>;
    case UnaryKind::ceil: return map<ceil>;
    case UnaryKind::round: return map<round>;
    case UnaryKind::sqrt: return map<sqrt>;
    case UnaryKind::exp: return map<math::exp>;
    case UnaryKind::log: return map<math::log>;
    case UnaryKind::erf: return map<math::erf>;
    case UnaryKind::sin: return map<math::sin>;
    case UnaryKind::cos: return map<math::cos>;
    case UnaryKind::tanh: return map<math::tanh>;
    case UnaryKind::sigmoid: return map<math::sigmoid>;
    case UnaryKind::softplus: return map<math::softplus>;
    case UnaryKind::silu: return map<math::silu>;
    case UnaryKind::gelu: return map<math::gelu>;
    case UnaryKind::gelu_tanh: return map<math::gelu_tanh>;
    case UnaryKind::hard_swish: return map<math::hard_swish>;
    default: return nullptr;
  }
}

MapKernel find_binary(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::add: return map<add>;
    case BinaryKind::sub: return map<sub>;
    case BinaryKind::mul: return map<mul>;
    case BinaryKind::div: return map<div>;
    case BinaryKind::min: return map<min_or_nan>;
    case BinaryKind::max: return map<max_or_nan>;
    case BinaryKind::prelu: return map<prelu>;
    default: return nullptr;
  }
}

/// For those that change the type.
MapKernel find_conversion(const Op& op, DType first) {
  using std::uint8_t;
  if (const auto* narrowing = std::get_if<Quantize>(&op); narrowing != nullptr && narrowing->to == DType::u8)
    return narrowing->shifts_first ? map<quantize_shifted, float, uint8_t> : map<quantize, float, uint8_t>;
  if (std::holds_alternative<Dequantize>(op) && first == DType::u8) return map<dequantize, uint8_t>;
  const auto* cast = std::get_if<Cast>(&op);
  if (cast != nullptr && cast->to == DType::u8 && first == DType::f32) return map<floor, float, uint8_t>;
  if (cast == nullptr || cast->to != DType::f32) return nullptr;
  if (first == DType::u8) return map<identity, uint8_t>;
  if (first == DType::i32) return map<identity, std::int32_t>;
  return nullptr;
}

MapKernel find_map(const Op& op, DType first) {
  if (std::holds_alternative<Select>(op))
    return first == DType::boolean ? map<select, std::uint8_t> : static_cast<MapKernel>(map<select>);
  if (const MapKernel conversion = find_conversion(op, first)) return conversion;
  if (first != DType::f32) return nullptr;
  if (const auto* unary = std::get_if<Unary>(&op)) return find_unary(unary->kind);
  if (const auto* binary = std::get_if<Binary>(&op)) return find_binary(binary->kind);
  const auto* compare = std::get_if<Compare>(&op);
  if (compare == nullptr) return nullptr;
  switch (compare->kind) {
    case CompareKind::equal: return map<equal>;
    case CompareKind::less: return map<less>;
    case CompareKind::less_equal: break;
  }
  return map<less_equal>;
}

}  // namespace

void add_maps(Kernels& kernels) {
  kernels.find_map = find_map;
  kernels.multiply_add = map<multiply_add>;
  kernels.scale_sums = map<multiply_add, std::int32_t>;
  kernels.clamp = map<clamped>;
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
