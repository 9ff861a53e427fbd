#include "vision/recipe/picture_port.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/failure.h"
#include "tercel/error.h"

namespace tercel {

std::optional<PicturePort> PicturePort::from(const Port& port) {
  if (!port.shape || port.shape->rank() != 4 || std::ranges::count(*port.shape, 0) > 0) return {};
  if (!is_float(port.dtype) && port.dtype != DType::u8) return {};
  const Shape& dims = *port.shape;
  if (dims[1] == 1 || dims[1] == 3) return {{port.name, port.dtype, Layout::nchw, dims[0], dims[1], dims[2], dims[3]}};
  if (dims[3] == 1 || dims[3] == 3) return {{port.name, port.dtype, Layout::nhwc, dims[0], dims[3], dims[1], dims[2]}};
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
  std::map<std::string, Shape> changes;
  for (const Port& port : network.inputs()) {
    std::optional<Shape> shape = port.name == input.name ? input.shape() : port.shape;
    if (shape && shape->rank() > 0 && (*shape)[0] == kDynamic) (*shape)[0] = input.batch;
    if (shape != port.shape) changes[port.name] = *shape;
  }
  try {
    network.reshape(changes);
    return network.outputs();
  } catch (const Error& error) {
    if (is_circumstantial(error)) throw;
    return network.outputs();
  }
}

}  // namespace tercel
