#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "backends/cpu/isa.h"
#include "whimbrel/buffer.h"

namespace whimbrel::cpu {

/// What the workloads of one model share. It outlives them.
class Machine {
 public:
  Machine(const Isa& isa, int threads)
      : kernels(*isa.kernels), integers(*isa.integers), threads(threads) {}

  /// Room for packed weights, for as long as the model lives. Weights lie one after another, in the
  /// order in which a run streams them, on huge pages.
  float* allocate_weights(int64_t count);

  /// How many threads are worth waking for about this many vector operations.
  int64_t threads_for(int64_t operations) const;

  /// The `Gemm::sparse_chunk` for these packed weights: 0 unless they are all finite.
  int64_t sparse_chunk(const float* weights, int64_t count) const;

  const Kernels& kernels;
  const IntegerKernels& integers;
  const int threads;

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<Buffer>> chunks_;
  size_t used_ = 0;  // of the last chunk
};

/// Cuts [0, count) into nearly equal pieces, at multiples of a granule.
class Partition {
 public:
  Partition() = default;
  Partition(int64_t count, int64_t pieces, int64_t granule = 1);

  int64_t size() const { return pieces_; }
  Interval operator[](int64_t piece) const { return {border(piece), border(piece + 1)}; }
  /// The length of the longest piece, rounded up to whole granules.
  int64_t longest() const;

 private:
  int64_t border(int64_t piece) const;

  int64_t count_ = 0;
  int64_t granule_ = 1;
  int64_t granules_ = 0;
  int64_t pieces_ = 1;
};

/// A partition for work that costs nothing to split: several pieces for each thread that is worth
/// waking, so that a thread which falls behind has some to give away.
Partition share_out(const Machine& machine, int64_t count, int64_t operations, int64_t granule = 1);

}  // namespace whimbrel::cpu
