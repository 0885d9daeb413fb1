#pragma once

// The parts of multi-head attention, which the com.microsoft domain has too. Heads are
// [batch, heads, tokens, depth].

#include <cstdint>
#include <limits>
#include <vector>

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

/// From [batch, tokens, heads * depth], and back.
Value split_heads(Translation& t, Value x, int64_t heads);
Value merge_heads(Translation& t, Value x);

/// Repeats each head of `x` in place until there are as many as `like` has.
Value repeat_heads(Translation& t, Value x, Value like);

/// `x` after `past`, if there is one.
Value after_past(Translation& t, Value past, Value x);

/// The factor of the scores: the attribute "scale", or 1 / sqrt(depth). If the depth is not known
/// yet, the queries are scaled instead.
double read_scale(Translation& t, Value& queries);

/// How far each key lies before each query, [..., queries, keys], if the first query is at
/// `offset`.
Value key_distances(Translation& t, Value queries, Value keys, Value offset);

/// The sum of the masks that are added to the scores.
class ScoreBias {
 public:
  ScoreBias(Translation& t, DType dtype) : t_(t), dtype_(dtype) {}

  /// No value stands for zeros, here and in `value`.
  void add(Value bias);
  /// Adds `filler` where `allowed`, an expression over `inputs`, is false.
  void allow(const Expression& allowed, const std::vector<Value>& inputs,
             double filler = -std::numeric_limits<double>::infinity());
  Value value() const { return sum_; }

 private:
  Translation& t_;
  DType dtype_;
  Value sum_;
};

}  // namespace whimbrel::onnx
