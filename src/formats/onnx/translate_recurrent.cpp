// RNN, GRU and LSTM. Each direction becomes a MatMul over all the steps, and a Recurrence.

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

#include "formats/onnx/layers.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/recurrent.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

// Hands out the node's activation functions in turn. Each takes as many parameters as it has.
class Activations {
 public:
  explicit Activations(Translation& t)
      : alphas_(t.numbers("activation_alpha")), betas_(t.numbers("activation_beta")) {
    if (const auto* listed = t.attribute("activations", AttributeProto::Type::texts))
      names_ = listed->texts;
  }

  Expression next(std::string_view fallback, Element x) {
    require(names_.empty() || used_ < names_.size(), "{} activations are too few", names_.size());
    std::string name(names_.empty() ? fallback : names_[used_++]);
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    if (name == "sigmoid") return Sigmoid::formula(x);
    if (name == "tanh") return tanh(x);
    if (name == "relu") return Relu::formula(x);
    if (name == "softsign") return x / (1 + abs(x));
    if (name == "softplus") return Softplus::formula(x);
    if (name == "leakyrelu") return LeakyRelu{take(alphas_, 0.01)}.formula(x);
    if (name == "elu") return Elu{take(alphas_, 1)}.formula(x);
    if (name == "thresholdedrelu") return select(x <= take(alphas_, 1), 0, x);
    if (name == "hardsigmoid") return HardSigmoid{take(alphas_, 0.2), take(betas_, 0.5)}.formula(x);
    if (name == "affine") return take(alphas_, 1) * x + take(betas_, 0);
    if (name == "scaledtanh") return take(alphas_, 1) * tanh(take(betas_, 1) * x);
    fail("there is no activation \"{}\"", name);
  }

 private:
  static double take(std::vector<float>& list, double fallback) {
    if (list.empty()) return fallback;
    const double first = list.front();
    list.erase(list.begin());
    return first;
  }

  std::vector<std::string_view> names_;
  size_t used_ = 0;
  std::vector<float> alphas_;
  std::vector<float> betas_;
};

class Layer {
 public:
  Layer(Translation& t, Cell cell)
      : t_(t),
        op_{cell},
        activations_(t),
        direction_(t.choice("direction", {"forward", "reverse", "bidirectional"})),
        count_(direction_ == 2 ? 2 : 1),
        batch_first_(t.flag("layout")),
        x_(time_first(t.input(0))) {
    const Dim width = t.integer("hidden_size", 0);
    const Shape expected{count_, Dim::unknown(), width == 0 ? Dim::unknown() : width};
    require(may_equal(t.input(2).shape(), expected),
            "expected recurrent weights of shape {}, but found {}", expected, t.input(2).type());
  }

  std::vector<Value> translate() {
    const int64_t state_axis = batch_first_ ? 1 : 0;  // of the directions
    std::vector<std::vector<Value>> parts(op_.output_count());
    for (int64_t side = 0; side < count_; ++side) {
      const Node node = add_direction(side);
      for (size_t i = 0; i < parts.size(); ++i) {
        parts[i].push_back(t_.add(Unsqueeze{{i == 0 ? 2 : state_axis}}, {node.output(i)}));
      }
    }
    // The directions are joined where the next layer wants them, and its Transpose undoes this one.
    const Transpose arrange{batch_first_ ? std::vector<int64_t>{1, 0, 2, 3}
                                         : std::vector<int64_t>{0, 2, 1, 3}};
    std::vector outputs{t_.add(arrange, {join(parts[0], 2)})};
    for (size_t i = 1; i < parts.size(); ++i) outputs.push_back(join(parts[i], state_axis));
    for (Value& output : outputs) output = t_.cast(output, t_.input(0).dtype());
    return outputs;
  }

 private:
  Value join(const std::vector<Value>& parts, int64_t axis) {
    return parts.size() == 1 ? parts[0] : t_.add(Concat{axis}, parts);
  }

  Value time_first(Value value) {
    if (!value) return value;
    value = t_.widened(with_rank(t_, value, 3));
    require(value.shape().rank() == 3, "expected an input of rank 3, but found {}", value.type());
    return batch_first_ ? t_.add(Transpose{{1, 0, 2}}, {value}) : value;
  }

  Value side_of(Value value, int64_t side) {
    if (!value) return value;
    if (count_ > 1) value = t_.builder().add_node(Split{}, {value}).output(side);
    return t_.add(Squeeze{{0}}, {t_.widened(value)});
  }

  void read_activations() {
    Expression x = Expression::input(0);
    if (const auto* clip = t_.attribute("clip", AttributeProto::Type::number)) {
      x = Clip{-clip->number, clip->number}.formula(x);
    }
    if (op_.cell != Cell::plain) op_.gate = activations_.next("sigmoid", x);
    op_.candidate = activations_.next("tanh", x);
    if (op_.has_memory()) op_.output = activations_.next("tanh", Expression::input(0));
  }

  Node add_direction(int64_t side) {
    op_.backwards = direction_ == 1 || side == 1;
    read_activations();
    Value products =
        t_.add(MatMul{}, {x_, t_.add(Transpose{{1, 0}}, {side_of(t_.input(1), side)})});
    Value extra = op_.has_memory() ? side_of(t_.optional_input(7), side) : Value();
    if (const Value biases = side_of(t_.optional_input(3), side)) {
      const Node halves = t_.builder().add_node(Split{}, {biases});
      Value of_state = halves.output(1);
      if (op_.cell == Cell::gru_reset_after) {
        const Node gates = t_.builder().add_node(Split{0, 3}, {of_state});
        extra = gates.output(2);
        of_state = t_.add(Concat{}, {gates.output(0), gates.output(1), filled_like(t_, 0, extra)});
      }
      products = t_.add(Add{}, {products, t_.add(Add{}, {halves.output(0), of_state})});
    }
    const auto state = [&](size_t input) {
      return side_of(time_first(t_.optional_input(input)), side);
    };
    return t_.builder().add_node(
        op_, {products, side_of(t_.input(2), side), state(5), op_.has_memory() ? state(6) : Value(),
              extra, t_.optional_input(4)});
  }

  Translation& t_;
  Recurrence op_;
  Activations activations_;
  size_t direction_;
  int64_t count_;  // of directions
  bool batch_first_;
  Value x_;
};

Results rnn(Translation& t) { return Layer(t, Cell::plain).translate(); }

Results gru(Translation& t) {
  return Layer(t, t.flag("linear_before_reset") ? Cell::gru_reset_after : Cell::gru).translate();
}

Results lstm(Translation& t) {
  return Layer(t, t.flag("input_forget") ? Cell::lstm_coupled : Cell::lstm).translate();
}

constexpr auto translators = std::to_array<Translator>({
    {"GRU", gru},
    {"LSTM", lstm},
    {"RNN", rnn},
});

}  // namespace

std::span<const Translator> recurrent_translators() { return translators; }

}  // namespace whimbrel::onnx
