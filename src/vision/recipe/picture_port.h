#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tercel/network.h"
#include "tercel/preprocess.h"

namespace tercel {

/// An input or an output that holds pictures. The batch and the sides may be `kDynamic`.
struct PicturePort {
  std::string name;
  DType dtype{};
  Layout layout{};
  std::int64_t batch = 0;
  std::int64_t channels = 0;
  std::int64_t height = 0;
  std::int64_t width = 0;

  /// Nothing, unless the port is NCHW or NHWC, floating or u8, with 1 or 3 channels.
  static std::optional<PicturePort> from(const Port& port);

  /// For an input that leaves its channels dynamic, as Optimum's exports do: the layout and the number that the network
  /// accepts, at the size in `stated` if it has one. Nothing for any other port. Throws if the network accepts none.
  static std::optional<PicturePort> by_trial(const Network& network, const Port& port, const Preprocess& stated);

  bool takes_any_size() const { return width == kDynamic && height == kDynamic; }
  Shape shape() const;

  /// How many times as wide and high as `other` it is, or 0 if that is no whole number.
  std::int64_t scale_over(const PicturePort& other) const;

  /// This port, with these in place of what is dynamic.
  PicturePort settled(std::int64_t any_batch, std::int64_t any_width, std::int64_t any_height) const;
};

/// The network's outputs if that input has that shape and the others its batch, or as they are if it refuses.
std::vector<Port> outputs_given(Network network, const PicturePort& input);

}  // namespace tercel
