#pragma once

// On small pictures a launch costs more than its kernel. So a pointwise convolution is planned
// together with the node that feeds it, and the shapes decide whether one launch does for both.

#include <cstdint>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel::opencl {

/// `second` reads the output of `first`. The inputs are those of `second`, except that input 0 is
/// that of `first`, whose others follow.
struct ChainedConv {
  Op first = Mul{};
  Op second = Conv{};
  int64_t second_inputs = 2;
  WHIMBREL_OPERATOR(ChainedConv, first, second, second_inputs)

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 256};
  Type infer(const Inputs& in) const;
  /// Where an input of `first` is among all.
  size_t position_of(size_t input) const { return input == 0 ? 0 : second_inputs + input - 1; }
};

/// The two operations of a ChainedConv.
class Links {
 public:
  Links(const ChainedConv& chain, const Inputs& in);
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;
  ~Links() = default;

  Operation first() const { return {chain_.first, Inputs(first_in_), {&between_.type, 1}}; }
  Operation second() const { return {chain_.second, Inputs(second_in_), {&result_, 1}}; }

 private:
  const ChainedConv& chain_;
  std::vector<const Descriptor*> first_in_;
  std::vector<const Descriptor*> second_in_;
  Descriptor between_;
  Type result_;
};

/// Chains each pointwise convolution of floats to the formula or depthwise convolution that feeds
/// only it; or, where a picture is one pixel, to another pointwise one.
void chain_convs(Graph& graph, const std::string& backend);

}  // namespace whimbrel::opencl
