#include "media/cameras/receiver.h"

#include <dlfcn.h>

#include <chrono>
#include <utility>

#include "media/base/failure.h"
#include "media/libav/codec.h"
#include "media/reading/selective_decoder.h"
#include "streams/address.h"

// No `Complaint`'s text goes into a message here: libav's log quotes pieces of the URL, passwords among them.
namespace tercel::media {
namespace {

using Clock = std::chrono::steady_clock;
using Kind = streams::Address::Kind;

// The two libraries are released together, under one number.
constexpr const char* kDeviceLibrary = "libavdevice.so." AV_STRINGIFY(LIBAVFORMAT_VERSION_MAJOR);

/// Null without libavdevice. That takes longer to load than all the rest of the library, so it is loaded only here.
const AVInputFormat* v4l2_format() {
  static const AVInputFormat* format = [] {
    if (void* library = dlopen(kDeviceLibrary, RTLD_NOW))
      reinterpret_cast<void (*)()>(dlsym(library, "avdevice_register_all"))();
    return av_find_input_format("v4l2");
  }();
  return format;
}

bool has_option(const AVClass* kind, const std::string& name) {
  constexpr int kFlags = AV_OPT_SEARCH_FAKE_OBJ | AV_OPT_SEARCH_CHILDREN;
  return av_opt_find(static_cast<void*>(&kind), name.c_str(), nullptr, 0, kFlags) != nullptr;
}

Owned<AVPacket> copy_of(const AVPacket& packet) {
  auto copy = own(av_packet_clone(&packet));
  check(av_packet_make_writable(copy.get()), "read");
  return copy;
}

/// Leaves the entries that are there.
void add_options(AVDictionary** entries, const streams::LibavOptions& options) {
  for (const auto& [name, value] : options) av_dict_set(entries, name.c_str(), value.c_str(), AV_DICT_DONT_OVERWRITE);
}

/// As a list for libav's `format_whitelist`.
std::string formats_other_than(std::string_view barred) {
  std::string list;
  void* place = nullptr;
  while (const AVInputFormat* format = av_demuxer_iterate(&place)) {
    if (format->name != barred) list += fmt::format("{}{}", list.empty() ? "" : ",", format->name);
  }
  return list;
}

/// One attempt to read a source, to its end.
class Connection {
 public:
  explicit Connection(streams::Stream& stream) : address_(stream.address()), stream_(stream) {}

  /// Returns whether there is to be another.
  bool run() {
    std::string cause = "the stream has ended";
    try {
      pass_on_packets();
      if (!may_mend_) cause.clear();
    } catch (const std::exception& error) {
      cause = error.what();
    }
    if (timed_out_) cause = fmt::format("nothing has come for {:g} s", address_.timeout);
    if (!distrust_.empty()) cause = distrust_;
    if (may_mend_) return stream_.retry(cause, refused_);
    stream_.end(cause);
    return false;
  }

 private:
  void pass_on_packets() {
    const bool is_device = address_.kind == Kind::device;
    const AVInputFormat* format = is_device ? v4l2_format() : nullptr;
    if (is_device && format == nullptr) fail("reading a V4L2 device needs FFmpeg's {}", kDeviceLibrary);
    may_mend_ = address_.kind != Kind::standard_input;
    Demuxer demuxer(open(format));

    const AVFormatContext& container = demuxer.container();
    may_mend_ &= stream_.begin({.format = container.iformat->name,
                                .frame_rate = av_q2d(demuxer.track()->header->frame_rate),
                                .has_duration = container.duration > 0,
                                .has_size = container.pb != nullptr && avio_size(container.pb) > 0});
    // A trial, so that a codec which cannot be decoded ends this connection and not the camera.
    open_decoder(demuxer.track()->decoder, *demuxer.track()->codec, {1, 1}, 1);

    wait_anew();
    for (std::shared_ptr<AVPacket> packet; (packet = demuxer.read()); wait_anew()) {
      if (!distrust_.empty()) return;
      if (timed_out_) return;  // It is what a parser had held back, and is long stale.
      // A device's packet lies in the driver's memory, which goes when the device is closed.
      if (is_device) packet = copy_of(*packet);
      if (!stream_.push(as_packet(std::move(packet), demuxer.track()))) return;
    }
    if (!may_mend_) demuxer.check_end();
  }

  Owned<AVFormatContext> open(const AVInputFormat* format) {
    AVFormatContext* container = own(avformat_alloc_context()).release();
    container->interrupt_callback = {[](void* self) -> int { return static_cast<Connection*>(self)->gives_up(); },
                                     this};
    AVDictionary* options = nullptr;
    add_options(&options, address_.links ? address_.links->for_container : address_.options);
    if (address_.links) {
      container->opaque = this;
      container->io_open = open_link;
      add_options(&options, {{"format_whitelist", formats_other_than(address_.links->barred_format)}});
    }
    wait_anew();
    const int status =
        heeding_tls([&] { return avformat_open_input(&container, address_.url.c_str(), format, &options); });
    av_dict_free(&options);

    refused_ = status == AVERROR_HTTP_UNAUTHORIZED || status == AVERROR_HTTP_FORBIDDEN;
    if (status == AVERROR_PROTOCOL_NOT_FOUND) may_mend_ = false;
    check(status, "open");
    // It has been copied to the container by now, and FFmpeg 5.1 would never free it.
    if (container->pb != nullptr) av_freep(static_cast<void*>(&container->pb->protocol_blacklist));
    wait_anew();
    return own(container);
  }

  /// Opens the source, and each URL that it leads to.
  static int open_link(AVFormatContext* container, AVIOContext** file, const char* url, int mode,
                       AVDictionary** given) {
    Connection& self = *static_cast<Connection*>(container->opaque);
    AVDictionary* options = nullptr;
    if (given != nullptr) av_dict_copy(&options, *given, 0);
    add_options(&options, self.address_.links->for_each);
    const int status = avio_open2(file, url, mode, &container->interrupt_callback, &options);
    av_dict_free(&options);
    // libav would only pass over a segment.
    if (!self.timed_out_ && streams::may_be_untrusted(self.address_, url, status)) self.distrust_ = streams::kUntrusted;
    return status;
  }

  template <class Open>
  int heeding_tls(const Open& open) {
    const Complaint complaint;
    const int status = open();
    const bool is_barred = complaint.text().starts_with("Protocol 'tls' on blacklist") ||
                           (address_.links && complaint.text().starts_with("Format not on whitelist"));
    if (status < 0 && is_barred) {
      distrust_ = streams::kUnverifiable;
      may_mend_ = false;
    } else if (!timed_out_ && streams::may_be_untrusted(address_, address_.url, status)) {
      distrust_ = streams::kUntrusted;
    }
    return status;
  }

  void wait_anew() { waiting_since_ = Clock::now(); }

  bool gives_up() {
    // Standard input cannot be opened again, so it is waited for.
    timed_out_ |= address_.kind != Kind::standard_input &&
                  Clock::now() - waiting_since_ > std::chrono::duration<double>(address_.timeout);
    return timed_out_ || !distrust_.empty() || stream_.is_over();
  }

  const streams::Address& address_;
  streams::Stream& stream_;
  Clock::time_point waiting_since_;
  std::string_view distrust_;  ///< Why a TLS connection was not made.
  bool timed_out_ = false;
  bool may_mend_ = false;
  bool refused_ = false;
};

}  // namespace

streams::LibavBuild libav_build() { return {avformat_version(), avformat_configuration()}; }

bool is_source_option(const std::string& name) {
  // Without libavdevice, its options cannot be told from wrong ones.
  return has_option(avformat_get_class(), name) || v4l2_format() == nullptr ||
         has_option(v4l2_format()->priv_class, name);
}

void receive(streams::Stream& stream) {
  while (Connection(stream).run()) {
  }
}

}  // namespace tercel::media
