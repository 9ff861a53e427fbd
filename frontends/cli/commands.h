#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model_arguments.h"
#include "recipe.h"

/// The commands. Each throws on a failure that ends it, and otherwise returns its exit status.
namespace tercel::cli {

struct RunArguments {
  std::vector<std::string> inputs;  ///< Each NAME=FILE.npy.
  std::string output_folder;
};

struct BenchArguments {
  std::vector<std::string> inputs;
  std::optional<int> runs;
  bool profile = false;
};

struct ClassifyArguments {
  std::vector<std::string> pictures;
  std::optional<std::string> labels;
  int top = 5;
  bool raw = false;
  bool json = false;
  SettingValues settings;
};

int run(const ModelArguments& model_arguments, const RunArguments& arguments);
int inspect(const ModelArguments& model_arguments);
int bench(const ModelArguments& model_arguments, const BenchArguments& arguments);
int classify(const ModelArguments& model_arguments, const ClassifyArguments& arguments);

}  // namespace tercel::cli
