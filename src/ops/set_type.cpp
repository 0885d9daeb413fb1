// Editing a value's type. It lies above the graph's layer because it adds operators of its own.

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "graph/storage.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

// What Reshape takes: an extent that is not a number is the one on the same axis, or what is left.
std::vector<int64_t> entries_for(const Shape& old, const Shape& wanted) {
  std::vector<int64_t> entries;
  for (const Dim& dim : wanted) {
    const size_t axis = entries.size();
    const bool stays =
        !old.is_ranked() || (axis < old.rank() && (dim.is_unknown() || dim == old[axis]));
    entries.push_back(dim.is_constant() ? dim.value() : stays ? 0 : -1);
  }
  return entries;
}

}  // namespace

void Graph::set_type(Value value, Type type) {
  storage_->require_live(value);
  const auto carries = [&](const State& state) {
    return value.data_->role == Role::input
               ? state.input == value.name()
               : std::ranges::find(outputs(), state.output, &GraphOutput::name)->value == value;
  };
  require(std::ranges::none_of(states(), carries), "\"{}\" carries state", value.name());
  check_input_type(value.name(), type);
  if (value.data_->role == Role::input) return describe(value, {std::move(type)});

  require(type.is_tensor() && type.shape.is_ranked() && value.type().is_tensor(),
          "\"{}\" {} cannot be converted to {}", value.name(), value.type(), type);
  const Reshape reshape{.allow_zero = type.shape.is_static()};
  const Tensor entries = Tensor::of(entries_for(value.shape(), type.shape));
  if (value.data_->role == Role::constant) {
    const Tensor reshaped = evaluate(reshape, {value.constant(), entries})[0];
    return set_constant(value, evaluate(Cast{type.dtype}, {reshaped})[0]);
  }

  const std::vector<Use> readers(value.uses().begin(), value.uses().end());
  Builder builder(*this);
  const Value reshaped = builder.add(reshape, {value, builder.constant(entries)});
  const Value converted =
      type.dtype == value.dtype() ? reshaped : builder.add(Cast{type.dtype}, {reshaped});
  // The value keeps its id, name and readers, and changes places with the result of the conversion.
  const Use entry{reshaped.producer(), 0};
  const auto change_places = [&] {
    const auto other = [&](Value one) { return one == value ? converted : value; };
    for (const Value one : {value, converted}) {
      std::ranges::replace(one.producer().data_->outputs, one, other(one));
    }
    std::swap(value.data_->producer, converted.data_->producer);
    std::swap(value.data_->descriptor, converted.data_->descriptor);
    storage_->relink(entry, other(entry.value()));
    for (const Use& reader : readers) storage_->relink(reader, value);
  };
  change_places();
  infer_from(readers, [&] {
    change_places();
    release(converted);
  });
}

}  // namespace whimbrel
