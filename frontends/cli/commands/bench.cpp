#include <algorithm>
#include <chrono>
#include <cmath>

#include "commands/commands.h"
#include "failure.h"
#include "support/stopwatch.h"
#include "tercel/request.h"
#include "text.h"

namespace tercel::cli {
namespace {

constexpr double kWarmUpSeconds = 0.2;
constexpr double kMeasureSeconds = 2;
constexpr int kMinRuns = 5;
constexpr int kMaxRuns = 10'000;

double quantile(std::vector<double> samples, double share) {
  const auto chosen = samples.begin() + std::lround(share * static_cast<double>(samples.size() - 1));
  std::ranges::nth_element(samples, chosen);
  return *chosen;
}

/// Calls `body` as often as was asked for, or else for a couple of seconds.
template <class Body>
void repeat(std::optional<int> runs, const Body& body) {
  const Stopwatch total;
  for (int done = 0; done < runs.value_or(kMaxRuns); ++done) {
    if (!runs && done >= kMinRuns && total.seconds() > kMeasureSeconds) break;
    body();
  }
}

void print_latency(Request& request, std::optional<int> runs) {
  std::vector<double> times;
  repeat(runs, [&] {
    const Stopwatch watch;
    request.run();
    times.push_back(watch.seconds());
  });
  const double median = quantile(times, 0.5);
  fmt::print("median     {:.3f} ms ({:.1f} a second)\n", 1e3 * median, 1 / median);
  fmt::print("spread     {:.3f} to {:.3f} ms (10th to 90th percentile of {} runs)\n", 1e3 * quantile(times, 0.1),
             1e3 * quantile(times, 0.9), times.size());
}

/// The steps of a run, each with its median time.
std::vector<StepProfile> measure_steps(Request& request, std::optional<int> runs) {
  std::vector<StepProfile> steps = request.profile();
  std::vector<std::vector<double>> times(steps.size());
  repeat(runs, [&] {
    const std::vector<StepProfile> again = request.profile();
    if (again.size() != steps.size()) fail("cannot profile a model whose steps change from run to run");
    for (std::size_t i = 0; i < again.size(); ++i) times[i].push_back(again[i].seconds);
  });
  for (std::size_t i = 0; i < steps.size(); ++i) steps[i].seconds = quantile(times[i], 0.5);
  return steps;
}

void print_profile(const std::vector<StepProfile>& steps, bool is_on_gpu) {
  StepProfile total;
  std::size_t kernel_width = 6;
  std::size_t output_width = 6;
  for (const StepProfile& step : steps) {
    total.seconds += step.seconds;
    total.flops += step.flops;
    kernel_width = std::max(kernel_width, step.kernel.size());
    output_width = std::max(output_width, step.output.size());
  }
  const auto print_figures = [&](const StepProfile& step) {
    const bool computes = step.flops > 0 && step.seconds > 0;
    fmt::print("{:9.3f} {:5.1f}% {:>8}", 1e3 * step.seconds,
               total.seconds > 0 ? 100 * step.seconds / total.seconds : 0.0,
               computes ? fmt::format("{:.1f}", step.flops / step.seconds / 1e9) : "-");
  };
  const auto print_names = [&](char mark, std::string_view kernel, std::string_view output, std::string_view node) {
    fmt::print(" {} {:<{}}  {:<{}}  {}\n", mark, kernel, kernel_width, output, output_width, node);
  };

  fmt::print("\n{:>9} {:>6} {:>8}", "ms", "share", "GFLOP/s");
  print_names(' ', "kernel", "output", "node");
  for (const StepProfile& step : steps) {
    print_figures(step);
    print_names(step.on_host ? '!' : step.reference ? '*' : ' ', step.kernel, step.output, printable(step.node));
  }
  print_figures(total);
  fmt::print("   {} steps, {} on {}\n", steps.size(),
             std::ranges::count_if(steps, is_on_gpu ? &StepProfile::on_host : &StepProfile::reference),
             is_on_gpu ? "the CPU (!)" : "reference kernels (*)");
}

}  // namespace

int bench(const ModelArguments& model_arguments, const BenchArguments& arguments) {
  const Stopwatch loading;
  const Model model(load_network(model_arguments), model_arguments.options);
  const double load_seconds = loading.seconds();

  std::map<std::string, Tensor> inputs = read_inputs(arguments.inputs, model.inputs());
  with_context(model_arguments.path,
               [&] { make_up_inputs(model.inputs(), model_arguments.options.memory_limit, inputs); });
  Request request(model);
  for (const auto& [name, tensor] : inputs) request.set_input(name, tensor);

  const Stopwatch warming;
  request.run();
  const double first_seconds = warming.seconds();
  while (warming.seconds() < kWarmUpSeconds) request.run();

  fmt::print("device     {}, {} thread{}\n", model_arguments.options.device, model.threads(),
             model.threads() == 1 ? "" : "s");
  for (const auto& [name, tensor] : inputs) fmt::print("input      {} {}\n", printable(name), describe(tensor));
  fmt::print("load       {:.3f} ms\n", 1e3 * load_seconds);
  fmt::print("first run  {:.3f} ms\n", 1e3 * first_seconds);
  print_latency(request, arguments.runs);
  const bool is_on_gpu = model.location() != Location();
  if (is_on_gpu) fmt::print("GPU memory {:.1f} MB\n", static_cast<double>(model.gpu_memory().peak) / 1e6);
  if (arguments.profile) print_profile(measure_steps(request, arguments.runs), is_on_gpu);
  return 0;
}

}  // namespace tercel::cli
