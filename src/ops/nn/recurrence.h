#pragma once

#include <cstdint>

#include "whimbrel/ops/recurrent.h"

namespace whimbrel {

/// An input of a Recurrence, or null if it is left out.
template <class T>
const T* optional_data(InTensors in, Recurrence::Input input) {
  return input < in.size() && in[input] ? in[input].data<T>() : nullptr;
}

/// The number of steps of one sequence of the batch. An error if the input has fewer.
int64_t sequence_length(InTensors in, int64_t sequence);

}  // namespace whimbrel
