#pragma once

// How kernels see tensors: where their memory is, and which element each index means.

#include <cstdint>
#include <span>
#include <vector>

#include "backends/backend.h"

namespace whimbrel::opencl {

/// Memory that a run provides, or that the workload owns.
struct Place {
  enum class Kind : uint8_t { input, output, scratch, fault, own };

  Kind kind = Kind::input;
  size_t index = 0;
  Tensor own{};
};

/// Index i lies at element `first + offset_of(i, strides)`.
struct View {
  Place place;
  DType dtype = DType::f32;
  Extents strides{};
  int64_t first = 0;

  /// With the strides that broadcast it to `rank` axes, by default its own.
  static View input(const Operation& operation, size_t index);
  static View input(const Operation& operation, size_t index, size_t rank);
  static View output(const Operation& operation, size_t index = 0);
  static View of(const Tensor& on_device);

  /// The same memory as unsigned integers, which every device can move.
  View as_bits() const;
};

/// An extent, and the stride along it.
struct Axis {
  int64_t extent;
  int64_t stride;
};

/// The same walk over as few axes as it can have.
std::vector<Axis> merged(const Extents& shape, const Extents& strides);

/// The largest power of two up to `limit` such that every run of so many positions is one aligned
/// vector of the view, or one element of it.
int64_t widest_run(const Extents& shape, const View& view, int64_t limit);

/// Whether neighbouring positions are neighbours in memory.
bool is_contiguous(const Extents& shape, const View& view);

/// How many elements it pays to move at once.
int64_t preferred_width(DType dtype);

inline Extents shape_of(const Type& type) { return type.shape.extents(); }
/// The entries [first, last).
Extents part_of(const Extents& list, size_t first, size_t last = max_rank);
/// The list with one entry moved to its end.
Extents moved_last(Extents list, size_t entry);

}  // namespace whimbrel::opencl
