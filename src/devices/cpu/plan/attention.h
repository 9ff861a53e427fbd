#pragma once

#include "passes/rewrite.h"

namespace tercel::cpu {

/// softmax(q * k * scale + masks) * v -> Attention, so that the scores are never stored whole.
Value form_attention(const Site& site);

}  // namespace tercel::cpu
