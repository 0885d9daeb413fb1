// softmax(Q Kᵀ + mask) V, with a scale on any of Q, Kᵀ and their product, becomes Attention. That
// takes K, so it gets a Transpose of Kᵀ, which later merges with the one that made Kᵀ.

#include <cmath>

#include "core/strides.h"
#include "ops/shape/transpose.h"
#include "passes/pattern.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

// A multiplication or a division by a scalar, which may be absent.
class Scale {
 public:
  Pattern operator()(const Pattern& x) const { return (x * multiplier_) | (x / divisor_) | x; }

  double factor(const Match& match) const {
    if (const Value multiplier = match[multiplier_]) return multiplier.constant().number_at(0);
    return match[divisor_] ? 1 / match[divisor_].constant().number_at(0) : 1;
  }

 private:
  Pattern multiplier_ = Pattern::scalar();
  Pattern divisor_ = Pattern::scalar();
};

class AttentionPattern {
 public:
  Value operator()(Builder& builder, Node node) const {
    const Match match(attention_, node.output());
    const size_t rank = node.output().shape().rank();
    if (!match || !has_attention_shapes(match, rank)) return {};
    // Products with weights are better left to MatMul, which packs them once.
    if (match[transposed_keys_].constant() || match[values_].constant()) return {};
    const double scale =
        query_scale_.factor(match) * key_scale_.factor(match) * score_scale_.factor(match);
    if (!std::isnormal(static_cast<float>(scale)) || scale < 0) return {};

    const Value keys = builder.add(of_matrices(rank), {match[transposed_keys_]});
    return builder.add(Attention{scale, static_cast<bool>(match[guarded_])},
                       {match[queries_], keys, match[values_], match[mask_]});
  }

 private:
  bool has_attention_shapes(const Match& match, size_t rank) const {
    for (const Pattern& part : {queries_, transposed_keys_, values_, weights_}) {
      if (rank < 2 || match[part].shape().rank() != rank) return false;
    }
    // A mask must not make the scores larger.
    return resolve_axis(match.op<Softmax>(weights_).axis, rank) == rank - 1 &&
           (!match[mask_] || match[weights_].shape() == match[scores_].shape());
  }

  Scale query_scale_;
  Scale key_scale_;
  Scale score_scale_;
  Pattern queries_ = Pattern::any();
  Pattern transposed_keys_ = Pattern::any();
  Pattern values_ = Pattern::any();
  Pattern mask_ = Pattern::any();
  Pattern scores_ =
      score_scale_(Pattern::of<MatMul>({query_scale_(queries_), key_scale_(transposed_keys_)}));
  Pattern weights_ = Pattern::of<Softmax>({(scores_ + mask_) | scores_});
  Pattern guarded_ = Pattern::of<Where>({Pattern::of<IsNaN>({weights_}), 0, weights_});
  Pattern attention_ = Pattern::of<MatMul>({guarded_ | weights_, values_});
};

}  // namespace

bool recognize_attention(Graph& graph) { return rewrite_f32_nodes(graph, AttentionPattern()); }

}  // namespace whimbrel
