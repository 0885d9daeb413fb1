// Operators that gather, search or scatter.

#include <algorithm>
#include <array>

#include "core/strides.h"
#include "formats/tflite/products.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tflite {
namespace {

// The axes [middle, last) go before [first, middle).
Value rotated(Translation& t, Value x, int64_t first, int64_t middle, int64_t last) {
  std::vector<int64_t> perm = axes_between(0, known_rank(x));
  std::rotate(perm.begin() + first, perm.begin() + middle, perm.begin() + last);
  return std::ranges::is_sorted(perm) ? x : t.add(Transpose{perm}, {x});
}

// With batch axes, it is a GatherND on the axis that follows them.
Results gather(Translation& t) {
  const auto& options = t.options<schema::GatherOptions>();
  const Value x = t.input(0);
  const Value indices = t.input(1);
  if (options.batch_dims() == 0) return t.add(Gather{options.axis()}, {x, indices});
  const auto axis = static_cast<int64_t>(resolve_axis(options.axis(), known_rank(x)));
  const int64_t rank = known_rank(indices);
  const int64_t batch = options.batch_dims() + (options.batch_dims() < 0 ? rank : 0);
  require(batch >= 0 && batch <= std::min(axis, rank), "{} batch axes do not fit axis {} and {}",
          batch, axis, indices.type());
  const Value found = t.add(
      GatherND{batch}, {rotated(t, x, batch, axis, axis + 1), t.add(Unsqueeze{{-1}}, {indices})});
  return rotated(t, found, batch, rank, rank + axis - batch);
}

// A quantised table gives floats if the output is of floats. Its rows may have their own scales.
Results embedding_lookup(Translation& t) {
  const Value ids = t.input(0);
  const DType stored = t.input(1).dtype();
  // A table that is quantised in blocks has become f32 by now.
  if (stored == t.output_dtype() || (is_float(stored) && is_float(t.output_dtype()))) {
    return t.cast(t.add(Gather{}, {t.input(1), ids}), t.output_dtype());
  }
  const auto [table, quantization] = hybrid_weights(t, t.operand(1));
  require(quantization.has_value(), "{} has no scale and zero point", describe(t.input_tensor(1)));
  const Value rows = t.add(Gather{}, {table, ids});
  if (quantization->is_per_tensor() || quantization->axis != 0) {
    return t.cast(dequantize(t.builder(), rows, *quantization), t.output_dtype());
  }
  const auto of_rows = [&](const auto& numbers) {
    const Value all =
        t.builder().constant(Tensor::of(std::vector<float>(numbers.begin(), numbers.end())));
    if (numbers.size() == 1) return all;
    return laid_along(t, t.add(Gather{}, {all, ids}), 0, known_rank(rows));
  };
  constexpr auto in = Expression::input;
  return t.add(Formula{cast((cast(in(0), DType::f32) - in(1)) * in(2), t.output_dtype())},
               {rows, of_rows(quantization->zero_points), of_rows(quantization->scales)});
}

Results one_hot(Translation& t) {
  const int64_t axis = t.options<schema::OneHotOptions>().axis();
  const Value indices = t.add(Unsqueeze{{axis}}, {as_indices(t, t.input(0))});
  const Value positions = count_along(t, t.input(1), axis, known_rank(indices));
  return t.add(Where{}, {t.add(Equal{}, {indices, positions}), t.as_scalar(t.input(2)),
                         t.as_scalar(t.input(3))});
}

Results top_k(Translation& t) {
  const Value k = viewed_as(t, as_indices(t, t.input(1)), {t.list({1})});
  const Node top = t.builder().add_node(TopK{}, {t.input(0), k});
  return std::vector{top.output(0), t.cast(top.output(1), t.output_dtype(1))};
}

Results where(Translation& t) {
  return t.add(Transpose{}, {t.add(NonZero{}, {t.cast(t.input(0), DType::boolean)})});
}

Results unique(Translation& t) {
  const Value x = t.input(0);
  const Node groups = t.builder().add_node(UniqueRows{false}, {t.add(Unsqueeze{{1}}, {x})});
  return std::vector{t.add(Gather{}, {x, groups.output(0)}),
                     t.cast(groups.output(1), t.output_dtype(1))};
}

// Updates that land on one element add up.
Results scatter_nd(Translation& t) {
  const Value updates = t.input(1);
  const Value zeros = t.add(Expand{}, {t.scalar(0, updates), t.input(2)});
  return t.add(ScatterND{updates.dtype() == DType::boolean ? Update::max : Update::add},
               {zeros, as_indices(t, t.input(0)), updates});
}

// Inputs: coordinates, the shape, the values and the default.
Results sparse_to_dense(Translation& t) {
  const Value shape = t.input(1);
  const Value places =
      viewed_as(t, as_indices(t, t.input(0)), {t.list({-1}), extent_of(t, shape, 0)});
  return t.add(ScatterND{}, {t.add(Expand{}, {t.as_scalar(t.input(3)), shape}), places,
                             t.add(Expand{}, {t.input(2), extent_of(t, places, 0)})});
}

constexpr auto translators = std::to_array<Translator>({
    {"EMBEDDING_LOOKUP", embedding_lookup},
    {"GATHER", gather},
    {"GATHER_ND", direct<GatherND>},
    {"ONE_HOT", one_hot},
    {"SCATTER_ND", scatter_nd},
    {"SPARSE_TO_DENSE", sparse_to_dense},
    {"TOPK_V2", top_k},
    {"UNIQUE", unique},
    {"WHERE", where},
});

}  // namespace

std::span<const Translator> indexing_translators() { return translators; }

}  // namespace whimbrel::tflite
