#include <fmt/format.h>

#include <span>

#include "tercel/quantizer.h"
#include "vision/recipe/statements.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

std::string some_of(std::span<const std::string> names) {
  constexpr size_t kMost = 3;
  std::string first;
  for (const std::string& name : names.first(std::min(names.size(), kMost)))
    first += (first.empty() ? "" : ", ") + excerpt(name);
  return names.size() > kMost ? fmt::format("{} and {} more", first, names.size() - kMost) : first;
}

/// A default may not be what the model will be given.
std::string geometry_in(std::span<const RecipeEntry> recipe) {
  std::string text;
  for (const auto& [name, value, source] : recipe) {
    if (name == "size" || name == "fit")
      text +=
          fmt::format("{}{} {}{}", text.empty() ? "" : ", ", name, value, source == kDefault ? " (by default)" : "");
  }
  return text;
}

std::string agreement_in(const QuantizerReport& report) {
  switch (report.answers) {
    case Answers::classes:
      return fmt::format("the same best class for {:.1f}% of the pictures", 100 * report.agreement);
    case Answers::boxes: return fmt::format("{:.1f}% of the objects are the same", 100 * report.agreement);
    case Answers::pictures: return fmt::format("a PSNR of {:.1f} dB against the float model", report.agreement);
    case Answers::tensors: break;
  }
  return fmt::format("an SNR of {:.1f} dB in the worst output", report.agreement);
}

}  // namespace

std::string_view to_string(Answers answers) {
  constexpr std::string_view kNames[] = {"classes", "boxes", "pictures", "tensors"};
  return kNames[static_cast<int>(answers)];
}

std::string to_string(const QuantizerReport& report) {
  std::string text;
  const auto line = [&](std::string_view subject, const std::string& fact) {
    text += fmt::format("{:<11}{}\n", subject, fact);
  };
  const size_t layers = report.integer_layers.size() + report.sensitive_layers.size() + report.cheap_layers.size();
  line("samples", fmt::format("{} to calibrate on, and {} others to check on", report.calibrated, report.checked));
  if (!report.recipe.empty()) line("pictures", geometry_in(report.recipe));
  line("layers", fmt::format("{} of {} are 8-bit", report.integer_layers.size(), layers));
  if (!report.sensitive_layers.empty()) line("in float", "to keep the answers: " + some_of(report.sensitive_layers));
  if (!report.cheap_layers.empty()) line("in float", "since they gain nothing: " + some_of(report.cheap_layers));
  line("agreement", agreement_in(report));
  line("loss", fmt::format("about {:.2f} {}, where {} is allowed", report.loss,
                           report.answers == Answers::pictures ? "dB" : "points", report.max_loss));
  const auto before = static_cast<double>(report.bytes_before);
  const auto after = static_cast<double>(report.bytes_after);
  line("size", fmt::format("{:.2f} MB, from {:.2f} ({:.0f}%)", after / 1e6, before / 1e6, 100 * after / before));
  line("time", fmt::format("{:.2f} ms, from {:.2f} ({:.2f}x as quick) on {} thread{}", 1e3 * report.seconds_after,
                           1e3 * report.seconds_before, report.seconds_before / report.seconds_after, report.threads,
                           report.threads == 1 ? "" : "s"));
  if (report.seconds_after >= report.seconds_before)
    line("warning", "it is no quicker than the original on this machine");
  if (after >= before) line("warning", "it is no smaller than the original");
  text.pop_back();
  return text;
}

}  // namespace tercel
