#include <algorithm>

#include "core/check.h"
#include "core/integer_range.h"
#include "ops/nn/integer_gates.h"
#include "ops/nn/recurrence.h"
#include "whimbrel/ops/lstm.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

using enum Recurrence::Input;

template <class T>
T saturated(int64_t x) {
  return static_cast<T>(IntegerRange::of(dtype_of<T>()).clamp(x));
}

template <class T>
T clipped(T x, int64_t bound) {
  return bound > 0 ? static_cast<T>(std::clamp<int64_t>(x, -bound, bound)) : x;
}

// Sums of 32 bits wrap.
int32_t plus(int64_t a, int64_t b) { return static_cast<int32_t>(a + b); }

// One sequence of the batch. The last two outputs hold its state and its memory as it goes.
template <class T>
class Unrolling {
 public:
  Unrolling(const IntegerRecurrence& op, InTensors in, OutTensors out, int64_t sequence)
      : op_(op),
        gates_(LstmGates::of(op.cell())),
        in_(in),
        width_(out[2].shape()[1]),
        outputs_(out[1].shape()[1]),
        state_(out[1].values<T>().subspan(sequence * outputs_, outputs_)),
        memory_(out[2].values<int16_t>().subspan(sequence * width_, width_)),
        hidden_(working_row<T, 0>(width_)),
        sums_(working_row<int16_t, 0>(width_ * op.gate_count())) {
    for (int64_t i = 0; i < outputs_; ++i) {
      state_[i] = static_cast<T>(at(first_state, sequence * outputs_ + i, op.state_zero_point));
    }
    for (int64_t i = 0; i < width_; ++i) {
      memory_[i] = static_cast<int16_t>(at(first_memory, sequence * width_ + i));
    }
  }

  // Gives the new state. `row` counts over the steps and the batch.
  std::span<const T> step(int64_t row) {
    for (int64_t i = 0; i < std::ssize(sums_); ++i) sums_[i] = sum(row, i);
    const std::span input = open(gates_.input);
    const std::span forget = open(gates_.forget);
    const std::span candidate = open(gates_.candidate);
    const auto bits = static_cast<int>(op_.memory_bits);
    for (int64_t i = 0; i < width_; ++i) {
      const int32_t admitted = op_.coupled ? INT16_MAX - forget[i] : input[i];
      const int32_t next = rounding_shift(forget[i] * memory_[i], 15) +
                           rounding_shift(admitted * candidate[i], 15 + bits);
      memory_[i] = clipped(saturated<int16_t>(next), op_.memory_clip);
    }
    const std::span output = open(gates_.output);
    const std::span shown = has(projection) ? hidden_ : state_;
    const FixedPoint hidden_factor(op_.hidden_factor);
    for (int64_t i = 0; i < width_; ++i) {
      const int32_t hidden = hidden_factor.times(output[i] * fixed_point_tanh(memory_[i], bits));
      shown[i] = saturated<T>(plus(hidden, op_.hidden_zero_point));
    }
    if (has(projection)) project();
    return state_;
  }

 private:
  bool has(Recurrence::Input input) const { return input < in_.size() && in_[input]; }
  int64_t at(Recurrence::Input input, int64_t position, int64_t absent = 0) const {
    return has(input) ? in_[input].integer_at(position) : absent;
  }

  int32_t weighted(Recurrence::Input matrix, int64_t row, std::span<const T> x,
                   int64_t zero_point) const {
    const T* weight = in_[matrix].data<T>() + row * std::ssize(x);
    const int64_t weights_zero_point = matrix == weights ? op_.weights_zero_point : 0;
    int64_t total = 0;
    for (const T number : x) total += (number - zero_point) * (*weight++ - weights_zero_point);
    return static_cast<int32_t>(total);
  }

  int16_t sum(int64_t row, int64_t column) const {
    const int32_t product = in_[products].data<int32_t>()[row * std::ssize(sums_) + column];
    const int32_t recalled = weighted(weights, column, state_, op_.state_zero_point);
    const FixedPoint state_factor(op_.state_factors[column / width_]);
    if (op_.product_factors.empty())
      return saturated<int16_t>(state_factor.times(plus(product, recalled)));
    const auto first =
        saturated<int16_t>(FixedPoint(op_.product_factors[column / width_]).times(product));
    return saturated<int16_t>(plus(first, state_factor.times(recalled)));
  }

  void normalize(int64_t gate, std::span<int16_t> sums) const {
    const GateStatistics statistics(sums, op_.norm_scales[gate]);
    const FixedPoint to_gate(op_.norm_scales[gate] * 4096);
    for (int64_t i = 0; i < width_; ++i) {
      const int32_t standard = statistics.inverse_deviation.times(sums[i] * 1024 - statistics.mean);
      const int32_t scaled =
          plus(standard * at(norm_scales, gate * width_ + i), at(norm_biases, gate * width_ + i));
      sums[i] = saturated<int16_t>(to_gate.times(rounding_shift(scaled, 10)));
    }
  }

  // Turns a gate's sums into its values.
  std::span<const int16_t> open(int64_t gate) {
    if (gate == LstmGates::none) return {};
    const std::span sums = sums_.subspan(gate * width_, width_);
    const bool is_candidate = gate == gates_.candidate;
    for (int64_t i = 0; i < width_ && !is_candidate && has(extra); ++i) {
      const int64_t peephole = gates_.peephole(gate);
      const auto peek = static_cast<int32_t>(at(extra, peephole * width_ + i) * memory_[i]);
      sums[i] =
          saturated<int16_t>(plus(sums[i], FixedPoint(op_.peephole_factors[peephole]).times(peek)));
    }
    if (has(norm_scales)) normalize(gate, sums);
    for (int16_t& x : sums) {
      x = static_cast<int16_t>(is_candidate ? fixed_point_tanh(x, 3) : fixed_point_sigmoid(x, 3));
    }
    return sums;
  }

  void project() {
    const std::span sums = working_row<int32_t, 0>(outputs_);
    for (int64_t i = 0; i < outputs_; ++i) {
      sums[i] =
          plus(weighted(projection, i, hidden_, op_.hidden_zero_point), at(projection_bias, i));
    }
    if constexpr (std::is_signed_v<T>) finish_projection(op_, sums, state_.data());
  }

  const IntegerRecurrence& op_;
  LstmGates gates_;
  InTensors in_;
  int64_t width_;
  int64_t outputs_;
  std::span<T> state_;
  std::span<int16_t> memory_;
  std::span<T> hidden_;
  std::span<int16_t> sums_;
};

template <class T>
void unroll(const IntegerRecurrence& op, InTensors in, OutTensors out) {
  const Extents& shape = out[0].shape();
  for (int64_t sequence = 0; sequence < shape[1]; ++sequence) {
    Unrolling<T> cell(op, in, out, sequence);
    for (int64_t done = 0; done < shape[0]; ++done) {
      const int64_t row = (op.backwards ? shape[0] - 1 - done : done) * shape[1] + sequence;
      std::ranges::copy(cell.step(row), out[0].data<T>() + row * shape[2]);
    }
  }
}

void validate_factors(const std::vector<double>& factors, int64_t count, std::string_view what) {
  validate_count(factors.size(), count, count, what);
  for (const double factor : factors) {
    require(factor >= 0 && factor < 0x1p18, "{} must be from 0 to 2^18, but one is {}", what,
            factor);
  }
}

}  // namespace

std::vector<Type> IntegerRecurrence::infer(const Inputs& in) const {
  const DType bytes = in[weights].dtype;
  validate_dtype(in[weights], {DType::i8, DType::u8}, "the state's weights");
  const auto expect = [&](Recurrence::Input input, DType dtype, std::string_view what) {
    if (in.has(input)) validate_dtype(in[input], {dtype}, what);
  };
  expect(products, DType::i32, "products");
  expect(first_state, bytes, "a state");
  expect(first_memory, DType::i16, "a memory");
  expect(extra, DType::i16, "peepholes");
  expect(Recurrence::norm_scales, DType::i16, "a norm's scale");
  expect(norm_biases, DType::i32, "a norm's bias");
  expect(projection, DType::i8, "a projection");
  expect(projection_bias, DType::i32, "a projection's bias");
  require(!in.has(lengths), "an integer LSTM takes no lengths");
  require(bytes == DType::i8 || !in.has(projection), "an LSTM of u8 takes no projection");

  if (!product_factors.empty()) validate_factors(product_factors, gate_count(), "product_factors");
  validate_factors(state_factors, gate_count(), "state_factors");
  if (in.has(extra)) validate_factors(peephole_factors, gate_count() - 1, "peephole_factors");
  if (in.has(Recurrence::norm_scales)) validate_factors(norm_scales, gate_count(), "norm_scales");
  validate_factors({hidden_factor, projection_factor}, 2, "the factors of the output");
  for (const int64_t zero_point : {state_zero_point, hidden_zero_point, weights_zero_point}) {
    require(IntegerRange::of(bytes).contains(zero_point), "{} cannot hold the zero point {}", bytes,
            zero_point);
  }
  require(memory_bits >= 0 && memory_bits <= 6,
          "the memory's scale is 2^{}, but must be from 2^-15 to 2^-9",
          static_cast<double>(memory_bits) - 15);
  require(memory_clip >= 0 && memory_clip <= INT16_MAX && projection_clip >= 0 &&
              projection_clip <= INT8_MAX,
          "a clip is out of range");
  const auto [states, state, memory] = recurrence_shapes(cell(), in);
  return {{bytes, states}, {bytes, state}, {DType::i16, memory}};
}

void IntegerRecurrence::evaluate(InTensors in, OutTensors out) const {
  if (out[0].dtype() == DType::i8) return unroll<int8_t>(*this, in, out);
  unroll<uint8_t>(*this, in, out);
}

}  // namespace whimbrel
