#include "output/delivery.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "failure.h"
#include "interruption.h"
#include "media/base/pending_file.h"
#include "media/libav/frames.h"
#include "media/libav/image.h"
#include "tercel/draw.h"
#include "text.h"

namespace tercel::cli {
namespace {

void write_with_answer(Writer& writer, const std::shared_ptr<AVFrame>& image, const Frame& filtered) {
  writer.write(*as_image(filtered, *image));
}

template <class Found>
void write_with_answer(Writer& writer, std::shared_ptr<AVFrame> image, const std::vector<Found>& found) {
  // A box would have no colour on grey pixels, and would not show at all on transparent ones.
  const bool has_alpha = (layout_of(*image).flags & AV_PIX_FMT_FLAG_ALPHA) != 0;
  if (has_alpha || (image->format == AV_PIX_FMT_GRAY8 && !found.empty()))
    image = convert(*image, ImageType::of(*image).as(AV_PIX_FMT_RGB24));
  if (!found.empty()) {
    // The decoder may still predict later frames from these pixels.
    check(av_frame_make_writable(image.get()), "copy a frame");
    draw(as_frame(image), found);
  }
  writer.write(*image);
}

/// The answer with each object's id in its label.
Answer labelled(Answer answer, std::span<const std::int64_t> ids) {
  for (std::size_t at = 0; at < ids.size(); ++at) {
    Detection& found = std::get<std::vector<Detection>>(answer)[at];
    found.label = fmt::format("#{} {}", ids[at], name_of(found.class_id, found.label));
  }
  return answer;
}

}  // namespace

Delivery::Delivery(std::span<const Source> sources, const MediaArguments& arguments, Options options)
    : sources_(sources),
      arguments_(arguments),
      options_(options),
      console_(count_cameras(sources) > 0),
      board_(sources, arguments.status_interval, console_) {}

void Delivery::take(Item& item) {
  if (has_failed(item.source)) return;
  SourceState& state = states_[item.source];
  try {
    item.image ? take_frame(item, state) : take_end(item, state);
  } catch (const std::runtime_error& error) {
    complain(error.what());
    if (!sources_[item.source].stream) failed_file_ = item.source;
  }
  if (!item.image || has_failed(item.source)) states_.erase(item.source);
}

void Delivery::finish() {
  while (!states_.empty()) {
    Item end{.source = states_.begin()->first};
    take(end);
  }
  board_.finish();
  console_.erase_footer();
}

void Delivery::take_frame(Item& item, SourceState& state) {
  const Source& source = sources_[item.source];
  if (!item.fault.empty() && source.stream) {
    status_ = kExitFailure;
    return source.stream->erred(item.fault);  // A camera goes on with its next frame.
  }
  if (!item.fault.empty()) {
    fail("{} (on {}{})", item.fault, item.video ? fmt::format("frame {} of ", item.info.index) : "",
         printable(source.name));
  }
  const std::vector<std::int64_t> ids = track(item, state);
  if (!source.output.empty()) {
    if (item.answer) state.drawn = labelled(*item.answer, ids);
    write(item, state);
  }
  if (item.answer) print(item, ids);
  if (source.stream) source.stream->answered(item.info);
  if (board_.empty()) progress_.advance(share_done(item));
}

void Delivery::take_end(Item& item, SourceState& state) {
  const Source& source = sources_[item.source];
  if (state.writer && (item.fault.empty() || source.stream)) write(item, state);
  if (!item.fault.empty()) fail("{}: {}", printable(source.name), item.fault);
  if (item.damaged_frames != 0) {
    complain(fmt::format("{}: the video is damaged, in {} of its frames", printable(source.name), item.damaged_frames));
  }
}

/// Returns the ids of the item's objects, and takes out the weak ones that have none.
std::vector<std::int64_t> Delivery::track(Item& item, SourceState& state) const {
  if (!options_.tracking || !item.answer) return {};
  if (!state.tracker) state.tracker.emplace(*options_.tracking);
  if (std::exchange(state.generation, item.generation) != item.generation) state.tracker->reset();

  auto& found = std::get<std::vector<Detection>>(*item.answer);
  std::vector<std::int64_t> ids = state.tracker->update(found, item.info.time);
  std::vector<Detection> followed;
  for (std::size_t at = 0; at < ids.size(); ++at) {
    if (ids[at] != 0) followed.push_back(std::move(found[at]));
  }
  found = std::move(followed);
  std::erase(ids, 0);
  return ids;
}

void Delivery::print(const Item& item, std::span<const std::int64_t> ids) {
  if (std::holds_alternative<Frame>(*item.answer)) return;
  const Source& source = sources_[item.source];
  FrameOrigin origin{source.name, item.video != nullptr, item.info.index, item.video ? item.info.time : 0,
                     item.info.damaged};
  if (source.stream) origin.live = {item.source, item.generation, streams::Stream::received(item.info)};
  console_.print((arguments_.json ? as_json : as_text)(origin, *item.answer, ids), [this] { tend(); });
}

void Delivery::write(Item& item, SourceState& state) {
  if (state.writer_failed) return;
  const Source& source = sources_[item.source];
  const std::string shown = printable(source.output.native());
  const std::string fault = fault_of([&] {
    if (!state.writer) {
      // A service that is started again must not record over what it had.
      if (const auto older = source.stream ? move_aside(source.output) : std::nullopt)
        console_.report(fmt::format("{}: the older file is now {}", shown, printable(older->native())));
      state.writer = open_writer(source.output, item.video, arguments_.writing, options_.threads);
      remove_on_abrupt_end(state.writer->staging());
    }
    if (item.image)
      std::visit([&](const auto& answer) { write_with_answer(*state.writer, item.image, answer); }, state.drawn);
    for (const Owned<AVPacket>& packet : item.audio) state.writer->write_audio(*packet);
    if (item.image) return;
    // Even the source's own end may be early, since Ctrl-C also ends a program that writes to it through a pipe.
    if (!interrupted()) return state.writer->finish();
    if (const auto part = state.writer->finish_early())
      console_.report(fmt::format("{}: left as it was; the partial video is {}", shown, printable(part->native())));
  });
  if (fault.empty()) return;
  if (!source.stream) fail("{}: {}", shown, fault);
  // A camera's answers are still of use.
  state.writer.reset();
  state.writer_failed = true;
  complain(fmt::format("{}: {}; the recording stops here", shown, fault));
  source.stream->erred("the recording has stopped");
}

std::optional<double> Delivery::share_done(const Item& item) const {
  double of_source = 1;
  if (item.video) {
    if (item.video->duration <= 0) return std::nullopt;
    of_source = std::clamp((item.info.time - item.video->start) / item.video->duration, 0.0, 1.0);
  }
  return (static_cast<double>(item.source) + of_source) / static_cast<double>(sources_.size());
}

void Delivery::complain(std::string_view message) {
  console_.report(message);
  status_ = kExitFailure;
}

}  // namespace tercel::cli
