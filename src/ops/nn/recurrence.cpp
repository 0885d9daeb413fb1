#include "ops/nn/recurrence.h"

#include <algorithm>
#include <array>

#include "core/dispatch.h"
#include "graph/instructions.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"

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

// One sequence of the batch. Until its end, the output for the last state is free for other use.
template <class T>
class Unrolling {
 public:
  Unrolling(const Recurrence& op, InTensors in, OutTensors out, int64_t sequence)
      : op_(op),
        steps_(out[0].shape()[0]),
        length_(sequence_length(in, sequence)),
        width_(out[0].shape()[2]),
        step_stride_(out[0].shape().product(1)),
        products_(in[Recurrence::products].data<T>() + sequence * op.gate_count() * width_),
        weights_(in[Recurrence::weights].data<T>()),
        extra_(optional_data<T>(in, Recurrence::extra)),
        states_(out[0].data<T>() + sequence * width_),
        last_(out[1].data<T>() + sequence * width_),
        memory_(op.has_memory() ? out[2].data<T>() + sequence * width_ : nullptr),
        state_(optional_data<T>(in, Recurrence::first_state)) {
    if (state_ != nullptr) state_ += sequence * width_;
    const T* first = optional_data<T>(in, Recurrence::first_memory);
    for (int64_t unit = 0; memory_ != nullptr && unit < width_; ++unit) {
      memory_[unit] = static_cast<T>(at(first, sequence * width_ + unit));
    }
  }

  void run() {
    for (int64_t done = 0; done < length_; ++done) {
      const int64_t step = op_.backwards ? length_ - 1 - done : done;
      const T* x = products_ + step * step_stride_ * op_.gate_count();
      T* next = states_ + step * step_stride_;
      for (int64_t unit = 0; op_.cell == Cell::gru && unit < width_; ++unit) {
        last_[unit] = static_cast<T>(apply(op_.gate, sum(x, 1, unit)) * at(state_, unit));
      }
      for (int64_t unit = 0; unit < width_; ++unit) next[unit] = static_cast<T>(cell(x, unit));
      state_ = next;
    }
    for (int64_t step = length_; step < steps_; ++step) {
      std::fill_n(states_ + step * step_stride_, width_, T{});
    }
    for (int64_t unit = 0; unit < width_; ++unit) last_[unit] = static_cast<T>(at(state_, unit));
  }

 private:
  static double at(const T* data, int64_t position) {
    return data != nullptr ? static_cast<double>(data[position]) : 0;
  }

  double weighted(const T* state, int64_t gate, int64_t unit) const {
    const T* row = weights_ + (gate * width_ + unit) * width_;
    double total = 0;
    for (int64_t i = 0; i < width_; ++i) total += at(state, i) * at(row, i);
    return total;
  }

  double sum(const T* x, int64_t gate, int64_t unit) const {
    return at(x, gate * width_ + unit) + weighted(state_, gate, unit);
  }

  double cell(const T* x, int64_t unit) {
    if (op_.cell == Cell::plain) return apply(op_.candidate, sum(x, 0, unit));
    if (op_.has_memory()) return lstm(x, unit);
    const double recalled =
        op_.cell == Cell::gru
            ? weighted(last_, 2, unit)
            : apply(op_.gate, sum(x, 1, unit)) * (weighted(state_, 2, unit) + at(extra_, unit));
    const double candidate = apply(op_.candidate, at(x, 2 * width_ + unit) + recalled);
    const double kept = apply(op_.gate, sum(x, 0, unit));
    return (1 - kept) * candidate + kept * at(state_, unit);
  }

  double lstm(const T* x, int64_t unit) {
    double memory = at(memory_, unit);
    const auto gate = [&](int64_t index) {
      const double peek = extra_ != nullptr ? at(extra_, index * width_ + unit) * memory : 0;
      return apply(op_.gate, sum(x, index, unit) + peek);
    };
    const double admitted = gate(0);
    const double kept = op_.cell == Cell::lstm_coupled ? 1 - admitted : gate(2);
    memory = kept * memory + admitted * apply(op_.candidate, sum(x, 3, unit));
    memory_[unit] = static_cast<T>(memory);
    return gate(1) * apply(op_.output, memory);
  }

  const Recurrence& op_;
  int64_t steps_;
  int64_t length_;
  int64_t width_;
  int64_t step_stride_;
  const T* products_;
  const T* weights_;
  const T* extra_;
  T* states_;
  T* last_;
  T* memory_;
  const T* state_;  // null for zeros
};

}  // namespace

int64_t sequence_length(InTensors in, int64_t sequence) {
  const int64_t steps = in[Recurrence::products].shape()[0];
  if (in.size() <= Recurrence::lengths) return steps;
  const int64_t length = in[Recurrence::lengths].integer_at(sequence);
  require(length >= 0 && length <= steps, "a sequence's length is {}, but there are {} steps",
          length, steps);
  return length;
}

std::vector<Type> Recurrence::infer(const Inputs& in) const {
  require_float(in[products], "data");
  require_one_dtype(in.first(std::min<size_t>(in.size(), lengths)));
  require(in[products].rank() == 3 && in[weights].rank() == 2,
          "expected data of rank 3 and weights of rank 2");
  for (const Expression* function : {&gate, &candidate, &output}) {
    flatten(*function, std::array{DType::f64});
    apply(*function, 0);
  }
  const Dim& steps = in[products].shape[0];
  const Dim& batch = in[products].shape[1];
  const Dim& width = in[weights].shape[1];
  const auto expect = [&](Input input, const Shape& shape, std::string_view what) {
    if (!in.has(input)) return;
    require(may_equal(in[input].shape, shape), "expected {} of shape {}, but found {}", what, shape,
            in[input]);
  };
  expect(products, {steps, batch, width * gate_count()}, "products");
  expect(weights, {width * gate_count(), width}, "weights");
  expect(first_state, {batch, width}, "a state");
  expect(first_memory, {batch, width}, "a memory");
  expect(extra, {has_memory() ? width * 3 : width}, has_memory() ? "peepholes" : "a bias");
  expect(lengths, {batch}, "lengths");
  if (in.has(lengths)) require_integer(in[lengths], "lengths");
  require(has_memory() || !in.has(first_memory), "only an LSTM has a memory");
  require(has_memory() || cell == Cell::gru_reset_after || !in.has(extra),
          "this cell has neither peepholes nor a bias of its own");

  std::vector<Type> types(output_count(), in[products].with_shape({batch, width}));
  types[0].shape = {steps, batch, width};
  return types;
}

void Recurrence::evaluate(InTensors in, OutTensors out) const {
  visit_float(in[products].dtype(), [&]<class T>(T) {
    for (int64_t i = 0; i < out[1].shape()[0]; ++i) Unrolling<T>(*this, in, out, i).run();
  });
}

}  // namespace whimbrel
