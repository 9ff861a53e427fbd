#include "frames.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "interpreter.h"
#include "names.h"

namespace tercel::python {
namespace {

using namespace nb::literals;

constexpr Names<ColorMatrix, 4> kMatrices{"matrix", {"bt601", "bt709", "bt2020", "opencv"}};
constexpr Names<ColorRange, 2> kRanges{"range", {"limited", "full"}};

PixelFormat parse_format(std::string_view word) {
  Names<PixelFormat, static_cast<std::size_t>(PixelFormat::i010) + 1> formats{"format"};
  for (std::size_t i = 0; i < formats.words.size(); ++i) formats.words[i] = to_string(static_cast<PixelFormat>(i));
  return formats.parse(word);
}

/// The deleter of a frame's owner, if that is a Python object.
struct PythonOwner {
  bool is_writable;
  bool takes_any_floats;  ///< The caller has named a format of floats, and so vouches for their scale.

  void operator()(PyObject* object) const { release(object); }
};

bool is_writable(const Frame& frame) {
  const PythonOwner* deleter = std::get_deleter<PythonOwner>(frame.owner());
  return deleter == nullptr || deleter->is_writable;
}

bool takes_any_floats(const Frame& frame) {
  const PythonOwner* deleter = std::get_deleter<PythonOwner>(frame.owner());
  return deleter == nullptr || deleter->takes_any_floats;
}

/// Floats from 0 to 1 would be a black picture. To scale them would be a guess, and wrong for one that is nearly black.
void require_scale_of_bytes(const Frame& frame) {
  constexpr float kSurelyBytes = 2;  // Resizing takes a picture a little past 1.
  if (takes_any_floats(frame) || frame.location() != Location() || !to_string(frame.format()).ends_with("_f32")) return;
  float most = 0;
  for (int y = 0; y < frame.height(); ++y) {
    for (std::size_t plane = 0; plane < frame.planes().size(); ++plane) {
      const std::span row(reinterpret_cast<const float*>(frame.row(plane, y)), frame.row_bytes(plane) / sizeof(float));
      for (const float sample : row) most = std::max(most, sample);
    }
    if (most >= kSurelyBytes) return;
  }
  if (most == 0) return;
  throw Error(ErrorCode::invalid_argument, "float pixels run from 0 to 255, but this picture's largest is " +
                                               std::to_string(most) +
                                               ": multiply it by 255, or name a format of floats, as in Frame(picture, "
                                               "'rgb_f32'), to have its values taken as they are");
}

nb::object helper(const char* name) { return nb::module_::import_("tercel._pictures").attr(name); }

/// Python finds the planes, and has checked their shapes and strides against the format.
Frame make_frame(nb::handle picture, nb::handle format, nb::handle matrix, nb::handle range) {
  release_orphans();  // Pending calls run only while the main thread does.
  nb::object found = helper("find_planes")(picture, format, matrix, range);
  std::vector<Plane> planes;
  for (const nb::handle plane : found.attr("addresses")) {
    planes.push_back({PyLong_AsVoidPtr(nb::object(plane[0]).ptr()), nb::cast<std::ptrdiff_t>(plane[1])});
  }
  const auto word = [&](const char* name) { return nb::cast<std::string>(found.attr(name)); };
  const auto side = [&](const char* name) {
    return static_cast<int>(std::min<std::int64_t>(nb::cast<std::int64_t>(found.attr(name)), INT_MAX));
  };
  const nb::object gpu = found.attr("gpu");
  const bool is_vouched_for = (!format.is_none() && nb::cast<std::string_view>(format).ends_with("_f32")) ||
                              (nb::isinstance<Frame>(picture) && takes_any_floats(nb::cast<const Frame&>(picture)));
  const PythonOwner deleter{nb::cast<bool>(found.attr("is_writable")), is_vouched_for};
  return {parse_format(word("format")),
          side("width"),
          side("height"),
          planes,
          {kMatrices.parse(word("matrix")), kRanges.parse(word("range"))},
          std::shared_ptr<PyObject>(found.inc_ref().ptr(), deleter),
          gpu.is_none() ? Location() : Location{Location::Kind::cuda, nb::cast<int>(gpu)}};
}

nb::object planes_of(nb::pointer_and_handle<Frame> self) {
  const Frame& frame = *self.p;
  if (frame.location() != Location()) throw Error(ErrorCode::invalid_argument, "the frame's planes are on a GPU");
  nb::list planes;
  for (std::size_t plane = 0; plane < frame.planes().size(); ++plane) {
    const auto rows = static_cast<std::size_t>(frame.rows(plane));
    planes.append(nb::ndarray<nb::numpy, std::uint8_t>(frame.row(plane, 0), {rows, frame.row_bytes(plane)}, self.h,
                                                       {frame.planes()[plane].pitch, 1})
                      .cast());
  }
  return helper("shape_planes")(planes, to_string(frame.format()), is_writable(frame));
}

nb::tuple reduce_frame(nb::handle frame) {
  const nb::object partial = nb::module_::import_("functools").attr("partial");
  return nb::make_tuple(partial(frame.type(), "matrix"_a = frame.attr("matrix"), "range"_a = frame.attr("range")),
                        nb::make_tuple(frame.attr("planes"), frame.attr("format")));
}

std::string describe(const Frame& frame) {
  return std::to_string(frame.width()) + 'x' + std::to_string(frame.height()) + ' ' +
         std::string(to_string(frame.format()));
}

Frame unchecked_frame(nb::handle picture) {
  if (nb::isinstance<Frame>(picture)) return nb::cast<Frame>(picture);
  return make_frame(picture, nb::none(), nb::none(), nb::none());
}

}  // namespace

Frame to_frame(nb::handle picture, UnitFloats unit_floats) {
  Frame frame = unchecked_frame(picture);
  if (unit_floats == UnitFloats::refused) require_scale_of_bytes(frame);
  return frame;
}

Frame to_target(nb::handle picture) {
  Frame frame = unchecked_frame(picture);
  if (is_writable(frame)) return frame;
  throw Error(ErrorCode::invalid_argument, "the target is read-only, or its pixels had to be copied to make a frame");
}

FrameRegion to_region(nb::handle source) {
  return nb::isinstance<FrameRegion>(source) ? nb::cast<FrameRegion>(source) : FrameRegion(unchecked_frame(source));
}

std::vector<FrameRegion> to_batch(nb::handle sources, UnitFloats unit_floats) {
  const bool is_batch = nb::isinstance<nb::list>(sources) || nb::isinstance<nb::tuple>(sources) ||
                        nb::getattr(sources, "ndim", nb::none()).equal(nb::int_(4));
  std::vector<FrameRegion> batch;
  const auto add = [&](nb::handle source) {
    FrameRegion part = to_region(source);
    // The regions of a frame come together, and a black one has to be read to its end.
    const bool is_new = batch.empty() || batch.back().frame.owner() != part.frame.owner();
    if (is_new && unit_floats == UnitFloats::refused) require_scale_of_bytes(part.frame);
    batch.push_back(std::move(part));
  };
  if (is_batch) {
    for (const nb::handle source : sources) add(source);
  } else {
    add(sources);
  }
  return batch;
}

void bind_frame(nb::module_& module) {
  module.def("require_scale_of_bytes", require_scale_of_bytes);
  nb::class_<FrameRegion>(module, "FrameRegion", "A rectangle of a frame, from `Frame.region`.")
      .def_prop_ro("frame", [](const FrameRegion& part) { return part.frame; })
      .def_prop_ro(
          "region", [](const FrameRegion& part) { return to_tuple(part.region); }, "x, y, width, height.")
      .def("__repr__", [](const FrameRegion& part) {
        return nb::str("<FrameRegion {} of {}>").format(to_tuple(part.region), describe(part.frame).c_str());
      });

  nb::class_<Frame>(module, "Frame", "A picture as a decoder left it. It shares its source's pixels where it can.")
      .def(
          "__init__",
          [](Frame* self, nb::handle picture, nb::handle format, nb::handle matrix, nb::handle range) {
            new (self) Frame(make_frame(picture, format, matrix, range));
          },
          "picture"_a.none(), "format"_a = nb::none(), nb::kw_only(), "matrix"_a = nb::none(), "range"_a = nb::none(),
          "Takes a path, an array, a tuple of planes, a Pillow image or a PyAV frame. An array is grey, RGB or RGBA "
          "unless `format` says otherwise. `matrix` and `range` override a PyAV frame's tags.")
      .def_static(
          "nv12",
          [](nb::handle y, nb::handle uv, const nb::str& matrix, const nb::str& range) {
            return make_frame(nb::make_tuple(y, uv), nb::str("nv12"), matrix, range);
          },
          "y"_a, "uv"_a, "matrix"_a = "bt601", "range"_a = "limited", "`y` is H x W, and `uv` is H/2 x W/2 x 2.")
      .def_static(
          "i420",
          [](nb::handle y, nb::handle u, nb::handle v, const nb::str& matrix, const nb::str& range) {
            return make_frame(nb::make_tuple(y, u, v), nb::str("i420"), matrix, range);
          },
          "y"_a, "u"_a, "v"_a, "matrix"_a = "bt601", "range"_a = "limited", "`y` is H x W, and the others H/2 x W/2.")
      .def_static(
          "allocate",
          [](std::string_view format, int width, int height, std::string_view matrix, std::string_view range) {
            return Frame::allocate(parse_format(format), width, height,
                                   {kMatrices.parse(matrix), kRanges.parse(range)});
          },
          "format"_a, "width"_a, "height"_a, "matrix"_a = "bt601", "range"_a = "limited",
          "A frame with uninitialised planes of its own.")
      .def_prop_ro("format", [](const Frame& frame) { return to_string(frame.format()); })
      .def_prop_ro("width", &Frame::width)
      .def_prop_ro("height", &Frame::height)
      .def_prop_ro("matrix", [](const Frame& frame) { return kMatrices[frame.color().matrix]; })
      .def_prop_ro("range", [](const Frame& frame) { return kRanges[frame.color().range]; })
      .def_prop_ro("planes", planes_of, "Arrays that share the frame's pixels.")
      .def(
          "region",
          [](const Frame& frame, int x, int y, int width, int height) {
            return FrameRegion(frame, {x, y, width, height});
          },
          "x"_a, "y"_a, "width"_a, "height"_a, "A part of the frame, to give in its place. Nothing is copied.")
      .def("copy", &Frame::clone, "A frame that shares nothing with this one.")
      .def("__reduce__", reduce_frame)
      .def("__repr__", [](const Frame& frame) { return "<Frame " + describe(frame) + ">"; });
}

}  // namespace tercel::python
