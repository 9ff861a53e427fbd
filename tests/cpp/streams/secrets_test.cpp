#include "streams/secrets.h"

#include <gtest/gtest.h>

namespace tercel::streams {
namespace {

TEST(Secrets, AreHiddenWhereverCamerasTakeThem) {
  for (const auto& [given, shown] : std::initializer_list<std::pair<std::string, std::string>>{
           {"rtsp://admin:hunter2@door:554/1", "rtsp://admin:***@door:554/1"},
           {"rtsp://admin:h@n/t:e r2@door/1", "rtsp://admin:***@door/1"},
           {"rtsp://admin:h@n/t:e r#2?@door/1", "rtsp://admin:***"},
           {"rtsp://admin:hun=ter2@door/1", "rtsp://admin:***@door/1"},
           {"rtsp://:hunter2@door", "rtsp://:***@door"},
           {"http://hunter2@door/a", "http://***@door/a"},
           {"http://hunter2:@door/a", "http://***@door/a"},
           {"http://door/v?jwt=a.b.c&p=hunter2&session=1", "http://door/v?jwt=***&p=***&session=***"},
           {"http://door/v?hunter2", "http://door/v?***"},
           {"http://door/v?aHVudGVyMg==&a=b=c", "http://door/v?***&a=***"},
           {"http://door/v?p=hun&ter2", "http://door/v?p=***&***"},
           {"http://door/v#access=hunter2", "http://door/v#access=***"},
           {"http://door/v;id=hunter2?a=b", "http://door/v;id=***?a=***"},
           {"http://door:88/v?password=hun@ter2&n=1", "http://door:***&n=***"},
           {"http://door/v?password=hun@ter2&n=1", "http://door/v?password=***&n=***"},
           {"http://door/v?from=rtsp://yard/hunter2", "http://door/v?from=***"},
           {"rtsp://door/user=admin_password=hunter2_n=1.sdp", "rtsp://door/user=***"},
           {"rtsp://door/u=admin&p=hunter2", "rtsp://door/u=***&p=***"},
           {"srt://door:9000?streamid=#!::r=a,s=hunter2", "srt://door:9000?streamid=***"},
           {"rtsp:/admin:hunter2@door/a?p=hunter2", "rtsp:/admin:***@door/a?p=***"},
           {"door=rtmp://host/live/hunter2", "door=***"},
           {"http://door/@me/a", "http://door/@me/a"},
           {"udp://@239.0.0.1:5000", "udp://@239.0.0.1:5000"},
           {"admin:hunter2@door:554/1", "admin:***@door:554/1"},
           {"//admin:h@n/t er2@door", "//admin:***@door"},
           {"front=admin:hunter2@door", "front=admin:***@door"},
           {"door/v?p=hunter2", "door/v?p=***"},
           {"clips/12:30@door/take=1?.mp4", "clips/12:30@door/take=1?.mp4"},
       }) {
    EXPECT_EQ(hide_secrets(given), shown);
    EXPECT_EQ(hide_secrets_in_message(shown + ": set a=1"), shown + ": set a=1");
    if (given.find(' ') == given.npos) {
      EXPECT_EQ(hide_secrets_in_message("cannot open " + given + ": gone"), "cannot open " + shown + ": gone");
    }
  }
}

TEST(Secrets, ASpaceEndsAnAddressOnlyInAMessage) {
  EXPECT_EQ(hide_secrets("http://a/b?p=hunter 2"), "http://a/b?p=***");
  EXPECT_EQ(hide_secrets_in_message("http://a/b?p=1 and http://c?q=2 (stream 1)"),
            "http://a/b?p=*** and http://c?q=*** (stream 1)");
}

TEST(Secrets, EveryOptionsValueIsHidden) { EXPECT_EQ(hide_value("rtmp_conn=S:hunter=2"), "rtmp_conn=***"); }

}  // namespace
}  // namespace tercel::streams
