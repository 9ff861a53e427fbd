// Gives a folder's files to a target, without libFuzzer.

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "targets.h"

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape): an exception is a finding.
  if (count != 3) {
    std::fputs("usage: tercel_replay TARGET FOLDER\n", stderr);
    return 2;
  }
  const tercel::fuzz::Target target = tercel::fuzz::find_target(arguments[1]);
  int ran = 0;
  int wrongly_refused = 0;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(arguments[2])) {
    std::fprintf(stderr, "%s: ", entry.path().filename().c_str());
    std::ostringstream file;
    file << std::ifstream(entry.path(), std::ios::binary).rdbuf();
    const bool runs = target(file.view());
    std::fputs(runs ? "ran\n" : "refused\n", stderr);
    ran += runs ? 1 : 0;
    wrongly_refused += !runs && entry.path().filename().string().starts_with("runs-") ? 1 : 0;
  }
  // A file that is refused early tests little.
  return ran > 0 && wrongly_refused == 0 ? 0 : 1;
}
