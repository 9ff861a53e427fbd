#pragma once

// What `Network::save` writes, as docs/saved-networks.md describes it. It holds the model in its own format and the
// changes as the caller asked for them, so nothing in it depends on how this release lowers or plans.

#include <filesystem>

#include "formats/original.h"
#include "lowering/edits.h"

namespace tercel {

struct Saved {
  Original original;
  std::vector<Edit> edits;
  std::map<std::string, std::string> metadata;
};

bool is_saved(std::string_view content);

/// The result's bytes stay in `file`.
Saved parse_saved(const Buffer& file);

void write_saved(const Saved& saved, const std::filesystem::path& path);

}  // namespace tercel
