#include "streams/secrets.h"

#include <algorithm>
#include <cctype>
#include <string_view>
#include <vector>

namespace tercel::streams {
namespace {

constexpr std::string_view kStars = "***";
constexpr std::size_t kNowhere = std::string::npos;

/// Where an address can be read in several ways, it hides what any of them would.
class Redaction {
 public:
  Redaction(std::string_view text, bool is_message) : text_(text), is_message_(is_message), hidden_(text.size()) {
    // A URL that was taken for a path has lost a slash.
    for (std::size_t colon = 0; (colon = text.find(":/", colon)) != kNowhere; ++colon) {
      const bool has_host = text.substr(colon).starts_with("://");
      const std::size_t start = colon + (has_host ? 3 : 2);
      const std::size_t path = std::min(text.find_first_of("/?#", start), text.size());
      if (const std::size_t scheme = start_of_scheme(colon); scheme > 0 && text[scheme - 1] == '=')
        hide(scheme, end_from(colon));
      hide_login(start, has_host);
      hide_parameters(path, end_from(path));
    }
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::max(end_from(start), start);
      hide_without_scheme(start, end);
    }
  }

  std::string shown() const {
    std::string shown;
    for (std::size_t i = 0; i < text_.size(); ++i) {
      if (!hidden_[i]) shown += text_[i];
      if (hidden_[i] && (i == 0 || !hidden_[i - 1])) shown += kStars;
    }
    return shown;
  }

 private:
  std::size_t start_of_scheme(std::size_t at) const {
    const auto belongs = [](unsigned char c) { return std::isalnum(c) || c == '+' || c == ':'; };
    while (at > 0 && belongs(text_[at - 1])) --at;
    return at;
  }

  std::size_t end_from(std::size_t at) const {
    const std::size_t space = is_message_ ? text_.find(' ', at) : kNowhere;
    return space == kNowhere ? text_.size() : space - (space > 0 && text_[space - 1] == ':');
  }

  /// As in admin:secret@door/1 and door/1?key=secret. A colon after a slash is a path's.
  void hide_without_scheme(std::size_t start, std::size_t end) {
    const std::string_view word = text_.substr(start, end - start);
    if (word.find(":/") != kNowhere) return;
    const std::size_t colon = word.find_first_of(":/", word.starts_with("//") ? 2 : 0);
    if (const std::size_t last = word.rfind('@'); last != kNowhere && colon < last && word[colon] == ':')
      hide(start + colon + 1, start + last);
    if (const std::size_t query = word.find('?'); word.find('=', query) != kNowhere)
      hide_parameters(start + query, end);
  }

  void hide_login(std::size_t start, bool has_host) {
    // People leave / and @ unescaped in passwords, so all is hidden up to the last @. That may be in a parameter.
    if (const std::size_t colon = text_.find(':', start), last = text_.rfind('@'); last != kNowhere && colon < last)
      hide(colon + 1, last);
    // A name without a password is a token.
    const std::size_t end = std::min(text_.find_first_of("@:/ ", start), text_.size());
    if (const std::string_view rest = text_.substr(end); has_host && (rest.starts_with('@') || rest.starts_with(":@")))
      hide(start, end + rest.find('@'));
  }

  /// Cameras take parameters in the path too, as in /user=admin&password=x.
  void hide_parameters(std::size_t at, std::size_t end) {
    const std::size_t query = std::min(text_.find_first_of("?#", at), end);
    for (std::size_t next = 0; at < end; at = next + 1) {
      next = std::min(text_.find('&', at), at <= query ? query : end);
      const std::string_view part = text_.substr(at, next - at);
      // A token may stand alone, and in Base64 it may end with = signs.
      const std::size_t equals = part.find('=');
      if (equals != kNowhere && part.find_first_not_of('=', equals) != kNowhere) {
        hide(at + equals + 1, next);
      } else if (at > query) {
        hide(at, next);
      }
    }
  }

  void hide(std::size_t from, std::size_t to) {
    for (; from < to; ++from) hidden_[from] = true;
  }

  std::string_view text_;
  bool is_message_;
  std::vector<bool> hidden_;
};

}  // namespace

std::string hide_secrets(const std::string& address) { return Redaction(address, false).shown(); }

std::string hide_secrets_in_message(const std::string& message) { return Redaction(message, true).shown(); }

std::string hide_value(const std::string& option) {
  const std::size_t equals = option.find('=');
  return equals == kNowhere ? option : option.substr(0, equals + 1) + std::string(kStars);
}

}  // namespace tercel::streams
