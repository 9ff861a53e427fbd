#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "commands/model_arguments.h"
#include "media/writing/write_options.h"
#include "streams/stream.h"
#include "tercel/recipe.h"

/// The commands. Each throws on a failure that ends it, and otherwise returns its exit status.
namespace tercel::cli {

using namespace media;

struct RunArguments {
  std::vector<std::string> inputs;  ///< Each NAME=FILE.npy.
  std::string output_folder;
};

struct BenchArguments {
  std::vector<std::string> inputs;
  std::optional<int> runs;
  bool profile = false;
};

/// Values by the name of their setting.
using Settings = std::map<std::string, std::string>;

struct InspectArguments {
  std::optional<Task> task;
  Settings settings;
  std::vector<std::string> inputs;           ///< For the inputs other than the picture.
  std::optional<std::string> sample_folder;  ///< Pictures to try the presets on.
  bool save = false;
};

/// For classify, detect and filter.
struct MediaArguments {
  std::vector<std::string> media;
  std::optional<std::string> output;
  std::optional<std::string> dump;  ///< Where to save the first tensor that the model sees.
  std::vector<std::string> inputs;  ///< For the inputs other than the picture.
  streams::StreamOptions reading;
  std::optional<double> status_interval;
  bool track = false;
  bool json = false;
  Settings settings;
  WriteOptions writing;
};

int run(const ModelArguments& model_arguments, const RunArguments& arguments);
int inspect(const ModelArguments& model_arguments, const InspectArguments& arguments);
int bench(const ModelArguments& model_arguments, const BenchArguments& arguments);

/// The commands classify, detect and filter.
int process_media(Task kind, const ModelArguments& model_arguments, const MediaArguments& arguments);

}  // namespace tercel::cli
