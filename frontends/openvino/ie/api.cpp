#include "ie/api.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "release.h"

namespace tercel::openvino::ie {
namespace {

constexpr size_t kMaxRank = std::size(dimensions_t{}.dims);

constexpr Precision kPrecisions[] = {
    {FP16, "FP16", 16, DType::f16},
    {FP32, "FP32", 32, DType::f32},
    {FP64, "FP64", 64, DType::f64},
    {I8, "I8", 8, DType::i8},
    {I16, "I16", 16, DType::i16},
    {I32, "I32", 32, DType::i32},
    {I64, "I64", 64, DType::i64},
    {U8, "U8", 8, DType::u8},
    {U16, "U16", 16, DType::u16},
    {U32, "U32", 32, DType::u32},
    {U64, "U64", 64, DType::u64},
    {Q78, "Q78", 16},
    {I4, "I4", 4},
    {U4, "U4", 4},
    {BIN, "BIN", 1},
    {MIXED, "MIXED"},
    {CUSTOM, "CUSTOM"},
    {UNSPECIFIED, "UNSPECIFIED"},
};

constexpr int kAnyRank = 0;

struct LayoutRank {
  layout_e layout;
  int rank;
};

/// The first of each rank is its default.
constexpr LayoutRank kLayouts[] = {
    {SCALAR, kAnyRank}, {ANY, kAnyRank}, {BLOCKED, kAnyRank}, {C, 1},    {NC, 2},    {HW, 2},   {CN, 2},
    {CHW, 3},           {NCHW, 4},       {NHWC, 4},           {OIHW, 4}, {NCDHW, 5}, {NDHWC, 5}};

/// A param does not say whether it holds text or numbers, and clients free both kinds.
struct Texts {
  std::mutex mutex;
  std::map<const char*, std::unique_ptr<char[]>> live;
};

Texts& texts() {
  static auto& instance = *new Texts;  // Clients free params in their own static destructors.
  return instance;
}

}  // namespace

Shape to_shape(const dimensions_t& dims) {
  require(dims.ranks <= kMaxRank, "there cannot be {} dims", dims.ranks);
  const Shape shape(dims.dims, dims.dims + dims.ranks);
  shape.elements();  // Refuses sizes that overflow.
  return shape;
}

dimensions_t to_dimensions(const Shape& shape) {
  require(shape.rank() <= kMaxRank, "{} has more than the {} dims that this API allows", to_string(shape), kMaxRank);
  dimensions_t dims{.ranks = static_cast<size_t>(shape.rank())};
  std::ranges::copy(shape, dims.dims);
  return dims;
}

const Precision& find_precision(precision_e precision) {
  const Precision* found = std::ranges::find(kPrecisions, precision, &Precision::value);
  require(found != std::end(kPrecisions), "there is no precision {}", static_cast<int>(precision));
  return *found;
}

void require_layout(layout_e layout, int rank) {
  const LayoutRank* found = std::ranges::find(kLayouts, layout, &LayoutRank::layout);
  require(found != std::end(kLayouts), "there is no layout {}", static_cast<int>(layout));
  require(found->rank == kAnyRank || found->rank == rank || rank == 0, "layout {} is for {} dims, not {}",
          static_cast<int>(layout), found->rank, rank);
}

precision_e precision_of(DType dtype) {
  const Precision* found = std::ranges::find(kPrecisions, std::optional(dtype), &Precision::dtype);
  return found != std::end(kPrecisions) ? found->value : MIXED;
}

layout_e default_layout(int rank) {
  const LayoutRank* found = std::ranges::find(kLayouts, rank, &LayoutRank::rank);
  return found != std::end(kLayouts) ? found->layout : BLOCKED;
}

Shape memory_order(layout_e layout, int rank) {
  if (rank == 0) return {};
  switch (layout) {
    case CN: return {1, 0};
    case NHWC: return {0, 2, 3, 1};
    case NDHWC: return {0, 2, 3, 4, 1};
    default: return {};
  }
}

void set_text(ie_param_t& param, std::string_view text) {
  std::unique_ptr<char[]> copy = copy_text(text);
  const char* address = copy.get();
  const std::scoped_lock lock(texts().mutex);
  param.params = (texts().live[address] = std::move(copy)).get();
}

void set_numbers(ie_param_t& param, std::initializer_list<int> numbers) {
  param = {.range_for_async_infer_request = {}};  // What is left of an earlier address must not be freed.
  std::ranges::copy(numbers, param.range_for_async_infer_request);
}

}  // namespace tercel::openvino::ie

using namespace tercel::openvino;

void ie_param_free(ie_param_t* param) {
  if (param == nullptr) return;
  const std::scoped_lock lock(ie::texts().mutex);
  ie::texts().live.erase(std::exchange(param->params, nullptr));
}

ie_version_t ie_c_api_version() {
  ie_version_t version{};
  ie::call({}, [&] { version.api_version = copy_text(build_string()).release(); });
  return version;
}

void ie_version_free(ie_version_t* version) {
  if (version != nullptr) delete[] std::exchange(version->api_version, nullptr);
}

void ie_shutdown() {}
