#include "devices/cpu/steps/step.h"

namespace tercel::cpu {
namespace {

/// Into how many pieces to cut each axis of each image.
Extent pieces_for(const PlacedLayer& placed, int64_t images, int64_t threads) {
  const Layer::Traits& traits = placed.layer->traits();
  const Extent& extent = placed.result.extent;
  if (threads == 1) return {};
  const Extent units{ceil_div(extent.rows, traits.grain.rows), ceil_div(extent.columns, traits.grain.columns),
                     ceil_div(extent.channels, traits.grain.channels)};

  // Several pieces for each thread let one make up for another that is held up, if they cost nothing extra.
  constexpr double kLongPiece = 100'000;
  const int64_t blocks = extent.pixels() / traits.block_pixels * images;
  const auto rounds = std::clamp<int64_t>(std::min<double>(traits.cost * images / kLongPiece, blocks) / threads, 1, 8);
  const int64_t wanted = images % threads == 0 || images >= 8 * threads ? ceil_div(rounds * threads, images)
                                                                        : ceil_div(rounds, images) * threads;

  // Whichever is larger, the weights or the input, should not be read by every thread.
  Extent pieces;
  const bool is_heavy = blocks < threads && traits.weight_floats > placed.operands[0].extent.elements();
  const int64_t panels = traits.grain.channels > kWidestVector ? units.channels : units.channels / 4;
  if (is_heavy) pieces.channels = std::clamp<int64_t>(panels, 1, wanted);
  pieces.rows = std::min(ceil_div(wanted, pieces.channels), units.rows);
  pieces.columns = std::min(ceil_div(wanted, pieces.channels * pieces.rows), units.columns);
  pieces.channels = std::min(ceil_div(wanted, pieces.pixels()), units.channels);
  return pieces;
}

class LayerStep final : public Step {
 public:
  explicit LayerStep(PlacedLayer placed) : placed_(std::move(placed)), images_(placed_.result.batch.elements()) {}

  void run(const Run& run) const override {
    const int threads = std::min(run.team.size(), threads_worth(cost()));
    const Extent pieces = pieces_for(placed_, images_, threads);
    const Extent& grain = placed_.layer->traits().grain;
    const Box all = Box::all_of(placed_.result.extent);
    const int64_t count = pieces.elements() * images_;
    // Many small images go to a thread in runs.
    const int64_t tasks = threads == 1 ? 1 : std::min(count, 16 * int64_t{threads});
    const auto compute = [&](int64_t task, int member) {
      const Range own = piece_of({0, count}, task, tasks);
      for (int64_t index = own.begin; index < own.end; ++index) {
        const int64_t image = index / pieces.elements();
        const int64_t place = index % pieces.pixels();
        const Box box{
            piece_of(all.rows, place / pieces.columns, pieces.rows, grain.rows),
            piece_of(all.columns, place % pieces.columns, pieces.columns, grain.columns),
            piece_of(all.channels, index / pieces.pixels() % pieces.channels, pieces.channels, grain.channels)};
        std::array<Image, Epilogue::kMaxOperands> operands;
        for (size_t i = 0; i < placed_.operands.size(); ++i) operands[i] = placed_.operands[i].at(run.buffers, image);
        placed_.compute(run.outliers, image, box, {operands.data(), placed_.operands.size()},
                        placed_.result.at(run.buffers, image), run.scratch_of(member));
      }
    };
    run.team.for_each(tasks, compute, 1, threads);
  }

  double cost() const override { return placed_.cost(); }

  StepProfile describe() const override { return placed_.describe(); }

  std::vector<BufferId> buffers() const override {
    std::vector<BufferId> used{placed_.result.buffer};
    for (const Images& operand : placed_.operands) used.push_back(operand.buffer);
    return used;
  }

  std::vector<BufferId> spent_buffers() const override { return placed_.spent_buffers(); }
  int64_t scratch_floats() const override { return placed_.layer->traits().scratch_floats; }

 private:
  PlacedLayer placed_;
  int64_t images_;
};

}  // namespace

std::unique_ptr<Step> make_layer_step(PlacedLayer layer) { return std::make_unique<LayerStep>(std::move(layer)); }

}  // namespace tercel::cpu
