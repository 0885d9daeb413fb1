#include "ops/vision/framing.h"

#include <cmath>
#include <utility>

#include "core/text.h"

namespace whimbrel::vision {
namespace {

using List = std::vector<int64_t>;

List both(const List& size) {
  const auto [height, width] = size_of(size);
  return {height, width};
}

List margins_of(const List& padding) {
  const size_t count = padding.size();
  require(count == 1 || count == 2 || count == 4,
          "expected one, two or four amounts of padding, but found {}", count);
  return {padding[0], padding[1 % count], padding[2 % count], padding[3 % count]};
}

void check_amounts(const List& amounts, std::string_view what) {
  require(std::ranges::all_of(amounts, [](int64_t n) { return n >= 0 && n <= max_pixels; }),
          "the {} {} is not from 0 to {}", what, join(amounts, ","), max_pixels);
}

void check_box(const List& box, bool may_be_centred) {
  if (box.empty()) return;
  require(box.size() == 4 || (may_be_centred && box.size() == 2),
          "expected a top, a left, a height and a width, but found {}", join(box, ","));
  check_size(box[box.size() - 2], box.back());
  check_amounts(box, "crop");
}

void require_inside(const Box& box, Size picture) {
  require(box.top >= 0 && box.left >= 0 && box.top + box.height <= picture.height &&
              box.left + box.width <= picture.width,
          "a crop {} high and {} wide at top {} and left {} is not inside a picture {} high and {} "
          "wide",
          box.height, box.width, box.top, box.left, picture.height, picture.width);
}

// Nothing if the limit is not reached. The longer side may fall one short of it, as it does there.
std::optional<Size> capped_as_transformers(Size from, int64_t side, int64_t limit) {
  const auto shorter = static_cast<double>(std::min(from.height, from.width));
  const auto longer = static_cast<double>(std::max(from.height, from.width));
  if (longer / shorter * side <= limit) return std::nullopt;
  const double exact = limit * shorter / longer;
  const int64_t least = std::max<int64_t>(std::llrint(exact), 1);
  if (least == std::min(from.height, from.width)) return from;
  const auto most = static_cast<int64_t>(exact * longer / shorter);
  return from.width < from.height ? Size{most, least} : Size{least, most};
}

Size scaled_size(const Reframe& op, Size from) {
  if (op.size.empty()) return from;
  const Size to = size_of(op.size);
  if (op.within) {
    const double scale = std::min(static_cast<double>(to.height) / from.height,
                                  static_cast<double>(to.width) / from.width);
    const auto side = [&](int64_t n) { return std::max<int64_t>(std::llrint(n * scale), 1); };
    return {side(from.height), side(from.width)};
  }
  if (op.size.size() == 2) return to;
  const int64_t shorter = std::min(from.height, from.width);
  const Size scaled{from.height * to.height / shorter, from.width * to.width / shorter};
  const int64_t longer = std::max(scaled.height, scaled.width);
  if (op.max_size == 0) return scaled;
  if (op.convention == Convention::transformers) {
    return capped_as_transformers(from, to.height, op.max_size).value_or(scaled);
  }
  if (longer <= op.max_size) return scaled;
  const int64_t capped = std::max<int64_t>(op.max_size * to.height / longer, 1);
  return scaled.height == longer ? Size{op.max_size, capped} : Size{capped, op.max_size};
}

// As in torchvision, half of an odd excess rounds to even, and odd padding is larger at the end.
int64_t centred(int64_t excess, bool round_down) {
  if (round_down) return excess >> 1;
  return excess / 2 + (excess % 4 == 3 ? 1 : 0);
}

Box window_of(const Reframe& op, Size scaled) {
  const List& w = op.window;
  if (w.size() == 4) return {w[0], w[1], w[2], w[3]};
  if (w.size() == 2) {
    return {centred(scaled.height - w[0], op.round_down),
            centred(scaled.width - w[1], op.round_down), w[0], w[1]};
  }
  if (op.margins.empty()) return {0, 0, scaled.height, scaled.width};
  const List& m = op.margins;
  return {-m[1], -m[0], m[1] + scaled.height + m[3], m[0] + scaled.width + m[2]};
}

Size whole_size(const Extents& input, const Tensor& placement) {
  if (!placement) return {input[0], input[1]};
  return {placement.integer_at(0), placement.integer_at(1)};
}

// The start and the length of a stretch that covers what any of the filters reads.
std::pair<int64_t, int64_t> needed_along(const Course& course, Interpolation interpolation,
                                         int64_t reduction) {
  const double radius = interpolation == Interpolation::bicubic ? 2 : 1;
  const double reach = radius * std::max<double>(course.scale(), reduction) + 2.0 * reduction;
  const auto first = static_cast<int64_t>(course.first_shown() * course.scale() - reach);
  const auto end = static_cast<int64_t>(course.end_shown() * course.scale() + reach) + 1;
  const int64_t begin = std::clamp<int64_t>(first, 0, course.length - 1);
  return {course.begin + begin, std::min(end, course.length) - begin};
}

}  // namespace

std::optional<Reframe> as_reframe(const Op& op) {
  if (const auto* reframe = op.as<Reframe>()) return *reframe;
  if (const auto* resize = op.as<Resize>()) {
    size_of(resize->size);
    return Reframe{.size = resize->size,
                   .max_size = resize->max_size,
                   .interpolation = resize->interpolation,
                   .convention = resize->convention};
  }
  if (const auto* box = op.as<Letterbox>()) {
    const List size = both(box->size);
    return Reframe{.size = size,
                   .within = true,
                   .interpolation = box->interpolation,
                   .convention = box->convention,
                   .window = box->anchor == Anchor::center ? size : List{0, 0, size[0], size[1]},
                   .fill = box->fill};
  }
  if (const auto* crop = op.as<Crop>()) {
    return Reframe{.region = {crop->top, crop->left, crop->height, crop->width}};
  }
  if (const auto* crop = op.as<CenterCrop>()) {
    return Reframe{.window = both(crop->size), .round_down = crop->round_down, .fill = {0}};
  }
  if (const auto* pad = op.as<Pad>(); pad != nullptr && pad->mode == PadMode::constant) {
    return Reframe{.margins = margins_of(pad->padding), .fill = pad->fill};
  }
  return std::nullopt;
}

void check_reframe(const Reframe& op, const Dim& channels) {
  check_box(op.region, false);
  check_box(op.window, true);
  if (!op.size.empty()) size_of(op.size);
  check_amounts({op.max_size}, "max_size");
  require(op.max_size == 0 || (op.size.size() == 1 && op.max_size >= op.size[0]),
          "a max_size of {} needs one size, which is no larger", op.max_size);
  require(op.margins.empty() || (op.margins.size() == 4 && op.window.empty()),
          "expected four margins and no window, or no margins");
  check_amounts(op.margins, "padding");
  if (!op.fill.empty() || !op.margins.empty() || op.within) check_fill(op.fill, channels);
}

Framing::Framing(Size picture, const Box& box, Size scaled, Interpolation interpolation,
                 Convention convention)
    : rows{.begin = box.top, .length = box.height, .scaled = scaled.height, .held = picture.height},
      columns{
          .begin = box.left, .length = box.width, .scaled = scaled.width, .held = picture.width},
      interpolation(interpolation),
      convention(convention) {}

Framing::Framing(const Reframe& op, Size picture)
    : interpolation(op.interpolation), convention(op.convention), fill(levels_of(op.fill)) {
  check_size(picture.height, picture.width);
  const List& r = op.region;
  const Box box =
      r.empty() ? Box{0, 0, picture.height, picture.width} : Box{r[0], r[1], r[2], r[3]};
  require_inside(box, picture);
  const Size scaled = scaled_size(op, {box.height, box.width});
  check_size(scaled.height, scaled.width);
  const Box window = window_of(op, scaled);
  check_size(window.height, window.width);
  if (op.fill.empty()) require_inside(window, scaled);
  rows = {box.top, box.height, scaled.height, window.top, window.height, 0, picture.height};
  columns = {box.left, box.width, scaled.width, window.left, window.width, 0, picture.width};
}

Framing::Framing(const Reframe& op, const Extents& input, const Tensor& placement)
    : Framing(op, whole_size(input, placement)) {
  if (!placement) return;
  const int64_t reduction = placement.integer_at(4);
  require(reduction >= 1 && reduction <= 8, "the reduction {} is not from 1 to 8", reduction);
  const auto place = [&](Course& course, size_t axis) {
    const auto [begin, length] = needed_along(course, interpolation, reduction);
    course.origin = placement.integer_at(2 + axis);
    course.held = input[axis];
    course.reduction = reduction;
    require(course.origin <= begin && course.origin + course.held * reduction >= begin + length,
            "the part of the picture lacks pixels that are needed");
  };
  place(rows, 0);
  place(columns, 1);
}

int64_t Framing::greatest_reduction() const {
  int64_t reduction = 8;
  while (reduction > 1 && reduction > std::min(rows.scale(), columns.scale())) reduction /= 2;
  return reduction;
}

Box Framing::needed(int64_t reduction) const {
  const auto [top, height] = needed_along(rows, interpolation, reduction);
  const auto [left, width] = needed_along(columns, interpolation, reduction);
  return {top, left, height, width};
}

}  // namespace whimbrel::vision
