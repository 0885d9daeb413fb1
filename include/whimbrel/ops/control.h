#pragma once

// Control flow, sequences and optionals.

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Runs one of two graphs. Inputs: a boolean with one element, then the inputs of the branches,
/// which both take all of them.
struct If {
  Subgraph then_branch{};
  Subgraph else_branch{};
  WHIMBREL_OPERATOR(If, then_branch, else_branch)

  static constexpr Traits traits{.max_inputs = any_number, .any_rank = true};
  size_t output_count() const;
  std::vector<Type> infer(const Inputs& in) const;
};

/// A sequence of the inputs, which have one element type.
struct MakeSequence {
  WHIMBREL_OPERATOR(MakeSequence)

  static constexpr Traits traits{.max_inputs = any_number, .any_rank = true};
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// Inputs: a sequence and a position in it, which counts from the end if negative.
struct SequenceAt {
  WHIMBREL_OPERATOR(SequenceAt)

  static constexpr Traits traits{.min_inputs = 2, .any_rank = true};
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// Joins the tensors of a sequence along an axis: a new one, or one that they have.
struct JoinSequence {
  int64_t axis = 0;
  bool new_axis = true;
  WHIMBREL_OPERATOR(JoinSequence, axis, new_axis)

  static constexpr Traits traits{.any_rank = true};
  Type infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// Whether an optional holds something, as a boolean scalar. Other values always do.
struct HasValue {
  WHIMBREL_OPERATOR(HasValue)

  static constexpr Traits traits{.any_rank = true};
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// What an optional holds. An error if it is empty.
struct GetValue {
  WHIMBREL_OPERATOR(GetValue)

  static constexpr Traits traits{.any_rank = true};
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

}  // namespace WHIMBREL_PUBLIC whimbrel
