#include "ops/vision/separable.h"

#include <algorithm>

namespace whimbrel::vision {
namespace {

bool is_unscaled(const Course& course) {
  return course.length == course.scaled && course.reduction == 1;
}

bool goes_down_first(const Framing& framing) {
  const Course& y = framing.rows;
  const Course& x = framing.columns;
  // The cubic overshoots, so the clipping makes the order of the passes visible. Pillow 13 goes
  // down first when the picture loses more than twice as many rows as columns.
  if (framing.interpolation == Interpolation::bicubic && framing.convention != Convention::opencv) {
    return y.length - y.scaled > std::max<int64_t>(2 * (x.length - x.scaled), 0);
  }
  // Otherwise only if the first pass would make far more pixels than there are before or after.
  return y.length * x.scaled > 4 * (y.length * x.length + y.scaled * x.scaled);
}

template <class Value>
int32_t blend(const Taps& taps, int64_t i, int shift, Value value) {
  int32_t sum = 1 << (shift - 1);
  for (int64_t tap = 0; tap < taps.length; ++tap) {
    sum += taps.weights_of(i)[tap] * value(taps.first[i] + tap);
  }
  return sum >> shift;
}

}  // namespace

Separable::Separable(const Framing& framing, std::pmr::memory_resource* memory)
    : rows(resize_taps(framing, framing.rows, memory)),
      columns(resize_taps(framing, framing.columns, memory)),
      fill(framing.fill),
      clips(framing.convention != Convention::opencv),
      down_first(goes_down_first(framing)),
      is_copy(is_unscaled(framing.rows) && is_unscaled(framing.columns)) {}

Target Separable::fill_border(const Target& output) const {
  const Box inner{rows.before, columns.before, rows.count(), columns.count()};
  const int64_t bottom = inner.top + inner.height;
  const int64_t right = inner.left + inner.width;
  for (const Box& box :
       {Box{0, 0, inner.top, output.width}, Box{bottom, 0, output.height - bottom, output.width},
        Box{inner.top, 0, inner.height, inner.left},
        Box{inner.top, right, inner.height, output.width - right}}) {
    fill_pixels(output.part(box), fill);
  }
  return output.part(inner);
}

void Separable::apply(const Source& input, const Target& output) const {
  const Target inner = fill_border(output);
  const Taps& first = down_first ? rows : columns;
  const Taps& second = down_first ? columns : rows;
  const auto at = [&](const auto& pixels, int64_t along_first, int64_t along_second) {
    return down_first ? pixels.at(along_first, along_second) : pixels.at(along_second, along_first);
  };
  for (int64_t j = 0; j < second.count(); ++j) {
    for (int64_t i = 0; i < first.count(); ++i) {
      for (int64_t c = 0; c < input.channels; ++c) {
        const auto first_pass = [&](int64_t line) {
          const auto level = [&](int64_t position) { return at(input, position, line)[c]; };
          return std::clamp<int32_t>(blend(first, i, first.bits - fraction_bits, level), lowest(),
                                     highest());
        };
        at(inner, i, j)[c] =
            std::clamp(blend(second, j, second.bits + fraction_bits, first_pass), 0, 255);
      }
    }
  }
}

}  // namespace whimbrel::vision
