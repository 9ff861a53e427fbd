#pragma once

#include "media/libav/codec.h"
#include "media/libav/frames.h"
#include "media/libav/image.h"
#include "tercel/media/writer.h"

namespace tercel::media {

/// The encoder with this name, or the usual one for the codec with this name. Throws if there is none.
const AVCodec& find_encoder(const std::string& name);

/// Turns frames of any format into packets.
class Encoder {
 public:
  /// `source` has the tags of the video that the frames are made from.
  explicit Encoder(const AVCodec& codec, const streams::FrameTags& source = {});

  /// For the caller to set the time base and the like, before `open`.
  AVCodecContext& context() { return *context_; }

  /// Chooses the size, the pixel format and the tags after `first`. Later frames are converted to them. If `live`, each
  /// packet comes with its frame, where the encoder allows.
  void open(const Frame& first, const WriteOptions& options, bool live = false);

  /// Encodes `frame`, to be shown at `pts`, and passes on the packets that are ready.
  void encode(const Frame& frame, std::int64_t pts, const PacketSink& sink);

  void flush(const PacketSink& sink) { encode_frame(*context_, nullptr, sink); }

 private:
  void set_type(const ImageType& type, const AVFrame& tagged);

  /// The frame as a person sees it, if the video cannot hold its alpha or its colors. Otherwise the same frame.
  Frame storable(const Frame& frame) const;

  Owned<AVCodecContext> context_;
  streams::FrameTags source_;
  ImageType type_;
  bool keeps_colors_ = false;  ///< Whether the video is in other colors than sRGB, such as HDR.
};

}  // namespace tercel::media
