// What the module shares with libtercel-media about recordings: formats, tags, damage and encoding.

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "description.h"
#include "interpreter.h"
#include "streams/encoding.h"
#include "streams/pixel_formats.h"
#include "streams/recording.h"

namespace tercel::python {
namespace {

using streams::CutDetector;
using streams::DamageTracker;
using streams::FrameTags;
using streams::LibavEncoder;
using streams::LibavFormat;

std::optional<std::string_view> frame_format_name(std::string_view libav_name) {
  const std::optional<PixelFormat> format = streams::frame_format_of(libav_name);
  return format ? std::optional(to_string(*format)) : std::nullopt;
}

/// The matrix, the range, and the rest of the keywords of `Frame`.
nb::tuple meaning_of(const LibavFormat& format, const FrameTags& tags) {
  const ColorSpace color = streams::color_space_of(format, tags);
  return nb::make_tuple(kMatrices[color.matrix], kRanges[color.range],
                        keywords_of(streams::description_of(format, tags)));
}

nb::list pass_packet(CutDetector& self, nb::handle packet, bool corrupt) {
  nb::list ready;
  for (const CutDetector::Content& content : self.pass(share(packet), corrupt))
    ready.append(nb::handle(static_cast<PyObject*>(content.get())));
  return ready;
}

void bind_pixel_formats(nb::module_& module) {
  nb::class_<LibavFormat>(module, "LibavFormat")
      .def(nb::init<std::string, int, int, int, int, bool, bool, bool>())
      .def_ro("alpha", &LibavFormat::alpha)
      .def_prop_ro("is_yuv", &LibavFormat::is_yuv)
      .def_prop_ro("readable", streams::readable_format)
      .def("meaning", meaning_of);
  nb::class_<FrameTags>(module, "FrameTags")
      .def(nb::init())
      .def(nb::init<int, int, int, bool, bool, bool, double>())
      .def_ro("matrix", &FrameTags::matrix)
      .def_ro("primaries", &FrameTags::primaries)
      .def_ro("transfer", &FrameTags::transfer)
      .def_ro("full_range", &FrameTags::full_range)
      .def_rw("display_matrix", &FrameTags::display_matrix);
  module.def("frame_format_of", frame_format_name);
  module.def("libav_name_of",
             [](const Frame& frame) { return streams::libav_name_of(frame.format(), frame.description().alpha); });
  module.def("tags_of", streams::tags_of);
  module.attr("SCALER_FLAGS") = streams::kScalerFlags;
}

void bind_recording(nb::module_& module) {
  nb::class_<CutDetector>(module, "CutDetector")
      .def(nb::init())
      .def("pass_packet", pass_packet)
      .def("compare_size",
           [](CutDetector& self, const nb::bytes& head, std::uint64_t size) {
             self.compare_size({static_cast<const std::byte*>(head.data()), head.size()}, size);
           })
      .def("fault", &CutDetector::fault);
  nb::class_<DamageTracker>(module, "DamageTracker")
      .def(nb::init())
      .def("lose_frame", &DamageTracker::lose_frame)
      .def("accept", &DamageTracker::accept)
      .def("ends_in_loss", &DamageTracker::ends_in_loss);
  module.attr("HEAD_BYTES") = CutDetector::kHeadBytes;
  module.attr("NO_FRAMES") = streams::kNoFrames;
}

void bind_encoding(nb::module_& module) {
  using Pair = std::pair<int, int>;
  nb::class_<LibavEncoder>(module, "LibavEncoder")
      .def(nb::init<std::string, std::string, bool, std::vector<std::string>>())
      .def("format_for", streams::encoded_format)
      .def("options",
           [](const LibavEncoder& self, int quality, const std::vector<std::string>& chosen) {
             return streams::encoder_options(self, quality, false, chosen);
           })
      .def("time_base", [](const LibavEncoder& self, std::string_view container, Pair time_base, Pair rate) {
        const auto [num, den] = streams::encoded_time_base(container, self.codec, {time_base.first, time_base.second},
                                                           {rate.first, rate.second});
        return Pair(num, den);
      });
  module.def("container_holds", streams::container_holds);
  module.attr("PREFERRED_ENCODER") = streams::kPreferredEncoder;
  module.attr("AUDIO_PRIMING_SECONDS") = streams::kAudioPrimingSeconds;
  module.attr("OTHER_COLORS") = streams::kOtherColors;
  module.attr("DEFAULT_QUALITY") = streams::kDefaultQuality;
}

}  // namespace

void bind_media(nb::module_& module) {
  bind_pixel_formats(module);
  bind_recording(module);
  bind_encoding(module);
}

}  // namespace tercel::python
