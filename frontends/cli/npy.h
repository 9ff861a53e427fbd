#pragma once

#include <filesystem>

#include "files.h"
#include "tercel/tensor.h"

/// NumPy's .npy format. It has no bf16, so two opaque bytes ("V2") stand for that, as in files saved with ml_dtypes.
namespace tercel::cli {

/// Reads an array of either memory order and either byte order.
Tensor read_npy(const std::filesystem::path& path);

void write_npy(const Tensor& tensor, PendingFile& file);

}  // namespace tercel::cli
