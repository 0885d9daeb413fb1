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
};

/// What a cell does for each of `steps` in turn, in one direction. The products of the inputs with
/// their weights need no state, and are left to a MatMul before it.
///
/// Inputs: those products, biases included, as [steps, batch, gates * width]; the state's weights,
/// [gates * width, width]. Optional ones, with zeros by default: the first state and an LSTM's
/// first memory, each [batch, width]; the peepholes of an LSTM's first three gates, [3 * width], or
/// the bias of `gru_reset_after`, [width]. Last, optionally, the number of steps of each sequence,
/// past which its states are given as zeros.
///
/// Outputs: every state, [steps, batch, width]; the last state; an LSTM's last memory.
struct Recurrence {
  Cell cell = Cell::plain;
  bool backwards = false;
  /// Activation functions, of one input.
  Expression gate = 1 / (1 + exp(-Expression::input(0)));
  Expression candidate = tanh(Expression::input(0));
  Expression output = tanh(Expression::input(0));  ///< of an LSTM's memory
  WHIMBREL_OPERATOR(Recurrence, cell, backwards, gate, candidate, output)

  enum Input : uint8_t { products, weights, first_state, first_memory, extra, lengths };

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 6};
  bool has_memory() const { return cell == Cell::lstm || cell == Cell::lstm_coupled; }
  int64_t gate_count() const { return has_memory() ? 4 : cell == Cell::plain ? 1 : 3; }
  size_t output_count() const { return has_memory() ? 3 : 2; }
  std::vector<Type> infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
