// Slices.

#include <array>
#include <bit>

#include "formats/tflite/translation.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tflite {
namespace {

// A size of -1 reaches to the end.
Results slice(Translation& t) {
  const Value x = t.input(0);
  const Value starts = as_indices(t, t.input(1));
  const Expression size = Expression::input(1);
  const Formula end{select(size < 0, Expression::input(2), Expression::input(0) + size)};
  const Value ends = t.add(end, {starts, as_indices(t, t.input(2)), t.add(ShapeOf{}, {x})});
  return t.add(Slice{}, {x, starts, ends});
}

// Python's indexing: each entry is a slice, an index, a new axis or an ellipsis.
class Subscript {
 public:
  explicit Subscript(Translation& t)
      : t_(t),
        options_(t.options<schema::StridedSliceOptions>()),
        starts_(as_indices(t, t.input(1))),
        ends_(as_indices(t, t.input(2))),
        steps_(integers_in(t.input(3), "strides")) {
    constexpr size_t max_entries = 2 * max_rank;
    require(steps_.size() <= max_entries, "it has {} entries", steps_.size());
    require(
        std::has_single_bit(static_cast<uint32_t>(options_.ellipses())) || options_.ellipses() == 0,
        "it may have at most one ellipsis");

    const int64_t rank = known_rank(t.input(0));
    int64_t axis = 0;
    int64_t output_axis = 0;
    for (int64_t entry = 0; entry < std::ssize(steps_); ++entry) {
      if (has(options_.ellipses(), entry)) {
        const int64_t skipped = std::max<int64_t>(rank - axis - axes_after(entry), 0);
        axis += skipped;
        output_axis += skipped;
      } else if (has(options_.new_axes(), entry)) {
        new_axes_.push_back(output_axis++);
      } else if (has(options_.dropped_axes(), entry)) {
        indices_.emplace_back(axis++, t.as_scalar(start_of(entry)));
      } else {
        add_range(entry, axis++);
        ++output_axis;
      }
    }
    require(axis <= rank, "it indexes {} axes, but the input has {}", axis, rank);
  }

  Value apply(Value x) {
    if (!slice_.axes.empty()) {
      x = t_.add(slice_, {x, t_.add(Concat{}, firsts_), t_.add(Concat{}, lasts_)});
    }
    int64_t dropped = 0;
    for (const auto& [axis, index] : indices_) x = t_.add(Gather{axis - dropped++}, {x, index});
    return new_axes_.empty() ? x : t_.add(Unsqueeze{new_axes_}, {x});
  }

 private:
  static bool has(int32_t mask, int64_t entry) { return (mask >> entry & 1) != 0; }

  int64_t axes_after(int64_t entry) const {
    int64_t count = 0;
    while (++entry < std::ssize(steps_)) count += has(options_.new_axes(), entry) ? 0 : 1;
    return count;
  }

  Value start_of(int64_t entry) {
    if (has(options_.open_starts(), entry)) return t_.list({steps_[entry] < 0 ? -1 : 0});
    return t_.add(Gather{}, {starts_, t_.list({entry})});
  }

  void add_range(int64_t entry, int64_t axis) {
    const int64_t step = steps_[entry];
    const bool has_open_end = has(options_.open_ends(), entry);
    if (step == 1 && has_open_end && has(options_.open_starts(), entry)) return;
    slice_.axes.push_back(axis);
    slice_.steps.push_back(step);
    const Value first = start_of(entry);
    Value last = has_open_end ? t_.list({step < 0 ? INT64_MIN : INT64_MAX})
                              : t_.add(Gather{}, {ends_, t_.list({entry})});
    constexpr auto in = Expression::input;
    if (options_.ends_are_lengths() && !has_open_end) {
      // A length counts from where the slice really starts.
      const int back = step < 0 ? 1 : 0;
      const Expression start = select(in(0) < 0, in(0) + in(1), in(0));
      last = t_.add(Formula{minimum(maximum(start, -back), in(1) - back) + in(2)},
                    {first, extent_of(t_, t_.input(0), axis), last});
    }
    if (step < 0 && !has(options_.open_starts(), entry)) {
      // Going back from before the first element gives nothing, where a Slice would take that one.
      last = t_.add(Formula{select(in(0) + in(1) < 0, 0, in(2))},
                    {first, extent_of(t_, t_.input(0), axis), last});
    }
    firsts_.push_back(first);
    lasts_.push_back(last);
  }

  Translation& t_;
  const schema::StridedSliceOptions& options_;
  Value starts_;
  Value ends_;
  std::vector<int64_t> steps_;
  Slice slice_;
  std::vector<Value> firsts_;
  std::vector<Value> lasts_;
  std::vector<std::pair<int64_t, Value>> indices_;
  std::vector<int64_t> new_axes_;
};

Results strided_slice(Translation& t) { return Subscript(t).apply(t.input(0)); }

// The update is moved back until it fits. Each of its elements gets its place in the flat data.
Results update_slice(Translation& t) {
  const Value x = t.input(0);
  const Value update = t.input(1);
  const int64_t rank = known_rank(x);
  require(known_rank(update) == rank, "the update {} does not fit {}", update.type(), x.type());
  constexpr auto in = Expression::input;
  const Value starts =
      t.add(Formula{minimum(maximum(in(0), 0), in(1) - in(2))},
            {as_indices(t, t.input(2)), t.add(ShapeOf{}, {x}), t.add(ShapeOf{}, {update})});
  Value places = t.list({0});
  for (int64_t axis = 0; axis < rank; ++axis) {
    places = t.add(Formula{in(0) * in(1) + in(2) + in(3)},
                   {places, extent_of(t, x, axis), t.add(Gather{}, {starts, t.list({axis})}),
                    count_along(t, extent_of(t, update, axis), axis, rank)});
  }
  const auto flat = [&](Value value) { return viewed_as(t, value, {t.list({-1})}); };
  return viewed_as(t, t.add(ScatterElements{}, {flat(x), flat(places), flat(update)}),
                   {t.add(ShapeOf{}, {x})});
}

constexpr auto translators = std::to_array<Translator>({
    {"DYNAMIC_UPDATE_SLICE", update_slice},
    {"SLICE", slice},
    {"STRIDED_SLICE", strided_slice},
});

}  // namespace

std::span<const Translator> slices_translators() { return translators; }

}  // namespace whimbrel::tflite
