#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/export.h"
#include "tercel/frame.h"
#include "tercel/recipe.h"

namespace tercel {

/// What the quantised model's answers are compared by.
enum class Answers : std::uint8_t {
  classes,
  boxes,
  pictures,
  tensors,  ///< For arrays, and for a model whose outputs no task reads.
};

/// The enumerator's name.
TERCEL_API std::string_view to_string(Answers answers);

struct QuantizerOptions {
  /// What the model is for. By default, it is the task that the model declares, or else that its outputs suggest.
  std::optional<Task> task;

  /// As for a task. Of the model's options, only `threads`, `operators` and `memory_limit` count.
  TaskOptions recipe;

  /// The most that the answers may lose, in points, or in dB for a filter. By default it is 0.5 points, or 0.2 dB.
  std::optional<double> max_loss;

  /// Is called now and then by `Quantizer::finish`, with what it is doing and how much of that is done, from 0 to 1.
  /// What it throws ends the work.
  std::function<void(std::string_view stage, double done)> progress;
};

/// What a `Quantizer` did. Layers are convolutions and products by weights, and go by their nodes' names.
struct QuantizerReport {
  std::int64_t calibrated = 0;  ///< How many samples it calibrated on.
  std::int64_t checked = 0;     ///< How many others it checked on.

  std::vector<std::string> integer_layers;
  std::vector<std::string> sensitive_layers;  ///< They stay in float, since they hurt the answers most.
  std::vector<std::string> cheap_layers;      ///< They stay in float, since they would gain nothing.

  Answers answers = Answers::tensors;
  /// With the float model: the share of best classes or of objects that are the same, or else a PSNR or SNR in dB.
  double agreement = 0;
  double loss = 0;
  double max_loss = 0;

  std::uint64_t bytes_before = 0;
  std::uint64_t bytes_after = 0;
  double seconds_before = 0;  ///< For one run.
  double seconds_after = 0;
  int threads = 0;

  std::vector<RecipeEntry> recipe;  ///< How pictures were prepared, if the samples were pictures.
};

/// A few lines for a person to read.
TERCEL_API std::string to_string(const QuantizerReport& report);

/// Makes an 8-bit ONNX model from a float one and some samples of what it will be given. One thread uses it at a time.
///
///     tercel::Quantizer quantizer("resnet.onnx", "resnet-int8.onnx", {.recipe = {.preset = "imagenet"}});
///     for (const tercel::Frame& frame : frames) quantizer.add(frame);
///     std::puts(to_string(quantizer.finish()).c_str());
class TERCEL_API Quantizer {
 public:
  static constexpr int kFewestSamples = 16;

  /// Throws if `model` is not a float ONNX model, or if `output` is that model or cannot be written.
  Quantizer(const std::filesystem::path& model, const std::filesystem::path& output, QuantizerOptions options = {});
  Quantizer(Quantizer&& other) noexcept;
  Quantizer& operator=(Quantizer&& other) noexcept;
  ~Quantizer();

  const std::vector<Port>& inputs() const;

  /// For a reader's option of that name. Like the first picture, it settles the recipe, and throws as a `Recipe` does.
  std::optional<Preprocess> shrink_for();

  /// Takes a picture. It keeps nothing of the frame, and its memory does not grow past a few hundred of them. A sample
  /// that it refuses, with `ErrorCode::invalid_argument`, changes nothing.
  void add(const FrameRegion& picture);

  /// Takes the inputs of one run, by name. Pictures and inputs cannot be mixed.
  void add(const std::map<std::string, Tensor>& inputs);

  /// Writes the model. If the samples are too few, or the loss cannot be kept within the bound, it throws and writes
  /// nothing. Afterwards, the quantiser can only be destroyed.
  QuantizerReport finish();

 private:
  struct State;

  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace tercel
