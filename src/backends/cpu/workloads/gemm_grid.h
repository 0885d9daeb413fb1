#pragma once

#include <cstdint>
#include <string>

#include "backends/cpu/machine.h"

namespace whimbrel::cpu {

/// The floats that `Kernels::pack` makes of a B of this size.
int64_t packed_size(const Kernels& kernels, int64_t depth, int64_t columns);

/// For placements, which show the precision.
std::string product_name(const Kernels& kernels, const std::string& plain);

/// How `batch` products of one size are shared between threads.
class GemmGrid {
 public:
  GemmGrid(const Machine& machine, int64_t rows, int64_t columns, int64_t depth, int64_t batch = 1);

  /// The number of pieces of one product.
  int64_t size() const { return rows_.size() * columns_.size(); }
  Interval rows(int64_t piece) const { return rows_[piece / columns_.size() % rows_.size()]; }
  Interval columns(int64_t piece) const { return columns_[piece % columns_.size()]; }

 private:
  Partition rows_;
  Partition columns_;
};

}  // namespace whimbrel::cpu
