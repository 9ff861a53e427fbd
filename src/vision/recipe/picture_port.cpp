#include "vision/recipe/picture_port.h"

#include <algorithm>
#include <utility>

#include "base/dtype.h"
#include "base/error.h"
#include "base/failure.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

/// Gives that input that shape, and the others its batch. If the network refuses, it stays as it is, and this says why.
std::optional<std::string> reshape_for(const PicturePort& input, Network& network) {
  std::map<std::string, Shape> changes;
  for (const Port& port : network.inputs()) {
    std::optional<Shape> shape = port.name == input.name ? input.shape() : port.shape;
    if (shape && shape->rank() > 0 && (*shape)[0] == kDynamic) (*shape)[0] = input.batch;
    if (shape != port.shape) changes[port.name] = *shape;
  }
  try {
    network.reshape(changes);
    return {};
  } catch (const Error& error) {
    if (is_circumstantial(error)) throw;
    return error.what();
  }
}

/// The pictures that a port's dynamic channels leave room for, the most usual first.
std::vector<PicturePort> possible_pictures(const Port& port) {
  std::vector<PicturePort> pictures;
  if (!port.shape || port.shape->rank() != 4) return pictures;
  for (const int axis : {1, 3}) {
    for (const int channels : {3, 1}) {
      Shape shape = *port.shape;
      if (std::exchange(shape[axis], channels) != kDynamic) continue;
      if (const auto picture = PicturePort::from({port.name, port.dtype, shape})) pictures.push_back(*picture);
    }
  }
  return pictures;
}

}  // namespace

std::optional<PicturePort> PicturePort::from(const Port& port) {
  if (!port.shape || port.shape->rank() != 4 || std::ranges::count(*port.shape, 0) > 0) return {};
  if (!is_float(port.dtype) && port.dtype != DType::u8) return {};
  const Shape& dims = *port.shape;
  if (dims[1] == 1 || dims[1] == 3) return {{port.name, port.dtype, Layout::nchw, dims[0], dims[1], dims[2], dims[3]}};
  if (dims[3] == 1 || dims[3] == 3) return {{port.name, port.dtype, Layout::nhwc, dims[0], dims[3], dims[1], dims[2]}};
  return {};
}

std::optional<PicturePort> PicturePort::by_trial(const Network& network, const Port& port, const Preprocess& stated) {
  // Most classifiers take 224, and every network that halves a picture up to eight times takes 256.
  std::vector<std::pair<int, int>> sizes{{224, 224}, {256, 256}};
  if (stated.width != 0) {
    const int side = std::min(stated.width, stated.height);
    sizes.insert(sizes.begin(),
                 stated.fit == Fit::short_side ? std::pair(side, side) : std::pair(stated.width, stated.height));
  }
  std::optional<std::string> first_refusal;
  for (const auto& [width, height] : sizes) {
    for (const PicturePort& picture : possible_pictures(port)) {
      Network trial = network;
      const std::optional<std::string> refusal = reshape_for(picture.settled(1, width, height), trial);
      if (!refusal) return picture;
      if (!first_refusal) first_refusal = refusal;
    }
  }
  require_argument(!first_refusal,
                   "input {} is {}, but takes no picture of {}x{} with 1 or 3 channels; if it takes another size, set "
                   "size ({})",
                   excerpt(port.name), describe(port), sizes[0].first, sizes[0].second, first_refusal.value_or(""));
  return {};
}

Shape PicturePort::shape() const {
  return layout == Layout::nchw ? Shape{batch, channels, height, width} : Shape{batch, height, width, channels};
}

int64_t PicturePort::scale_over(const PicturePort& other) const {
  const int64_t scale = width / other.width;
  return scale >= 1 && width == scale * other.width && height == scale * other.height ? scale : 0;
}

PicturePort PicturePort::settled(int64_t any_batch, int64_t any_width, int64_t any_height) const {
  PicturePort port = *this;
  if (batch == kDynamic) port.batch = any_batch;
  if (width == kDynamic) port.width = any_width;
  if (height == kDynamic) port.height = any_height;
  return port;
}

std::vector<Port> outputs_given(Network network, const PicturePort& input) {
  reshape_for(input, network);
  return network.outputs();
}

}  // namespace tercel
