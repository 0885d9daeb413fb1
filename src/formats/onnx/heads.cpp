#include "formats/onnx/heads.h"

#include <cmath>

#include "formats/onnx/layers.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {

Value split_heads(Translation& t, Value x, int64_t heads) {
  require(heads > 0 && known_rank(x) == 3 && may_equal(x.shape()[2] % heads, 0),
          "{} does not divide into {} heads", x.type(), heads);
  return t.add(Transpose{{0, 2, 1, 3}}, {reshape(t, x, {0, 0, heads, -1})});
}

Value merge_heads(Translation& t, Value x) {
  return reshape(t, t.add(Transpose{{0, 2, 1, 3}}, {x}), {0, 0, -1});
}

Value repeat_heads(Translation& t, Value x, Value like) {
  x = with_rank(t, x, 4);
  const Dim& wanted = like.shape()[1];
  if (x.shape()[1] == wanted) return x;
  require(may_equal(wanted % x.shape()[1], 0), "{} heads cannot share {}", wanted, x.shape()[1]);
  const Value heads = extent_of(t, like, 1);
  const Value copies = t.add(Concat{}, {t.add(Div{}, {heads, extent_of(t, x, 1)}), t.list({1, 1})});
  return viewed_as(t, t.add(Expand{}, {t.add(Unsqueeze{{2}}, {x}), copies}),
                   {extent_of(t, x, 0), heads, t.add(ShapeOf{2}, {x})});
}

Value after_past(Translation& t, Value past, Value x) {
  return past ? t.add(Concat{2}, {past, x}) : x;
}

double read_scale(Translation& t, Value& queries) {
  if (const double given = t.number("scale", 0); given != 0) return given;
  const Dim& depth = queries.shape().back();
  if (depth.is_constant()) return 1 / std::sqrt(static_cast<double>(depth.value()));
  const Formula scale{Expression::input(0) / sqrt(cast(Expression::input(1), queries.dtype()))};
  queries = t.add(scale, {queries, extent_of(t, queries, -1)});
  return 1;
}

Value key_distances(Translation& t, Value queries, Value keys, Value offset) {
  const Value rows = count_along(t, extent_of(t, queries, 2), 0, 2);
  return t.add(Sub{}, {t.add(Add{}, {rows, offset}), count_along(t, extent_of(t, keys, 2))});
}

void ScoreBias::add(Value bias) {
  if (!bias) return;
  bias = t_.cast(bias, dtype_);
  sum_ = sum_ ? t_.add(Add{}, {sum_, bias}) : bias;
}

void ScoreBias::allow(const Expression& allowed, const std::vector<Value>& inputs, double filler) {
  add(t_.add(Formula{select(allowed, cast(0, dtype_), cast(filler, dtype_))}, inputs));
}

}  // namespace whimbrel::onnx
