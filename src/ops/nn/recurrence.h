#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "whimbrel/ops/recurrent.h"

namespace whimbrel {

inline constexpr double gate_norm_epsilon = 1e-8;

/// Where each gate of an LSTM lies among its sums.
struct LstmGates {
  /// For a gate that is one minus the other of `input` and `forget`.
  static constexpr int64_t none = -1;

  static LstmGates of(Cell cell) {
    if (cell == Cell::lstm_ifco) return {0, 1, 2, 3};
    if (cell == Cell::lstm_fco) return {none, 0, 1, 2};
    return {0, cell == Cell::lstm_coupled ? none : 2, 3, 1};
  }

  /// Where a gate's peepholes lie among those of all.
  int64_t peephole(int64_t gate) const { return gate > candidate ? gate - 1 : gate; }

  int64_t input, forget, candidate, output;
};

/// Validates the shapes of a recurrence's inputs. Gives those of all states, one state and a
/// memory.
std::array<Shape, 3> recurrence_shapes(Cell cell, const Inputs& in);

/// Room for a reference kernel. Each thread keeps its rows, so that later runs do not allocate.
template <class T, int row>
std::span<T> working_row(int64_t count) {
  thread_local std::vector<T> numbers;
  numbers.resize(static_cast<size_t>(count));
  return numbers;
}

/// An input of a Recurrence, or null if it is left out.
template <class T>
const T* optional_data(InTensors in, Recurrence::Input input) {
  return input < in.size() && in[input] ? in[input].data<T>() : nullptr;
}

/// The number of steps of one sequence of the batch. An error if the input has fewer.
int64_t sequence_length(InTensors in, int64_t sequence);

}  // namespace whimbrel
