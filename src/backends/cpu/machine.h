#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "backends/cpu/isa.h"
#include "backends/packed_weights.h"
#include "whimbrel/buffer.h"

namespace whimbrel::cpu {

/// Names one packed form of one workload's weights.
struct WeightForm {
  uint64_t number = 0;
};

/// Weights in the form that a product streams.
struct Packed {
  const float* data = nullptr;
  int64_t sparse_chunk = 0;  // as in Gemm
};

/// What is known of a product's B when it is compiled.
struct ProductTraits {
  int64_t run_length;  // of A, which is the depth unless that comes in several runs
  int64_t columns;
  bool is_constant = false;
  bool allows_bf16 = false;  // even if the model's precision is f32
};

/// What the workloads of one model share. It outlives them.
class Machine {
 public:
  Machine(const Isa& isa, int threads, bool prefers_bf16, PackedWeights& packed)
      : kernels(*isa.kernels),
        integers(*isa.integers),
        threads(threads),
        bf16_kernels_(isa.bf16_kernels),
        prefers_bf16_(prefers_bf16),
        packed_(packed) {}

  /// Those whose form of the product suits this one best.
  const Kernels& product_kernels(const ProductTraits& product) const;

  /// Only while a workload is compiled, so that the same graph always gets the same numbers.
  WeightForm new_form() { return {forms_++}; }

  /// `count` elements that live as long as the model: those that a .whim file has of this form, or
  /// else what `fill` writes. They must follow from the kernels and the operation alone. Files are
  /// untrusted, so nothing in them may be used as an offset or a size.
  template <class T, class Fill>
  const T* pack(WeightForm form, int64_t count, const Fill& fill) const {
    const auto fill_bytes = [&](std::byte* to) { fill(reinterpret_cast<T*>(to)); };
    return reinterpret_cast<const T*>(pack_bytes(form, count * sizeof(T), fill_bytes));
  }

  /// The same for the B of a product, which may skip zeros in A if these weights are all finite.
  Packed pack_product(const Kernels& packer, WeightForm form, int64_t count,
                      const std::function<void(float*)>& fill) const;

  /// How many threads are worth waking for about this many vector operations.
  int64_t threads_for(int64_t operations) const;

  const Kernels& kernels;
  const IntegerKernels& integers;
  const int threads;

 private:
  const std::byte* pack_bytes(WeightForm form, size_t bytes,
                              const std::function<void(std::byte*)>& fill) const;
  std::byte* allocate(size_t bytes) const;

  const Kernels* bf16_kernels_;
  bool prefers_bf16_;
  PackedWeights& packed_;
  uint64_t forms_ = 0;
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<Buffer>> chunks_;
  mutable size_t used_ = 0;  // of the last chunk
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
