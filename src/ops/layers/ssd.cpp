// The layers that Caffe's single-shot detector adds.

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "ops/layers/boxes.h"
#include "ops/nn/window.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/boxes.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

constexpr auto input = Expression::input;

std::vector<double> distinct_ratios(const PriorBox& op) {
  std::vector<double> ratios{1};
  for (const double ratio : op.aspect_ratios) {
    const auto is_alike = [&](double known) { return std::abs(known - ratio) < 1e-6; };
    if (std::ranges::any_of(ratios, is_alike)) continue;
    ratios.push_back(ratio);
    if (op.flip) ratios.push_back(1 / ratio);
  }
  return ratios;
}

// The corners of each box of a pixel, from the centre of that pixel.
std::vector<double> corner_offsets(const PriorBox& op) {
  std::vector<double> offsets;
  const auto add = [&](double side, double ratio) {
    const double x = side * std::sqrt(ratio) / 2;
    const double y = side / std::sqrt(ratio) / 2;
    offsets.insert(offsets.end(), {-x, -y, x, y});
  };
  const std::vector<double> ratios = distinct_ratios(op);
  for (size_t i = 0; i < op.min_sizes.size(); ++i) {
    add(op.min_sizes[i], 1);
    if (!op.max_sizes.empty()) add(std::sqrt(op.min_sizes[i] * op.max_sizes[i]), 1);
    for (const double ratio : std::span(ratios).subspan(1)) add(op.min_sizes[i], ratio);
  }
  return offsets;
}

// `locations` is [batch, classes or 1, priors, 4], and so is the result.
Value decoded(Composer& c, const DetectionOutput& op, Value locations, Value priors) {
  const std::vector<Value> halves = c.split(c.reshape(priors, {2, -1, 4}), 0, 2);
  const Value boxes = halves[0];
  Value deltas = op.variance_encoded_in_target ? locations : c.add(Mul{}, {locations, halves[1]});
  if (op.coding == BoxCoding::centre_size) return moved_boxes(c, boxes, deltas, 0);
  if (op.coding == BoxCoding::corner_size) {
    const Value sizes = box_sizes(c, boxes, 0);
    deltas = c.add(Mul{}, {deltas, c.add(Concat{-1}, {sizes, sizes})});
  }
  return c.add(Add{}, {boxes, deltas});
}

}  // namespace

Type PriorBox::infer(const Inputs& in) const {
  require(in[0].rank() == 4 && in[1].rank() == 4,
          "expected a map and a picture of rank 4, but found {} and {}", in[0], in[1]);
  require(!min_sizes.empty() && (max_sizes.empty() || max_sizes.size() == min_sizes.size()),
          "expected some min_sizes, and as many max_sizes or none");
  for (const std::vector<double>* list : {&min_sizes, &max_sizes, &aspect_ratios, &steps}) {
    require(std::ranges::all_of(*list, [](double x) { return x > 0; }),
            "sizes, ratios and steps must be positive");
    // Each size meets each ratio, in a table that is made before any limit on tensors applies.
    validate_count(list->size(), 0, 256, "sizes, ratios or steps");
  }
  require(variances.size() == 1 || variances.size() == 4, "expected 1 or 4 variances, but found {}",
          variances.size());
  require(steps.empty() || steps.size() == 2, "expected 2 steps, but found {}", steps.size());
  if (!image_size.empty()) require_image_size(image_size);
  const size_t rows = first_spatial_axis(layout);
  return {DType::f32,
          {1, 2, in[0].shape.product(rows, rows + 2) * std::ssize(corner_offsets(*this))}};
}

Value PriorBox::decompose(Builder& builder, std::span<const Value> in) const {
  Composer c(builder);
  const auto rows = static_cast<int64_t>(first_spatial_axis(layout));
  const auto twice = [&](Value pair) { return c.cast(c.add(Concat{}, {pair, pair}), DType::f32); };
  const auto size_of = [&](Value x) {
    return twice(c.add(Concat{}, {c.extent(x, rows + 1), c.extent(x, rows)}));
  };
  const Value size = image_size.empty() ? size_of(in[1]) : twice(c.list(image_size));
  const Value step = steps.empty() ? c.add(Div{}, {size, size_of(in[0])}) : twice(c.floats(steps));
  const Expression corner = ((input(0) + offset) * input(1) + input(2)) / input(3);
  const Value boxes = c.add(Formula{clip ? Clip{0, 1}.formula(corner) : corner},
                            {pixel_corners(c, c.extent(in[0], rows), c.extent(in[0], rows + 1)),
                             step, c.reshape(c.floats(corner_offsets(*this)), {-1, 4}), size});
  const Value spreads = c.add(Expand{}, {c.floats(variances), c.add(ShapeOf{}, {boxes})});
  return c.reshape(c.add(Concat{}, {boxes, spreads}), {1, 2, -1});
}

Type DetectionOutput::infer(const Inputs& in) const {
  validate_window_list("classes", {&classes, 1}, 1, 1);
  require(background >= -1 && background < classes, "the background {} is not one of {} classes",
          background, classes);
  require(eta > 0 && eta <= 1, "eta must be above 0 and at most 1, but is {}", eta);
  require_f32_of_shape(in[2], {1, 2, Dim::unknown()}, "priors");
  const Dim& numbers = in[2].shape[2];
  require(may_equal(numbers % 4, 0), "the priors {} are not boxes of four numbers", in[2]);
  require_f32_of_shape(in[0], {Dim::unknown(), numbers * (share_location ? 1 : classes)},
                       "locations");
  require_f32_of_shape(in[1], {in[0].shape[0], numbers / 4 * classes}, "confidences");
  return {DType::f32, {Dim::unknown(), 7}};
}

Value DetectionOutput::decompose(Builder& builder, std::span<const Value> in) const {
  Composer c(builder);
  const Value batch = c.extent(in[0], 0);
  const Value priors = c.over(c.extent(in[2], 2), 4);
  const auto by_class = [&](Value x, int64_t count, int64_t columns) {
    return c.add(Transpose{{0, 2, 1, 3}}, {c.view(x, {batch, priors, c.list({count, columns})})});
  };
  const Value scores = by_class(in[1], classes, 1);
  const Value boxes = decoded(c, *this, by_class(in[0], share_location ? 1 : classes, 4), in[2]);
  const auto spread = [&](Value x) { return c.add(Expand{}, {x, c.add(ShapeOf{}, {scores})}); };
  const Value labels = spread(c.reshape(c.count(c.list({classes})), {-1, 1, 1}));
  const Value rows = c.add(Concat{-1}, {labels, scores, spread(boxes)});

  // Each class of each picture is a list at first, and then each picture.
  const Value lists = c.times(batch, classes);
  const auto as_lists = [&](Value x) { return c.view(x, {lists, priors}); };
  const Expression is_wanted =
      And::formula(confidence_threshold < input(0),
                   NotEqual::formula(input(1), static_cast<double>(background)));
  Candidates found = Candidates{c.view(rows, {lists, priors, c.list({6})}), as_lists(scores)}
                         .only(c, as_lists(c.add(Formula{is_wanted}, {scores, labels})))
                         .best(c, top_k);
  found = found.suppressed(c, c.add(Slice{{2}}, {found.rows, c.list({2}), c.list({6})}),
                           nms_threshold, eta);
  const Value each = c.times(c.extent(found.scores, 1), classes);
  return Candidates{c.view(found.rows, {batch, each, c.list({6})}),
                    c.view(found.scores, {batch, each})}
      .best(c, keep_top_k)
      .remaining(c);
}

}  // namespace whimbrel
