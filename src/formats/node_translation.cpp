#include "formats/node_translation.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "core/strides.h"
#include "core/text.h"
#include "ops/checks.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

Value NodeTranslation::cast(Value value, DType dtype) {
  if (value.dtype() == dtype) return value;
  if (value.dtype() == DType::string || dtype == DType::string) refuse("casting strings");
  return add(Cast{dtype}, {value});
}

Value NodeTranslation::widened(Value value) {
  const bool is_narrow = value.dtype() == DType::f16 || value.dtype() == DType::bf16;
  return is_narrow ? cast(value, DType::f32) : value;
}

Value NodeTranslation::as_scalar(Value value) {
  if (!value || value.shape() == Shape()) return value;
  return add(Reshape{}, {value, list({})});
}

Error NodeTranslation::blamed(const Error& error, std::string_view op_type) const {
  // The builder's errors name the node already.
  const std::string node = fmt::format("node \"{}\"", name_);
  if (std::string_view(error.what()).starts_with(node)) return error;
  return located(error, fmt::format("{} ({})", node, op_type));
}

void refuse(std::string_view what) { fail(ErrorCode::unsupported, "{} is not supported", what); }

Error unsupported_operators(const NodesByOperator& found) {
  const auto describe = [](const auto& entry) {
    const auto& [name, nodes] = entry;
    return fmt::format("{} ({} node{}: \"{}\")", name, nodes.size(), nodes.size() == 1 ? "" : "s",
                       join(nodes, "\", \""));
  };
  return {ErrorCode::unsupported, "unsupported operators: " + join(found, ", ", describe)};
}

int64_t known_rank(Value value) {
  if (!value.shape().is_ranked()) refuse("an input of unknown rank");
  return static_cast<int64_t>(value.shape().rank());
}

std::vector<int64_t> integers_in(Value value, std::string_view name) {
  const std::optional<std::vector<Dim>> elements = value.descriptor().integers();
  if (!elements || !std::ranges::all_of(*elements, &Dim::is_constant)) {
    refuse(fmt::format("an input \"{}\" that is not constant", name));
  }
  std::vector<int64_t> numbers(elements->size());
  std::ranges::transform(*elements, numbers.begin(), &Dim::value);
  return numbers;
}

std::vector<int64_t> axes_between(int64_t first, int64_t last) {
  std::vector<int64_t> axes(std::max<int64_t>(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Value extent_of(NodeTranslation& t, Value x, int64_t axis) {
  return t.add(ShapeOf{axis, axis == -1 ? INT64_MAX : axis + 1}, {x});
}

Value count_along(NodeTranslation& t, Value count, int64_t axis, int64_t rank) {
  const Value limit = t.as_scalar(t.cast(count, DType::i64));
  return laid_along(t, t.add(Range{}, {t.scalar(0, limit), limit, t.scalar(1, limit)}), axis, rank);
}

Value viewed_as(NodeTranslation& t, Value x, const std::vector<Value>& extents) {
  return t.add(Reshape{.allow_zero = true}, {x, t.add(Concat{}, extents)});
}

Value laid_along(NodeTranslation& t, Value list, int64_t axis, int64_t rank) {
  std::vector<int64_t> others = axes_between(0, rank);
  std::erase(others, static_cast<int64_t>(resolve_axis(axis, rank)));
  return others.empty() ? list : t.add(Unsqueeze{others}, {list});
}

Value swap_axes(NodeTranslation& t, Value x, int64_t a, int64_t b) {
  if (a == b) return x;
  std::vector<int64_t> perm = axes_between(0, known_rank(x));
  std::swap(perm[resolve_axis(a, perm.size())], perm[resolve_axis(b, perm.size())]);
  return std::ranges::is_sorted(perm) ? x : t.add(Transpose{perm}, {x});
}

Value as_indices(NodeTranslation& t, Value indices) {
  require_integer(indices.type(), "indices");
  return t.cast(indices, DType::i64);
}

Value filled_like(NodeTranslation& t, double number, Value x) {
  return t.add(Expand{}, {t.scalar(number, x), t.add(ShapeOf{}, {x})});
}

Value reverse_sequences(NodeTranslation& t, Value x, Value lengths, int64_t time_axis,
                        int64_t batch_axis) {
  const int64_t rank = known_rank(x);
  const Expression step = Expression::input(0);
  const Expression length = Expression::input(1);
  const Value sources = t.add(Formula{select(step < length, length - 1 - step, step)},
                              {count_along(t, extent_of(t, x, time_axis), time_axis, rank),
                               laid_along(t, lengths, batch_axis, rank)});
  return t.add(GatherElements{time_axis}, {x, t.add(Expand{}, {sources, t.add(ShapeOf{}, {x})})});
}

}  // namespace whimbrel
