#include "vision/recipe/text.h"

#include <array>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/error.h"

namespace tercel {
namespace {

/// What Notepad calls Unicode, and what PowerShell's `>` writes. `bytes` start with a byte order mark.
std::string from_utf16(std::string_view bytes) {
  require_argument(bytes.size() % 2 == 0, "the UTF-16 text is cut off");
  const size_t high = bytes[0] == '\xfe' ? 0 : 1;
  const auto byte = [&](size_t at) { return static_cast<unsigned char>(bytes[at]); };
  std::u16string units;
  for (size_t at = 0; at < bytes.size(); at += 2)
    units += static_cast<char16_t>(byte(at + high) << 8 | byte(at + 1 - high));
  try {
    return std::filesystem::path(units).string();  // The standard library's one conversion that is not deprecated.
  } catch (const std::system_error&) {
    fail(ErrorCode::invalid_argument, "the UTF-16 text is damaged");
  }
}

}  // namespace

std::string alternatives(const std::vector<std::string_view>& names) {
  std::string list;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0) list += i + 1 < names.size() ? ", " : " or ";
    list += names[i];
  }
  return list;
}

std::string excerpt(std::string_view text) {
  constexpr size_t kLongest = 100;
  std::string shown = "'";
  for (const char c : text.substr(0, kLongest)) {
    shown += std::iscntrl(static_cast<unsigned char>(c)) ? fmt::format("\\x{:02x}", int{c}) : std::string(1, c);
  }
  return shown + (text.size() > kLongest ? "...'" : "'");
}

std::string_view as_utf8(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  require_argument(text.find('\0') == std::string_view::npos,
                   "expected text in UTF-8, or in UTF-16 with a byte order mark");
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

bool is_utf8(std::string_view text) {
  try {
    return text.empty() || !std::filesystem::path(text).u32string().empty();
  } catch (const std::system_error&) {
    return false;
  }
}

bool is_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

std::string read_text(const std::filesystem::path& path) {
  constexpr size_t kMaxMebibytes = 64;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail(ErrorCode::io, "cannot open: {}", std::generic_category().message(errno));
  std::string text;
  std::array<char, 1 << 14> block{};
  while (!std::feof(file.get())) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get())) fail(ErrorCode::io, "cannot read: {}", std::generic_category().message(errno));
    require_argument(text.size() <= kMaxMebibytes << 20, "the file is larger than {} MiB", kMaxMebibytes);
  }
  return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ? from_utf16(text) : text;
}

}  // namespace tercel
