#pragma once

#include <string>
#include <string_view>

#include "streams/address.h"

/// No TLS connection is made unless its certificate is verified, or the user has given tls_verify=0. Before FFmpeg 9,
/// libav verifies only if it is asked, and loses that option on the way to many of its connections.
namespace tercel::streams {

/// What `avformat_version` and `avformat_configuration` return.
struct LibavBuild {
  unsigned version = 0;
  std::string configuration;
};

/// Completes the options of a URL, and sets its `links`. Throws `std::invalid_argument`, without the source's name, if
/// it needs TLS and this libav cannot verify it.
Address secure(Address address, const LibavBuild& libav);

/// Whether libav's `status`, on opening `url` for `source`, is the one that a rejected certificate gives.
bool may_be_untrusted(const Address& source, std::string_view url, int status);

/// The cause to report then. libav's own is "Input/output error".
inline constexpr std::string_view kUntrusted =
    "the TLS handshake failed, as it does if the certificate is untrusted, expired or for another host; set the option "
    "ca_file=FILE to trust a certificate, or tls_verify=0 to connect unverified";

inline constexpr std::string_view kUnverifiable =
    "this build of FFmpeg's libraries cannot verify the certificate of such a source; set the option tls_verify=0 to "
    "connect unverified";

}  // namespace tercel::streams
