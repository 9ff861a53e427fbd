#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/export.h"
#include "tercel/model.h"
#include "tercel/network.h"
#include "tercel/preprocess.h"
#include "tercel/tensor.h"

namespace tercel {

enum class Task : std::uint8_t { classify, detect, filter };

/// The enumerator's name.
TERCEL_API std::string_view to_string(Task task);

/// Something that can be said about how a model is used, such as "mean" or "score". Its value is text, the same in
/// `TaskOptions`, in a flag, in the metadata `tercel.NAME` and in a recipe file.
struct Setting {
  std::string_view name;
  std::string_view form;  ///< Such as "WxH".
  std::string_view help;
};

/// The settings that bear on a task.
TERCEL_API std::vector<Setting> settings_of(Task task);

/// Throws if there is no such setting, or if `value` suits it for no model. The message gives the choices.
TERCEL_API void check_setting(std::string_view name, std::string_view value);

/// What a caller may tell a `Classifier`, a `Detector` or a `Filter`.
struct TaskOptions {
  /// By name, such as {{"score", "0.4"}, {"labels", "coco.txt"}}. They override whatever comes with the model.
  std::map<std::string, std::string> settings;

  /// The names of the classes. If there are any, they replace those from anywhere else.
  std::vector<std::string> labels;

  /// Values for the model's inputs other than the picture, the same in every run.
  std::map<std::string, Tensor> inputs;

  ModelOptions model;
};

/// A setting's value, and where it came from.
struct RecipeEntry {
  std::string name;
  std::string value;   ///< Empty for a decoder that the outputs do not settle. Of labels, their number.
  std::string source;  ///< "caller", "default", "guess", "input's shape", "metadata KEY" or a file's path.
};

/// How a model is used for a task. Each setting comes from the first of these that has it:
///
/// 1. the caller;
/// 2. the file NAME.tercel.json beside the model NAME.onnx or NAME.xml;
/// 3. the metadata `tercel.*`;
/// 4. the metadata that Ultralytics writes;
/// 5. Hugging Face's config.json and preprocessor_config.json beside the model;
/// 6. a guess, which for a detector follows the custom of its family, or a default.
///
/// Copies are cheap.
class TERCEL_API Recipe {
 public:
  /// `path` is the network's file, or empty if it has none. Without a `task`, it is the one that the model declares, or
  /// else that its outputs suggest. Throws if the model takes no picture, or a setting or a file is wrong.
  Recipe(const Network& network, const std::filesystem::path& path, std::optional<Task> task = {},
         const TaskOptions& options = {});

  Task task() const;

  /// The name of the input that takes the picture, and how it is prepared. A filter's size is that of its tiles.
  const std::string& input() const;
  const Preprocess& preprocess() const;

  /// By class; there may be none, and a name may be empty. They are the bytes that were given, so not always UTF-8.
  const std::vector<std::string>& labels() const;

  /// Every setting that has a value, in the order of `settings_of`.
  const std::vector<RecipeEntry>& entries() const;

  /// The guesses as flags, such as "--fit crop --divisor 255", or nothing. Show them: a wrong one fails silently.
  std::string guesses() const;

  struct State;

 private:
  friend class TaskModel;

  std::shared_ptr<const State> state_;
};

}  // namespace tercel
