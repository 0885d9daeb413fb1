#include "ops/nn/recurrence.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/dispatch.h"
#include "graph/instructions.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "ops/quantization/dynamic_range.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

// The interpreter of formulas needs memory of its own, which a kernel may not allocate.
double apply(const Expression& function, double x) {
  std::array<double, 3> operands{};
  std::ranges::transform(function.operands(), operands.begin(),
                         [x](const Expression& operand) { return apply(operand, x); });
  const auto [a, b, c] = operands;
  switch (function.primitive()) {
    case Primitive::input: return x;
    case Primitive::constant: return function.constant();
    case Primitive::add: return a + b;
    case Primitive::subtract: return a - b;
    case Primitive::multiply: return a * b;
    case Primitive::divide: return a / b;
    case Primitive::minimum: return smaller(a, b);
    case Primitive::maximum: return larger(a, b);
    case Primitive::negate: return -a;
    case Primitive::absolute: return std::abs(a);
    case Primitive::exp: return std::exp(a);
    case Primitive::log: return std::log(a);
    case Primitive::log1p: return std::log1p(a);
    case Primitive::tanh: return std::tanh(a);
    case Primitive::less: return static_cast<double>(a < b);
    case Primitive::less_equal: return static_cast<double>(a <= b);
    case Primitive::select: return a != 0 ? b : c;
    default: fail(ErrorCode::unsupported, "a cell cannot have the activation {}", function);
  }
}

// `apply` computes a shared term anew for each use, so a few terms could keep it busy for ever.
void count_uses(const Expression& function, int& uses) {
  constexpr int most = 1000;
  if (++uses > most) fail(ErrorCode::limit, "an activation may use at most {} terms", most);
  for (const Expression& operand : function.operands()) count_uses(operand, uses);
}

double clipped(double x, double bound) { return bound > 0 ? smaller(larger(x, -bound), bound) : x; }

// The numbers that DynamicQuantize's integers would stand for.
void round_to_bytes(std::span<double> numbers, bool symmetric) {
  const auto low =
      static_cast<float>(std::accumulate(numbers.begin(), numbers.end(), 0.0, smaller<double>));
  const auto high =
      static_cast<float>(std::accumulate(numbers.begin(), numbers.end(), 0.0, larger<double>));
  const DynamicRange range(low, high, symmetric);
  for (double& x : numbers) {
    const float steps = std::nearbyint(static_cast<float>(x) / range.scale);
    x = std::clamp(steps, -range.zero_point, 255 - range.zero_point) * double{range.scale};
  }
}

// One sequence of the batch.
template <class T>
class Unrolling {
 public:
  Unrolling(const Recurrence& op, InTensors in, OutTensors out, int64_t sequence)
      : op_(op),
        in_(in),
        out_(out),
        sequence_(sequence),
        width_(in[Recurrence::products].shape()[2] / op.gate_count()),
        outputs_(out[0].shape()[2]),
        state_(working_row<double, 0>(outputs_)),
        memory_(working_row<double, 1>(width_)),
        hidden_(working_row<double, 2>(width_)),
        sums_(working_row<double, 3>(width_ * op.gate_count())) {
    for (int64_t i = 0; i < outputs_; ++i)
      state_[i] = at(Recurrence::first_state, sequence * outputs_ + i);
    for (int64_t i = 0; i < width_; ++i)
      memory_[i] = at(Recurrence::first_memory, sequence * width_ + i);
  }

  void run() {
    const int64_t batch = out_[0].shape()[1];
    const int64_t length = sequence_length(in_, sequence_);
    for (int64_t done = 0; done < length; ++done) {
      const int64_t row = (op_.backwards ? length - 1 - done : done) * batch + sequence_;
      step(row * std::ssize(sums_));
      store(state_, out_[0], row);
    }
    for (int64_t time = length; time < out_[0].shape()[0]; ++time) {
      std::fill_n(out_[0].data<T>() + (time * batch + sequence_) * outputs_, outputs_, T{});
    }
    store(state_, out_[1], sequence_);
    if (op_.has_memory()) store(memory_, out_[2], sequence_);
  }

 private:
  bool has(Recurrence::Input input) const { return input < in_.size() && in_[input]; }
  double at(Recurrence::Input input, int64_t position) const {
    return has(input) ? static_cast<double>(in_[input].data<T>()[position]) : 0;
  }
  static void store(std::span<const double> numbers, Tensor& to, int64_t row) {
    std::ranges::transform(numbers, to.data<T>() + row * std::ssize(numbers),
                           [](double x) { return static_cast<T>(x); });
  }
  std::span<double> gate(int64_t index) const { return sums_.subspan(index * width_, width_); }
  bool is_hybrid() const { return in_[Recurrence::weights].dtype() == DType::i8; }

  double weighted(Recurrence::Input matrix, int64_t row, std::span<const double> x) const {
    const auto dot = [&](const auto* weights) {
      return std::inner_product(x.begin(), x.end(), weights + row * std::ssize(x), 0.0, std::plus(),
                                [](double a, auto b) { return a * static_cast<double>(b); });
    };
    if (!is_hybrid()) return dot(in_[matrix].data<T>());
    return dot(in_[matrix].data<int8_t>()) *
           (matrix == Recurrence::weights ? op_.weight_scales[row / width_] : op_.projection_scale);
  }

  void step(int64_t first_product) {
    if (is_hybrid()) round_to_bytes(state_, op_.symmetric);
    const bool is_gru = op_.cell != Cell::plain && !op_.has_memory();
    for (int64_t i = 0; i < std::ssize(sums_); ++i) {
      sums_[i] = at(Recurrence::products, first_product + i);
      if (!is_gru || i < 2 * width_) sums_[i] += weighted(Recurrence::weights, i, state_);
    }
    if (is_gru) return gru();
    if (op_.has_memory()) return lstm();
    for (int64_t i = 0; i < width_; ++i) state_[i] = apply(op_.candidate, sums_[i]);
  }

  void gru() {
    const std::span<double> reset = gate(1);
    for (int64_t i = 0; i < width_; ++i) {
      reset[i] = apply(op_.gate, reset[i]);
      hidden_[i] = op_.cell == Cell::gru ? reset[i] * state_[i] : state_[i];
    }
    for (int64_t i = 0; i < width_; ++i) {
      double recalled = weighted(Recurrence::weights, 2 * width_ + i, hidden_);
      if (op_.cell == Cell::gru_reset_after)
        recalled = reset[i] * (recalled + at(Recurrence::extra, i));
      const double kept = apply(op_.gate, gate(0)[i]);
      state_[i] = (1 - kept) * apply(op_.candidate, gate(2)[i] + recalled) + kept * state_[i];
    }
  }

  void normalize(int64_t index) {
    const std::span<double> sums = gate(index);
    const auto count = static_cast<double>(width_);
    const double mean = std::reduce(sums.begin(), sums.end()) / count;
    for (double& sum : sums) sum -= mean;
    const double variance =
        std::transform_reduce(sums.begin(), sums.end(), sums.begin(), 0.0) / count;
    for (int64_t i = 0; i < width_; ++i) {
      sums[i] *=
          at(Recurrence::norm_scales, index * width_ + i) / std::sqrt(variance + gate_norm_epsilon);
      sums[i] += at(Recurrence::norm_biases, index * width_ + i);
    }
  }

  // Turns a gate's sums into its values. Nothing for a gate that the cell lacks.
  std::span<const double> open(const LstmGates& gates, int64_t index) {
    if (index == LstmGates::none) return {};
    const bool is_candidate = index == gates.candidate;
    for (int64_t i = 0; i < width_ && !is_candidate && has(Recurrence::extra); ++i) {
      gate(index)[i] += at(Recurrence::extra, gates.peephole(index) * width_ + i) * memory_[i];
    }
    if (has(Recurrence::norm_scales)) normalize(index);
    for (double& sum : gate(index)) sum = apply(is_candidate ? op_.candidate : op_.gate, sum);
    return gate(index);
  }

  void lstm() {
    const LstmGates gates = LstmGates::of(op_.cell);
    const std::span input = open(gates, gates.input);
    const std::span forget = open(gates, gates.forget);
    const std::span candidate = open(gates, gates.candidate);
    for (int64_t i = 0; i < width_; ++i) {
      const double admitted = input.empty() ? 1 - forget[i] : input[i];
      const double kept = forget.empty() ? 1 - input[i] : forget[i];
      memory_[i] = clipped(kept * memory_[i] + admitted * candidate[i], op_.memory_clip);
    }
    const std::span output = open(gates, gates.output);
    const std::span shown = has(Recurrence::projection) ? hidden_ : state_;
    for (int64_t i = 0; i < width_; ++i) shown[i] = output[i] * apply(op_.output, memory_[i]);
    if (!has(Recurrence::projection)) return;
    if (is_hybrid()) round_to_bytes(hidden_, op_.symmetric);
    for (int64_t i = 0; i < outputs_; ++i) {
      state_[i] =
          clipped(weighted(Recurrence::projection, i, hidden_) + at(Recurrence::projection_bias, i),
                  op_.projection_clip);
    }
  }

  const Recurrence& op_;
  InTensors in_;
  OutTensors out_;
  int64_t sequence_;
  int64_t width_;
  int64_t outputs_;
  std::span<double> state_;
  std::span<double> memory_;
  std::span<double> hidden_;
  std::span<double> sums_;
};

}  // namespace

int64_t sequence_length(InTensors in, int64_t sequence) {
  const int64_t steps = in[Recurrence::products].shape()[0];
  if (in.size() <= Recurrence::lengths || !in[Recurrence::lengths]) return steps;
  const int64_t length = in[Recurrence::lengths].integer_at(sequence);
  require(length >= 0 && length <= steps, "a sequence's length is {}, but there are {} steps",
          length, steps);
  return length;
}

std::array<Shape, 3> recurrence_shapes(Cell cell, const Inputs& in) {
  using enum Recurrence::Input;
  const Recurrence op{cell};
  const int64_t gates = op.gate_count();
  validate_rank(in[products], 3, "data");
  validate_rank(in[weights], 2, "the state's weights");
  if (in.has(projection)) validate_rank(in[projection], 2, "a projection");
  const Dim& steps = in[products].shape[0];
  const Dim& batch = in[products].shape[1];
  const Dim& outputs = in[weights].shape[1];
  const Dim& width = in.has(projection) ? in[projection].shape[1] : outputs;
  const auto expect = [&](Recurrence::Input input, const Shape& shape, std::string_view what) {
    if (!in.has(input)) return;
    require(may_equal(in[input].shape, shape), "expected {} of shape {}, but found {}", what, shape,
            in[input]);
  };
  expect(weights, {width * gates, outputs}, "the state's weights");
  expect(products, {steps, batch, width * gates}, "products");
  expect(first_state, {batch, outputs}, "a state");
  expect(first_memory, {batch, width}, "a memory");
  expect(extra, {op.has_memory() ? width * (gates - 1) : width},
         op.has_memory() ? "peepholes" : "a bias");
  expect(lengths, {batch}, "lengths");
  expect(norm_scales, {width * gates}, "a norm's scale");
  expect(norm_biases, {width * gates}, "a norm's bias");
  expect(projection, {outputs, width}, "a projection");
  expect(projection_bias, {outputs}, "a projection's bias");
  require(op.has_memory() || !(in.has(first_memory) || in.has(norm_scales) || in.has(projection)),
          "only an LSTM has a memory, a norm or a projection");
  require(op.has_memory() || cell == Cell::gru_reset_after || !in.has(extra),
          "this cell has neither peepholes nor a bias of its own");
  require(in.has(norm_scales) || !in.has(norm_biases), "a norm has a bias but no scale");
  require(in.has(projection) || !in.has(projection_bias), "a projection has a bias but no weights");
  return {Shape{steps, batch, outputs}, Shape{batch, outputs}, Shape{batch, width}};
}

std::vector<Type> Recurrence::infer(const Inputs& in) const {
  require_float(in[products], "data");
  const bool is_hybrid = in[weights].dtype == DType::i8;
  if (is_hybrid) {
    require(in[products].dtype == DType::f32 && (has_memory() || cell == Cell::plain),
            "weights of i8 need data of f32, and a cell other than a GRU's");
    validate_count(weight_scales.size(), gate_count(), gate_count(), "weight_scales");
  }
  for (size_t i = weights; i < in.size(); ++i) {
    if (!in.has(i) || i == lengths) continue;
    const bool is_bytes = is_hybrid && (i == weights || i == projection);
    validate_dtype(in[i], {is_bytes ? DType::i8 : in[products].dtype}, fmt::format("input {}", i));
  }
  if (in.has(lengths)) require_integer(in[lengths], "lengths");
  require(memory_clip >= 0 && projection_clip >= 0, "a clip cannot be negative");
  for (const Expression* function : {&gate, &candidate, &output}) {
    flatten(*function, std::array{DType::f64});
    int uses = 0;
    count_uses(*function, uses);
    apply(*function, 0);
  }
  std::vector<Type> types;
  for (const Shape& shape : recurrence_shapes(cell, in))
    types.push_back(in[products].with_shape(shape));
  types.resize(output_count());
  return types;
}

void Recurrence::evaluate(InTensors in, OutTensors out) const {
  visit_float(in[products].dtype(), [&]<class T>(T) {
    for (int64_t i = 0; i < out[1].shape()[0]; ++i) Unrolling<T>(*this, in, out, i).run();
  });
}

}  // namespace whimbrel
