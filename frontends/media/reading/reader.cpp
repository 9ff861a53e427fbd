#include "tercel/media/reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "media/base/failure.h"
#include "media/cameras/receiver.h"
#include "media/reading/reader_state.h"
#include "streams/secrets.h"

namespace tercel::media {
namespace {

constexpr std::array<std::string_view, 6> kStateNames{"connecting",   "live",  "stalled",
                                                      "reconnecting", "ended", "failed"};

void check_numbers(const ReadOptions& options) {
  const auto require = [](bool holds, std::string_view expected) {
    if (!holds) fail<ErrorCode::invalid_argument>("expected {}", expected);
  };
  require(options.every >= 1, "`every` to be 1 or more");
  require(options.fps == 0 || (options.fps > 0 && std::isnormal(options.fps)), "`fps` to be 0 or more");
  require(options.every == 1 || (options.fps == 0 && !options.keyframes), "no `every` with `fps` or `keyframes`");
  require(options.threads >= 0, "`threads` to be 0 or more");
  require(options.timeout.value_or(1) > 0, "`timeout` to be more than 0");
  require(options.retries.value_or(0) >= 0, "`retries` to be 0 or more");
}

std::shared_ptr<streams::Stream> stream_of(const streams::Address& address, const ReadOptions& options) {
  options.check();
  try {
    const streams::StreamOptions chosen{selection_of(options), options.retries, options.timeout,
                                        options.source_options};
    return std::make_shared<streams::Stream>(address, chosen, libav_build());
  } catch (const std::invalid_argument& error) {
    throw Error(ErrorCode::invalid_argument, error.what());
  }
}

}  // namespace

void ReadOptions::check() const {
  check_numbers(*this);
  for (const auto& [option, value] : source_options) {
    if (!is_source_option(option))
      fail<ErrorCode::invalid_argument>("libav has no option '{}'", streams::hide_secrets(option));
  }
}

std::string_view to_string(CameraState state) { return kStateNames.at(static_cast<std::size_t>(state)); }

Reader::Reader(const std::string& source, const ReadOptions& options) {
  const auto address = streams::Address::of(source);
  state_ = std::make_unique<State>(options, address.name);
  naming(name(), [&] {
    if (address.kind == streams::Address::Kind::file) {
      check_numbers(options);
      state_->path = source;
    } else {
      state_->camera = stream_of(address, options);
    }
  });
}

Reader::Reader(std::span<const std::byte> bytes, const ReadOptions& options)
    : state_(std::make_unique<State>(options, "the file in memory")) {
  naming(name(), [&] { check_numbers(options); });
  state_->bytes = bytes;
}

Reader::Reader(Reader&& other) noexcept = default;
Reader& Reader::operator=(Reader&& other) noexcept = default;
Reader::~Reader() = default;

std::optional<SourceFrame> Reader::read() {
  try {
    std::optional<SourceFrame> frame = naming(name(), [&] { return state_->read(); });
    if (state_->stopped) return std::nullopt;  // It may be made of what had come of it by then.
    if (frame && !state_->options.notes_results) note_result(*frame);
    return frame;
  } catch (const Error&) {
    if (state_->stopped) return std::nullopt;
    throw;
  }
}

std::optional<VideoInfo> Reader::video() const { return state_->video; }

std::int64_t Reader::damaged_frames() const { return state_->damaged_frames; }

void Reader::stop() {
  state_->stopped = true;
  if (state_->camera) state_->camera->stop();
}

const std::string& Reader::name() const { return state_->options.name; }

std::optional<CameraStatus> Reader::status() const {
  if (!state_->camera) return std::nullopt;
  const streams::Status status = state_->camera->status();
  return CameraStatus{
      .state = static_cast<CameraState>(std::ranges::find(kStateNames, status.state) - kStateNames.begin()),
      .fps = status.fps,
      .age = status.age,
      .latency = status.latency,
      .frames = status.frames,
      .results = status.results,
      .dropped = status.dropped,
      .damaged = status.damaged,
      .errors = status.errors,
      .reconnects = status.reconnects,
      .error = status.error};
}

std::vector<std::string> Reader::take_news() {
  return state_->camera ? state_->camera->take_news() : std::vector<std::string>();
}

void Reader::note_result(const FrameInfo& frame) {
  const std::chrono::duration<double> arrived = frame.arrived.time_since_epoch();
  if (state_->camera) state_->camera->answered({.arrived = arrived.count(), .damaged = frame.damaged});
}

void Reader::note_error(const std::string& cause) {
  if (state_->camera) state_->camera->erred(cause);
}

}  // namespace tercel::media
