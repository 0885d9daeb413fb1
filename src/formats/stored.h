#pragma once

// Weights, as files store them.

#include <cstddef>
#include <span>
#include <string_view>

#include "core/file.h"
#include "whimbrel/tensor.h"

namespace whimbrel {

using Bytes = std::span<const std::byte>;

/// An error unless as much is stored as the type needs.
void expect_stored(DType dtype, const Extents& shape, size_t needed, size_t stored,
                   std::string_view unit);

/// Any byte but 0 is true in a file, but only 1 is in C++.
Tensor with_valid_booleans(Tensor tensor);

/// A copy of little-endian numbers. If they lie in a mapped file, its pages are released.
Tensor from_bytes(DType dtype, const Extents& shape, std::span<const Bytes> parts,
                  const MappedFile* file);

/// An i8 or u8 tensor of numbers that share bytes, from the low bits up.
Tensor unpack(DType dtype, const Extents& shape, const Tensor& packed, int64_t bits);

}  // namespace whimbrel
