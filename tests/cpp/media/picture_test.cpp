// The formats themselves are tested through the command, in tests/python/media.

#include "tercel/media/picture.h"

#include <sys/stat.h>

#include <fstream>
#include <thread>

#include "media/clips.h"

namespace tercel::media {
namespace {

using Picture = InAFolder;

TEST_F(Picture, IsTheSameInAFileAndInMemory) {
  for (const std::string extension : {"png", ".TIF", "bmp", "pgm", "jp2"}) {
    const std::string name = "p." + extension;
    write_picture(name, flat(100));
    const std::vector<std::byte> bytes = encode_picture(flat(100), extension);
    EXPECT_EQ(content_of(name), std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size())) << name;
    EXPECT_EQ(level_of(read_picture(name)), 100) << name;
    EXPECT_EQ(level_of(read_picture(bytes)), 100) << name;
  }
}

TEST_F(Picture, DoesNotReferToItsBytes) {
  std::vector<std::byte> bytes = encode_picture(flat(100), "ppm");
  const Frame frame = read_picture(bytes);
  std::ranges::fill(bytes, std::byte{0});
  EXPECT_EQ(level_of(frame), 100);
}

TEST_F(Picture, ComesWholeThroughAPipe) {
  write_picture("p.bmp", flat(100, 400, 300));
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  const std::jthread writer([] { std::ofstream("pipe") << content_of("p.bmp"); });
  EXPECT_EQ(read_picture("pipe").height(), 300);
}

TEST_F(Picture, ShrinksOnlyIfItIsAskedToAndIsAJpeg) {
  const PictureOptions options{Preprocess{.width = 16, .height = 16, .resample = Resampling::pillow_bilinear}};
  const Frame large = flat(100, 640, 480);
  EXPECT_EQ(read_picture(encode_picture(large, "jpg"), options).width(), 80);
  EXPECT_EQ(read_picture(encode_picture(large, "jpg")).width(), 640);
  EXPECT_EQ(read_picture(encode_picture(large, "png"), options).width(), 640);
}

TEST_F(Picture, ThatCannotBeReadIsNamed) {
  std::ofstream("empty.png").close();
  std::ofstream("text.png") << "no picture";
  std::ofstream("huge.jpg") << "\xff\xd8\xff";
  std::filesystem::resize_file("huge.jpg", (1 << 30) + 1);
  const auto reading = [](const char* path) { return [=] { read_picture(path); }; };
  EXPECT_THAT(reading("missing.png"), fails_with(ErrorCode::io, "missing.png: cannot open: No such file"));
  EXPECT_THAT(reading("."), fails_with(ErrorCode::io, ".: cannot read: Is a directory"));
  EXPECT_THAT(reading("empty.png"), fails_with(ErrorCode::io, "empty.png: the file is empty"));
  EXPECT_THAT(reading("text.png"), fails_with(ErrorCode::unsupported, "text.png: not a picture"));
  EXPECT_THAT(reading("huge.jpg"), fails_with(ErrorCode::unsupported, "huge.jpg: the picture is larger than 1 GiB"));
}

TEST_F(Picture, ThatCannotBeWrittenLeavesTheOldFile) {
  std::ofstream("p.webp") << "old";
  EXPECT_THAT([] { write_picture("p.webp", flat(0, 17000, 1)); }, fails_with(ErrorCode::io, "p.webp: cannot encode"));
  EXPECT_THAT([] { write_picture("p.webp", flat(0), 0); }, fails_with(ErrorCode::invalid_argument, "p.webp: quality"));
  EXPECT_THAT([] { write_picture("p.svg", flat(0)); }, fails_with(ErrorCode::invalid_argument, "p.svg: expected"));
  EXPECT_EQ(content_of("p.webp"), "old");
}

}  // namespace
}  // namespace tercel::media
