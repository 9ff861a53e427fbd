#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "tercel/export.h"

/// What a program that takes a list of sources needs to know before it reads them.
namespace tercel::media {

/// A named pipe and /dev/stdin are files. The other kinds count as cameras.
enum class SourceKind : std::uint8_t { file, standard_input, device, url };

struct SourceName {
  SourceKind kind = SourceKind::file;
  std::string shown;      ///< The NAME of NAME=SOURCE, or else the source without its secrets.
  bool is_given = false;  ///< Whether it is such a NAME.
};

/// Text that names an existing file is that file, whatever else it looks like.
TERCEL_API SourceName name_of_source(const std::string& source);

/// The names to show for the sources. Cameras that would look the same each get their place in the list.
TERCEL_API std::vector<std::string> distinct_names(std::span<const std::string> sources);

/// An address with stars in place of its password and of the value of every parameter.
TERCEL_API std::string hide_secrets(const std::string& address);

/// The same for each address in a message, where a space ends one.
TERCEL_API std::string hide_secrets_in_message(const std::string& message);

/// The same for a source option that is written as NAME=VALUE.
TERCEL_API std::string hide_secrets_in_option(const std::string& option);

/// Whether the extension is a picture's or a video's. That is for searching a folder: a `Reader` goes by content.
TERCEL_API bool names_picture(const std::filesystem::path& path);
TERCEL_API bool names_video(const std::filesystem::path& path);

struct ThreadShares {
  int workers = 0;          ///< For `PipelineOptions`.
  int queue_frames = 0;     ///< The same. It is short, since frames grow stale in a queue.
  int decoder_threads = 0;  ///< For each camera's `ReadOptions::threads`.
};

/// How cameras that feed one `Pipeline` best share its threads. Each number is at least 1.
TERCEL_API ThreadShares share_threads(int cameras, int threads, int batch = 1);

}  // namespace tercel::media
