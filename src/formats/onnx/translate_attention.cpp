// Attention, its linear relatives, and rotary embeddings.

#include <array>
#include <limits>

#include "formats/onnx/heads.h"
#include "formats/onnx/layers.h"
#include "formats/onnx/rounds.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

constexpr double hidden = -std::numeric_limits<double>::infinity();

// From opset 24 on, a mask may leave out the last keys, which it then hides. Before, it broadcasts.
void add_mask(Translation& t, ScoreBias& bias, Value mask, Value keys) {
  if (!mask) return;
  const bool is_boolean = mask.dtype() == DType::boolean;
  if (t.opset() >= 24 && known_rank(mask) > 0 && mask.shape().back() != keys.shape()[2]) {
    const Value missing = t.add(Sub{}, {extent_of(t, keys, 2), extent_of(t, mask, -1)});
    const Value amounts = t.add(Concat{}, {t.list(std::vector<int64_t>(2 * known_rank(mask) - 1)),
                                           t.add(Max{}, {missing, t.list({0})})});
    mask = t.add(Pad{}, {mask, amounts, t.scalar(is_boolean ? 0 : hidden, mask)});
  }
  is_boolean ? bias.allow(Expression::input(0), {mask}) : bias.add(mask);
}

Value attention_bias(Translation& t, Value queries, Value keys) {
  const Expression x = Expression::input(0);
  ScoreBias bias(t, queries.dtype());
  add_mask(t, bias, t.optional_input(3), keys);
  const Value past = t.optional_input(4);
  Value offset = past ? extent_of(t, past, 2) : t.list({0});
  if (Value lengths = t.optional_input(6)) {
    require(!past, "it cannot have both a past and the keys' lengths");
    lengths = reshape(t, lengths, {-1, 1, 1, 1});
    bias.allow(x < Expression::input(1), {count_along(t, extent_of(t, keys, 2)), lengths});
    offset = t.add(Sub{}, {lengths, extent_of(t, queries, 2)});
  }
  const auto left = static_cast<double>(t.integer("left_window_size", -1));
  auto right = static_cast<double>(t.integer("right_window_size", -1));
  require(left >= -1 && right >= -1, "a window's size must be -1 or more");
  if (t.flag("is_causal")) right = 0;
  if (left >= 0) bias.allow(x <= left, {key_distances(t, queries, keys, offset)});
  if (right >= 0) bias.allow(-right <= x, {key_distances(t, queries, keys, offset)});
  return bias.value();
}

// The scores at each step on their way to being weights: scaled, capped, masked and normalised.
std::array<Value, 4> score_stages(Translation& t, Value queries, Value keys, Value bias,
                                  double scale, double cap) {
  const Expression x = Expression::input(0);
  const Value products = t.add(MatMul{}, {queries, t.add(Transpose{{0, 1, 3, 2}}, {keys})});
  const Value scaled = t.add(Formula{x * scale}, {products});
  const Value capped = cap > 0 ? t.add(Formula{tanh(x / cap) * cap}, {scaled}) : scaled;
  const Value masked = bias ? t.add(Add{}, {capped, bias}) : capped;
  return {scaled, capped, masked, t.add(Softmax{}, {masked})};
}

// A query from which every key is hidden gives zeros. Any other NaN stays.
Value zeroed_where_blind(Translation& t, Value rows, Value bias) {
  const bool may_be_blind =
      t.optional_input(3) || t.optional_input(6) || t.integer("left_window_size", -1) >= 0;
  if (!may_be_blind) return rows;
  const Value best = known_rank(bias) > 0 ? t.add(Reduce{Reduction::max, {-1}}, {bias}) : bias;
  return t.add(Formula{select(equal(Expression::input(1), hidden), 0, Expression::input(0))},
               {rows, best});
}

Results attention(Translation& t) {
  const DType dtype = t.input(0).dtype();
  const bool is_merged = known_rank(t.input(0)) == 3;
  const auto heads_of = [&](size_t input, std::string_view count) {
    const Value x = t.input(input);
    if (is_merged) return split_heads(t, x, t.integer(count));
    require(known_rank(x) == 4 &&
                may_equal(x.shape()[1], t.integer(count, 0) != 0 ? t.integer(count) : x.shape()[1]),
            "expected [batch,{},tokens,depth], but found {}", count, x.type());
    return x;
  };
  require(!t.optional_input(4) == !t.optional_input(5), "past keys and values must come together");
  const Value all_keys = after_past(t, t.optional_input(4), heads_of(1, "kv_num_heads"));
  const Value all_values = after_past(t, t.optional_input(5), heads_of(2, "kv_num_heads"));

  // Narrower precisions only permit an error, which there is no need to make.
  const bool asks_for_f64 = to_dtype(t.integer("softmax_precision", 1)) == DType::f64;
  Value queries = t.widened(heads_of(0, "q_num_heads"));
  if (asks_for_f64) queries = t.cast(queries, DType::f64);
  const Value keys = repeat_heads(t, t.cast(all_keys, queries.dtype()), queries);
  const Value values = repeat_heads(t, t.cast(all_values, queries.dtype()), queries);
  const double scale = read_scale(t, queries);
  const Value bias = attention_bias(t, queries, keys);
  const double cap = t.number("softcap", 0);
  const int64_t stage = t.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage <= 3, "\"qk_matmul_output_mode\" is {}, but must be 0 to 3", stage);

  std::array<Value, 4> scores = score_stages(t, queries, keys, bias, scale, cap);
  Value y = cap > 0 || wants_output(t, 3) ? t.add(MatMul{}, {scores.back(), values})
                                          : t.add(Attention{scale}, {queries, keys, values, bias});
  y = zeroed_where_blind(t, y, bias);
  scores.back() = zeroed_where_blind(t, scores.back(), bias);
  return std::vector{t.cast(is_merged ? merge_heads(t, y) : y, dtype), all_keys, all_values,
                     t.cast(scores.at(stage), dtype)};
}

Results rotary_embedding(Translation& t) {
  const Value given = t.input(0);
  const bool is_merged = known_rank(given) == 3;
  require(is_merged || known_rank(given) == 4, "expected data of rank 3 or 4, but found {}",
          given.type());
  const int64_t heads = t.integer("num_heads", 0);
  require(heads > 0 || !is_merged, "data of rank 3 needs \"num_heads\"");
  const Value x = t.widened(is_merged ? reshape(t, given, {0, 0, heads, -1}) : given);
  const auto table = [&](size_t input) {
    const Value positions = t.optional_input(3);
    const Value rows = positions ? t.add(Gather{}, {t.input(input), positions}) : t.input(input);
    return t.add(Unsqueeze{{is_merged ? 2 : 1}}, {t.widened(rows)});
  };

  const int64_t turned = t.integer("rotary_embedding_dim", 0);
  const bool is_interleaved = t.flag("interleaved");
  const int64_t pair_axis = is_interleaved ? 4 : 3;
  const Value pairs = reshape(t, turned > 0 ? slice(t, x, 3, 0, turned) : x,
                              {0, 0, 0, is_interleaved ? -1 : 2, is_interleaved ? 2 : -1});
  const Node halves = t.builder().add_node(Split{pair_axis}, {pairs});
  const std::vector operands{halves.output(0), halves.output(1),
                             t.add(Unsqueeze{{pair_axis}}, {table(1)}),
                             t.add(Unsqueeze{{pair_axis}}, {table(2)})};
  constexpr auto in = Expression::input;
  const Value real = t.add(Formula{in(0) * in(2) - in(1) * in(3)}, operands);
  const Value imaginary = t.add(Formula{in(0) * in(3) + in(1) * in(2)}, operands);
  Value y = reshape(t, t.add(Concat{pair_axis}, {real, imaginary}), {0, 0, 0, -1});
  if (turned > 0) y = t.add(Concat{3}, {y, slice(t, x, 3, turned, INT64_MAX)});
  return t.cast(reshape_like(t, y, given), given.dtype());
}

Results causal_conv(Translation& t) {
  const Value x = t.input(0);
  const Value weights = t.input(1);
  require(known_rank(x) == 3 && known_rank(weights) == 3, "expected data and weights of rank 3");
  if (!weights.shape().is_static()) refuse("weights of an unknown shape");
  const int64_t dilation = t.integer("dilation", 1);
  const Dim history = (weights.shape()[2] - 1) * dilation;
  require(history.is_constant() && history.value() >= 0,
          "the weights {} cannot have a dilation of {}", weights.type(), dilation);
  const int64_t kept = history.value();
  const Value past = t.optional_input(3);
  require(!past || may_equal(past.shape(), {x.shape()[0], x.shape()[1], kept}),
          "expected a past of {} steps", kept);
  const Value whole =
      past ? after_past(t, past, x) : t.add(Pad{}, {x, t.list({0, 0, kept, 0, 0, 0})});

  // One step more is convolved and dropped, so that the window fits even if there is no new step.
  const Conv conv{.dilations = {dilation}, .pads = {0, 1}, .groups = weights.shape()[0].value()};
  Value y = slice(t, t.add(conv, {whole, weights, t.optional_input(2)}), 2, 0, -1);
  if (t.choice("activation", {"none", "silu", "swish"}) != 0) y = t.add(Silu{}, {y});
  return std::vector{y, slice(t, whole, 2, kept > 0 ? -kept : INT64_MAX, INT64_MAX)};
}

// One token, as [batch, heads, 1, depth], updates the state, [batch, heads, key depth, value
// depth]. `given` holds the state, the query, key and value, and then the decay and the rate if
// they are used.
std::vector<Value> linear_attention_step(Builder& b, std::span<const Value> given, bool decays,
                                         bool corrects) {
  const Transpose to_column{{0, 1, 3, 2}};
  Value state = given[0];
  Value value = given[3];
  if (decays) state = b.add(Mul{}, {state, b.add(to_column, {b.add(Exp{}, {given[4]})})});
  if (corrects)
    value = b.add(Mul{}, {given.back(), b.add(Sub{}, {value, b.add(MatMul{}, {given[2], state})})});
  state = b.add(Add{}, {state, b.add(Mul{}, {b.add(to_column, {given[2]}), value})});
  return {state, b.add(MatMul{}, {given[1], state})};
}

Results linear_attention(Translation& t) {
  t.ignore("chunk_size");
  const size_t rule = t.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool decays = rule < 2;
  const bool corrects = rule % 2 == 0;
  const int64_t key_heads = t.integer("kv_num_heads");
  const int64_t heads = t.integer("v_num_heads", 0) != 0 ? t.integer("v_num_heads") : key_heads;
  const auto heads_of = [&](size_t input, int64_t count) {
    return split_heads(t, t.widened(t.input(input)), count);
  };
  const Value values = heads_of(2, heads);
  const Value keys = repeat_heads(t, heads_of(1, key_heads), values);
  Value queries = heads_of(0, t.integer("q_num_heads"));
  const double scale = read_scale(t, queries);
  if (heads != key_heads) queries = repeat_heads(t, queries, values);

  // The queries that share a head of the state are the rows of one matrix.
  const auto by_token = [&](Value x) {
    return t.add(Unsqueeze{{3}}, {t.add(Transpose{{2, 0, 1, 3}}, {x})});
  };
  const Value grouped =
      t.add(Reshape{}, {t.add(Transpose{{2, 0, 1, 3}}, {queries}),
                        t.add(Concat{}, {t.list({0, 0, heads, -1}), extent_of(t, queries, 3)})});
  std::vector scanned{grouped, by_token(keys), by_token(values)};
  if (decays) scanned.push_back(by_token(heads_of(4, heads)));
  if (corrects)
    scanned.push_back(by_token(
        t.add(Transpose{{0, 2, 1, 3}}, {reshape(t, t.widened(t.input(5)), {0, 0, -1, 1})})));
  const Value past = t.optional_input(3);
  const Value shape = t.add(
      Concat{}, {t.add(ShapeOf{0, 2}, {values}), extent_of(t, keys, 3), extent_of(t, values, 3)});
  const Value first =
      t.add(Expand{}, {past ? t.cast(past, values.dtype()) : t.scalar(0, values), shape});

  const bool gives_states = wants_output(t, 2);
  std::vector<Value> outputs = scan_first_axes(
      t.builder(), {&first, 1}, scanned, {}, [&](Builder& b, const std::vector<Value>& given) {
        std::vector<Value> results = linear_attention_step(b, given, decays, corrects);
        if (gives_states) results.push_back(results[0]);
        return results;
      });
  const Value y = t.add(Transpose{{1, 0, 2}}, {reshape(t, outputs[1], {0, 0, -1})});
  const DType of_state = past ? past.dtype() : t.input(0).dtype();
  outputs[1] = t.cast(outputs[0], of_state);
  outputs[0] = t.cast(t.add(Formula{Expression::input(0) * scale}, {y}), t.input(0).dtype());
  if (gives_states) outputs[2] = t.cast(t.add(Transpose{{1, 0, 2, 3, 4}}, {outputs[2]}), of_state);
  return outputs;
}

constexpr auto translators = std::to_array<Translator>({
    {"Attention", attention},
    {"CausalConvWithState", causal_conv},
    {"LinearAttention", linear_attention},
    {"RotaryEmbedding", rotary_embedding},
});

}  // namespace

std::span<const Translator> attention_translators() { return translators; }

}  // namespace whimbrel::onnx
