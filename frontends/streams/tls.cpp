#include "streams/tls.h"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>

namespace tercel::streams {
namespace {

// As libavformat numbers itself.
constexpr unsigned kFfmpeg8 = 62U << 16;
constexpr unsigned kFfmpeg8_1 = kFfmpeg8 | 12U << 8;
constexpr unsigned kFfmpeg8_1_2 = kFfmpeg8_1 | 102U;
constexpr unsigned kFfmpeg9 = 63U << 16;

constexpr const char* kWebProtocols = "http,https,tls,rtp,tcp,udp,crypto,httpproxy,data";  // libav's own default.

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::string_view scheme_of(std::string_view url) { return url.substr(0, url.find("://")); }

/// The login, host and port.
std::string_view authority_of(std::string_view url) {
  url.remove_prefix(url.find("://") + 3);
  return url.substr(0, url.find_first_of("/?#"));
}

bool has_numeric_host(std::string_view url) {
  std::string_view host = authority_of(url);
  host.remove_prefix(host.rfind('@') + 1);
  return host.starts_with('[') || host.find_first_not_of("0123456789.:") == host.npos;
}

/// Leaves tls_verify as 0 or 1, which every version reads, and no synonym that could override it.
bool settle_verification(LibavOptions& options) {
  if (auto synonym = options.extract("verify")) options.emplace("tls_verify", synonym.mapped());
  std::string& value = options.emplace("tls_verify", "1").first->second;
  if (strcasecmp(value.c_str(), "true") == 0) value = "1";
  if (strcasecmp(value.c_str(), "false") == 0) value = "0";
  if (value != "0" && value != "1") throw std::invalid_argument("tls_verify is 0 or 1, not '" + value + "'");
  return value == "1";
}

void settle_authorities(LibavOptions& options) {
  if (auto synonym = options.extract("cafile")) options.emplace("ca_file", synonym.mapped());
  if (const auto given = options.find("ca_file"); given != options.end()) {
    if (access(given->second.c_str(), R_OK) == 0) return;
    throw std::invalid_argument("cannot read the ca_file " + given->second);
  }
  // PyAV's wheels look only where Red Hat keeps them.
  const char* const chosen = std::getenv("SSL_CERT_FILE");
  for (const char* file : {chosen, "/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (file != nullptr && access(file, R_OK) == 0) options.emplace("ca_file", file);
  }
}

bool tunnels_through_https(const LibavOptions& options) {
  const auto transport = options.find("rtsp_transport");
  return transport != options.end() && transport->second.find("https") != std::string::npos;
}

bool needs_tls(const Address& address) {
  const std::string_view scheme = scheme_of(address.url);
  return scheme.ends_with("https") || scheme.ends_with("tls") ||
         is_among(scheme, {"rtsps", "rtmps", "rtmpts", "gophers"}) ||
         (scheme == "rtsp" && tunnels_through_https(address.options));
}

/// DASH's segments were opened past the caller, and in some releases past the list of forbidden protocols too. A
/// manifest that comes in plain HTTP can be made to name any server, so nothing is gained by refusing that.
bool must_bar_dash(const Address& address, const LibavBuild& libav) {
  return libav.version < kFfmpeg8_1_2 && needs_tls(address);
}

/// Whether every TLS connection for it would be verified, host and all, provided that its links are opened for libav.
bool can_verify(const Address& address, const LibavBuild& libav) {
  const auto uses = [&](const std::string& library) {
    return libav.configuration.find("--enable-" + library) != std::string::npos;
  };
  const std::string_view scheme = scheme_of(address.url);
  if (scheme.starts_with("rtmp") && uses("librtmp")) return false;
  if (libav.version >= kFfmpeg9) return true;
  if (must_bar_dash(address, libav) && address.url.substr(0, address.url.find('?')).ends_with(".mpd")) return false;
  // With OpenSSL, libav takes any host's certificate; later, only when the host is given by its number.
  if (uses("openssl") && (libav.version < kFfmpeg8_1 || has_numeric_host(address.url))) return false;
  // An RTSP tunnel and an RTMP login each take a second connection, for which the options are used up.
  if (is_among(scheme, {"rtsp", "rtsps"})) return libav.version >= kFfmpeg8 && !tunnels_through_https(address.options);
  if (scheme == "rtmps") return authority_of(address.url).find('@') == std::string_view::npos;
  return is_among(scheme, {"http", "https", "tls"});
}

void forbid_tls(LibavOptions& options) {
  std::string& forbidden = options["protocol_blacklist"];
  forbidden += forbidden.empty() ? "tls" : ",tls";
  options["pattern_type"] = "none";  // For a URL with %d in it, libav looks for numbered pictures and heeds no option.
}

Address::Links links_for(const LibavOptions& options, bool verifies) {
  Address::Links links{.for_container = options};
  if (verifies) forbid_tls(links.for_container);
  for (const char* name : {"tls_verify", "ca_file", "cert_file", "key_file", "verifyhost", "protocol_whitelist",
                           "protocol_blacklist", "headers", "user_agent", "referer", "cookies", "http_proxy"}) {
    if (const auto option = options.find(name); option != options.end()) links.for_each.insert(*option);
  }
  return links;
}

}  // namespace

Address secure(Address address, const LibavBuild& libav) {
  if (address.kind != Address::Kind::url) return address;
  const bool verifies = settle_verification(address.options);
  settle_authorities(address.options);
  const std::string_view scheme = scheme_of(address.url);
  if (verifies && !can_verify(address, libav)) {
    if (needs_tls(address)) throw std::invalid_argument(std::string(kUnverifiable));
    forbid_tls(address.options);  // It may be redirected.
  } else if (is_among(scheme, {"http", "https", "tls", "rtmps"})) {
    if (scheme.starts_with("http")) address.options.emplace("protocol_whitelist", kWebProtocols);
    address.links = links_for(address.options, verifies);
    if (verifies && must_bar_dash(address, libav)) address.links->barred_format = "dash";
  }
  return address;
}

bool may_be_untrusted(const Address& source, std::string_view url, int status) {
  const auto verifies = source.options.find("tls_verify");
  return status == -EIO && verifies != source.options.end() && verifies->second == "1" &&
         needs_tls({.url = std::string(url), .options = source.options});
}

}  // namespace tercel::streams
