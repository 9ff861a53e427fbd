#include "streams/address.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <string_view>
#include <vector>

namespace tercel::streams {
namespace {

constexpr std::string_view kAfterScheme = "://";
constexpr std::string_view kStars = "***";
constexpr const char* kNonBlocking = "4";  // AVFMT_FLAG_NONBLOCK, which has no name as an option.
constexpr double kTimeoutForSegments = 30;
constexpr unsigned kVideoDeviceMajor = 81;

bool is_url(const std::string& name) {
  const std::size_t end = name.find(kAfterScheme);
  return end != 0 && end != name.npos && name.find_first_of("/ ") > end;
}

/// By its name too, since a camera may be unplugged for now.
bool is_device(const std::string& name) {
  struct stat status{};
  if (stat(name.c_str(), &status) == 0) return S_ISCHR(status.st_mode) && major(status.st_rdev) == kVideoDeviceMajor;
  return name.starts_with("/dev/video") || name.starts_with("/dev/v4l/");
}

/// Whether the word that `text` ends with is one such as "password2", "loginpas" or "api_key". SRT's "streamid" holds a
/// login too.
bool ends_with_secret_name(std::string_view text) {
  constexpr std::array kParts{"pas", "pw", "psw", "secret", "token", "key", "auth", "sig", "cred", "streamid"};
  const auto before = std::find_if_not(text.rbegin(), text.rend(), [](unsigned char c) { return std::isalnum(c); });
  const std::string word(before.base(), text.end());
  return std::ranges::any_of(kParts, [&](const char* part) { return strcasestr(word.c_str(), part) != nullptr; });
}

}  // namespace

Address Address::of(const std::string& name) {
  // By itself, libav looks at a stream for seconds before it gives the first packet.
  Address address{Kind::url, name, {{"analyzeduration", "500000"}, {"fpsprobesize", "0"}}};
  address.options["merge_pmt_versions"] = "1";  // A sender of MPEG-TS may come back with other numbers for its streams.
  struct stat status{};
  if (is_device(name)) {
    address.kind = Kind::device;
    address.options["fflags"] = kNonBlocking;  // Or a device that stalls could not be left.
  } else if (access(name.c_str(), F_OK) == 0 || (name != "-" && !is_url(name))) {
    return of_file(name);
  } else if (name == "-") {
    const bool can_seek = fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    address.kind = Kind::standard_input;
    address.url = can_seek ? "file:/dev/stdin" : "pipe:0";
    address.options["protocol_whitelist"] = can_seek ? "file" : "pipe";
  } else if (name.starts_with("rtsp")) {
    // Over UDP, a busy machine loses packets.
    address.options.insert({{"rtsp_flags", "prefer_tcp"}, {"allowed_media_types", "video"}});
  } else if (name.find(".m3u8") != name.npos || name.find(".mpd") != name.npos) {
    address.timeout = kTimeoutForSegments;
  }
  return address;
}

// A playlist cannot lead from a file to the network.
Address Address::of_file(const std::string& path) {
  return {Kind::file, "file:" + path, {{"protocol_whitelist", "file"}}};
}

std::string hide_passwords(const std::string& text) {
  std::size_t at = text.find(":/");  // A URL that was taken for a path has lost a slash.
  if (at++ == text.npos) return text;

  // People leave / and @ unescaped in passwords, so all is hidden up to the last @. That may be in a parameter.
  std::vector<bool> hidden(text.size());
  const auto hide = [&](std::size_t from, std::size_t to) {
    for (; from < std::min(to, text.size()); ++from) hidden[from] = true;
  };
  if (const std::size_t colon = text.find(':', at), last = text.rfind('@'); last != text.npos && colon < last)
    hide(colon + 1, last);
  // A name without a password is a token.
  if (const std::size_t end = text.find_first_of("@:/ ", at + 2);
      end != text.npos && text[end] == '@' && text[at + 1] == '/')
    hide(at + 2, end);
  while ((at = text.find('=', at)) != text.npos) {
    if (!ends_with_secret_name(std::string_view(text).substr(0, at++))) continue;
    hide(at, std::min(text.find_first_of("& ", at), text.find(": ", at)));
  }

  std::string shown;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!hidden[i]) shown += text[i];
    if (hidden[i] && !hidden[i - 1]) shown += kStars;
  }
  return shown;
}

std::string hide_secret_option(const std::string& option) {
  const std::size_t equals = option.find('=');
  if (equals == option.npos) return option;
  const std::string_view name = std::string_view(option).substr(0, equals);
  const bool is_secret = ends_with_secret_name(name) || name == "headers" || name == "cookies";
  return is_secret ? std::string(name) + '=' + std::string(kStars) : hide_passwords(option);
}

}  // namespace tercel::streams
