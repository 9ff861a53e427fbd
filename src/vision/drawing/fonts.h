#pragma once

#include <optional>
#include <string_view>

#include "vision/drawing/coverage.h"

namespace tercel {

// Both give a line of text that starts at x = 0, on the baseline y = 0. `size` is the height of its capitals.

/// Characters that are not printable ASCII become spaces.
Coverage write_in_own_font(std::string_view text, float size);

/// UTF-8 in any script, shaped by Pango. Nothing if the system lacks that library, or a font for some character.
std::optional<Coverage> write_in_system_font(std::string_view text, float size);

}  // namespace tercel
