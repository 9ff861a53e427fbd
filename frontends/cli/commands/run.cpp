#include <sys/resource.h>

#include <deque>
#include <filesystem>

#include "commands/commands.h"
#include "failure.h"
#include "files.h"
#include "npy.h"
#include "text.h"

namespace tercel::cli {

int run(const ModelArguments& model_arguments, const RunArguments& arguments) {
  const Model model(load_network(model_arguments), model_arguments.options);
  const std::vector<Tensor> outputs = model.run(read_inputs(arguments.inputs, model.inputs()));

  const std::filesystem::path folder = arguments.output_folder;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("{}: cannot make the folder: {}", folder.string(), error.message());

  // All are written before any takes its name, so that a full disk does not mix this run's results with an earlier
  // one's. Until then each is held open, and there may be more than the usual limit of 1024.
  if (rlimit open_files{}; getrlimit(RLIMIT_NOFILE, &open_files) == 0) {
    open_files.rlim_cur = open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &open_files);
  }
  std::deque<PendingFile> files;
  for (const Tensor& output : outputs) {
    const std::filesystem::path path = folder / fmt::format("{}.npy", files.size());
    with_context(path.string(), [&] { write_npy(output, files.emplace_back(path)); });
  }
  for (PendingFile& file : files) with_context(file.path().string(), [&] { file.commit(); });

  for (std::size_t i = 0; i < files.size(); ++i) {
    fmt::print("{}  {}  {}\n", files[i].path().string(), printable(model.outputs()[i].name), describe(outputs[i]));
  }
  return 0;
}

}  // namespace tercel::cli
