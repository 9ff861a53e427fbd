#include "streams/address.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <string_view>

#include "streams/secrets.h"

namespace tercel::streams {
namespace {

constexpr std::string_view kAfterScheme = "://";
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

bool is_there(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

Address unnamed_address(const std::string& name) {
  using Kind = Address::Kind;
  // By itself, libav looks at a stream for seconds before it gives the first packet.
  Address address{Kind::url, name, {{"analyzeduration", "500000"}, {"fpsprobesize", "0"}}};
  address.name = hide_secrets(name);
  address.options["merge_pmt_versions"] = "1";  // A sender of MPEG-TS may come back with other numbers for its streams.
  struct stat status{};
  if (is_device(name)) {
    address.kind = Kind::device;
    address.options["fflags"] = kNonBlocking;  // Or a device that stalls could not be left.
  } else if (is_there(name) || (name != "-" && !is_url(name))) {
    return Address::of_file(name);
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
    address.is_playlist = true;
  }
  return address;
}

}  // namespace

Address Address::of(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == text.npos || text.find_first_of(":/") < equals || is_there(text))
    return unnamed_address(text);
  Address address = unnamed_address(text.substr(equals + 1));
  if (address.kind == Kind::file) return of_file(text);
  address.name = text.substr(0, equals);
  address.is_named = true;
  return address;
}

// A playlist cannot lead from a file to the network.
Address Address::of_file(const std::string& path) {
  return {.kind = Kind::file,
          .url = "file:" + path,
          .options = {{"protocol_whitelist", "file"}},
          .name = is_there(path) ? path : hide_secrets(path)};
}

std::vector<std::string> distinct_names(std::span<const Address* const> sources) {
  const auto is_camera = [](const Address* source) { return source != nullptr && source->kind != Address::Kind::file; };
  std::map<std::string_view, int> uses;
  for (const Address* source : sources) {
    if (is_camera(source)) ++uses[source->name];
  }
  std::vector<std::string> names;
  for (const Address* source : sources) {
    const std::string place = " (stream " + std::to_string(names.size()) + ")";
    names.push_back(source != nullptr ? source->name : "");
    if (is_camera(source) && uses[source->name] > 1) names.back() += place;
  }
  return names;
}

}  // namespace tercel::streams
