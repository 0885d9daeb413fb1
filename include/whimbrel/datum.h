#pragma once

#include <utility>
#include <variant>
#include <vector>

#include "whimbrel/tensor.h"

namespace WHIMBREL_PUBLIC whimbrel {

using Sequence = std::vector<Tensor>;

/// What a value holds during a run: a tensor, a sequence, or nothing (an empty optional).
class Datum {
 public:
  Datum() = default;
  Datum(Tensor tensor) : content_(std::move(tensor)) {}
  Datum(Sequence sequence) : content_(std::move(sequence)) {}

  bool is_sequence() const { return content_.index() == 1; }
  bool is_tensor() const { return !is_sequence() && std::get<Tensor>(content_); }
  bool empty() const { return !is_sequence() && !is_tensor(); }

  /// An error if it holds something else.
  const Tensor& tensor() const;
  const Sequence& sequence() const;

 private:
  std::variant<Tensor, Sequence> content_;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
