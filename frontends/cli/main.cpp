#include <CLI/CLI.hpp>
#include <limits>

#include "commands.h"
#include "failure.h"
#include "tercel/tercel.h"

namespace tercel::cli {
namespace {

CLI::Validator at_least(int least) { return CLI::Range(least, std::numeric_limits<int>::max()).description(""); }

CLI::App* add_command(CLI::App& app, const std::string& name, const std::string& help, ModelArguments& model) {
  CLI::App* command = app.add_subcommand(name, help);
  command->add_option("MODEL", model.path, "An ONNX file, or the .xml file of an OpenVINO model")
      ->required()
      ->type_name("");
  command->add_option("--threads", model.options.threads, "Most threads to use (default 0: every available core)")
      ->type_name("N")
      ->check(at_least(0));
  command->add_option("--device", model.options.device, "cpu (default), or reference for plain, slow kernels")
      ->type_name("NAME");
  return command;
}

void add_shapes(CLI::App* command, ModelArguments& model) {
  command->add_option("--shape", model.shapes, "Replace the shape of an input")->type_name("NAME=1x3x224x224");
}

CLI::App* add_run(CLI::App& app, ModelArguments& model, RunArguments& arguments) {
  CLI::App* command = add_command(app, "run", "Run a model on NumPy files", model);
  command->add_option("--input", arguments.inputs, "The array for an input")->type_name("NAME=FILE.npy");
  command->add_option("--output-dir", arguments.output_folder, "Where to write 0.npy, 1.npy ... in the model's order")
      ->type_name("DIR")
      ->required();
  return command;
}

CLI::App* add_inspect(CLI::App& app, ModelArguments& model) {
  CLI::App* command = add_command(app, "inspect", "Show a model's inputs, outputs and metadata", model);
  add_shapes(command, model);
  return command;
}

CLI::App* add_bench(CLI::App& app, ModelArguments& model, BenchArguments& arguments) {
  CLI::App* command = add_command(app, "bench", "Time a model", model);
  add_shapes(command, model);
  command->add_option("--input", arguments.inputs, "The array for an input, in place of noise")
      ->type_name("NAME=FILE.npy");
  command->add_option("--runs", arguments.runs, "How many runs to time (default: two seconds' worth)")
      ->type_name("N")
      ->check(at_least(1));
  command->add_flag("--profile", arguments.profile, "Also show the time, kernel and GFLOP/s of each step");
  return command;
}

void add_settings(CLI::App* command, SettingValues& values) {
  for (const Setting& setting : recipe_settings()) {
    const std::string flag = "--" + std::string(setting.name);
    const auto store = [&values, &setting, flag](const std::string& text) {
      try {
        Recipe trial;
        setting.apply(text, trial);
      } catch (const std::runtime_error& error) {
        throw CLI::ValidationError(flag, error.what());
      }
      values[std::string(setting.name)] = text;
    };
    command->add_option_function<std::string>(flag, store, std::string(setting.help))
        ->type_name(std::string(setting.form))
        ->group("Pre-processing (each overrides the model's metadata)");
  }
}

CLI::App* add_classify(CLI::App& app, ModelArguments& model, ClassifyArguments& arguments) {
  CLI::App* command = add_command(app, "classify", "Print the likeliest classes of pictures", model);
  command->add_option("MEDIA", arguments.pictures, "JPEG or PNG files")->required()->type_name("");
  command->add_option("--labels", arguments.labels, "The classes' names, one a line")->type_name("FILE");
  command->add_option("--top", arguments.top, "How many classes to print (default 5)")
      ->type_name("N")
      ->check(at_least(1));
  command->add_flag("--raw", arguments.raw, "Print the model's scores as they are, with no softmax");
  command->add_flag("--json", arguments.json, "Print one JSON object a picture, each on a line");
  add_settings(command, arguments.settings);
  return command;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Fast neural-network inference for pictures and video.", "tercel");
  app.set_version_flag("--version", "tercel " + std::string(version()));
  app.require_subcommand(0, 1);

  ModelArguments model;
  ClassifyArguments classify_arguments;
  RunArguments run_arguments;
  BenchArguments bench_arguments;
  const CLI::App* classify_command = add_classify(app, model, classify_arguments);
  const CLI::App* run_command = add_run(app, model, run_arguments);
  const CLI::App* inspect_command = add_inspect(app, model);
  const CLI::App* bench_command = add_bench(app, model, bench_arguments);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {  // For help or the version.
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (classify_command->parsed()) return classify(model, classify_arguments);
  if (run_command->parsed()) return run(model, run_arguments);
  if (inspect_command->parsed()) return inspect(model);
  if (bench_command->parsed()) return bench(model, bench_arguments);
  throw UsageError("expected a command: classify, run, inspect or bench");
}

}  // namespace
}  // namespace tercel::cli

int main(int argc, char** argv) {
  using namespace tercel::cli;
  try {
    const int status = dispatch(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout)) fail("cannot write to standard output");
    return status;
  } catch (const UsageError& error) {
    report(std::string(error.what()) + " (see --help)");
    return kExitUsage;
  } catch (const std::bad_alloc&) {
    report("out of memory");
  } catch (const std::exception& error) {
    report(error.what());
  }
  return kExitFailure;
}
