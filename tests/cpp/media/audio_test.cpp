extern "C" {
#include <libavformat/avformat.h>
}

#include <vector>

#include "media/clips.h"

namespace tercel::media {
namespace {

using MediaAudio = InAFolder;

constexpr int kSamplesInATenth = 800;

/// Three seconds of frames and four of sound, each in packets of a tenth of a second.
void write_clip_with_sound(const char* path) {
  AVFormatContext* file = nullptr;
  avformat_alloc_output_context2(&file, nullptr, "nut", path);
  AVCodecParameters& video = *avformat_new_stream(file, nullptr)->codecpar;
  video.codec_type = AVMEDIA_TYPE_VIDEO;
  video.codec_id = AV_CODEC_ID_RAWVIDEO;
  video.codec_tag = MKTAG('Y', '8', '0', '0');
  video.width = 40;
  video.height = 40;
  AVCodecParameters& sound = *avformat_new_stream(file, nullptr)->codecpar;
  sound.codec_type = AVMEDIA_TYPE_AUDIO;
  sound.codec_id = AV_CODEC_ID_PCM_S16LE;
  sound.sample_rate = 10 * kSamplesInATenth;
  av_channel_layout_default(&sound.ch_layout, 1);
  avio_open(&file->pb, path, AVIO_FLAG_WRITE);
  ASSERT_GE(avformat_write_header(file, nullptr), 0);

  std::vector<std::uint8_t> zeros(std::size_t{2} * kSamplesInATenth);
  for (int tenth = 0; tenth < 40; ++tenth) {
    for (int stream = tenth < 30 ? 0 : 1; stream < 2; ++stream) {
      const std::int64_t time = av_rescale_q(tenth, {1, 10}, file->streams[stream]->time_base);
      AVPacket packet{.pts = time, .dts = time, .data = zeros.data(), .size = static_cast<int>(zeros.size())};
      packet.stream_index = stream;
      packet.flags = AV_PKT_FLAG_KEY;
      av_write_frame(file, &packet);
    }
  }
  av_write_trailer(file);
  avio_closep(&file->pb);
  avformat_free_context(file);
}

/// The tenths of a second of sound in a copy of the frames from `first` to `last`.
int sound_in_copy(int first, int last) {
  write_clip_with_sound("v.nut");
  Reader source("v.nut");
  Writer copy("copy.mkv", source);
  for (const SourceFrame& frame : source) {
    if (frame.index >= first && frame.index <= last) copy.write(frame);
  }
  copy.finish();

  AVFormatContext* file = nullptr;
  avformat_open_input(&file, "copy.mkv", nullptr, nullptr);
  int packets = 0;
  for (AVPacket packet{}; av_read_frame(file, &packet) == 0; av_packet_unref(&packet)) packets += packet.stream_index;
  avformat_close_input(&file);
  return packets;
}

TEST_F(MediaAudio, IsCopiedWholeThoughItOutlastsTheFrames) { EXPECT_EQ(sound_in_copy(0, 29), 40); }

// With a packet more at either end, for the decoder's sake or by rounding.
TEST_F(MediaAudio, IsCutWithAnExcerpt) { EXPECT_NEAR(sound_in_copy(10, 19), 11, 1); }

}  // namespace
}  // namespace tercel::media
