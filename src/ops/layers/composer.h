#pragma once

// What decompositions share. Extents are values of type i64[1], so that symbolic ones work too.

#include <cstdint>
#include <utility>
#include <vector>

#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

class Composer {
 public:
  explicit Composer(Builder& builder) : builder_(builder) {}

  Value add(Op op, const std::vector<Value>& inputs) { return builder_.add(std::move(op), inputs); }
  Value list(const std::vector<int64_t>& numbers) { return builder_.integers(numbers); }
  Value scalar(double number, DType dtype) { return builder_.scalar(number, dtype); }
  Value floats(const std::vector<double>& numbers);
  /// Adds an operator with several outputs.
  std::vector<Value> outputs(Op op, const std::vector<Value>& inputs);
  std::vector<Value> split(Value x, int64_t axis, int64_t parts) {
    return outputs(Split{axis, parts}, {x});
  }
  /// The whole numbers below an extent, as f32.
  Value count(Value extent);

  Value extent(Value x, int64_t axis) {
    return add(ShapeOf{axis, axis == -1 ? INT64_MAX : axis + 1}, {x});
  }
  Value times(Value extent, int64_t factor) { return add(Mul{}, {extent, list({factor})}); }
  Value over(Value extent, int64_t divisor) { return add(Div{}, {extent, list({divisor})}); }
  /// `x` under the shape that these lists make when they are joined.
  Value view(Value x, const std::vector<Value>& extents) {
    return add(Reshape{.allow_zero = true}, {x, add(Concat{}, extents)});
  }
  Value view_like(Value x, Value like) { return view(x, {add(ShapeOf{}, {like})}); }
  /// An extent of 0 is copied, and one of -1 takes what is left.
  Value reshape(Value x, const std::vector<int64_t>& shape) {
    return add(Reshape{}, {x, list(shape)});
  }

  Value cast(Value x, DType dtype) { return x.dtype() == dtype ? x : add(Cast{dtype}, {x}); }
  /// For results that take several steps: 16-bit floats become f32.
  Value widened(Value x) { return x.dtype() == DType::f64 ? x : cast(x, DType::f32); }

 private:
  Builder& builder_;
};

/// The rank of an input, for a decomposition that depends on it.
int64_t rank_to_compose(Value x);

}  // namespace whimbrel
