#include "streams/address.h"

#include <gtest/gtest.h>

namespace tercel::streams {
namespace {

TEST(Address, TellsTheKindsApart) {
  using enum Address::Kind;
  for (const char* name : {"rtsp://door/1", "udp://@:5000", "https://a/b.m3u8"}) EXPECT_EQ(Address::of(name).kind, url);
  for (const char* name : {"a.mp4", "http:a.mp4", "a/b://c", "/dev/null", "://"})
    EXPECT_EQ(Address::of(name).kind, file);
  for (const char* name : {"/dev/video250", "/dev/v4l/by-id/unplugged"}) EXPECT_EQ(Address::of(name).kind, device);
  EXPECT_EQ(Address::of("-").kind, standard_input);
}

TEST(Address, PasswordsAreHiddenWhereverCamerasTakeThem) {
  for (const auto& [given, shown] : std::initializer_list<std::pair<const char*, const char*>>{
           {"rtsp://admin:hunter2@door:554/1", "rtsp://admin:***@door:554/1"},
           {"rtsp://admin:h@n/t:e r#2?@door/1", "rtsp://admin:***@door/1"},
           {"rtsp://:hunter2@door", "rtsp://:***@door"},
           {"http://door/v.cgi?user=admin&pwd=hunter2&n=1", "http://door/v.cgi?user=admin&pwd=***&n=1"},
           {"http://door:88/v?loginuse=admin&LoginPas=hunter2", "http://door:88/v?loginuse=admin&LoginPas=***"},
           {"http://door:88/v?password=hun@ter2&n=1", "http://door:***&n=1"},
           {"http://door/v?password=hun@ter2&n=1", "http://door/v?password=***&n=1"},
           {"rtsp://door/user=admin_password=hunter2_n=1.sdp", "rtsp://door/user=admin_password=***"},
           {"srt://door:9000?passphrase=hunter2&api_key=x", "srt://door:9000?passphrase=***&api_key=***"},
           {"srt://door:9000?streamid=read:a:admin:hunter2", "srt://door:9000?streamid=***"},
           {"http://door/a?password2=hunter2", "http://door/a?password2=***"},
           {"http://hunter2@door/a", "http://***@door/a"},
           {"rtsp:/admin:hunter2@door/a", "rtsp:/admin:***@door/a"},
           {"http://door/@me/a", "http://door/@me/a"},
           {"rtsp://door:554/main?channel=1", "rtsp://door:554/main?channel=1"},
           {"udp://@239.0.0.1:5000", "udp://@239.0.0.1:5000"},
           {"me:you@there/password=1.mp4", "me:you@there/password=1.mp4"},
       }) {
    EXPECT_EQ(hide_passwords(given), shown);
    EXPECT_EQ(hide_passwords(shown + std::string(": cannot open")), shown + std::string(": cannot open"));
  }
}

TEST(Address, SecretOptionsAreHidden) {
  EXPECT_EQ(hide_secret_option("passphrase=hunter 2"), "passphrase=***");
  EXPECT_EQ(hide_secret_option("headers=Authorization: hunter2"), "headers=***");
  EXPECT_EQ(hide_secret_option("http_proxy=http://me:hunter2@proxy"), "http_proxy=http://me:***@proxy");
  EXPECT_EQ(hide_secret_option("video_size=64x48"), "video_size=64x48");
}

}  // namespace
}  // namespace tercel::streams
