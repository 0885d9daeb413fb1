// LSTM, plain RNN and SVDF layers. Each keeps its state in variable tensors.

#include <algorithm>
#include <array>

#include "formats/tflite/products.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/fixed_point.h"
#include "whimbrel/ops/lstm.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tflite {
namespace {

Expression function_of(Activation activation) {
  const std::optional<Clip> bounds = bounds_of(activation);
  return (bounds ? Op(*bounds) : Tanh{}).formula();
}

struct Affine {
  explicit Affine(const schema::Tensor& tensor) {
    const std::optional<Quantization> quantization = quantization_of(tensor);
    if (!quantization || !quantization->is_per_tensor()) {
      fail("{} must have one scale and zero point", describe(tensor));
    }
    scale = quantization->scales[0];
    zero_point = quantization->zero_points[0];
  }

  double scale;
  int64_t zero_point;
};

// The inputs from `first` on that hold the same thing for each gate. All may be left out, or the
// first.
struct GateInputs {
  template <class Read>
  auto each(Translation& t, const Read& read) const {
    std::vector<decltype(read(first))> all;
    for (size_t i = first; i < first + count; ++i) {
      if (t.has_input(i)) all.push_back(read(i));
    }
    for (size_t i = first + 1; i < first + count; ++i) {
      require(all.empty() || t.has_input(i), "input {} is missing", i);
    }
    return all;
  }

  template <class Read>
  Value joined(Translation& t, const Read& read) const {
    const std::vector<Value> parts = each(t, read);
    return parts.size() > 1 ? t.add(Concat{}, parts) : parts.empty() ? Value() : parts[0];
  }

  std::vector<double> scales(Translation& t) const {
    return each(t, [&](size_t i) { return Affine(t.input_tensor(i)).scale; });
  }

  size_t first;
  size_t count = 1;
};

Value real_parameter(Translation& t, size_t index) {
  if (is_float(t.input(index).dtype())) return t.input(index);
  const Affine affine(t.input_tensor(index));
  const Expression whole = cast(Expression::input(0), DType::f32);
  return t.add(Formula{(whole - static_cast<double>(affine.zero_point)) * affine.scale},
               {t.input(index)});
}

// One direction of a layer: what it reads, and how its weights are stored.
class Direction {
 public:
  // An auxiliary input, if there are weights for it, goes beside the data. It has scales of its
  // own, so quantised weights then become floats.
  Direction(Translation& t, size_t data, GateInputs weights, GateInputs auxiliary_weights = {0, 0},
            size_t auxiliary = 0)
      : t_(t), x_(t.input(data)) {
    const bool are_floats = is_float(t.input(weights.first + weights.count - 1).dtype());
    const bool has_auxiliary =
        auxiliary_weights.count > 0 && t.has_input(auxiliary_weights.first + weights.count - 1);
    is_hybrid_ = is_float(x_.dtype()) && !are_floats && !has_auxiliary;
    weights_ = matrices(weights);
    if (!has_auxiliary) return;
    x_ = t.add(Concat{-1}, {x_, t.input(auxiliary)});
    weights_ = t.add(Concat{-1}, {weights_, matrices(auxiliary_weights)});
  }

  // Integer data and all the parameters are read as the real numbers that they stand for.
  static Direction on_floats(Translation& t, GateInputs weights) { return {t, weights}; }

  Value data() const { return x_; }
  Value weights() const { return weights_; }
  bool is_hybrid() const { return is_hybrid_; }
  bool is_integer() const { return !is_float(x_.dtype()); }
  Value matrices(GateInputs inputs) const { return read(inputs, is_hybrid_); }
  Value vectors(GateInputs inputs) const { return read(inputs, false); }

 private:
  Direction(Translation& t, GateInputs weights) : t_(t), x_(t.real_input(0)), dequantizes_(true) {
    weights_ = matrices(weights);
  }

  Value read(GateInputs inputs, bool keeps_bytes) const {
    return inputs.joined(t_, [&](size_t index) {
      if (dequantizes_) return real_parameter(t_, index);
      if (is_integer()) return t_.input(index);
      const auto [value, quantization] = hybrid_weights(t_, t_.operand(index));
      return quantization && !keeps_bytes ? dequantize(t_.builder(), value, *quantization) : value;
    });
  }

  Translation& t_;
  Value x_;
  Value weights_;
  bool is_hybrid_ = false;
  bool dequantizes_ = false;
};

// Files give states any shape of the right size.
Value state_of(Translation& t, size_t index, Value weights) {
  const Value state = is_float(weights.dtype()) ? t.real_input(index) : t.input(index);
  return viewed_as(t, state, {t.list({-1}), extent_of(t, weights, 1)});
}

void keep_state(Translation& t, size_t index, Value next) {
  if (const auto [state, quantization] = t.operand(index); quantization && is_float(next.dtype())) {
    next = quantize(t.builder(), next, state.dtype(), *quantization);
  }
  t.update(index, viewed_as(t, next, {t.add(ShapeOf{}, {t.input(index)})}));
}

// Where one direction's inputs lie.
struct LstmInputs {
  explicit LstmInputs(size_t first = 1, size_t state = 18)
      : weights{first, 4},
        state_weights{first + 4, 4},
        peepholes{first + 8, 3},
        biases{first + 11, 4},
        projection{first + 15},
        projection_bias{first + 16},
        state(state) {}

  GateInputs weights, state_weights, peepholes, biases, projection, projection_bias;
  GateInputs norms{0, 0};
  size_t state;  // and then the memory
};

template <class Options>
Lstm lstm_of(const Options& options) {
  return {.activation = function_of(options.activation()),
          .memory_clip = options.cell_clip(),
          .projection_clip = options.projection_clip(),
          .symmetric = !options.asymmetric_inputs()};
}

// LiteRT's form of i8 with 16-bit gates, which has the scales of five inner results.
bool has_gate_scales(Translation& t) {
  return t.input(0).dtype() == DType::i8 && count_of(t.op().intermediates()) == 5;
}

void read_integer_scales(Translation& t, const LstmInputs& in, Lstm& op) {
  if (!has_gate_scales(t)) refuse("a bidirectional LSTM of integers");
  const Affine data(t.input_tensor(0));
  const Affine state(t.input_tensor(in.state));
  const Affine hidden(t.intermediate_tensor(4));
  op.activation = Lstm().activation;  // whatever the file says, as in LiteRT
  op.data_scale = data.scale;
  op.data_zero_point = data.zero_point;
  op.state_scale = state.scale;
  op.state_zero_point = state.zero_point;
  op.hidden_scale = hidden.scale;
  op.hidden_zero_point = hidden.zero_point;
  op.memory_scale = Affine(t.input_tensor(in.state + 1)).scale;
  op.peephole_scales = in.peepholes.scales(t);
  op.norm_scales = in.norms.scales(t);
  for (size_t gate = op.coupled ? 1 : 0; gate < 4 && !op.norm_scales.empty(); ++gate) {
    op.sum_scales.push_back(Affine(t.intermediate_tensor(gate)).scale);
  }
}

Value add_lstm(Translation& t, Lstm op, const Direction& way, const LstmInputs& in) {
  op.coupled = !t.has_input(in.weights.first);
  if (way.is_hybrid() || way.is_integer()) {
    op.weight_scales = in.weights.scales(t);
    op.state_weight_scales = in.state_weights.scales(t);
    for (const double scale : in.projection.scales(t)) op.projection_scale = scale;
  }
  if (way.is_integer()) read_integer_scales(t, in, op);
  const Value state_weights = way.matrices(in.state_weights);
  const Value projection = way.matrices(in.projection);
  require(state_weights && known_rank(state_weights) == 2, "the state's weights must be matrices");
  const Node node =
      t.builder().add_node(op, {way.data(), way.weights(), state_weights, way.vectors(in.biases),
                                state_of(t, in.state, state_weights),
                                state_of(t, in.state + 1, projection ? projection : state_weights),
                                way.vectors(in.peepholes), way.vectors(in.norms), projection,
                                way.vectors(in.projection_bias)});
  keep_state(t, in.state, node.output(1));
  keep_state(t, in.state + 1, node.output(2));
  return node.output();
}

Value one_way_lstm(Translation& t, const Lstm& op) {
  LstmInputs in;
  in.norms = {20, 4};
  if (is_float(t.input(0).dtype()) || has_gate_scales(t)) {
    return add_lstm(t, op, Direction(t, 0, in.weights), in);
  }
  return t.from_real(add_lstm(t, op, Direction::on_floats(t, in.weights), in));
}

// Inputs: data, state, weights for both side by side, bias, memory. The candidate comes before the
// forget gate. Outputs: state, memory, and two that are only room to work in.
Results basic_lstm(Translation& t) {
  Lstm op;
  if (!is_float(t.input(0).dtype())) {
    const Affine weights(t.input_tensor(2));
    op.data_zero_point = op.state_zero_point = 128;
    op.data_scale = op.state_scale;
    op.weights_zero_point = weights.zero_point;
    op.weight_scales = op.state_weight_scales =
        std::vector(4, Affine(t.input_tensor(3)).scale / op.data_scale);
    op.memory_scale = Affine(t.output_tensor(1)).scale;
  }
  const auto reordered = [&](size_t index) {
    const Node gates = t.builder().add_node(Split{0, 4}, {t.input(index)});
    return t.add(Concat{}, {gates.output(0), gates.output(2), gates.output(1), gates.output(3)});
  };
  const Value depths = t.add(Concat{}, {extent_of(t, t.input(0), 1), extent_of(t, t.input(1), 1)});
  const Node weights = t.builder().add_node(Split{1}, {reordered(2), depths});
  const Node node = t.builder().add_node(
      op, {t.input(0), weights.output(0), weights.output(1), reordered(3), t.input(1), t.input(4)});
  if (t.input_tensor(1).is_variable()) t.update(1, node.output(1));
  if (t.input_tensor(4).is_variable()) t.update(4, node.output(2));
  return std::vector{node.output(1), node.output(2), Value(), Value()};
}

Results lstm(Translation& t) {
  const auto& options = t.options<schema::LstmOptions>();
  return options.is_basic() ? basic_lstm(t) : one_way_lstm(t, lstm_of(options));
}

Results sequence_lstm(Translation& t) {
  const auto& options = t.options<schema::SequenceLstmOptions>();
  if (options.diagonal_recurrence()) refuse("diagonal weights for the state");
  Lstm op = lstm_of(options);
  op.batch_first = !options.time_major();
  return one_way_lstm(t, op);
}

// An auxiliary input that has no weights is the data of the backward direction.
size_t backward_data(Translation& t, size_t auxiliary, size_t its_weights) {
  return t.has_input(auxiliary) && !t.has_input(its_weights) ? auxiliary : 0;
}

Results both_ways(Translation& t, Value forward, Value backward, bool merged) {
  if (merged) return t.add(Concat{-1}, {forward, backward});
  return std::vector{forward, backward};
}

Results bidirectional_lstm(Translation& t) {
  constexpr size_t auxiliary = 39;
  const auto& options = t.options<schema::BidirectionalLstmOptions>();
  Lstm op = lstm_of(options);
  op.batch_first = !options.time_major();
  const LstmInputs ahead(1, 35);
  const Value forward = add_lstm(t, op, Direction(t, 0, ahead.weights, {40, 4}, auxiliary), ahead);
  op.backwards = true;
  const LstmInputs back(18, 37);
  const Direction way(t, backward_data(t, auxiliary, 43), back.weights, {44, 4}, auxiliary);
  return both_ways(t, forward, add_lstm(t, op, way, back), options.merge_outputs());
}

// From `first` on, the inputs are weights, the state's weights, a bias and the state.
template <class Options>
Value add_rnn(Translation& t, const Options& options, const Direction& way, size_t first,
              bool batch_first, bool backwards = false) {
  if (way.is_integer()) refuse("a plain RNN of integers");
  Recurrence op{.backwards = backwards,
                .candidate = function_of(options.activation()),
                .symmetric = !options.asymmetric_inputs()};
  const bool is_one_step = known_rank(way.data()) == 2;
  const auto swapped = [&](Value x) { return batch_first ? swap_axes(t, x, 0, 1) : x; };
  const Value x = is_one_step ? t.add(Unsqueeze{{0}}, {way.data()}) : swapped(way.data());
  const Value columns = t.transposed(way.weights(), {1, 0});
  const Value bias = t.input(first + 2);
  Value products;
  if (way.is_hybrid()) {
    op.weight_scales = GateInputs{first + 1}.scales(t);
    products = add_weight_quantized(t.builder(), MatMul{}, x,
                                    {columns, {{GateInputs{first}.scales(t)}}}, bias, op.symmetric);
  } else {
    products = t.add(Add{}, {t.add(MatMul{}, {x, columns}), bias});
  }
  require(t.has_input(first + 1), "the state's weights are missing");
  const Node node =
      t.builder().add_node(op, {products, way.matrices({first + 1}), t.input(first + 3)});
  t.update(first + 3, node.output(1));
  return is_one_step ? t.add(Squeeze{{0}}, {node.output()}) : swapped(node.output());
}

Results rnn(Translation& t) {
  return add_rnn(t, t.options<schema::RnnOptions>(), Direction(t, 0, {1}), 1, false);
}

Results sequence_rnn(Translation& t) {
  const auto& options = t.options<schema::SequenceRnnOptions>();
  return add_rnn(t, options, Direction(t, 0, {1}), 1, !options.time_major());
}

Results bidirectional_rnn(Translation& t) {
  constexpr size_t auxiliary = 9;
  const auto& options = t.options<schema::BidirectionalRnnOptions>();
  const bool batch_first = !options.time_major();
  const Value forward = add_rnn(t, options, Direction(t, 0, {1}, {10}, auxiliary), 1, batch_first);
  const Direction way(t, backward_data(t, auxiliary, 10), {5}, {11}, auxiliary);
  return both_ways(t, forward, add_rnn(t, options, way, 5, batch_first, true),
                   options.merge_outputs());
}

// The sums of two tensors' products, in the type and scale of a third.
Value requantized(Translation& t, Value sums, size_t a, size_t b, const schema::Tensor& result) {
  const Affine to(result);
  const double factor =
      Affine(t.input_tensor(a)).scale * Affine(t.input_tensor(b)).scale / to.scale;
  return t.add(
      FixedPointScale{.scales = {factor}, .to = dtype_of(result), .zero_point = to.zero_point},
      {sums});
}

// Inputs: data; weights that make features of it, [filters, depth]; weights for each feature's last
// values, [filters, memory]; a bias; those values. Each output sums `rank` filters.
Results svdf(Translation& t) {
  const auto& options = t.options<schema::SvdfOptions>();
  require(options.rank() > 0, "the rank is {}, but must be positive", options.rank());
  const Direction way(t, 0, {1});
  const Value x = way.data();
  const Value columns = t.transposed(way.weights(), {1, 0});
  const auto zero_point = [&](size_t i) {
    return static_cast<double>(Affine(t.input_tensor(i)).zero_point);
  };
  Value features;
  if (way.is_integer()) {
    if (options.activation() != Activation::none && options.activation() != Activation::relu) {
      refuse("an activation other than RELU on integers");
    }
    if (t.input(4).dtype() != DType::i16 || zero_point(4) != 0)
      refuse("a state other than symmetric i16");
    const Value sums = t.add(IntegerMatMul{}, {x, columns, {}, t.scalar(zero_point(0), x)});
    features = requantized(t, sums, 0, 1, t.input_tensor(4));
  } else if (way.is_hybrid()) {
    features =
        add_weight_quantized(t.builder(), MatMul{}, x, {columns, {{GateInputs{1}.scales(t)}}}, {},
                             !options.asymmetric_inputs());
  } else {
    features = t.add(MatMul{}, {x, columns});
  }

  const Value batch = extent_of(t, x, 0);
  const Value past = viewed_as(t, t.input(4), {batch, t.add(ShapeOf{}, {t.input(2)})});
  const Value recent =
      t.add(Concat{2}, {t.add(Slice{{2}}, {past, t.list({1}), t.list({INT64_MAX})}),
                        t.add(Unsqueeze{{2}}, {features})});
  keep_state(t, 4, recent);

  const Value terms = t.add(Mul{}, {extent_of(t, recent, 2), t.list({options.rank()})});
  const Value history = viewed_as(t, recent, {batch, t.list({-1}), terms});
  const Value weights = viewed_as(t, way.vectors({2}), {t.list({-1}), terms});
  Value y = way.is_integer()
                ? t.add(RowDots{}, {history, weights})
                : t.add(Reduce{Reduction::sum, {2}, false}, {t.add(Mul{}, {history, weights})});
  if (t.has_input(3)) y = t.add(Add{}, {y, t.input(3)});
  // In integers, LiteRT leaves RELU to the range of the result.
  if (way.is_integer()) return requantized(t, y, 4, 2, t.output_tensor());
  return activate(t, y, options.activation());
}

constexpr auto translators = std::to_array<Translator>({
    {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm},
    {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn},
    {"LSTM", lstm},
    {"RNN", rnn},
    {"SVDF", svdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", sequence_rnn},
});

}  // namespace

std::span<const Translator> recurrent_translators() { return translators; }

}  // namespace whimbrel::tflite
