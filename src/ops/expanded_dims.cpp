// What a Builder does when it allows expanded dimensions. It lies above the graph's layer because
// it adds operators of its own.
//
// An operator does not say which ranks it takes, so it is asked, with every extent unknown. Nothing
// is removed from inputs whose ranks it accepts, and no more than makes it accept them.

#include <algorithm>
#include <set>

#include "core/check.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

constexpr size_t max_candidates = 4096;

// For each input, the axes to remove, as bits.
using Removal = std::vector<unsigned>;

std::vector<int64_t> axes_in(unsigned bits) {
  std::vector<int64_t> axes;
  for (size_t axis = 0; axis < max_rank; ++axis) {
    if ((bits >> axis & 1) != 0) axes.push_back(static_cast<int64_t>(axis));
  }
  return axes;
}

enum class Ask : uint8_t { ranks, shapes };

bool accepts(const Op& op, std::span<const Value> inputs, const Removal& removal, Ask ask) {
  std::vector<Descriptor> descriptors(inputs.size());
  std::vector<const Descriptor*> pointers(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    pointers[i] = &(descriptors[i] = inputs[i].descriptor());
    if (!inputs[i].shape().is_ranked()) continue;
    if (removal[i] == 0 && (ask == Ask::shapes || op.traits().shape_inputs.contains(i))) continue;
    std::vector<Dim> kept;
    for (size_t axis = 0; axis < inputs[i].shape().rank(); ++axis) {
      if ((removal[i] >> axis & 1) != 0) continue;
      kept.push_back(ask == Ask::ranks ? Dim::unknown() : inputs[i].shape()[axis]);
    }
    descriptors[i] = {inputs[i].type().with_shape(std::move(kept))};
  }
  try {
    op.infer(Inputs(pointers));
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Each way to remove one more axis of extent 1, leading axes first.
std::vector<Removal> extended(const std::vector<Removal>& removals, std::span<const Value> inputs) {
  std::vector<Removal> result;
  std::set<Removal> seen;
  for (const Removal& removal : removals) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (size_t axis = 0; inputs[i] && axis < inputs[i].shape().rank(); ++axis) {
        Removal next = removal;
        next[i] |= 1U << axis;
        if (inputs[i].shape()[axis] != 1 || next == removal || !seen.insert(next).second) continue;
        result.push_back(std::move(next));
        if (result.size() > max_candidates) return {};
      }
    }
  }
  return result;
}

std::vector<int64_t> unit_axes(const Shape& shape) {
  std::vector<int64_t> axes;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) axes.push_back(static_cast<int64_t>(axis));
  }
  return axes;
}

Shape without_unit_axes(const Shape& shape) {
  std::vector<Dim> dims = shape.dims();
  std::erase(dims, 1);
  return dims;
}

}  // namespace

std::vector<Value> Builder::squeezed_for(const Op& op, std::vector<Value> inputs) {
  const auto asks = [&](Ask ask) {
    return [&, ask](const Removal& removal) { return accepts(op, inputs, removal, ask); };
  };
  std::vector<Removal> removals{Removal(inputs.size())};
  if (asks(Ask::shapes)(removals[0])) return inputs;
  while (!removals.empty() && std::ranges::none_of(removals, asks(Ask::ranks))) {
    removals = extended(removals, inputs);
  }
  const auto found = std::ranges::find_if(removals, asks(Ask::shapes));
  for (size_t i = 0; found != removals.end() && i < inputs.size(); ++i) {
    if ((*found)[i] != 0) inputs[i] = add(Squeeze{axes_in((*found)[i])}, {inputs[i]});
  }
  return inputs;
}

Value Builder::declare(Value value, const Type& declared) {
  require(static_cast<bool>(value), "there is no value to declare as {}", declared);
  const Type type = value.type();
  const bool same_elements = type.dtype == declared.dtype && type.kind == declared.kind;
  if (same_elements && may_equal(type.shape, declared.shape)) return value;
  require(same_elements && allows_expanded_dims_ &&
              may_equal(without_unit_axes(type.shape), without_unit_axes(declared.shape)),
          "\"{}\" is declared as {}, but is {}", value.name(), declared, type);
  if (const auto axes = unit_axes(type.shape); !axes.empty()) value = add(Squeeze{axes}, {value});
  const auto axes = unit_axes(declared.shape);
  return axes.empty() ? value : add(Unsqueeze{axes}, {value});
}

}  // namespace whimbrel
