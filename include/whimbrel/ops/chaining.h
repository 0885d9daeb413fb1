#pragma once

// What `Graph::prepend` puts between transforms and a network.

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Hands on its inputs, and names their extents so that rewrites can reason about them. `extents`
/// has an entry for each axis of each input in turn. Axes that share a symbol must be equal.
struct NameExtents {
  int64_t inputs = 1;
  std::vector<Dim> extents{};
  WHIMBREL_OPERATOR(NameExtents, inputs, extents)

  static constexpr Traits traits{.max_inputs = any_number};
  size_t output_count() const { return static_cast<size_t>(inputs); }
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// Whether an optional boolean is there and true, as a boolean scalar.
struct IsSet {
  WHIMBREL_OPERATOR(IsSet)

  static constexpr Traits traits{};
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

}  // namespace WHIMBREL_PUBLIC whimbrel
