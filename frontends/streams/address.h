#pragma once

#include <map>
#include <string>

/// The names of sources that are not files.
namespace tercel::streams {

/// What libav needs to open a source.
struct Address {
  enum class Kind { file, standard_input, device, url };

  /// A name that is a file's stays that, whatever else it looks like.
  static Address of(const std::string& name);
  static Address of_file(const std::string& path);

  Kind kind = Kind::file;
  std::string url;
  std::map<std::string, std::string> options;
  double timeout = 5;  ///< For how many seconds it may be silent.
};

/// `text`, a URL or a message with one in it, with stars in place of whatever may be a password or a key.
std::string hide_passwords(const std::string& text);

/// The same for an option of libav's, as NAME=VALUE.
std::string hide_secret_option(const std::string& option);

}  // namespace tercel::streams
