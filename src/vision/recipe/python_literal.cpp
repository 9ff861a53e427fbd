#include "vision/recipe/python_literal.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>

#include "base/error.h"
#include "vision/recipe/labels.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

void append_utf8(std::string& text, std::uint32_t code) {
  const int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  const std::uint32_t lead = following == 0 ? 0 : 0xff80 >> following;
  text += static_cast<char>(lead | code >> 6 * following);
  for (int i = following - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

/// Takes the parts of a Python literal off the front of a text.
class PythonText {
 public:
  explicit PythonText(std::string_view text) : rest_(text) {}

  bool take(char expected) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char expected) { require(take(expected), "expected '{}' at {}", expected, excerpt(rest_)); }

  std::string_view until(char end) { return trim(next(std::min(rest_.find(end), rest_.size()))); }

  std::string string() {
    const char quote = take('"') ? '"' : '\'';
    if (quote == '\'') expect(quote);
    std::string text;
    for (char c = next(1)[0]; c != quote; c = next(1)[0]) {
      if (c == '\\') {
        append_utf8(text, escape());
      } else {
        text += c;
      }
    }
    return text;
  }

 private:
  std::string_view next(size_t count) {
    require(count <= rest_.size(), "a name has no closing quote");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::uint32_t hexadecimal(size_t digits) {
    const std::string_view text = next(digits);
    std::uint32_t code = 0;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), code, 16).ptr;
    const bool whole = end == text.data() + digits;
    require(whole && code <= 0x10ffff, "{} is no character's code", excerpt(text));
    return code;
  }

  std::uint32_t escape() {
    switch (const char c = next(1)[0]) {
      case 'n': return '\n';
      case 'r': return '\r';
      case 't': return '\t';
      case 'x': return hexadecimal(2);
      case 'u': return hexadecimal(4);
      case 'U': return hexadecimal(8);
      default: return static_cast<unsigned char>(c);
    }
  }

  std::string_view rest_;
};

}  // namespace

std::vector<std::string> parse_python_labels(std::string_view text) {
  PythonText literal(text);
  const bool numbered = literal.take('{');
  if (!numbered) literal.expect('[');
  const char end = numbered ? '}' : ']';
  std::vector<std::string> names;
  for (bool first = true; !literal.take(end); first = false) {
    if (!first) literal.expect(',');
    const std::string key = numbered ? std::string(literal.until(':')) : std::to_string(names.size());
    if (numbered) literal.expect(':');
    set_label(names, key, literal.string());
  }
  return names;
}

}  // namespace tercel
