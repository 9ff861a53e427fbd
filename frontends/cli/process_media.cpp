#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <thread>
#include <utility>

#include "commands.h"
#include "delivery.h"
#include "failure.h"
#include "feed.h"
#include "files.h"
#include "interruption.h"
#include "media/encoder.h"
#include "media/extensions.h"
#include "npy.h"
#include "tercel/filter.h"
#include "tercel/pipeline.h"

// Three parts work at once: a thread reads the sources, the pipeline's threads run the model, and the main thread
// prints and writes.
namespace tercel::cli {
namespace {

/// An item that is not for the model passes with an empty frame, which fails at once and keeps its place in the order.
using ItemPipeline = Pipeline<Answer, Item>;

/// A classifier, a detector or a filter.
struct AnyTask {
  Recipe recipe;
  Model model;
  std::function<std::vector<Answer>(std::span<const FrameRegion>)> answers;
  std::function<Tensor(const Frame&)> input;
};

template <BatchStage Recognizer>
AnyTask any_task(const Recognizer& task) {
  const auto answers = [task](std::span<const FrameRegion> frames) {
    auto found = task(frames);
    return std::vector<Answer>(std::move_iterator(found.begin()), std::move_iterator(found.end()));
  };
  return {task.recipe(), task.model(), answers, task.recipe().preprocess()};
}

AnyTask any_task(const Filter& filter) {
  const auto answers = [filter](std::span<const FrameRegion> frames) {
    std::vector<Answer> filtered;
    for (const FrameRegion& whole : frames) filtered.emplace_back(filter(whole.frame));
    return filtered;
  };
  return {filter.recipe(), filter.model(), answers, std::bind_front(&Filter::input, filter)};
}

AnyTask load_task(Task task, const ModelArguments& model, const MediaArguments& arguments) {
  Network network = load_network(model);
  const TaskOptions options{.settings = arguments.settings,
                            .inputs = read_inputs(arguments.inputs, network.inputs()),
                            .model = model.options};
  if (task == Task::classify) return any_task(Classifier(std::move(network), model.path, options));
  if (task == Task::detect) return any_task(Detector(std::move(network), model.path, options));
  return any_task(Filter(std::move(network), model.path, options));
}

PipelineOptions arrange_work(const AnyTask& task, const std::vector<Source>& sources, const MediaArguments& arguments) {
  // A thread to each frame gives the most frames a second, but only if the queue holds frames for all.
  const bool one_picture = sources.size() == 1 && names_picture(sources.front().name);
  const bool sparse = arguments.output && arguments.every > 1;
  // A fixed batch costs the same however few frames fill it.
  const Port& port = *std::ranges::find(task.model.inputs(), task.recipe.input(), &Port::name);
  const int batch = static_cast<int>(std::clamp<std::int64_t>((*port.shape)[0], 1, 64));
  const int threads = task.model.threads();
  return {.threads = threads,
          .workers = one_picture || sparse ? 1 : 0,
          .batch = batch,
          .queue_frames = 4 * batch * (std::min(threads, 16) + 1)};
}

void read_sources(const std::vector<Source>& sources, const MediaArguments& arguments, int threads,
                  const Delivery& delivery, ItemPipeline& pipeline) {
  // Decoding a photo can cost more than a model, so the next few are decoded side by side.
  const std::size_t open_at_once = std::min(threads, 4);
  const ReadOptions options{.threads = std::clamp(threads / 2, 1, 8),
                            .audio = arguments.output && arguments.writing.audio};
  std::deque<Feed> feeds;
  for (std::size_t current = 0; current < sources.size(); ++current) {
    for (std::size_t next = current + feeds.size(); next < sources.size() && feeds.size() < open_at_once; ++next) {
      feeds.emplace_back(sources[next], next, arguments.every, options);
    }
    for (bool more = true; more && !delivery.has_failed(current);) {
      Item item = feeds.front().next();
      more = item.image != nullptr;
      Frame frame = item.frame;
      if (!pipeline.submit(std::move(frame), std::move(item))) return;
    }
    feeds.pop_front();
  }
  pipeline.close();
}

void save_tensor(const Tensor& tensor, const std::string& path) {
  with_context(path, [&] {
    PendingFile file(path);
    write_npy(tensor, file);
    file.commit();
  });
}

void deliver(ItemPipeline& pipeline, const AnyTask& task, std::optional<std::string> dump, Delivery& delivery) {
  constexpr std::chrono::milliseconds kInterruptionCheck{50};
  while (!pipeline.finished() && !interrupted()) {
    std::optional<ItemPipeline::Output> output = pipeline.next(kInterruptionCheck);
    if (!output) continue;
    Item& item = output->tag;
    if (!item.frame.empty()) {
      if (dump) save_tensor(task.input(item.frame), *std::exchange(dump, std::nullopt));
      try {
        item.answer = output->value();
      } catch (const std::runtime_error& error) {
        item.fault = error.what();
      }
    }
    delivery.take(item);
  }
}

}  // namespace

int process_media(Task kind, const ModelArguments& model_arguments, const MediaArguments& arguments) {
  capture_libav_log();
  if (const std::string& codec = arguments.writing.codec; !codec.empty()) {
    with_context<UsageError>("--codec", [&] { find_encoder(codec); });
  }
  const std::vector<Source> sources = list_sources(arguments.media, arguments.output);
  refuse_overwriting(sources, {model_arguments.path}, arguments.dump);

  const AnyTask task = load_task(kind, model_arguments, arguments);
  std::string warning = task.recipe.guesses();
  if (!warning.empty()) {
    warning = fmt::format("{} does not say how to prepare pictures; guessing {}", model_arguments.path, warning);
  }

  catch_interruptions();
  Delivery delivery(sources, arguments, std::move(warning), task.model.threads());
  ItemPipeline pipeline(task.answers, arrange_work(task, sources, arguments));
  const std::jthread reader([&](const std::stop_token& leaving) {
    const std::stop_callback cancel(leaving, [&] { pipeline.cancel(); });
    read_sources(sources, arguments, task.model.threads(), delivery, pipeline);
  });
  deliver(pipeline, task, arguments.dump, delivery);

  if (interrupted()) {
    pipeline.cancel();
    delivery.finish_early();
    pass_on_interruption();  // Without waiting for the reader, which a stalled source can hold up.
  }
  return delivery.exit_status();
}

}  // namespace tercel::cli
