#pragma once

// The elementwise part of each step of a Recurrence.

#include <optional>

#include "backends/cpu/kernels/kernels.h"
#include "whimbrel/ops/recurrent.h"

namespace whimbrel::cpu {

/// `first` gives an LSTM's memory, or a GRU's state after the reset gate. `second` gives the state,
/// or what is projected to it. Their inputs are the operands that RecurrenceTask lists.
struct CellPrograms {
  /// Nothing if an activation has no kernel.
  static std::optional<CellPrograms> of(const Recurrence& op, bool with_peepholes);

  TileProgram first;
  TileProgram second;
  /// Adds a gate's peepholes apart from the rest, since a norm comes between.
  TileProgram peek;
  /// Whether it is a GRU or an LSTM of the kind for which `TensorKernels` has a cell.
  bool is_usual;
};

std::optional<TileProgram> compile_on_floats(const Expression& formula);

/// A bound of 0 is none.
Expression clipped(const Expression& x, double bound);

}  // namespace whimbrel::cpu
