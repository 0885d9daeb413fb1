#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "whimbrel/graph.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel {

/// Attention that reads its heads where the projections left them. Queries, keys and values are
/// [batch, tokens, ...], perhaps all in one tensor. Within a token of input i, head h starts at
/// `offsets[i] + h * head_strides[i]`. The output is [batch, queries, heads, width].
struct PackedAttention {
  Op attention = Attention{};
  int64_t heads = 1;
  int64_t depth = 1;
  int64_t width = 1;
  std::vector<int64_t> offsets{};
  std::vector<int64_t> head_strides{};
  WHIMBREL_OPERATOR(PackedAttention, attention, heads, depth, width, offsets, head_strides)

  static constexpr Traits traits = Attention::traits;
  Type infer(const Inputs& in) const;
};

/// Makes PackedAttention of each Attention whose inputs are only rearranged on their way to it.
void pack_attention(Graph& graph, const std::string& backend);

}  // namespace whimbrel
