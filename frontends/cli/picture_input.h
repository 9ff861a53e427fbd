#pragma once

#include <string>

#include "picture.h"
#include "recipe.h"
#include "tercel/network.h"
#include "tercel/tensor.h"

namespace tercel::cli {

/// A network's only input, taken as a picture: NCHW or NHWC, grey or colour.
class PictureInput {
 public:
  /// Throws if the network takes anything else.
  PictureInput(const Network& network, const SettingValues& flags);

  const std::string& name() const { return name_; }
  const Shape& shape() const { return shape_; }

  /// What neither the model nor the user said, written as flags. Empty if nothing was guessed.
  std::string guesses() const;

  /// A model with a fixed batch gets the picture in each place of it.
  Tensor prepare(const Picture& picture) const;

 private:
  std::int64_t channels() const { return shape_[channels_last_ ? 3 : 1]; }
  void guess_missing(const SettingValues& given);
  void settle_size(const Port& port);

  std::string name_;
  DType dtype_ = DType::f32;
  Shape shape_;
  bool channels_last_ = false;
  Recipe recipe_;
  SettingValues guessed_;
};

}  // namespace tercel::cli
