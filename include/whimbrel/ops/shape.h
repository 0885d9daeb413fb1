#pragma once

// Operators that read shapes, or move elements without computing. Negative axes and indices count
// from the end. Inputs that hold shapes or indices may be of any integer type.

#include <cstdint>
#include <string>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// The input's extents on the axes [start, end), as i64. The range is clipped to the rank.
struct ShapeOf {
  int64_t start = 0;
  int64_t end = INT64_MAX;
  WHIMBREL_OPERATOR(ShapeOf, start, end)

  static constexpr Traits traits{.reads_only_shapes = true, .any_rank = true};
  Type infer(const Inputs& in) const;
  std::vector<Dim> elements(const Inputs& in) const;
};

/// An integer tensor of expressions over symbols, where `symbols[i]` is the extent of input i on
/// axis `axes[i]`. Folded shape arithmetic becomes this.
struct Dimensions {
  std::vector<Dim> values{};
  std::vector<int64_t> shape{};
  DType dtype = DType::i64;
  std::vector<std::string> symbols{};
  std::vector<int64_t> axes{};
  WHIMBREL_OPERATOR(Dimensions, values, shape, dtype, symbols, axes)

  static constexpr Traits traits{
      .max_inputs = any_number, .reads_only_shapes = true, .any_rank = true};
  Type infer(const Inputs& in) const;
  std::vector<Dim> elements(const Inputs& in) const;
};

/// Inputs: data and the new shape. One extent may be -1, for whatever is left. An extent of 0
/// copies the input's on that axis, unless `allow_zero` is set.
struct Reshape {
  bool allow_zero = false;
  WHIMBREL_OPERATOR(Reshape, allow_zero)

  static constexpr Traits traits{
      .min_inputs = 2, .shape_inputs = {1}, .moved_inputs = {0}, .view = true, .any_rank = true};
  Type infer(const Inputs& in) const;
};

/// A matrix with the axes before `axis` as its rows.
struct Flatten {
  int64_t axis = 1;
  WHIMBREL_OPERATOR(Flatten, axis)

  static constexpr Traits traits{.moved_inputs = {0}, .view = true};
  Type infer(const Inputs& in) const;
};

/// Removes axes of extent 1: those listed, or all of them if none is.
struct Squeeze {
  std::vector<int64_t> axes{};
  WHIMBREL_OPERATOR(Squeeze, axes)

  static constexpr Traits traits{.moved_inputs = {0}, .view = true};
  Type infer(const Inputs& in) const;
};

/// Inserts axes of extent 1 at these positions of the output.
struct Unsqueeze {
  std::vector<int64_t> axes{};
  WHIMBREL_OPERATOR(Unsqueeze, axes)

  static constexpr Traits traits{.moved_inputs = {0}, .view = true};
  Type infer(const Inputs& in) const;
};

/// Output axis i is input axis `perm[i]`. An empty `perm` reverses the axes.
struct Transpose {
  std::vector<int64_t> perm{};
  WHIMBREL_OPERATOR(Transpose, perm)

  static constexpr Traits traits{.moved_inputs = {0}};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
  /// The permutation, spelled out and validated for an input of this rank.
  Extents permutation(size_t rank) const;
};

/// Inputs: data and a shape. The output has the shape that the two broadcast to.
struct Expand {
  WHIMBREL_OPERATOR(Expand)

  static constexpr Traits traits{.min_inputs = 2, .shape_inputs = {1}, .moved_inputs = {0}};
  static Type infer(const Inputs& in);
  static void evaluate(InTensors in, OutTensors out);
};

struct Concat {
  int64_t axis = 0;
  WHIMBREL_OPERATOR(Concat, axis)

  static constexpr Traits traits{.max_inputs = any_number, .moved_inputs = InputSet::all()};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// Inputs: data and, optionally, the extent of each part. Without them the parts have
/// ceil(extent / parts) elements, and the last has what is left.
struct Split {
  int64_t axis = 0;
  int64_t parts = 2;
  WHIMBREL_OPERATOR(Split, axis, parts)

  static constexpr Traits traits{
      .max_inputs = 2, .shape_inputs = {1}, .moved_inputs = {0}, .any_rank = true};
  size_t output_count() const { return static_cast<size_t>(parts); }
  std::vector<Type> infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// Python's slicing. Inputs: data, starts and ends, with one of each for every entry of `axes`.
/// Empty lists mean the leading axes, and steps of 1.
struct Slice {
  std::vector<int64_t> axes{};
  std::vector<int64_t> steps{};
  WHIMBREL_OPERATOR(Slice, axes, steps)

  static constexpr Traits traits{.min_inputs = 3, .shape_inputs = {1, 2}, .moved_inputs = {0}};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// As in NumPy: `symmetric` repeats the edge, and `reflect` does not.
enum class PadMode : uint8_t { constant, reflect, edge, wrap, symmetric };

/// Inputs: data; the amounts at the start of every axis, then at the end of every axis; an optional
/// scalar to fill with, by default 0. A negative amount crops.
struct Pad {
  PadMode mode = PadMode::constant;
  WHIMBREL_OPERATOR(Pad, mode)

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 3, .shape_inputs = {1}};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// NumPy's take. Inputs: data and indices. An index out of range is an error, here and below.
struct Gather {
  int64_t axis = 0;
  WHIMBREL_OPERATOR(Gather, axis)

  static constexpr Traits traits{.min_inputs = 2, .moved_inputs = {0}};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// PyTorch's gather: the output has the shape of the indices.
struct GatherElements {
  int64_t axis = 0;
  WHIMBREL_OPERATOR(GatherElements, axis)

  static constexpr Traits traits{.min_inputs = 2, .moved_inputs = {0}};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// The last axis of the indices holds coordinates into the axes of the data after `batch_dims`.
struct GatherND {
  int64_t batch_dims = 0;
  WHIMBREL_OPERATOR(GatherND, batch_dims)

  static constexpr Traits traits{.min_inputs = 2, .moved_inputs = {0}};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// NumPy's arange. Inputs: the scalars start, limit and step.
struct Range {
  WHIMBREL_OPERATOR(Range)

  static constexpr Traits traits{.min_inputs = 3, .shape_inputs = {0, 1, 2}};
  static Type infer(const Inputs& in);
  static void evaluate(InTensors in, OutTensors out);
};

}  // namespace WHIMBREL_PUBLIC whimbrel
