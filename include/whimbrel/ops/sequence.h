#pragma once

// Making and editing sequences. Negative axes and positions count from the end.

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// A sequence of no tensors or, if `optional` is set, an optional that holds no value of this kind.
struct Empty {
  DType dtype = DType::f32;
  Kind kind = Kind::sequence;
  bool optional = false;
  WHIMBREL_OPERATOR(Empty, dtype, kind, optional)

  static constexpr Traits traits{.min_inputs = 0};
  Type infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// The number of tensors, as an i64 scalar.
struct SequenceLength {
  WHIMBREL_OPERATOR(SequenceLength)

  static constexpr Traits traits{.any_rank = true};
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// Inputs: a sequence, a tensor and a position, by default the end.
struct SequenceInsert {
  WHIMBREL_OPERATOR(SequenceInsert)

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 3, .any_rank = true};
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// Inputs: a sequence and a position.
struct SequenceErase {
  WHIMBREL_OPERATOR(SequenceErase)

  static constexpr Traits traits{.min_inputs = 2, .any_rank = true};
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// Inputs: data and the extents of the parts: a list, or a scalar for all but a shorter last one.
/// Without them each part is one index of the axis, and lacks that axis.
struct SplitToSequence {
  int64_t axis = 0;
  WHIMBREL_OPERATOR(SplitToSequence, axis)

  static constexpr Traits traits{.max_inputs = 2, .any_rank = true};
  Type infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
