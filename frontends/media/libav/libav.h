#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/audio_fifo.h>
#include <libavutil/avstring.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswresample/swresample.h>
#include <libswscale/swscale.h>
}

#include <memory>
#include <new>
#include <string>
#include <string_view>

#include "media/libav/log.h"

/// Ownership and failures for FFmpeg's libraries.
namespace tercel::media {

struct Release {
  void operator()(AVAudioFifo* queue) const { av_audio_fifo_free(queue); }
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVCodecParameters* parameters) const { avcodec_parameters_free(&parameters); }
  void operator()(AVDictionary* entries) const { av_dict_free(&entries); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVIOContext* file) const { avio_close(file); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(SwrContext* resampler) const { swr_free(&resampler); }
  void operator()(SwsContext* converter) const { sws_freeContext(converter); }
  void operator()(AVFormatContext* container) const { avformat_close_input(&container); }
};

template <class T>
using Owned = std::unique_ptr<T, Release>;

template <class T>
Owned<T> own(T* allocated) {
  if (allocated == nullptr) throw std::bad_alloc();
  return Owned<T>(allocated);
}

inline double in_seconds(std::int64_t time, AVRational unit) { return static_cast<double>(time) * unit.num / unit.den; }

/// Throws "cannot `action`: cause" if `status` is negative, and otherwise returns it.
int check(int status, std::string_view action);

}  // namespace tercel::media
