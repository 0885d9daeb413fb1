#pragma once

#include <cstdint>
#include <span>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// MatMul with weights that are quantised in blocks of their depth, as language models have them.
/// Inputs: data, [..., depth]; u8 codes of `bits` bits, [columns, blocks, block], whose last block
/// may be padded; scales, [columns, blocks]; and optionally zero points of that shape. Those two
/// have the data's type. A weight is (code - zero point) * scale.
struct BlockMatMul {
  int64_t depth = 1;
  int64_t bits = 4;
  WHIMBREL_OPERATOR(BlockMatMul, depth, bits)

  /// That of all blocks, if the input is left out.
  int64_t usual_zero_point() const { return int64_t{1} << (bits - 1); }

  static constexpr Traits traits{.min_inputs = 3, .max_inputs = 4};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
