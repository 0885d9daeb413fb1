// The ai.onnx.preview domain, other than training.

#include <array>

#include "formats/onnx/body.h"
#include "formats/onnx/heads.h"
#include "formats/onnx/layers.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

Value modified(Translation& t, std::string_view attribute, Value x) {
  if (t.attribute(attribute, AttributeProto::Type::graph) == nullptr) return x;
  const Body body(t, attribute);
  const Values results = body.import(t.builder().graph(), joined({x}, body.captures()));
  require(results.size() == 1 && results[0].dtype() == x.dtype() &&
              may_equal(results[0].shape(), x.shape()),
          "\"{}\" must give one {}", attribute, x.type());
  return results[0];
}

// Without its subgraphs, the passes recognise this as Attention.
Results flex_attention(Translation& t) {
  const DType dtype = t.input(0).dtype();
  const DType precision =
      dtype_attribute(t, "softmax_precision", dtype == DType::f64 ? dtype : DType::f32);
  const auto heads = [&](size_t input) {
    const Value x = with_rank(t, t.input(input), 4);
    require(known_rank(x) == 4, "expected [batch,heads,tokens,depth], but found {}", x.type());
    return t.widened(x);
  };
  Value queries = heads(0);
  const Value keys = repeat_heads(t, heads(1), queries);
  const Value values = repeat_heads(t, heads(2), queries);
  const Value scale = t.scalar(read_scale(t, queries), keys);
  const Value scores = t.add(Mul{}, {t.add(MatMul{}, {queries, swap_axes(t, keys, 2, 3)}), scale});
  const Value weights = t.add(Softmax{}, {modified(t, "score_mod", t.cast(scores, precision))});
  const Value kept = t.cast(modified(t, "prob_mod", weights), values.dtype());
  return t.cast(t.add(MatMul{}, {kept, values}), dtype);
}

constexpr auto translators = std::to_array<Translator>({{"FlexAttention", flex_attention}});

}  // namespace

std::span<const Translator> preview_translators() { return translators; }

}  // namespace whimbrel::onnx
