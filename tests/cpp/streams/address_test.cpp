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

TEST(Address, ACameraMayBeNamed) {
  const Address door = Address::of("front door=rtsp://door/hunter2?a=b");
  EXPECT_EQ(door.name, "front door");
  EXPECT_EQ(door.url, "rtsp://door/hunter2?a=b");
  EXPECT_EQ(Address::of("pipe=-").kind, Address::Kind::standard_input);
  EXPECT_EQ(Address::of("usb=/dev/video250").url, "/dev/video250");
  EXPECT_EQ(Address::of("take=1.mp4").url, "file:take=1.mp4");
  EXPECT_EQ(Address::of("http://a/b?c=http://d").url, "http://a/b?c=http://d");
}

TEST(Address, CamerasThatLookAlikeAreNumbered) {
  const Address one = Address::of("rtsp://a/b?n=1"), two = Address::of("rtsp://a/b?n=2");
  const Address other = Address::of("rtsp://a/c"), file = Address::of("a.mp4");
  const std::vector<const Address*> sources{&one, nullptr, &two, &other, &file, &file};
  EXPECT_EQ(distinct_names(sources),
            (std::vector<std::string>{"rtsp://a/b?n=*** (stream 0)", "", "rtsp://a/b?n=*** (stream 2)", "rtsp://a/c",
                                      "a.mp4", "a.mp4"}));
}

}  // namespace
}  // namespace tercel::streams
