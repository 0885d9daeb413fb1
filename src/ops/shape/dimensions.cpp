#include <algorithm>

#include "core/strides.h"
#include "graph/elements.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

Type Dimensions::infer(const Inputs& in) const {
  require(is_integer(dtype) || dtype == DType::boolean, "expected an integer type, but found {}",
          dtype);
  require(symbols.size() == in.size() && axes.size() == in.size(),
          "expected a symbol and an axis for each of {} inputs, but found {} and {}", in.size(),
          symbols.size(), axes.size());
  Type type{dtype, Extents(shape)};
  require(type.shape.product() == std::ssize(values), "the shape {} does not hold {} values",
          type.shape, values.size());
  require(is_followed(type), "expected at most {} values, but found {}", max_followed_elements,
          values.size());
  return type;
}

std::vector<Dim> Dimensions::elements(const Inputs& in) const {
  const auto extent_of = [&](const std::string& symbol) {
    const size_t input = std::ranges::find(symbols, symbol) - symbols.begin();
    require(input < symbols.size(), "no input gives the symbol \"{}\"", symbol);
    const Shape& source = in[input].shape;
    return source.is_ranked() ? source[resolve_axis(axes[input], source.rank())] : Dim::unknown();
  };
  std::vector<Dim> result = values;
  for (Dim& value : result) value = value.substitute(extent_of);
  return result;
}

}  // namespace whimbrel
