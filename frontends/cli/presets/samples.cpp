#include "presets/samples.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "failure.h"
#include "input/sources.h"
#include "tercel/media.h"

namespace tercel::cli {

namespace {

using ClassesByName = std::map<std::string, std::vector<int>>;

std::string plain(std::string_view name) {
  std::string text = lowercase(trim(name));
  std::ranges::replace_if(text, [](char letter) { return letter == '_' || letter == '-'; }, ' ');
  return text;
}

ClassesByName classes_by_name(const std::vector<std::string>& labels) {
  constexpr std::size_t kWordNetId = 9;  // Such as n02123045.
  ClassesByName classes;
  for (int id = 0; id < std::ssize(labels); ++id) {
    std::string_view label = labels[id];
    classes[plain(label)].push_back(id);
    if (label.size() > kWordNetId && label[0] == 'n' && parse_number<int>(label.substr(1, kWordNetId - 1))) {
      classes[plain(label.substr(0, kWordNetId))].push_back(id);
      label.remove_prefix(kWordNetId);
    }
    for (const std::string_view name : split(label, ',')) classes[plain(name)].push_back(id);
  }
  return classes;
}

/// The innermost folder that names a class decides.
std::vector<int> classes_of(std::filesystem::path folders, const ClassesByName& classes, std::size_t count) {
  for (; folders.has_filename(); folders = folders.parent_path()) {
    const std::string name = folders.filename();
    if (const auto found = classes.find(plain(name)); found != classes.end()) return found->second;
    const std::optional number = parse_number<unsigned short>(name);
    if (number && std::to_string(*number) == name && (count == 0 || *number < count)) return {*number};
  }
  return {};
}

}  // namespace

Frame Sample::read() const { return kept.empty() ? Frame(media::Reader(path).read().value()) : kept; }

std::vector<Sample> list_samples(const std::string& folder, const std::vector<std::string>& labels) {
  if (std::error_code missing; !std::filesystem::is_directory(folder, missing))
    fail("{}: expected a folder of pictures", printable(folder));
  const ClassesByName classes = classes_by_name(labels);
  std::vector<Sample> samples;
  for (const Source& source : list_sources({folder}, std::nullopt)) {
    if (!source.fault.empty()) fail("{}: {}", printable(source.name), source.fault);
    if (!media::names_picture(source.name)) continue;
    const std::filesystem::path below = std::filesystem::path(source.name).lexically_relative(folder);
    samples.push_back({source.name, classes_of(below.parent_path(), classes, labels.size())});
  }
  if (samples.empty()) fail("{}: the folder holds no pictures", printable(folder));
  return samples;
}

}  // namespace tercel::cli
