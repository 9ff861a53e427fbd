#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tercel/dtype.h"
#include "tercel/export.h"
#include "tercel/shape.h"

namespace tercel {

/// In a port's shape, an axis whose size is only known when the model runs.
inline constexpr std::int64_t kDynamic = -1;

/// One of a network's inputs or outputs.
struct Port {
  std::string name;
  DType dtype = DType::f32;
  std::optional<Shape> shape;  ///< Absent if even the rank is unknown.
};

/// "f32[?,3,224,224]", or "f32[...]" if the rank is unknown.
TERCEL_API std::string describe(const Port& port);

/// A model file, read and checked, but not yet prepared for a device. Copies are cheap and independent.
/// Once loading returns, nothing reads the file or the caller's bytes again.
class TERCEL_API Network {
 public:
  static Network from_file(const std::filesystem::path& path);

  /// Reads ONNX bytes. Weights stored outside them are looked for in `data_folder`, and refused if it is empty.
  static Network from_memory(std::span<const std::byte> onnx, const std::filesystem::path& data_folder = {});

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  const std::map<std::string, std::string>& metadata() const;

  /// Replaces the shapes of the named inputs and works out the outputs again. If that throws, nothing has changed.
  void reshape(const std::map<std::string, Shape>& shapes);

  struct State;

 private:
  friend class Model;
  explicit Network(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace tercel
