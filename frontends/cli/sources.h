#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tercel::cli {

/// A picture or a video to process.
struct Source {
  std::string name;
  std::filesystem::path output;  ///< Empty if nothing is written.
  std::string fault;             ///< If not empty, what to report in its turn, instead of reading it.
};

/// The files that `media` name, with each folder replaced by the pictures and videos in and below it.
/// `output` names a file for a single source, and otherwise a folder, in which each keeps its name.
std::vector<Source> list_sources(const std::vector<std::string>& media, const std::optional<std::string>& output);

/// Throws if two outputs are one file, or if one is a source or among `other_inputs`, by whatever name or link.
void refuse_overwriting(const std::vector<Source>& sources, const std::vector<std::string>& other_inputs,
                        const std::optional<std::string>& other_output);

}  // namespace tercel::cli
