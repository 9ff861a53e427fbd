#pragma once

#include "media/libav/codec.h"
#include "media/libav/image.h"
#include "media/writing/write_options.h"

namespace tercel::media {

/// The encoder with this name, or the usual one for the codec with this name. Throws if there is none.
const AVCodec& find_encoder(const std::string& name);

/// Turns images of any type into packets.
class Encoder {
 public:
  /// Chooses the size and the pixel format after `first`. Later images are converted to them.
  Encoder(const AVCodec& codec, const AVFrame& first);

  /// For the caller to set the time base and the like, before `open`.
  AVCodecContext& context() { return *context_; }

  /// If `live`, each packet comes with its image, where the encoder allows.
  void open(const WriteOptions& options, bool live = false);

  /// Encodes `image`, to be shown at `pts`, and passes on the packets that are ready.
  void encode(const AVFrame& image, std::int64_t pts, const PacketSink& sink);

  void flush(const PacketSink& sink) { encode_frame(*context_, nullptr, sink); }

 private:
  /// The caller's options may have changed the pixel format and the size that the encoder expects.
  void follow_options();

  Owned<AVCodecContext> context_;
  ImageType type_;
};

}  // namespace tercel::media
