#include "streams/tls.h"

#include <gtest/gtest.h>

#include <stdexcept>

namespace tercel::streams {
namespace {

LibavBuild libavformat(unsigned major, unsigned minor, const std::string& configuration = "--enable-gnutls") {
  return {major << 16 | minor << 8, configuration};
}

Address secured(const std::string& url, const LibavBuild& libav, const LibavOptions& options = {}) {
  Address address = Address::of(url);
  address.options.insert(options.begin(), options.end());
  return secure(address, libav);
}

TEST(Tls, WhatCannotBeVerifiedIsRefusedUnlessTheUserSaysSo) {
  struct Case {
    const char* url;
    LibavBuild cannot, can;
    LibavOptions options;
  };
  const std::string openssl = "--enable-openssl";
  for (const auto& [url, cannot, can, options] : {
           Case{"rtsps://door/a", libavformat(61, 7), libavformat(62, 3)},
           Case{"rtsp://door/a", libavformat(62, 12), libavformat(63, 1), {{"rtsp_transport", "https"}}},
           Case{"rtmps://me:key@door/a", libavformat(62, 12), libavformat(63, 1)},
           Case{"rtmps://door/a", libavformat(63, 1, "--enable-librtmp"), libavformat(59, 27)},
           Case{"rtmpts://door/a", libavformat(62, 12), libavformat(63, 1)},
           Case{"https://door/a.mpd?b=c", libavformat(61, 7), libavformat(62, 13)},
           Case{"hls+https://door/a", libavformat(59, 27), libavformat(63, 1)},
           Case{"https://door/a", libavformat(61, 7, openssl), libavformat(62, 12, openssl)},
           Case{"https://me@10.0.0.1:8/a", libavformat(62, 12, openssl), libavformat(63, 1, openssl)},
       }) {
    SCOPED_TRACE(url);
    EXPECT_THROW(secured(url, cannot, options), std::invalid_argument);
    EXPECT_EQ(secured(url, can, options).options.at("tls_verify"), "1");
    LibavOptions off = options;
    off["tls_verify"] = "False";
    EXPECT_EQ(secured(url, cannot, off).options.at("tls_verify"), "0");
    EXPECT_FALSE(secured(url, cannot, off).options.contains("protocol_blacklist"));
  }
}

TEST(Tls, APlainSourceCannotLeadToAnUnverifiedOne) {
  const LibavOptions own{{"protocol_blacklist", "udp"}};
  EXPECT_EQ(secured("rtsp://door/a", libavformat(59, 27), own).options.at("protocol_blacklist"), "udp,tls");
  const Address::Links links = secured("http://door/a", libavformat(59, 27), own).links.value_or(Address::Links());
  EXPECT_EQ(links.for_container.at("protocol_blacklist"), "udp,tls");
  EXPECT_EQ(links.for_each.at("protocol_blacklist"), "udp");
  EXPECT_EQ(links.for_each.at("tls_verify"), "1");
}

TEST(Tls, DashIsBarredWhereItsSegmentsWouldGoUnverified) {
  const auto barred = [](const char* url, const LibavBuild& libav) {
    return secured(url, libav).links.value_or(Address::Links()).barred_format;
  };
  EXPECT_EQ(barred("https://door/a", libavformat(61, 7)), "dash");
  EXPECT_EQ(barred("https://door/a", libavformat(62, 13)), "");
  EXPECT_EQ(barred("http://door/a.mpd", libavformat(61, 7)), "");
}

TEST(Tls, WrongOptionsAreRefused) {
  for (const LibavOptions& options : {LibavOptions{{"tls_verify", "maybe"}}, LibavOptions{{"cafile", "/no/such.pem"}}})
    EXPECT_THROW(secured("https://door/a", libavformat(59, 27), options), std::invalid_argument);
}

}  // namespace
}  // namespace tercel::streams
