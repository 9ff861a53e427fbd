#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <future>
#include <ranges>
#include <thread>

#include "media/clips.h"

namespace tercel::media {
namespace {

using MediaReader = InAFolder;
using testing::ElementsAre;

static_assert(std::ranges::input_range<Reader>);

std::vector<std::int64_t> indices_of(const std::string& source, const ReadOptions& options) {
  std::vector<std::int64_t> indices;
  for (const SourceFrame& frame : Reader(source, options)) indices.push_back(frame.index);
  return indices;
}

class Pipe {
 public:
  Pipe() { EXPECT_EQ(pipe(ends_.data()), 0); }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() { std::ranges::for_each(ends_, close); }

  std::string path() const { return "/dev/fd/" + std::to_string(ends_[0]); }
  void put(std::span<const std::byte> bytes) { EXPECT_EQ(write(ends_[1], bytes.data(), bytes.size()), bytes.size()); }

 private:
  std::array<int, 2> ends_{};
};

/// A port of this machine that refuses connections, until it is told to listen.
class LocalPort {
 public:
  LocalPort() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
    host_ = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }
  LocalPort(const LocalPort&) = delete;
  LocalPort& operator=(const LocalPort&) = delete;
  ~LocalPort() { close(socket_); }

  const std::string& host() const { return host_; }

  /// Sends the content to each of the next so many connections, and then refuses the rest.
  std::jthread serve(const std::string& content, int connections) const {
    listen(socket_, 1);
    return std::jthread([=, this] {
      for (int count = 1; count <= connections; ++count) {
        const int client = accept(socket_, nullptr, nullptr);
        if (count == connections) shutdown(socket_, SHUT_RDWR);
        send(client, content.data(), content.size(), MSG_NOSIGNAL);
        close(client);
      }
    });
  }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string host_;
};

TEST_F(MediaReader, GivesEveryFrameWithItsPlace) {
  write_clip("v.mp4", 10);
  Reader reader("v.mp4");
  EXPECT_FALSE(reader.video());
  int count = 0;
  for (const SourceFrame& frame : reader) {
    EXPECT_EQ(frame.index, count);
    EXPECT_DOUBLE_EQ(frame.time, count / 25.0);
    EXPECT_EQ(frame.running_time, frame.time);
    EXPECT_EQ(frame.generation, 0);
    EXPECT_NEAR(level_of(frame), 8 * count++, 2);
  }
  EXPECT_EQ(count, 10);
  EXPECT_EQ(reader.video().value().frame_rate, 25);
  EXPECT_DOUBLE_EQ(reader.video().value().duration, 0.4);
  EXPECT_FALSE(reader.read());
  EXPECT_FALSE(reader.status());
}

TEST_F(MediaReader, TakesBytesOfAVideoOrAPicture) {
  write_clip("v.mp4", 3);  // Its index is at the end.
  const std::string video = content_of("v.mp4");
  EXPECT_EQ(frames_of(Reader(std::as_bytes(std::span(video)))).size(), 3);

  const std::vector<std::byte> picture = encode_picture(flat(77), "png");
  Reader reader(picture);
  EXPECT_EQ(level_of(reader.read().value()), 77);
  EXPECT_FALSE(reader.read());
  EXPECT_FALSE(reader.video());
}

TEST_F(MediaReader, Samples) {
  write_clip("v.mp4", 25, {.codec_options = {"g=10"}, .frame_rate = 25});
  EXPECT_THAT(indices_of("v.mp4", {.every = 12}), ElementsAre(0, 12, 24));
  EXPECT_THAT(indices_of("v.mp4", {.fps = 5}), ElementsAre(0, 5, 10, 15, 20));
  EXPECT_THAT(indices_of("v.mp4", {.keyframes = true}), ElementsAre(0, 10, 20));
}

TEST_F(MediaReader, ANewSizeIsANewGeneration) {
  std::vector<std::byte> pictures;
  for (const int width : {64, 64, 32})
    std::ranges::copy(encode_picture(flat(0, width), "jpg"), std::back_inserter(pictures));
  std::vector<std::int64_t> generations;
  for (const SourceFrame& frame : Reader(pictures)) generations.push_back(frame.generation);
  EXPECT_THAT(generations, ElementsAre(0, 0, 1));
}

TEST_F(MediaReader, DrawingOnAFrameSpoilsNoLaterOne) {
  Writer writer("v.mp4", {.frame_rate = 25});
  for (int count = 0; count < 5; ++count) writer.write(flat(100));
  writer.finish();
  for (const SourceFrame& frame : Reader("v.mp4", {.threads = 1})) {
    EXPECT_NEAR(level_of(frame), 100, 2);
    fill_plane(frame, 0, 235);
  }
}

TEST_F(MediaReader, ErrorsNameTheSourceAndEndIt) {
  Reader missing("missing.mp4");
  EXPECT_THAT([&] { missing.read(); }, fails_with(ErrorCode::io, "missing.mp4: cannot open: No such file"));
  EXPECT_FALSE(missing.read());

  const std::string text = "neither a picture nor a video";
  EXPECT_THAT([&] { Reader(std::as_bytes(std::span(text)), {.name = "upload"}).read(); },
              fails_with(ErrorCode::io, "upload: not a picture or a video"));
  EXPECT_THAT([] { Reader("v.mp4", {.every = 0}); },
              fails_with(ErrorCode::invalid_argument, "v.mp4: expected `every`"));
}

TEST_F(MediaReader, APipedPictureDoesNotWaitForTheNextAndStopEndsTheWait) {
  Pipe pipe;
  Reader reader(pipe.path());
  for (const char* extension : {"jpg", "png", "ppm", "jpg"}) {
    pipe.put(encode_picture(flat(90), extension));
    EXPECT_NEAR(level_of(reader.read().value()), 90, 1) << extension;
  }
  auto waiting = std::async(std::launch::async, [&] { return reader.read(); });
  EXPECT_EQ(waiting.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  reader.stop();
  EXPECT_FALSE(waiting.get());
}

TEST_F(MediaReader, ANamedPipeIsReadOnceItHasAWriter) {
  write_clip("v.mkv", 3);
  ASSERT_EQ(mkfifo("pipe", S_IRUSR | S_IWUSR), 0);
  auto reading = std::async(std::launch::async, [] { return frames_of(Reader("pipe")).size(); });
  EXPECT_EQ(reading.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  std::ofstream("pipe") << content_of("v.mkv");
  EXPECT_EQ(reading.get(), 3);
}

TEST_F(MediaReader, ACameraIsTriedAgainUntilItIsStopped) {
  const LocalPort port;
  Reader camera("http://admin:hunter2@" + port.host() + "/a?key=hunter3");
  EXPECT_EQ(camera.name(), "http://admin:***@" + port.host() + "/a?key=***");
  auto waiting = std::async(std::launch::async, [&] { return camera.read(); });
  while (camera.status().value().errors < 2) waiting.wait_for(std::chrono::milliseconds(10));
  EXPECT_EQ(camera.status().value().state, CameraState::connecting);
  EXPECT_THAT(camera.take_news(), ElementsAre("cannot open: Connection refused; trying again"));
  camera.stop();
  EXPECT_FALSE(waiting.get());
}

TEST_F(MediaReader, ARecordingGoesOnAcrossConnectionsAndNeedsNoFinish) {
  write_clip("v.ts", 5);
  std::ofstream("out.ts") << "older";
  const LocalPort port;
  const std::jthread server = port.serve(content_of("v.ts"), 2);
  Reader camera("door=tcp://" + port.host(), {.retries = 2});
  Writer recording("out.ts", camera);
  std::vector<SourceFrame> frames;
  const auto record = [&] {
    for (const SourceFrame& frame : camera) recording.write(frames.emplace_back(frame));
  };
  EXPECT_THAT(record, fails_with(ErrorCode::io, "door: cannot open: Connection refused"));

  ASSERT_EQ(frames.size(), 10);
  EXPECT_EQ(frames[5].generation, 1);
  EXPECT_EQ(frames[5].time, frames[0].time);
  EXPECT_EQ(frames[0].running_time, 0);
  EXPECT_GT(frames[5].running_time, frames[4].running_time);
  EXPECT_EQ(camera.status().value().results, 10);
  EXPECT_EQ(camera.status().value().state, CameraState::failed);
  EXPECT_EQ(content_of(recording.moved_aside().value()), "older");
  EXPECT_GE(frames_of(Reader("out.ts")).size(), 5);
}

}  // namespace
}  // namespace tercel::media
