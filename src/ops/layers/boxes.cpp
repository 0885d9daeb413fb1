#include "ops/layers/boxes.h"

#include <limits>

#include "core/check.h"
#include "ops/nn/window.h"
#include "whimbrel/ops/indexing.h"
#include "whimbrel/ops/regions.h"

namespace whimbrel {
namespace {

constexpr auto input = Expression::input;
constexpr double ruled_out = -std::numeric_limits<double>::infinity();

}  // namespace

void require_f32_of_shape(const Type& type, const Shape& shape, std::string_view what) {
  require(type.dtype == DType::f32 && may_equal(type.shape, shape),
          "expected {} of type f32{}, but found {}", what, shape, type);
}

void require_image_size(const std::vector<int64_t>& size) {
  require(size.size() == 2, "image_size must be a width and a height");
  validate_window_list("image_size", size, 2, 1);
}

Value pixel_corners(Composer& c, Value rows, Value columns) {
  const Value is_column = c.floats({1, 0, 1, 0});
  return c.add(Formula{select(equal(input(0), 1), input(1), input(2))},
               {is_column, c.add(Unsqueeze{{1, 2}}, {c.count(columns)}),
                c.add(Unsqueeze{{1, 2, 3}}, {c.count(rows)})});
}

Value box_sizes(Composer& c, Value boxes, double edge) {
  return c.add(Formula{input(1) - input(0) + edge}, c.split(boxes, -1, 2));
}

Value moved_boxes(Composer& c, Value boxes, Value deltas, double edge) {
  const std::vector<Value> changes = c.split(deltas, -1, 2);
  const std::vector operands{c.split(boxes, -1, 2)[0], box_sizes(c, boxes, edge), changes[0],
                             changes[1]};
  const Expression centre = input(0) + input(1) * 0.5 + input(2) * input(1);
  const Expression reach = exp(input(3)) * input(1) * 0.5;
  return c.add(Concat{-1}, {c.add(Formula{centre - reach}, operands),
                            c.add(Formula{centre + reach}, operands)});
}

Candidates Candidates::best(Composer& c, int64_t count) const {
  Value kept = c.extent(scores, -1);
  if (count >= 0) kept = c.add(Min{}, {kept, c.list({count})});
  const std::vector<Value> top = c.outputs(TopK{}, {scores, kept});
  return {c.add(GatherND{1}, {rows, c.add(Unsqueeze{{-1}}, {top[1]})}), top[0]};
}

Candidates Candidates::only(Composer& c, Value stays) const {
  return {rows, c.add(Where{}, {stays, scores, c.scalar(ruled_out, DType::f32)})};
}

Candidates Candidates::suppressed(Composer& c, Value boxes, double allowed, double eta) const {
  const Value nothing = c.scalar(ruled_out, DType::f32);
  const Value one_class = c.add(Unsqueeze{{1}}, {scores});
  const Value taken =
      c.add(NonMaxSuppression{.eta = eta},
            {boxes, one_class, c.extent(scores, -1), c.scalar(allowed, DType::f32), nothing});
  const Value left = c.add(ScatterND{}, {c.add(Expand{}, {nothing, c.add(ShapeOf{}, {one_class})}),
                                         taken, c.add(GatherND{}, {one_class, taken})});
  return {rows, c.add(Squeeze{{1}}, {left})};
}

Value Candidates::remaining(Composer& c) const {
  const Value is_left = c.add(Formula{ruled_out < input(0)}, {scores});
  const Value places = c.add(Transpose{}, {c.add(NonZero{}, {is_left})});
  const Value lists = c.cast(c.split(places, 1, 2)[0], DType::f32);
  return c.add(Concat{1}, {lists, c.add(GatherND{}, {rows, places})});
}

}  // namespace whimbrel
