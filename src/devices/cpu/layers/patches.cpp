#include "devices/cpu/layers/patches.h"

#include <cstring>

namespace tercel::cpu {
namespace {

// Every tile height divides this.
constexpr int64_t kPixelGrain = 24;

bool needs_patch(const Conv& op) {
  const auto is_one_tap = [](const Window& window) {
    return window.size == 1 && window.before == 0 && window.after == 0;
  };
  return !is_one_tap(op.rows) || !is_one_tap(op.columns);
}

/// Whether the taps in each row of a window are sure to be one segment.
bool are_rows_whole(const Conv& op) {
  const auto has_no_gaps = [](const Window& window) { return window.dilation == 1 && window.stride <= window.size; };
  return has_no_gaps(op.rows) && has_no_gaps(op.columns);
}

}  // namespace

int64_t Patches::adjacent_columns(const Conv& op, int64_t channels) {
  return channels * (are_rows_whole(op) ? op.columns.size : 1);
}

void Patches::read(LayerSite& site, Elements elements) {
  using enum LayerSite::Channels;
  const bool takes_any_layout = needs_patch(*site.value().as<Conv>()) && elements != Elements::halves;
  site.read(0, Stack(site.value()).input_shape, takes_any_layout ? anywhere : adjacent);
}

Patches::Patches(const LayerSite& site, int64_t channels, int64_t part_pixels, Elements elements)
    : kernels_(site.kernels()),
      op_(*site.value().as<Conv>()),
      elements_(elements),
      stack_(site.value()),
      part_pixels_(std::max(round_up(part_pixels, kPixelGrain), 2 * kPixelGrain)),
      // A product reads whole words, which must not reach past the input.
      stages_(needs_patch(op_) || elements == Elements::halves || channels * element_size() % 4 != 0),
      patch_{1, 1, channels} {
  const Extent result = stack_.result;
  if (stack_.has_seams && (!stages_ || are_rows_whole(op_))) {
    const int64_t parts = ceil_div(stack_.images, std::max<int64_t>(2 * part_pixels_ / result.pixels(), 1));
    joined_images_ = ceil_div(stack_.images, parts);
  }
  block_ = stack_.extent();
  if (!stages_) return;
  // A block a few rows high copies few of them twice.
  const int64_t per_pixel = channels * std::min(taps(), op_.rows.stride * op_.columns.stride);
  const int64_t staged = std::max(part_pixels_, kernels_.cache_floats / 4 / element_size() / per_pixel);
  block_.columns = ceil_div(result.columns, ceil_div(result.columns, std::max(staged / 4, 2 * kPixelGrain)));
  block_.rows = std::min(ceil_div(staged, block_.columns), stack_.has_seams ? result.rows : block_.rows);
  if (joined_images_ > 1) block_ = result;
  patch_ = {reach_of(op_.rows, {0, block_.rows}).size(), reach_of(op_.columns, {0, block_.columns}).size(), channels};
  // A window that is mostly gaps takes less room as a patch for each tap.
  by_tap_ = !are_rows_whole(op_) &&
            static_cast<double>(patch_.rows) * patch_.columns > static_cast<double>(taps()) * block_.pixels();
  if (by_tap_) patch_ = {block_.rows, block_.columns, channels};
}

int64_t Patches::floats_of_patch() const {
  return stages_ ? round_up(patch_.elements() * (by_tap_ ? taps() : 1) * element_size() / 4 + 2, 16) : 0;
}

int64_t Patches::scratch_floats() const { return joined_images_ * floats_of_patch(); }

std::vector<Segment> Patches::segments(Range columns) const {
  std::vector<Segment> all;
  for (int64_t column = columns.begin; column < columns.end;) {
    const Segment next{offset_of(column), std::min(patch_.channels - column % patch_.channels, columns.end - column)};
    const bool continues = !all.empty() && all.back().offset + all.back().length == next.offset;
    continues ? void(all.back().length += next.length) : all.push_back(next);
    column += next.length;
  }
  return all;
}

std::span<const float> Patches::following(const LeftRows& left, int64_t pixels, int64_t index, int64_t count) const {
  if (stages_ || left.jump != 0 || left.stride > 2 * patch_.channels) return {};
  const Range share = piece_of({0, pixels * left.stride}, index, count);
  return {static_cast<const float*>(left.first) + pixels * left.stride + share.begin,
          static_cast<size_t>(share.size())};
}

void Patches::for_each_block(const Box& box, std::span<const Image> operands, const Image& result,
                             FunctionRef<void(const Box&)> body) const {
  if (joined_images_ > 1) {
    const int64_t count = ceil_div(box.rows.size(), joined_images_ * stack_.result.rows);
    for (int64_t index = 0; index < count; ++index)
      body({piece_of(box.rows, index, count, stack_.result.rows), box.columns, box.channels});
    return;
  }
  if (!stages_ && !stack_.has_seams)
    return body(op_.rows.stride == 1 && op_.columns.stride == 1 ? flattened(box, operands, result) : box);
  const int64_t height = stack_.has_seams ? stack_.result.rows : box.rows.size();
  const int64_t down = ceil_div(height, block_.rows);
  const int64_t across = ceil_div(box.columns.size(), block_.columns);
  for (int64_t top = box.rows.begin; top < box.rows.end; top += height) {
    for (int64_t y = 0; y < down; ++y) {
      for (int64_t x = 0; x < across; ++x)
        body({piece_of({top, top + height}, y, down), piece_of(box.columns, x, across), box.channels});
    }
  }
}

void Patches::for_each_part(const Box& block, const Source& input, bool allowed, float* scratch,
                            FunctionRef<void(Box, const LeftRows&)> body) const {
  if (!stack_.has_seams) return for_each_part_of_image(block, 0, input, allowed, scratch, body);
  const auto [height, width, channels] = stack_.result;
  const Range images{block.rows.begin / height, ceil_div(block.rows.end, height)};
  const auto source = [&](int64_t image) {
    return Source{input.image.from(image * stack_.input.rows, 0, 0), input.zero};
  };
  if (images.size() == 1 || !allowed) {
    for (int64_t image = images.begin, top = image * height; image < images.end; ++image, top += height) {
      for_each_part_of_image({block.rows.within({top, top + height}), block.columns}, top, source(image), allowed,
                             scratch, body);
    }
    return;
  }
  Image windows = strided(source(images.begin).image);
  for (int64_t index = images.size() - 1; stages_ && index >= 0; --index)
    windows = stage(Box::all_of(stack_.result), source(images.begin + index), scratch + index * floats_of_patch());
  const int64_t image_stride =
      stages_ ? floats_of_patch() * 4 / element_size() : stack_.input.rows * input.image.row_stride;
  body({block.rows, block.columns},
       {windows.corner(element_size()), windows.pixel_stride, width, windows.row_stride - width * windows.pixel_stride,
        height, image_stride - height * windows.row_stride});
}

void Patches::for_each_part_of_image(Box block, int64_t top, const Source& input, bool allowed, float* scratch,
                                     FunctionRef<void(Box, const LeftRows&)> body) const {
  block.rows = block.rows.moved(-top);
  const Image windows = stages_ ? stage(block, input, scratch) : strided(input.image);
  const int64_t columns = block.columns.size();
  const int64_t across = ceil_div(columns, part_pixels_ + part_pixels_ / 2);
  const bool joins_rows = across == 1 && allowed;
  const int64_t down = ceil_div(block.rows.size(), joins_rows ? ceil_div(part_pixels_, columns) : 1);
  for (int64_t y = 0; y < down; ++y) {
    for (int64_t x = 0; x < across; ++x) {
      const Box part{piece_of(block.rows, y, down), piece_of(block.columns, x, across, kPixelGrain)};
      if (part.columns.empty()) continue;
      const int64_t jump = windows.row_stride - part.columns.size() * windows.pixel_stride;
      body({part.rows.moved(top), part.columns}, {windows.from(part).corner(element_size()), windows.pixel_stride,
                                                  jump != 0 ? part.columns.size() : LeftRows().run, jump});
    }
  }
}

int64_t Patches::offset_of_tap(int64_t tap) const {
  if (by_tap_) return tap * patch_.elements();
  const int64_t row = tap / op_.columns.size * op_.rows.dilation;
  return (row * patch_.columns + tap % op_.columns.size * op_.columns.dilation) * patch_.channels;
}

/// The image whose pixel (y, x) is where the window of the result's (y, x) starts.
Image Patches::strided(Image image) const {
  image.row_stride *= op_.rows.stride;
  image.pixel_stride *= op_.columns.stride;
  return image;
}

/// Copies `inside`, a part of `all`, and fills the rest with zeros. `to` starts at the corner of `all`.
void Patches::copy_padded(const Source& from, const Box& all, Box inside, const Image& to) const {
  if (inside.columns.empty()) inside.rows.end = inside.rows.begin;
  const auto clear = [&](int64_t y, Range columns) {
    if (columns.empty()) return;
    std::memset(to.from(y - all.rows.begin, columns.begin - all.columns.begin, 0).corner(element_size()),
                elements_ == Elements::bytes ? from.zero : 0, columns.size() * patch_.channels * element_size());
  };
  for (int64_t y = all.rows.begin; y < all.rows.end; ++y) {
    if (y < inside.rows.begin || y >= inside.rows.end) {
      clear(y, all.columns);
    } else {
      clear(y, {all.columns.begin, inside.columns.begin});
      clear(y, {inside.columns.end, all.columns.end});
    }
  }
  if (inside.rows.empty()) return;
  const Image source = from.image.from(inside);
  const Image target = to.from(inside.rows.begin - all.rows.begin, inside.columns.begin - all.columns.begin, 0);
  const Extent extent{inside.rows.size(), inside.columns.size(), patch_.channels};
  if (elements_ == Elements::halves) return kernels_.integers.center(source, target, extent, 0, from.zero);
  (elements_ == Elements::bytes ? kernels_.copy_bytes : kernels_.copy)(source, target, extent);
}

/// Returns what `strided` would for the padded input.
Image Patches::stage(const Box& block, const Source& input, float* scratch) const {
  const auto patch_at = [&](int64_t offset) {
    return Image::dense(scratch, patch_.columns, patch_.channels).from(0, 0, offset);
  };
  if (!by_tap_) {
    const Box all{reach_of(op_.rows, block.rows), reach_of(op_.columns, block.columns)};
    const int64_t height = stack_.has_seams ? stack_.input.rows : stack_.input_shape[1];
    copy_padded(input, all, {all.rows.within({0, height}), all.columns.within({0, stack_.input.columns})}, patch_at(0));
    return strided(patch_at(0)).from(-block.rows.begin, -block.columns.begin, 0);
  }
  const auto landing_inside = [](const Window& window, int64_t shift, int64_t length) {
    return Range{ceil_div(std::max<int64_t>(-shift, 0), window.stride),
                 ceil_div(std::max<int64_t>(length - shift, 0), window.stride)};
  };
  for (int64_t tap = 0; tap < taps(); ++tap) {
    const int64_t down = tap / op_.columns.size * op_.rows.dilation - op_.rows.before;
    const int64_t across = tap % op_.columns.size * op_.columns.dilation - op_.columns.before;
    const Box inside{block.rows.within(landing_inside(op_.rows, down, stack_.input.rows)),
                     block.columns.within(landing_inside(op_.columns, across, stack_.input.columns))};
    copy_padded({strided(input.image.from(down, across, 0)), input.zero}, block, inside, patch_at(offset_of_tap(tap)));
  }
  return patch_at(0).from(-block.rows.begin, -block.columns.begin, 0);
}

Product product_into(const Image& result, const Box& part, const float* bias, const Finish& finish, size_t pass,
                     size_t passes) {
  Product job{.pixels = part.extent().pixels(),
              .width = part.channels.size(),
              .start = pass == 0 ? bias : result.at(part),
              .start_stride = pass == 0 ? 0 : result.pixel_stride,
              .result = result.at(part),
              .result_stride = result.pixel_stride};
  if (pass == 0 && finish.addend != nullptr) {
    job.addend = finish.addend->at(part);
    job.addend_stride = finish.addend->pixel_stride;
  }
  if (pass + 1 == passes) {
    job.low = finish.low;
    job.high = finish.high;
  }
  return job;
}

}  // namespace tercel::cpu
