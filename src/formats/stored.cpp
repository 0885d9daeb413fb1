#include "formats/stored.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/check.h"

namespace whimbrel {

static_assert(std::endian::native == std::endian::little, "files store little-endian numbers");

void expect_stored(DType dtype, const Extents& shape, size_t needed, size_t stored,
                   std::string_view unit) {
  require(needed == stored, "{}{} needs {} {}, but {} are stored", dtype, shape, needed, unit,
          stored);
}

Tensor with_valid_booleans(Tensor tensor) {
  if (tensor.dtype() != DType::boolean) return tensor;
  for (std::byte& byte : tensor.bytes()) byte = std::min(byte, std::byte{1});
  return tensor;
}

Tensor from_bytes(DType dtype, const Extents& shape, std::span<const Bytes> parts,
                  const MappedFile* file) {
  size_t stored = 0;
  for (const Bytes part : parts) stored += part.size();
  expect_stored(dtype, shape, byte_size(dtype, shape), stored, "bytes");

  if (file != nullptr && parts.size() == 1 && dtype != DType::boolean) {
    return {dtype, shape, file->copy(parts[0])};
  }
  Tensor tensor(dtype, shape);
  auto next = tensor.bytes().begin();
  for (const Bytes part : parts) next = std::ranges::copy(part, next).out;
  return with_valid_booleans(std::move(tensor));
}

Tensor unpack(DType dtype, const Extents& shape, const Tensor& packed, int64_t bits) {
  const size_t in_byte = 8 / bits;
  expect_stored(dtype, shape, (byte_size(dtype, shape) + in_byte - 1) / in_byte, packed.byte_size(),
                "packed bytes");
  Tensor result(dtype, shape);
  const auto* from = packed.data<uint8_t>();
  const int mask = (1 << bits) - 1;
  const int sign = dtype == DType::i8 ? 1 << (bits - 1) : 0;
  int64_t bit = 0;
  for (std::byte& number : result.bytes()) {
    number = static_cast<std::byte>(((from[bit / 8] >> bit % 8 & mask) ^ sign) - sign);
    bit += bits;
  }
  return result;
}

}  // namespace whimbrel
