#include "description.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string_view.h>

#include "interpreter.h"

namespace tercel::python {
namespace {

/// Each is one less than its `Orientation`.
constexpr Names<int, 8> kOrientations{
    "orientation", {"upright", "mirror", "turn-half", "flip", "transpose", "turn-right", "transverse", "turn-left"}};
constexpr Names<FieldOrder, 3> kFieldOrders{"fields", {"progressive", "top-first", "bottom-first"}};
constexpr Names<Alpha, 3> kAlphas{"alpha", {"ignored", "straight", "premultiplied"}};
constexpr Names<ColorPrimaries, 3> kPrimaries{"primaries", {"bt709", "bt2020", "display-p3"}};
constexpr Names<ColorTransfer, 4> kTransfers{"transfer", {"srgb", "linear", "pq", "hlg"}};

void set_keyword(FrameDescription& description, std::string_view name, nb::handle value) {
  int code = 0;  // Files have numbers for some of these.
  const bool is_code = nb::try_cast(value, code);
  const auto word = [&](const auto& names) { return names.parse(to_bytes(value, "a frame's settings")); };
  if (name == "orientation") {
    description.orientation = orientation_from_exif(is_code ? code : word(kOrientations) + 1);
  } else if (name == "fields") {
    description.fields = word(kFieldOrders);
  } else if (name == "alpha") {
    description.alpha = word(kAlphas);
  } else if (name == "primaries") {
    description.primaries = is_code ? primaries_from_h273(code) : word(kPrimaries);
  } else if (name == "transfer") {
    description.transfer = is_code ? transfer_from_h273(code) : word(kTransfers);
  } else if (name == "pixel_aspect") {
    if (!nb::try_cast(value, description.pixel_aspect)) throw nb::type_error("pixel_aspect is a number");
  } else if (name == "sample_range") {
    description.range = to_sample_range(value);
  } else if (name == "profile") {
    if (!nb::isinstance<nb::bytes>(value)) throw nb::type_error("profile is the bytes of an ICC profile");
    const auto bytes = nb::borrow<nb::bytes>(value);
    description.profile = {static_cast<const std::byte*>(bytes.data()), bytes.size()};
  } else {
    throw nb::type_error(("Frame has no argument '" + std::string(name) + "'").c_str());
  }
}

}  // namespace

PixelFormat parse_format(std::string_view word) {
  Names<PixelFormat, static_cast<std::size_t>(PixelFormat::rgba16) + 1> formats{"format"};
  for (std::size_t i = 0; i < formats.words.size(); ++i) formats.words[i] = to_string(static_cast<PixelFormat>(i));
  return formats.parse(word);
}

SampleRange to_sample_range(nb::handle pair) {
  std::array<float, 2> ends{};
  if (!nb::try_cast(pair, ends)) throw nb::type_error("sample_range is two numbers: black, white");
  return {ends[0], ends[1]};
}

FrameDescription to_description(nb::handle keywords) {
  FrameDescription description;
  for (const auto [name, value] : nb::borrow<nb::dict>(keywords)) {
    if (!value.is_none()) set_keyword(description, nb::cast<std::string_view>(name), value);
  }
  return description;
}

nb::dict keywords_of(const FrameDescription& description) {
  const std::optional<SampleRange>& range = description.range;
  nb::dict keywords;
  keywords["orientation"] = kOrientations[static_cast<int>(description.orientation) - 1];
  keywords["fields"] = kFieldOrders[description.fields];
  keywords["alpha"] = kAlphas[description.alpha];
  keywords["primaries"] = kPrimaries[description.primaries];
  keywords["transfer"] = kTransfers[description.transfer];
  keywords["pixel_aspect"] = description.pixel_aspect;
  keywords["sample_range"] = range ? nb::object(nb::make_tuple(range->black, range->white)) : nb::none();
  return keywords;
}

}  // namespace tercel::python
