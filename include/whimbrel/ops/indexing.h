#pragma once

// Operators that find elements, or put them at given places. Indices are i64. Negative axes and
// indices count from the end. Where elements are ordered, NaN is the largest.

#include <cstdint>
#include <vector>

#include "whimbrel/ops/math.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// The index of the largest element along an axis, which stays with extent 1. As in NumPy, NaN wins
/// even if `smallest` is set.
struct ArgExtreme {
  int64_t axis = 0;
  bool smallest = false;
  bool last_of_ties = false;
  WHIMBREL_OPERATOR(ArgExtreme, axis, smallest, last_of_ties)

  static constexpr Traits traits{.any_rank = true};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// Inputs: data and k. Outputs: the k largest elements along the last axis, in order, and their
/// indices. Of equal elements, the earlier comes first.
struct TopK {
  bool smallest = false;
  WHIMBREL_OPERATOR(TopK, smallest)

  static constexpr Traits traits{.min_inputs = 2, .shape_inputs = {1}, .any_rank = true};
  static size_t output_count() { return 2; }
  static std::vector<Type> infer(const Inputs& in);
  void evaluate(InTensors in, OutTensors out) const;
};

/// What an update does to the element that it lands on. Updates apply in row-major order.
enum class Update : uint8_t { replace, add, multiply, max, min };

/// The inverse of GatherElements. Inputs: data, indices and updates.
struct ScatterElements {
  int64_t axis = 0;
  Update update = Update::replace;
  WHIMBREL_OPERATOR(ScatterElements, axis, update)

  static constexpr Traits traits{.min_inputs = 3};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// The inverse of GatherND. Inputs: data, indices and updates.
struct ScatterND {
  Update update = Update::replace;
  WHIMBREL_OPERATOR(ScatterND, update)

  static constexpr Traits traits{.min_inputs = 3};
  static Type infer(const Inputs& in);
  void evaluate(InTensors in, OutTensors out) const;
};

/// The coordinates of the true elements of a boolean tensor, as [rank, count].
struct NonZero {
  WHIMBREL_OPERATOR(NonZero)

  static constexpr Traits traits{.any_rank = true};
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// Groups the equal rows of a matrix: sorted, or in the order of their first appearance. Outputs:
/// the first row of each group, the group of each row, and the size of each group.
struct UniqueRows {
  bool sorted = true;
  WHIMBREL_OPERATOR(UniqueRows, sorted)

  static constexpr Traits traits{.any_rank = true};
  static size_t output_count() { return 3; }
  static std::vector<Type> infer(const Inputs& in);
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// A Reduce, Squeeze, Unsqueeze, Slice or Dft whose axes are data. They follow the last input that
/// the operator can have, and a Slice's steps follow them.
struct WithAxes {
  Op op = Reduce{};
  /// An empty list of axes gives the first input as it is.
  bool skip_if_empty = false;
  WHIMBREL_OPERATOR(WithAxes, op, skip_if_empty)

  static constexpr Traits traits{.min_inputs = 1, .max_inputs = 5, .any_rank = true};
  Type infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
  /// The operator with these axes and steps.
  Op bound(const std::vector<int64_t>& axes, const std::vector<int64_t>& steps = {}) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
