#include <algorithm>
#include <cmath>
#include <optional>

#include "core/text.h"
#include "ops/checks.h"
#include "ops/transforms/detection_list.h"
#include "whimbrel/ops/detections.h"

namespace whimbrel::transforms {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

bool has_y_first(BoxFormat format) {
  return format == BoxFormat::yxyx || format == BoxFormat::yxhw;
}
bool is_centred(BoxFormat format) { return format == BoxFormat::xywh || format == BoxFormat::yxhw; }

Corners around(double x, double y, double width, double height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

Corners with_x_first(const Corners& numbers, BoxFormat format) {
  return has_y_first(format) ? Corners{numbers[1], numbers[0], numbers[3], numbers[2]} : numbers;
}

struct Best {
  double score;
  int64_t label;
};

// The best of `count` classes that lie `stride` apart, other than those of the background.
std::optional<Best> best_class(const float* numbers, int64_t count, int64_t stride, Scoring scoring,
                               std::span<const int64_t> background = {}) {
  std::optional<Best> best;
  for (int64_t label = 0; label < count; ++label) {
    const float number = numbers[label * stride];
    if (std::isnan(number) || (best && number <= best->score)) continue;
    const auto is_it = [&](int64_t other) { return other == label || other == label - count; };
    if (std::ranges::none_of(background, is_it)) best = {number, label};
  }
  if (best && scoring == Scoring::sigmoid) best->score = sigmoid(best->score);
  if (best && scoring == Scoring::softmax) {
    double total = 0;
    for (int64_t i = 0; i < count; ++i) total += std::exp(numbers[i * stride] - best->score);
    best->score = 1 / total;
  }
  return best;
}

// Puts boxes, as fractions of the model's picture, on the original.
class Decoded {
 public:
  Decoded(std::span<const Datum> in, size_t position, const Geometry::Size& units = {1, 1})
      : geometry_(position < in.size() && !in[position].empty()
                      ? Geometry::of(in[position].tensor())
                      : Geometry{units}) {}

  void add(const Corners& fractions, const std::optional<Best>& best) {
    const auto is_finite = [](double x) { return std::isfinite(x); };
    if (!best || std::isnan(best->score) || !std::ranges::all_of(fractions, is_finite)) return;
    list_.add(geometry_.in_original(fractions), best->score, best->label);
  }
  std::vector<Datum> results() const { return list_.results(); }

 private:
  Geometry geometry_;
  DetectionList list_;
};

void require_f32(const Type& type, std::string_view what) {
  require(type.is_tensor() && type.dtype == DType::f32, "expected {} of f32, but found {}", what,
          type);
}

// `rank` is that without the batch axis.
void require_one_picture(const Type& type, size_t rank, std::string_view what) {
  require_f32(type, what);
  require(type.rank() == rank || (type.rank() == rank + 1 && may_equal(type.shape[0], 1)),
          "expected the {} of one picture, with {} axes, but found {}", what, rank, type);
}

void check_rows(const Type& boxes, const Type& scores) {
  require_one_picture(boxes, 2, "boxes");
  require_f32(scores, "scores");
  const size_t axis = boxes.rank() - 2;
  require(!is_negative(boxes.shape.back() - 4), "expected 4 numbers for each box, but found {}",
          boxes);
  require(scores.rank() > axis && scores.rank() <= axis + 2 &&
              may_equal(scores.shape[0], boxes.shape[0]) &&
              may_equal(scores.shape[axis], boxes.shape[axis]),
          "the scores {} do not fit the boxes {}", scores, boxes);
}

// A model's boxes and their scores.
class Rows {
 public:
  explicit Rows(std::span<const Datum> in) : boxes_(in[0].tensor()), scores_(in[1].tensor()) {
    check_rows(Type::of(boxes_), Type::of(scores_));
  }

  int64_t count() const { return boxes_.shape()[boxes_.rank() - 2]; }
  Corners numbers(int64_t row) const {
    const float* first = boxes_.data<float>() + row * boxes_.shape().back();
    return {first[0], first[1], first[2], first[3]};
  }
  std::optional<Best> best(int64_t row, Scoring scoring,
                           std::span<const int64_t> background) const {
    const int64_t classes = scores_.size() / count();
    return best_class(scores_.data<float>() + row * classes, classes, 1, scoring, background);
  }

 private:
  const Tensor& boxes_;
  const Tensor& scores_;
};

Dim anchor_count(const DecodeAnchors& op) {
  Dim count = std::ssize(op.anchors) / 4;
  for (size_t i = 0; i < op.grids.size(); i += 2) {
    count = count + Dim(op.grids[i]) * op.grids[i] * op.grids[i + 1];
  }
  return count;
}

// x, y, width and height
Corners anchor_at(const DecodeAnchors& op, int64_t index) {
  for (size_t i = 0; i < op.grids.size(); i += 2) {
    const int64_t side = op.grids[i];
    const int64_t cell = index / op.grids[i + 1];
    const auto middle = [&](int64_t k) { return (static_cast<double>(k) + 0.5) / side; };
    if (cell < side * side) return {middle(cell % side), middle(cell / side), 1, 1};
    index -= side * side * op.grids[i + 1];
  }
  const double* own = op.anchors.data() + 4 * index;
  return {own[0], own[1], own[2], own[3]};
}

constexpr int64_t box_channels = 5;  // its place and its objectness

int64_t anchors_per_cell(const DecodeGrid& op) {
  return op.style == GridStyle::fastestdet ? 1 : std::ssize(op.anchors) / 2;
}

// Where a grid's numbers lie.
struct GridLayout {
  static constexpr size_t rank_of_heads = 5;

  GridLayout(const DecodeGrid& op, const Extents& shape) {
    const bool is_head = shape.size() == rank_of_heads;
    const size_t row_axis = shape.size() - (is_head ? 3 : 2);
    rows = shape[row_axis];
    columns = shape[row_axis + 1];
    channels = is_head ? shape.back() : shape[row_axis - 1] / anchors_per_cell(op);
    cell_stride = is_head ? channels : 1;
    channel_stride = is_head ? 1 : rows * columns;
  }

  int64_t rows, columns;
  int64_t channels;  // of one anchor
  int64_t cell_stride, channel_stride;
};

void check_grid(const DecodeGrid& op, const Type& grid) {
  const bool is_head = grid.rank() == GridLayout::rank_of_heads;
  require_one_picture(grid, is_head ? 4 : 3, "grid");
  const int64_t anchors = anchors_per_cell(op);
  require(!is_head || may_equal(grid.shape[1], anchors), "there are {} anchors for the grid {}",
          anchors, grid);
  const Dim channels = is_head ? grid.shape.back() * anchors : grid.shape[grid.rank() - 3];
  require(may_equal(channels % anchors, 0) && !is_negative(channels / anchors - box_channels - 1),
          "{} channels are not {} boxes with their classes", channels, anchors);
}

int64_t first_class_of(CandidateStyle style) { return style == CandidateStyle::yolov5 ? 5 : 4; }

void check_candidates(CandidateStyle style, const Type& candidates) {
  require_one_picture(candidates, 2, "candidates");
  const size_t axis = candidates.rank() - (style == CandidateStyle::yolov5 ? 1 : 2);
  require(!is_negative(candidates.shape[axis] - first_class_of(style) - 1),
          "axis {} of {} is too short for a box and its classes", axis, candidates);
}

void check_size(const std::vector<int64_t>& size) {
  require((size.size() == 1 || size.size() == 2) && std::ranges::min(size) > 0,
          "expected a positive size, or a height and a width, but found [{}]", join(size, ","));
}

Geometry::Size units_of(const std::vector<int64_t>& size) {
  return {static_cast<double>(size.front()), static_cast<double>(size.back())};
}

Corners as_fractions(const Corners& box, const Geometry::Size& units) {
  return {box[0] / units[1], box[1] / units[0], box[2] / units[1], box[3] / units[0]};
}

}  // namespace

std::vector<Type> DecodeCorners::takes() {
  const Dim any = Dim::unknown();
  return {{DType::f32, {any, 4}}, {DType::f32, {any, any}}};
}

std::vector<Type> DecodeCorners::infer(const Inputs& in) const {
  check_size(size);
  check_rows(in[0], in[1]);
  require(may_equal(in[0].shape.back(), 4), "expected boxes [n,4], but found {}", in[0]);
  if (in.has(3)) require_one_element(in[3], "a count");
  return DetectionList::types();
}

std::vector<Datum> DecodeCorners::compute(std::span<const Datum> in) const {
  const auto given = [&](size_t i) {
    return i < in.size() && !in[i].empty() ? in[i].tensor() : Tensor();
  };
  const Rows rows(in);
  const Tensor labels = given(2);
  require(!labels || labels.size() == rows.count(), "expected a label for each of {} boxes",
          rows.count());
  const double count = given(3) ? given(3).number_at(0) : static_cast<double>(rows.count());
  const Geometry::Size units = units_of(size);

  Decoded decoded(in, 4, units);
  for (int64_t row = 0; row < rows.count() && static_cast<double>(row) < count; ++row) {
    Corners box = with_x_first(rows.numbers(row), format);
    if (is_centred(format)) box = around(box[0], box[1], box[2], box[3]);
    std::optional<Best> best =
        rows.best(row, scoring, labels ? std::span<const int64_t>() : background);
    if (best && labels) {
      best->label = std::llround(labels.number_at(row));
      if (std::ranges::count(background, best->label) > 0) continue;
    }
    decoded.add(as_fractions(box, units), best);
  }
  return decoded.results();
}

std::vector<Type> DecodeAnchors::infer(const Inputs& in) const {
  const auto is_positive = [](auto number) { return number > 0; };
  require(grids.empty() != anchors.empty(), "expected either grids or anchors");
  require(grids.size() % 2 == 0 && std::ranges::all_of(grids, is_positive),
          "expected the side of each grid and the anchors in each cell, but found [{}]",
          join(grids, ","));
  require(anchors.size() % 4 == 0, "{} numbers are not four for each anchor", anchors.size());
  require((scales.size() == 1 || scales.size() == 4) && std::ranges::all_of(scales, is_positive),
          "expected one or four positive scales, but found [{}]", join(scales, ","));
  require(is_centred(format), "offsets from anchors are xywh or yxhw");
  check_rows(in[0], in[1]);
  const Dim count = anchor_count(*this);
  require(count.is_constant() && may_equal(in[0].shape[in[0].rank() - 2], count),
          "there are {} anchors for the boxes {}", count, in[0]);
  return DetectionList::types();
}

std::vector<Datum> DecodeAnchors::compute(std::span<const Datum> in) const {
  const Rows rows(in);
  require(anchor_count(*this) == rows.count(), "there are {} anchors for {} boxes",
          anchor_count(*this), rows.count());
  const auto side = [&](double offset) { return exponential ? std::exp(offset) : offset; };
  Decoded decoded(in, 2);
  for (int64_t row = 0; row < rows.count(); ++row) {
    Corners offsets = rows.numbers(row);
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] /= scales[i % scales.size()];
    const auto [right, down, wider, taller] = with_x_first(offsets, format);
    const auto [x, y, width, height] = anchor_at(*this, row);
    decoded.add(
        around(x + right * width, y + down * height, side(wider) * width, side(taller) * height),
        rows.best(row, scoring, background));
  }
  return decoded.results();
}

std::vector<Type> DecodeGrid::takes() { return {{DType::f32, std::vector(3, Dim::unknown())}}; }

std::vector<Type> DecodeGrid::infer(const Inputs& in) const {
  require(!anchors.empty() && anchors.size() % 2 == 0,
          "expected a width and a height for each anchor, but found [{}]", join(anchors, ","));
  check_grid(*this, in[0]);
  return DetectionList::types();
}

std::vector<Datum> DecodeGrid::compute(std::span<const Datum> in) const {
  const Tensor& grid = in[0].tensor();
  check_grid(*this, Type::of(grid));
  const GridLayout layout(*this, grid.shape());
  const int64_t cells = layout.rows * layout.columns;
  const auto rows = static_cast<double>(layout.rows);
  const auto columns = static_cast<double>(layout.columns);
  const Scoring scoring = style == GridStyle::yolov2       ? Scoring::softmax
                          : style == GridStyle::fastestdet ? Scoring::none
                                                           : Scoring::sigmoid;
  const bool is_v5 = style == GridStyle::yolov5;
  const auto shift = [&](double raw) { return is_v5 ? 2 * sigmoid(raw) - 0.5 : sigmoid(raw); };
  const auto side = [&](double raw) {
    return is_v5 ? std::pow(2 * sigmoid(raw), 2) : std::exp(raw);
  };
  Decoded decoded(in, 1);
  for (int64_t index = 0; index < anchors_per_cell(*this) * cells; ++index) {
    const int64_t anchor = index / cells;
    const int64_t row = index % cells / layout.columns;
    const int64_t column = index % layout.columns;
    const float* cell =
        grid.data<float>() + anchor * layout.channels * cells + index % cells * layout.cell_stride;
    const auto at = [&](int64_t channel) -> double {
      return cell[channel * layout.channel_stride];
    };
    auto best = best_class(cell + box_channels * layout.channel_stride,
                           layout.channels - box_channels, layout.channel_stride, scoring);
    if (!best) continue;
    if (style == GridStyle::fastestdet) {
      best->score = std::pow(at(0), 0.6) * std::pow(best->score, 0.4);
      decoded.add(around((column + std::tanh(at(1))) / columns, (row + std::tanh(at(2))) / rows,
                         sigmoid(at(3)), sigmoid(at(4))),
                  best);
    } else {
      best->score *= sigmoid(at(4));
      decoded.add(around((column + shift(at(0))) / columns, (row + shift(at(1))) / rows,
                         anchors[2 * anchor] * side(at(2)) / columns,
                         anchors[2 * anchor + 1] * side(at(3)) / rows),
                  best);
    }
  }
  return decoded.results();
}

std::vector<Type> DecodeCandidates::takes() {
  return {{DType::f32, std::vector(2, Dim::unknown())}};
}

std::vector<Type> DecodeCandidates::infer(const Inputs& in) const {
  check_size(size);
  check_candidates(style, in[0]);
  return DetectionList::types();
}

std::vector<Datum> DecodeCandidates::compute(std::span<const Datum> in) const {
  const Tensor& all = in[0].tensor();
  check_candidates(style, Type::of(all));
  const bool in_rows = style == CandidateStyle::yolov5;
  const int64_t count = all.shape()[all.rank() - (in_rows ? 2 : 1)];
  const int64_t channels = all.shape()[all.rank() - (in_rows ? 1 : 2)];
  const int64_t stride = in_rows ? 1 : count;
  const int64_t first_class = first_class_of(style);
  const Geometry::Size units = units_of(size);
  Decoded decoded(in, 1, units);
  for (int64_t i = 0; i < count; ++i) {
    const float* own = all.data<float>() + (in_rows ? i * channels : i);
    auto best =
        best_class(own + first_class * stride, channels - first_class, stride, Scoring::none);
    if (best && in_rows) best->score *= own[4];
    const Corners box = around(own[0], own[stride], own[2 * stride], own[3 * stride]);
    decoded.add(as_fractions(box, units), best);
  }
  return decoded.results();
}

}  // namespace whimbrel::transforms
