#pragma once

#include <cstddef>
#include <vector>

#include "backends/cpu/machine.h"
#include "core/thread_pool.h"
#include "ops/shape/strided_copy.h"

namespace whimbrel::cpu {

/// A `strided_copy` whose loops and shares are worked out once. The shape must not be empty.
class BoxCopy {
 public:
  BoxCopy(const Machine& machine, DType dtype, const Extents& shape, const Strided& from,
          const Strided& to);

  /// Whether it moves one stretch of bytes.
  bool is_one_run() const;
  void run(const std::byte* source, std::byte* target, ThreadPool& threads) const;

 private:
  void walk(const std::byte* from, std::byte* to, size_t axis, int64_t shared_extent) const;

  const Kernels& kernels_;
  int64_t from_;  // in bytes, like all that follows
  int64_t to_;
  int64_t run_;
  std::vector<Steps> axes_;  // from the outermost; the kernel takes the last three
  size_t shared_ = 0;        // the axis that threads share
  Partition shares_;
};

}  // namespace whimbrel::cpu
