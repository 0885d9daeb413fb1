#pragma once

// What many operators ask of their inputs. `what` names the input in messages.

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "whimbrel/op.h"

namespace whimbrel {

/// No tensor is this long on any axis, so sums of a few such numbers cannot overflow.
inline constexpr int64_t beyond_any_extent = int64_t{1} << 41;

using AxisSet = std::bitset<max_rank>;

/// A tensor of this rank can exist.
void require_rank_limit(size_t rank);

/// Axes that may count from the end, validated. None may be listed twice.
AxisSet resolve_axes(std::span<const int64_t> axes, size_t rank);

/// All inputs that are present have the element type of the first.
void require_one_dtype(const Inputs& in);
void require_float(const Type& type, std::string_view what);
void require_integer(const Type& type, std::string_view what);
void require_min_rank(const Type& type, size_t rank, std::string_view what);
void require_one_element(const Type& type, std::string_view what);
/// Broadcasting `shape` with `target` must give `target`.
void require_broadcasts_to(const Shape& shape, const Shape& target, std::string_view what);

/// The contents of a list of integers. Nothing if even their number is unknown.
std::optional<std::vector<Dim>> integer_list(const Descriptor& input, std::string_view what);
/// The same for a list that must have `count` entries.
std::vector<Dim> integer_list(const Descriptor& input, size_t count, std::string_view what);

/// The more telling of two extents that have to be equal.
Dim more_precise(const Dim& a, const Dim& b);

/// Whether `dim` is provably below zero.
bool is_negative(const Dim& dim);

}  // namespace whimbrel
