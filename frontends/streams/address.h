#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

/// The names of sources that are not files.
namespace tercel::streams {

using LibavOptions = std::map<std::string, std::string>;

/// What libav needs to open a source, and what a user is shown of it.
struct Address {
  enum class Kind { file, standard_input, device, url };

  /// A name that is a file's stays that, whatever else it looks like. Any other source may be given as NAME=SOURCE.
  static Address of(const std::string& text);
  static Address of_file(const std::string& path);

  Kind kind = Kind::file;
  std::string url;
  LibavOptions options;
  double timeout = 5;  ///< For how many seconds it may be silent.

  std::string name;          ///< What the user calls it, or else the address without its secrets.
  bool is_named = false;     ///< By the user.
  bool is_playlist = false;  ///< As far as the URL tells.

  /// libav hands no option of TLS on to the URLs that a source leads to, such as a playlist's segments. So the caller
  /// opens each of them for it, and libav is kept from opening any by itself.
  struct Links {
    LibavOptions for_container;  ///< In place of `options`.
    LibavOptions for_each;       ///< For each URL, unless libav has a value of its own.
    std::string barred_format;   ///< A demuxer that would open links by itself all the same, and so must not be used.
  };
  std::optional<Links> links;  ///< Set by `secure`, for a source that may lead to others.
};

/// The sources' names, each with its place in the list if another URL, device or pipe has the same. For a null, which
/// stands for a file, the name is empty.
std::vector<std::string> distinct_names(std::span<const Address* const> sources);

}  // namespace tercel::streams
