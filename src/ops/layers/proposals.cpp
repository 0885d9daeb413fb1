// The layers that Faster R-CNN adds. Their boxes count pixels, and include both edges.

#include <cmath>
#include <limits>

#include "core/check.h"
#include "ops/layers/boxes.h"
#include "ops/nn/window.h"
#include "whimbrel/ops/boxes.h"

namespace whimbrel {
namespace {

constexpr auto input = Expression::input;

// The boxes and the deltas broadcast.
Value transformed(Composer& c, const BoundingBoxTransform& op, Value boxes, Value deltas) {
  constexpr double any = std::numeric_limits<double>::infinity();
  const Value changes = c.add(
      Formula{minimum(input(0) / input(1), input(2))},
      {deltas, c.floats(op.weights), c.floats({any, any, op.max_log_growth, op.max_log_growth})});
  const Value moved = moved_boxes(c, c.add(Formula{input(0) / op.scale}, {boxes}), changes, 1);
  const auto last = [&](size_t axis) {
    return std::round(static_cast<double>(op.image_size[axis]) / op.scale) - 1;
  };
  const double edge = op.correct_transform_coords ? 1 : 0;
  const Expression clipped = minimum(maximum(input(0) - input(1), 0), input(2));
  return c.add(
      Formula{op.apply_scale ? clipped * op.scale : clipped},
      {moved, c.floats({0, 0, edge, edge}), c.floats({last(0), last(1), last(0), last(1)})});
}

}  // namespace

Type BoundingBoxTransform::infer(const Inputs& in) const {
  require_image_size(image_size);
  require(scale > 0, "the scale is {}, but must be positive", scale);
  require(weights.size() == 4, "expected 4 weights, but found {}", weights.size());
  require_f32_of_shape(in[0], {Dim::unknown(), 4}, "boxes");
  require_f32_of_shape(in[1], {in[0].shape[0], Dim::unknown()}, "deltas");
  require(may_equal(in[1].shape[1] % 4, 0), "the deltas {} are not four for each class", in[1]);
  return in[1];
}

Value BoundingBoxTransform::decompose(Builder& builder, std::span<const Value> in) const {
  Composer c(builder);
  const Value deltas = c.reshape(in[1], {0, -1, 4});
  return c.view_like(transformed(c, *this, c.add(Unsqueeze{{1}}, {in[0]}), deltas), in[1]);
}

Type GenerateProposals::infer(const Inputs& in) const {
  require_image_size(image_size);
  require(spatial_scale > 0, "spatial_scale is {}, but must be positive", spatial_scale);
  require_f32_of_shape(in[2], {Dim::unknown(), 4}, "anchors");
  Shape map = std::vector(4, Dim::unknown());
  const size_t channels = channel_axis(layout, 4);
  map[channels] = in[2].shape[0];
  require_f32_of_shape(in[0], map, "scores");
  map = in[0].shape;
  map[channels] = map[channels] * 4;
  require_f32_of_shape(in[1], map, "deltas");
  return {DType::f32, {Dim::unknown(), 6}};
}

Value GenerateProposals::decompose(Builder& builder, std::span<const Value> in) const {
  Composer c(builder);
  const auto by_pixel = [&](Value map) {
    return layout == Layout::channels_last ? map : c.add(Transpose{{0, 2, 3, 1}}, {map});
  };
  const Value scores = by_pixel(in[0]);
  const Value pixels = pixel_corners(c, c.extent(scores, 1), c.extent(scores, 2));
  const Value anchors = c.add(Formula{input(0) + input(1) / spatial_scale}, {in[2], pixels});
  const Value boxes = transformed(c, {.image_size = image_size}, c.reshape(anchors, {-1, 4}),
                                  c.reshape(by_pixel(in[1]), {0, -1, 4}));

  Candidates found = Candidates{boxes, c.reshape(scores, {0, -1})}.best(c, pre_nms_top_n);
  const Value shortest = c.add(Reduce{Reduction::min, {-1}, false}, {box_sizes(c, found.rows, 1)});
  found = found.only(c, c.add(Formula{min_size * image_scale <= input(0)}, {shortest}))
              .suppressed(c, c.add(Add{}, {found.rows, c.floats({0, 0, 1, 1})}), nms_threshold)
              .best(c, post_nms_top_n);
  found.rows = c.add(Concat{-1}, {found.rows, c.add(Unsqueeze{{-1}}, {found.scores})});
  return found.remaining(c);
}

}  // namespace whimbrel
