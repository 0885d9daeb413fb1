#pragma once

// What the layers that make and choose boxes share. A box is four numbers along the last axis.

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/layers/composer.h"

namespace whimbrel {

void require_f32_of_shape(const Type& type, const Shape& shape, std::string_view what);
void require_image_size(const std::vector<int64_t>& size);

/// The column and the row of each pixel of a map, twice over, as f32 [rows, columns, 1, 4].
Value pixel_corners(Composer& c, Value rows, Value columns);

/// The extents of boxes, as pairs. `edge` is 1 if the coordinates include both edges.
Value box_sizes(Composer& c, Value boxes, double edge);

/// Boxes after deltas that are coded as `centre_size`.
Value moved_boxes(Composer& c, Value boxes, Value deltas, double edge);

/// Lists of candidates. One that is ruled out stays in its list, with a score of -inf.
struct Candidates {
  /// The best `count` of each list, best first. All of them for a negative count.
  Candidates best(Composer& c, int64_t count) const;
  /// Rules out those for which `stays`, which broadcasts to the scores, is false.
  Candidates only(Composer& c, Value stays) const;
  /// Rules out those whose boxes overlap a better one's by more than `allowed`.
  Candidates suppressed(Composer& c, Value boxes, double allowed, double eta = 1) const;
  /// The rows that are left, each after the number of its list.
  Value remaining(Composer& c) const;

  Value rows;    ///< [lists, candidates, any number of columns]
  Value scores;  ///< [lists, candidates]
};

}  // namespace whimbrel
