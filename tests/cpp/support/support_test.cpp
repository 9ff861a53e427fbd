#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <fstream>

#include "errors.h"
#include "support/atomic_file.h"
#include "support/text.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

TEST(Text, IsCutIntoTrimmedPieces) {
  EXPECT_EQ(trim(" \t a b\r\n"), "a b");
  EXPECT_EQ(trim(" \n"), "");
  EXPECT_THAT(split("1 x,x 2 ", 'x'), ElementsAre("1", ",", "2"));
  EXPECT_THAT(split("", ','), ElementsAre(""));
  EXPECT_THAT(split_list(" a\\,b ,, c,"), ElementsAre("a\\,b", "c"));
}

TEST(Text, IsANumberOnlyAsAWhole) {
  EXPECT_EQ(parse_number<int>("-12"), -12);
  EXPECT_EQ(parse_number<double>("2.5e1"), 25);
  for (const char* text : {"", " 1", "1x", "1.5", "4294967296"})
    EXPECT_EQ(parse_number<int>(text), std::nullopt) << text;
}

class AtomicWriting : public testing::Test {
 protected:
  AtomicWriting() { fs::create_directories(folder_); }
  ~AtomicWriting() override { fs::remove_all(folder_); }

  std::string content() const {
    std::string word;
    std::ifstream(path_) >> word;
    return word;
  }

  static constexpr std::array<std::string_view, 2> kParts{"ne", "w"};
  fs::path folder_ = fs::path(testing::TempDir()) / fmt::format("tercel-atomic-{}", getpid());
  fs::path path_ = folder_ / "file";
};

TEST_F(AtomicWriting, ChangesNothingUntilItCommits) {
  std::ofstream(path_) << "old";
  AtomicFile(path_).write(kParts);
  EXPECT_EQ(content(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
  EXPECT_EQ(message_of(ErrorCode::io, [&] { const AtomicFile file(folder_); }),
            "cannot write: this is not a regular file");
}

TEST_F(AtomicWriting, HasNoNameThatAKilledProcessWouldLeave) {
  for (const int earlier_files : {0, 1}) {
    AtomicFile file(path_);
    file.write(kParts);
    EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), earlier_files);
    file.commit();
    EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
    EXPECT_EQ(content(), "new");
  }
}

TEST_F(AtomicWriting, KeepsAPrivateFilePrivateThroughout) {
  std::ofstream(path_) << "old";
  fs::permissions(path_, fs::perms::owner_read);
  AtomicFile file(path_);
  EXPECT_EQ(fs::status(file.temporary()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  file.write(kParts);
  file.commit();
  EXPECT_EQ(content(), "new");
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms::owner_read);
}

TEST_F(AtomicWriting, CanWriteUnderAUmaskThatMakesFilesReadOnly) {
  const mode_t before = umask(0277);
  AtomicFile file(path_);
  umask(before);
  EXPECT_EQ(fs::status(file.temporary()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  file.commit();
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms::owner_read);
}

}  // namespace
}  // namespace tercel
