#pragma once

// Recurrent layers.

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// The kind of cell, and the order of its gates.
enum class Cell : uint8_t {
  plain,            ///< One gate.
  gru,              ///< Update, reset, candidate. The reset gate scales the state.
  gru_reset_after,  ///< The same, but it scales the state's product with the weights, and a bias.
  lstm,             ///< Input, output, forget, candidate.
  lstm_coupled,     ///< The same, but the forget gate is one minus the input gate.
  lstm_ifco,        ///< Input, forget, candidate, output.
  lstm_fco,         ///< The same without the input gate, which is one minus the forget gate.
};

/// What a cell does for each of `steps` in turn, in one direction. The products of the inputs with
/// their weights need no state, and are left to a MatMul before it.
///
/// Inputs: those products, biases included, as [steps, batch, gates * width]; the state's weights,
/// [gates * width, width]. The others are optional:
///
/// - the first state and an LSTM's first memory, each [batch, width], and by default zeros;
/// - the peepholes of all of an LSTM's gates but the candidate, or the bias of `gru_reset_after`;
/// - the number of steps of each sequence, past which its states are given as zeros;
/// - a scale and a bias, each [gates * width], for an LSTM that normalises the sums of each gate;
/// - an LSTM's projection, [outputs, width], and its bias. Its state then has `outputs` elements.
///
/// Outputs: every state, [steps, batch, width]; the last state; an LSTM's last memory.
struct Recurrence {
  Cell cell = Cell::plain;
  bool backwards = false;
  /// Activation functions, of one input.
  Expression gate = 1 / (1 + exp(-Expression::input(0)));
  Expression candidate = tanh(Expression::input(0));
  Expression output = tanh(Expression::input(0));  ///< of an LSTM's memory
  /// Bounds on the magnitude, unless 0.
  double memory_clip = 0;
  double projection_clip = 0;
  /// Except in a GRU, the weights and the projection may be i8 beside f32 data, with a scale for
  /// each gate. What they multiply is quantised at each step, as DynamicQuantize does.
  std::vector<double> weight_scales{};
  double projection_scale = 1;
  bool symmetric = false;
  WHIMBREL_OPERATOR(Recurrence, cell, backwards, gate, candidate, output, memory_clip,
                    projection_clip, weight_scales, projection_scale, symmetric)

  enum Input : uint8_t {
    products,
    weights,
    first_state,
    first_memory,
    extra,
    lengths,
    norm_scales,
    norm_biases,
    projection,
    projection_bias
  };

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 10};
  bool has_memory() const { return cell >= Cell::lstm; }
  int64_t gate_count() const {
    if (cell == Cell::plain) return 1;
    return has_memory() && cell != Cell::lstm_fco ? 4 : 3;
  }
  size_t output_count() const { return has_memory() ? 3 : 2; }
  std::vector<Type> infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
