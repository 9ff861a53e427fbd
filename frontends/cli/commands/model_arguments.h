#pragma once

#include <map>
#include <string>
#include <vector>

#include "tercel/model.h"
#include "tercel/recipe.h"

namespace tercel::cli {

/// Values by the name of their setting.
using Settings = std::map<std::string, std::string>;

/// What every command is told about its model.
struct ModelArguments {
  std::string path;
  ModelOptions options;
  std::vector<std::string> shapes;  ///< Each NAME=1x3x224x224.
  std::vector<std::string> operator_libraries;
};

Operators load_operators(const ModelArguments& arguments);

/// Reads the model's file, and gives its inputs the shapes that were asked for.
Network load_network(const ModelArguments& arguments);

/// Reads the array that each NAME=FILE.npy names.
std::map<std::string, Tensor> read_inputs(const std::vector<std::string>& arguments, const std::vector<Port>& ports);

/// `inputs` are as for `read_inputs`, and are those other than the picture.
TaskOptions task_options(const ModelArguments& model, const Network& network, const Settings& settings,
                         const std::vector<std::string>& inputs);

/// Adds those that `inputs` lacks, for a run whose results do not matter. Throws if their sizes are open.
void make_up_inputs(const std::vector<Port>& ports, std::size_t memory_limit, std::map<std::string, Tensor>& inputs);

}  // namespace tercel::cli
