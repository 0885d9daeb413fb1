// The com.microsoft domain: what ONNX Runtime's optimiser fuses. They are taken apart, and our own
// passes fuse them again.

#include <algorithm>
#include <array>
#include <utility>

#include "formats/onnx/heads.h"
#include "formats/onnx/layers.h"
#include "formats/onnx/norms.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

template <bool Approximate>
Results gelu(Translation& t) {
  return t.add(Gelu{Approximate}, {plus(t, t.input(0), t.optional_input(1))});
}

Results quick_gelu(Translation& t) {
  const Expression x = Expression::input(0);
  return t.add(Formula{x * Sigmoid::formula(x * t.number("alpha", 1.702F))}, {t.input(0)});
}

Value matmul_operand(Translation& t, size_t input, std::string_view transposed,
                     std::string_view batch_second) {
  const Value x = t.input(input);
  const bool swaps = t.flag(transposed);
  const bool rotates = t.flag(batch_second);
  if ((!swaps && !rotates) || known_rank(x) < 2) return x;
  std::vector<int64_t> perm = axes_between(0, known_rank(x));
  if (rotates) std::rotate(perm.begin(), perm.begin() + 1, perm.end() - 1);
  if (swaps) std::swap(perm[perm.size() - 2], perm.back());
  return t.add(Transpose{perm}, {x});
}

Results fused_matmul(Translation& t) {
  const Value y = t.add(MatMul{}, {matmul_operand(t, 0, "transA", "transBatchA"),
                                   matmul_operand(t, 1, "transB", "transBatchB")});
  const double alpha = t.number("alpha", 1);
  return alpha == 1 ? y : t.add(Mul{}, {y, t.scalar(alpha, y)});
}

Results fused_conv(Translation& t) {
  const Conv op = read_conv(t);
  const Value y =
      plus(t, t.add(op, {t.input(0), t.input(1), t.optional_input(2)}), t.optional_input(3));
  const std::vector<float> parameters = t.numbers("activation_params");
  const auto parameter = [&](size_t index) -> double {
    require(index < parameters.size(), "the activation needs more than {} parameters",
            parameters.size());
    return parameters[index];
  };
  switch (t.choice("activation", {"", "Relu", "Tanh", "Sigmoid", "HardSwish", "LeakyRelu", "Clip",
                                  "HardSigmoid"})) {
    case 0: return y;
    case 1: return t.add(Relu{}, {y});
    case 2: return t.add(Tanh{}, {y});
    case 3: return t.add(Sigmoid{}, {y});
    case 4: return t.add(HardSwish{}, {y});
    case 5: return t.add(LeakyRelu{parameter(0)}, {y});
    case 6: return t.add(Clip{parameter(0), parameter(1)}, {y});
    default: return t.add(HardSigmoid{parameter(0), parameter(1)}, {y});
  }
}

double read_epsilon(Translation& t) { return t.number("epsilon", 1e-12F); }

template <bool Centres>
Results skip_layer_norm(Translation& t) {
  const Value sum =
      t.add(Add{}, {plus(t, t.input(0), t.optional_input(Centres ? 4 : 3)), t.input(1)});
  const double epsilon = read_epsilon(t);
  std::vector<Value> outputs{
      Centres ? t.add(LayerNorm{-1, epsilon}, {sum, t.input(2), t.optional_input(3)})
              : rms_normalized(t, sum, t.input(2), -1, epsilon),
      {},
      {},
      sum};
  if (wants_output(t, 1) || wants_output(t, 2)) {
    if (!Centres) refuse("an output of statistics");
    std::ranges::copy(layer_statistics(t, sum, -1, epsilon), outputs.begin() + 1);
  }
  return outputs;
}

Results embed_layer_norm(Translation& t) {
  t.ignore("mask_index_type");
  const Value words = t.input(0);
  const Value given = t.optional_input(8);
  const Value positions = given ? given : count_along(t, extent_of(t, words, 1));
  Value sum = t.add(
      Add{}, {t.add(Gather{}, {t.input(2), words}), t.add(Gather{}, {t.input(3), positions})});
  if (const Value segments = t.optional_input(1))
    sum = t.add(Add{}, {sum, t.add(Gather{}, {t.input(4), segments})});

  const Value mask = t.optional_input(7);
  const Value lengths =
      mask ? t.add(Reduce{Reduction::sum, {1}, false}, {t.cast(mask, DType::i32)})
           : t.add(Expand{}, {t.builder().scalar(0, DType::i32), extent_of(t, words, 0)});
  return std::vector{t.add(LayerNorm{-1, read_epsilon(t)}, {sum, t.input(5), t.input(6)}), lengths,
                     sum};
}

// A mask is 0 or 1 for each key of a sequence, or of a query. A list instead holds the end of each
// sequence's keys, and perhaps then the start of each. With 3 * batch + 2 entries, only ends count.
void add_key_mask(Translation& t, ScoreBias& bias, Value mask, Value keys) {
  constexpr auto in = Expression::input;
  const double filler = t.number("mask_filter_value", -10000);
  if (!mask) return;
  if (known_rank(mask) == 2 || known_rank(mask) == 3) {
    const Unsqueeze spread{axes_between(1, 5 - known_rank(mask))};
    return bias.allow(0 < in(0), {t.add(spread, {mask})}, filler);
  }
  if (known_rank(mask) != 1) refuse(fmt::format("a mask of type {}", mask.type()));
  const Value batch = extent_of(t, keys, 0);
  const Value used = t.add(Formula{select(equal(in(1), 3 * in(0) + 2), in(0), in(1))},
                           {batch, extent_of(t, mask, 0)});
  mask = t.add(Slice{{0}}, {mask, t.list({0}), used});
  const Value missing = t.add(Formula{2 * in(0) - in(1)}, {batch, used});
  const Value both = t.add(Concat{}, {mask, t.add(Expand{}, {t.scalar(0, mask), missing})});
  const Node bounds =
      t.builder().add_node(Split{}, {reshape(t, t.cast(both, DType::i64), {-1, 1, 1, 1})});
  bias.allow(And::formula(in(0) < in(1), in(2) <= in(0)),
             {count_along(t, extent_of(t, keys, 2)), bounds.output(0), bounds.output(1)}, filler);
}

// If there are more or fewer new keys than queries, a one-way mask is as ONNX Runtime has it on the
// CPU: the first query lies just after the past, and the last sees every key.
Value attend(Translation& t, Value queries, Value keys, Value values, Value mask, Value extra,
             Value past) {
  constexpr auto in = Expression::input;
  ScoreBias bias(t, queries.dtype());
  add_key_mask(t, bias, mask, keys);
  bias.add(extra);
  if (t.flag("unidirectional")) {
    const Value offset = past ? extent_of(t, past, -2) : t.list({0});
    const Value count = extent_of(t, queries, 2);
    bias.allow(Or::formula(0 <= in(0), equal(in(1) + 1, in(2))),
               {key_distances(t, queries, keys, offset), count_along(t, count, 0, 2), count});
  }
  const double scale = read_scale(t, queries);
  return merge_heads(t, t.add(Attention{scale}, {queries, keys, values, bias.value()}));
}

Results attention(Translation& t) {
  if (t.flag("do_rotary")) refuse("\"do_rotary\"");
  if (t.flag("past_present_share_buffer")) refuse("\"past_present_share_buffer\"");
  t.ignore("rotary_embedding_dim");
  const std::vector<int64_t> widths = t.integers("qkv_hidden_sizes");
  const Value projected = plus(t, t.add(MatMul{}, {t.input(0), t.input(1)}), t.optional_input(2));
  const Node parts =
      t.builder().add_node(Split{2, 3}, {projected, widths.empty() ? Value() : t.list(widths)});
  const Value past = t.optional_input(4);
  const auto heads_of = [&](int64_t part) {
    const Value x = split_heads(t, parts.output(part), t.integer("num_heads"));
    if (part == 0 || !past) return x;
    return after_past(t, t.add(Gather{}, {past, t.builder().constant(Tensor::scalar(part - 1))}),
                      x);
  };
  const Value keys = heads_of(1);
  const Value values = heads_of(2);
  std::vector outputs{
      attend(t, heads_of(0), keys, values, t.optional_input(3), t.optional_input(5), past)};
  if (wants_output(t, 1)) {
    outputs.push_back(
        t.add(Concat{}, {t.add(Unsqueeze{{0}}, {keys}), t.add(Unsqueeze{{0}}, {values})}));
  }
  return outputs;
}

// Keys and values that come as heads have had their bias already.
Results multi_head_attention(Translation& t) {
  if (known_rank(t.input(0)) != 3 || !t.optional_input(2))
    refuse("packing queries, keys or values together");
  std::array<Value, 3> heads;
  Value start = t.list({0});
  for (size_t i = 0; i < heads.size(); ++i) {
    Value x = heads[i] = t.input(i);
    if (known_rank(x) == 4) continue;
    const Value end = t.add(Add{}, {start, extent_of(t, x, 2)});
    if (const Value bias = t.optional_input(3))
      x = plus(t, x, t.add(Slice{{0}}, {bias, start, end}));
    heads[i] = split_heads(t, x, t.integer("num_heads"));
    start = end;
  }
  const Value past = t.optional_input(6);
  const Value keys = after_past(t, past, heads[1]);
  const Value values = after_past(t, t.optional_input(7), heads[2]);
  return std::vector{
      attend(t, heads[0], keys, values, t.optional_input(4), t.optional_input(5), past), keys,
      values};
}

constexpr auto translators = std::to_array<Translator>({
    {"Attention", attention},
    {"BiasGelu", gelu<false>},
    {"EmbedLayerNormalization", embed_layer_norm},
    {"FastGelu", gelu<true>},
    {"FusedConv", fused_conv},
    {"FusedMatMul", fused_matmul},
    {"Gelu", gelu<false>},
    {"MultiHeadAttention", multi_head_attention},
    {"QuickGelu", quick_gelu},
    {"SkipLayerNormalization", skip_layer_norm<true>},
    {"SkipSimplifiedLayerNormalization", skip_layer_norm<false>},
});

}  // namespace

std::span<const Translator> microsoft_translators() { return translators; }

}  // namespace whimbrel::onnx
