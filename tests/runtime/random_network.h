#pragma once

#include <cstdint>

#include "whimbrel/graph.h"

namespace whimbrel::test {

struct Network {
  Graph graph;  // its one input is "x"
  Tensor input;
};

/// A seeded convolutional network with branches, shared values and several outputs. Its input has
/// static extents, a symbolic batch, or a symbolic batch, height and width.
Network random_network(uint32_t seed);

}  // namespace whimbrel::test
