#pragma once

#include <filesystem>
#include <string>

#include "tercel/tensor.h"

/// NumPy's .npy format. It has no bf16, so two opaque bytes ("V2") stand for that, as in files saved with ml_dtypes.
namespace tercel::cli {

/// Reads an array of either memory order and either byte order.
Tensor read_npy(const std::filesystem::path& path);

/// What precedes the tensor's bytes in a file.
std::string npy_header(const Tensor& tensor);

}  // namespace tercel::cli
