#pragma once

// The long short-term memory of Arm NN and TFLite.

#include <cstdint>
#include <vector>

#include "whimbrel/ops/recurrent.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// An LSTM layer. Its gates are input, forget, candidate and output, and the tensors of all are
/// joined along the first axis in that order. Inputs:
///
/// - data: [batch, depth] for one step, or [steps, batch, depth], or with `batch_first` [batch,
///   steps, depth];
/// - weights, [gates * cells, depth]; the state's weights, [gates * cells, outputs];
///
/// and optionally
///
/// - a bias, [gates * cells];
/// - the first state, [batch, outputs], and the first memory, [batch, cells]: by default zeros;
/// - the peepholes of all gates but the candidate, [(gates - 1) * cells];
/// - scales, [gates * cells], with which each gate's sums are normalised before the bias is added;
/// - a projection, [outputs, cells], and its bias. Without one, `outputs` is `cells`.
///
/// Outputs: the state after each step, laid out like the data; the last state; the last memory.
/// With Graph::add_state on the last two, a context carries them from run to run.
///
/// The element types choose the form. In the *float* one they are all alike. The *hybrid* one has
/// three matrices of i8 among f32, and quantises what they multiply as it runs. The *integer* one
/// has data and state of 8 bits or i16, 8-bit matrices, i32 biases, and i16 for the rest.
///
/// The integer form follows LiteRT's arithmetic where that is defined: for data and matrices that
/// are all i8, or all u8 without a projection; tanh; a `memory_scale` that is a power of two from
/// 2^-15 to 2^-9; and `sum_scales` if there is a norm. Otherwise it computes in f32, and rounds its
/// three outputs.
struct Lstm {
  bool coupled = false;  ///< The input gate is left out, and is one minus the forget gate: CIFG.
  bool batch_first = false;
  bool backwards = false;
  Expression activation = tanh(Expression::input(0));  ///< of the candidate and of the memory
  /// Bounds on the magnitude, unless 0.
  double memory_clip = 0;
  double projection_clip = 0;

  // Hybrid and integer. Here and below, a list has an entry for each gate that its tensor has.
  std::vector<double> weight_scales{};
  std::vector<double> state_weight_scales{};
  double projection_scale = 1;
  bool symmetric = false;  ///< How the hybrid form quantises, as in DynamicQuantize.

  // Integer. A bias has the scale of what it is added to: 2^-10 of a norm's, if there is one.
  double data_scale = 1;
  int64_t data_zero_point = 0;
  double state_scale = 1.0 / 128;
  int64_t state_zero_point = 0;
  int64_t weights_zero_point = 0;  ///< of the first two matrices, and of a projection of u8
  double memory_scale = 1.0 / 2048;
  std::vector<double> peephole_scales{};
  std::vector<double> norm_scales{};
  std::vector<double> sum_scales{};  ///< of each gate's sums before its norm
  /// Of what a projection multiplies. With a scale of 0, the state's.
  double hidden_scale = 0;
  int64_t hidden_zero_point = 0;
  WHIMBREL_OPERATOR(Lstm, coupled, batch_first, backwards, activation, memory_clip, projection_clip,
                    weight_scales, state_weight_scales, projection_scale, symmetric, data_scale,
                    data_zero_point, state_scale, state_zero_point, weights_zero_point,
                    memory_scale, peephole_scales, norm_scales, sum_scales, hidden_scale,
                    hidden_zero_point)

  enum Input : uint8_t {
    data,
    weights,
    state_weights,
    bias,
    first_state,
    first_memory,
    peepholes,
    norm,
    projection,
    projection_bias
  };

  static constexpr Traits traits{.min_inputs = 3, .max_inputs = 10};
  static size_t output_count() { return 3; }
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Value> decompose(Builder& builder, std::span<const Value> in) const;
};

/// The steps of an integer Lstm, which is an IntegerMatMul and this. The inputs and outputs are
/// those of Recurrence, but for lengths. The products are i32, and the other types are Lstm's.
///
/// Each factor takes integers to the scale of the next stage. Gates are activated from 12
/// fractional bits to 15.
struct IntegerRecurrence {
  bool coupled = false;
  bool backwards = false;
  /// If there are none, the products join the state's sums before those are scaled.
  std::vector<double> product_factors{};
  std::vector<double> state_factors{};
  std::vector<double> peephole_factors{};
  std::vector<double> norm_scales{};
  double hidden_factor = 1;
  double projection_factor = 1;
  int64_t state_zero_point = 0;
  int64_t hidden_zero_point = 0;
  int64_t weights_zero_point = 0;
  int64_t memory_bits = 4;  ///< before the point
  /// Bounds on the magnitude of the integers, unless 0.
  int64_t memory_clip = 0;
  int64_t projection_clip = 0;
  WHIMBREL_OPERATOR(IntegerRecurrence, coupled, backwards, product_factors, state_factors,
                    peephole_factors, norm_scales, hidden_factor, projection_factor,
                    state_zero_point, hidden_zero_point, weights_zero_point, memory_bits,
                    memory_clip, projection_clip)

  static constexpr Traits traits = Recurrence::traits;
  Cell cell() const { return coupled ? Cell::lstm_fco : Cell::lstm_ifco; }
  int64_t gate_count() const { return coupled ? 3 : 4; }
  static size_t output_count() { return 3; }
  std::vector<Type> infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
