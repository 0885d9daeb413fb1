#pragma once

// NumPy's .npy files. Strings are NumPy's fixed-width ones, and bf16 is "<V2", as ml_dtypes has it.

#include <filesystem>

#include "whimbrel/tensor.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Takes either byte order, and C or Fortran order. Pickled objects are refused.
Tensor read_npy(const std::filesystem::path& path);

/// The file is written whole or not at all.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace WHIMBREL_PUBLIC whimbrel
