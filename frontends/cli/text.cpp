#include "text.h"

#include <fmt/core.h>

#include <cctype>

namespace tercel::cli {

std::string printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (c == '\n') {
      result += "\\n";
    } else if (result.ends_with('\xc2') && code >= 0x80 && code < 0xa0) {  // The second set of controls, in UTF-8.
      result.pop_back();
      result += fmt::format("\\x{:02x}", code);
    } else if (std::iscntrl(code)) {
      result += fmt::format("\\x{:02x}", code);
    } else {
      result += c;
    }
  }
  return result;
}

std::string describe(const Tensor& tensor) {
  return std::string(to_string(tensor.dtype())) + to_string(tensor.shape());
}

}  // namespace tercel::cli
