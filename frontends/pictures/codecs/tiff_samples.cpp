#include "pictures/codecs/tiff_samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace tercel::pictures {
namespace {

static_assert(std::endian::native == std::endian::little, "a sample is stored as the first bytes of a wider number");

DType dtype_of_samples(int sample_format, int bits) {
  if (sample_format == SAMPLEFORMAT_IEEEFP) {
    if (bits == 16) return DType::f16;
    if (bits == 32) return DType::f32;
    if (bits == 64) return DType::f64;
  } else if (sample_format <= SAMPLEFORMAT_VOID && bits >= 1 && (bits <= 32 || bits == 64)) {
    const bool is_signed = sample_format == SAMPLEFORMAT_INT;
    if (bits <= 8) return is_signed ? DType::i8 : DType::u8;
    if (bits <= 16) return is_signed ? DType::i16 : DType::u16;
    if (bits <= 32) return is_signed ? DType::i32 : DType::u32;
    return is_signed ? DType::i64 : DType::u64;
  }
  fail_unsupported(PictureFormat::tiff, fmt::format("its samples have {} bits and the format {}", bits, sample_format));
}

/// How samples lie in a row of a strip or a tile.
struct Packing {
  int bits;
  bool is_signed;

  /// libtiff puts whole bytes in the machine's order. Other samples are packed from the highest bit down.
  std::uint64_t sample(const std::byte* row, std::size_t index) const {
    std::uint64_t value = 0;
    if (bits % 8 == 0) {
      std::memcpy(&value, row + index * (bits / 8), bits / 8);
    } else {
      const std::size_t end = (index + 1) * bits;
      for (std::size_t at = index * bits / 8; at * 8 < end; ++at) value = value << 8 | std::to_integer<int>(row[at]);
      value >>= -end % 8;
    }
    const int spare = 64 - bits;
    return is_signed ? static_cast<std::int64_t>(value << spare) >> spare : value << spare >> spare;
  }
};

/// A strip is a tile as wide as the picture.
struct Blocks {
  bool are_tiles;
  std::int64_t width;
  std::int64_t height;
  std::int64_t pitch;
};

Blocks blocks_of(const TiffFile& file, int width, int height) {
  if (TIFFIsTiled(file.get()) != 0) {
    return {true, file.find<std::uint32_t>(TIFFTAG_TILEWIDTH).value_or(0),
            file.find<std::uint32_t>(TIFFTAG_TILELENGTH).value_or(0), TIFFTileRowSize(file.get())};
  }
  const std::int64_t rows = file.find<std::uint32_t>(TIFFTAG_ROWSPERSTRIP).value_or(height);
  return {false, width, std::min<std::int64_t>(rows, height), TIFFScanlineSize(file.get())};
}

/// Tiles may overhang a small picture, but a header must not make it cost more than a large one.
void check_blocks(const Blocks& blocks, const Tensor& pixels) {
  constexpr std::int64_t kLargestUsualTile = 64 << 20;
  constexpr std::int64_t kMostBandsForEachUsed = 256;
  if (blocks.width < 1 || blocks.height < 1 || blocks.pitch < 1)
    fail_damaged(PictureFormat::tiff, "its strips or tiles are empty");
  const std::int64_t most = kLargestUsualTile + kMostBandsForEachUsed * static_cast<std::int64_t>(pixels.byte_size());
  if (blocks.height > most / blocks.pitch) fail_unsupported(PictureFormat::tiff, "its strips or tiles are too large");
}

void read_block(TiffFile& file, const Blocks& blocks, std::int64_t x, std::int64_t y, int plane,
                std::span<std::byte> target) {
  TIFF* tiff = file.get();
  const tmsize_t size = std::ssize(target);
  file.check([&] {
    return size == (blocks.are_tiles
                        ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, 0, plane), target.data(), size)
                        : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, plane), target.data(), size));
  });
}

}  // namespace

Tensor read_tiff_samples(TiffFile& file, int width, int height, int channels) {
  const int sample_format = file.find<std::uint16_t>(TIFFTAG_SAMPLEFORMAT).value_or(SAMPLEFORMAT_UINT);
  const Packing packing{file.find<std::uint16_t>(TIFFTAG_BITSPERSAMPLE).value_or(1), sample_format == SAMPLEFORMAT_INT};
  Tensor pixels(dtype_of_samples(sample_format, packing.bits), {height, width, channels});
  const std::int64_t size = static_cast<std::int64_t>(size_of(pixels.dtype()));

  const bool is_planar = file.find<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const int stored = is_planar ? 1 : file.find<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL).value_or(1);
  const int wanted = is_planar ? 1 : channels;
  const auto copy_row = [&](const std::byte* source, std::int64_t count, std::byte* target) {
    if (stored == channels && packing.bits == 8 * size) {
      std::copy_n(source, count * channels * size, target);
      return;
    }
    for (std::int64_t x = 0; x < count; ++x) {
      for (int channel = 0; channel < wanted; ++channel) {
        const std::uint64_t value = packing.sample(source, x * stored + channel);
        std::memcpy(target + (x * channels + channel) * size, &value, size);
      }
    }
  };

  const Blocks blocks = blocks_of(file, width, height);
  check_blocks(blocks, pixels);
  if (blocks.pitch * 8 < blocks.width * stored * packing.bits) fail_damaged(PictureFormat::tiff, "its rows are short");
  const Buffer block = Buffer::allocate(blocks.height * blocks.pitch);
  for (int plane = 0; plane < channels; plane += wanted) {
    for (std::int64_t top = 0; top < height; top += blocks.height) {
      const std::int64_t rows = std::min(blocks.height, height - top);
      for (std::int64_t left = 0; left < width; left += blocks.width) {
        const std::size_t bytes = (blocks.are_tiles ? blocks.height : rows) * blocks.pitch;
        read_block(file, blocks, left, top, plane, {block.data(), bytes});
        for (std::int64_t y = 0; y < rows; ++y) {
          copy_row(block.data() + y * blocks.pitch, std::min(blocks.width, width - left),
                   pixels.data() + (((top + y) * width + left) * channels + plane) * size);
        }
      }
    }
  }
  return pixels;
}

Tensor read_tiff_as_rgb(TiffFile& file, int width, int height) {
  std::array<char, 1024> cause{};
  if (TIFFRGBAImageOK(file.get(), cause.data()) == 0) fail_unsupported(PictureFormat::tiff, cause.data());
  Tensor pixels(DType::u8, {height, width, 3});
  check_blocks(blocks_of(file, width, height), pixels);
  const Tensor packed(DType::u32, {height, width});
  const std::span<std::uint32_t> words = packed.values<std::uint32_t>();
  // Asked for the file's own orientation, libtiff leaves the rows as they are stored.
  const int as_stored = file.find<std::uint16_t>(TIFFTAG_ORIENTATION).value_or(ORIENTATION_TOPLEFT);
  file.check([&] { return TIFFReadRGBAImageOriented(file.get(), width, height, words.data(), as_stored, 1) != 0; });
  for (std::size_t index = 0; index < words.size(); ++index) std::memcpy(pixels.data() + 3 * index, &words[index], 3);
  return pixels;
}

}  // namespace tercel::pictures
