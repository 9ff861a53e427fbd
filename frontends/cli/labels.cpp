#include "labels.h"

#include "failure.h"
#include "files.h"
#include "text.h"

namespace tercel::cli {

std::vector<std::string> parse_labels(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.find('\0') != std::string_view::npos) fail("labels must be UTF-8 text, not UTF-16 or binary");

  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  std::vector<std::string_view> lines = split(text, line_end);
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  if (lines.empty()) fail("there are no labels");
  return {lines.begin(), lines.end()};
}

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  constexpr std::size_t kMaxMebibytes = 64;
  return with_context(path.string(), [&] { return parse_labels(read_file(path, kMaxMebibytes)); });
}

}  // namespace tercel::cli
