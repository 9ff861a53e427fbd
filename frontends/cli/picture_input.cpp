#include "picture_input.h"

#include <algorithm>

#include "failure.h"
#include "floats.h"
#include "text.h"

namespace tercel::cli {
namespace {

/// What most classifiers were trained on.
constexpr int kUsualSide = 224;

bool counts_channels(std::int64_t dim) { return dim == 1 || dim == 3; }

const Port& picture_port(const Network& network) {
  if (network.inputs().size() != 1) fail("expected a model with one input, but it has {}", network.inputs().size());
  const Port& port = network.inputs().front();
  const bool picture_shape = port.shape && port.shape->rank() == 4 && std::ranges::count(*port.shape, 0) == 0 &&
                             (counts_channels((*port.shape)[1]) || counts_channels((*port.shape)[3]));
  if (!picture_shape || (!is_floating(port.dtype) && port.dtype != DType::u8)) {
    fail("input '{}' is {}, but a picture is NCHW or NHWC, floating or u8, with 1 or 3 channels", printable(port.name),
         describe(port));
  }
  return port;
}

}  // namespace

PictureInput::PictureInput(const Network& network, const SettingValues& flags) {
  const Port& port = picture_port(network);
  name_ = port.name;
  dtype_ = port.dtype;
  shape_ = *port.shape;
  channels_last_ = !counts_channels(shape_[1]);
  if (shape_[0] == kDynamic) shape_[0] = 1;
  if (dtype_ == DType::u8) recipe_.divisor = 1;

  guess_missing(apply_settings(network.metadata(), flags, recipe_));
  settle_size(port);
  if (channels() == 1 && (std::ranges::count(recipe_.mean, recipe_.mean[0]) != 3 ||
                          std::ranges::count(recipe_.std, recipe_.std[0]) != 3)) {
    fail("input '{}' is grey, so it takes one mean and one std", printable(name_));
  }
}

void PictureInput::guess_missing(const SettingValues& given) {
  guessed_ = {{"fit", "crop"}, {"resample", "pillow-bilinear"}};
  if (channels() == 3) guessed_["channel-order"] = "rgb";
  // One who gives a part of the scaling has given all of it: the rest stays neutral.
  if (dtype_ != DType::u8 && !given.contains("divisor") && !given.contains("mean") && !given.contains("std")) {
    guessed_["divisor"] = "255";
    if (channels() == 3) guessed_.insert({{"mean", "0.485,0.456,0.406"}, {"std", "0.229,0.224,0.225"}});
  }
  std::erase_if(guessed_, [&](const auto& entry) { return given.contains(entry.first); });
  apply_settings({}, guessed_, recipe_);
}

void PictureInput::settle_size(const Port& port) {
  std::int64_t& height = shape_[channels_last_ ? 1 : 2];
  std::int64_t& width = shape_[channels_last_ ? 2 : 3];
  Resize& resize = recipe_.resize;
  const bool given = resize.width != 0;
  const bool dynamic = width == kDynamic || height == kDynamic;
  if (width == kDynamic) width = given ? resize.width : kUsualSide;
  if (height == kDynamic) height = given ? resize.height : kUsualSide;

  if (given && (width != resize.width || height != resize.height)) {
    fail("input '{}' is {}, which does not fit the size {}x{}", printable(name_), describe(port), resize.width,
         resize.height);
  }
  if (dynamic && !given) guessed_["size"] = fmt::format("{}x{}", width, height);
  resize.width = static_cast<int>(width);
  resize.height = static_cast<int>(height);
}

std::string PictureInput::guesses() const {
  std::string flags;
  for (const auto& [name, value] : guessed_) flags += fmt::format("{}--{} {}", flags.empty() ? "" : " ", name, value);
  return flags;
}

Tensor PictureInput::prepare(const Picture& picture) const {
  const Picture resized = resize(picture, recipe_.resize);
  const std::size_t pixels = resized.rgb.size() / 3;
  const std::size_t count = channels();
  std::vector<float> values(shape_.elements());
  for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
    const std::uint8_t* rgb = &resized.rgb[3 * pixel];
    for (std::size_t c = 0; c < count; ++c) {
      // Grey is BT.601's luma, as in Pillow and OpenCV.
      const float level = count == 1 ? static_cast<float>(299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2]) / 1000
                                     : static_cast<float>(rgb[recipe_.bgr ? 2 - c : c]);
      values[channels_last_ ? pixel * count + c : c * pixels + pixel] =
          (level / recipe_.divisor - recipe_.mean[c]) / recipe_.std[c];
    }
  }
  for (std::size_t i = pixels * count; i < values.size(); ++i) values[i] = values[i - pixels * count];
  return from_floats(values, dtype_, shape_);
}

}  // namespace tercel::cli
