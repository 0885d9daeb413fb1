#pragma once

// The concrete shapes of a MatMul, as a batch of plain products.

#include <algorithm>

#include "backends/backend.h"
#include "backends/cpu/kernels/kernels.h"
#include "core/strides.h"

namespace whimbrel::cpu {

inline Extents batch_of(const Extents& shape) {
  return Extents(std::span(shape.begin(), shape.size() - std::min<size_t>(shape.size(), 2)));
}

struct RightSide {
  explicit RightSide(const Extents& shape)
      : batch(batch_of(shape)),
        depth(shape[batch.size()]),
        columns(shape.size() == 1 ? 1 : shape.back()) {}

  Extents batch;
  int64_t depth;
  int64_t columns;
};

class MatMulBatch {
 public:
  explicit MatMulBatch(const Operation& operation) : right(operation.in[1].shape.extents()) {
    // With one right-hand matrix, all the left-hand ones are just more rows.
    if (right.batch.product() != 1) {
      const Extents left = batch_of(operation.in[0].shape.extents());
      batch_ = broadcast(left, right.batch).extents();
      left_strides_ = broadcast_strides(left, batch_.size());
      right_strides_ = broadcast_strides(right.batch, batch_.size());
    }
    rows = operation.out[0].shape.extents().product() / right.columns / size();
  }

  int64_t size() const { return batch_.product(); }
  /// Which matrix of each side a product takes.
  int64_t left_of(int64_t product) const {
    return offset_of(index_at(product, batch_), left_strides_);
  }
  int64_t right_of(int64_t product) const {
    return offset_of(index_at(product, batch_), right_strides_);
  }
  /// Some rows of a product, counted over the whole output.
  Interval rows_of(int64_t product, Interval some) const {
    return {product * rows + some.begin, product * rows + some.end};
  }

  RightSide right;
  int64_t rows = 0;  // of one product

 private:
  Extents batch_;
  Extents left_strides_;
  Extents right_strides_;
};

}  // namespace whimbrel::cpu
