#pragma once

// The way out of every kernel that makes sums.

#include "backends/cpu/kernels/entry_points.h"

WHIMBREL_BEGIN_KERNELS

/// What a sum starts from.
HWY_INLINE V bias_at(const Epilogue& epilogue, int64_t column, int64_t count) {
  return epilogue.bias != nullptr ? load(epilogue.bias + column, count) : zero();
}

/// The part of an epilogue that is done in registers. It is a copy, so that the compiler need not
/// read the epilogue again after every store.
class Finisher {
 public:
  Finisher(const Epilogue& epilogue, float* output)
      : low_(splat(epilogue.low)),
        high_(splat(epilogue.high)),
        residual_(epilogue.residual),
        output_(output),
        clamps_(epilogue.clamps) {}

  HWY_INLINE void operator()(V sum, int64_t offset, int64_t count) const {
    if (residual_ != nullptr) sum = sum + load(residual_ + offset, count);
    store(clamps_ ? clamp(sum, low_, high_) : sum, output_ + offset, count);
  }

 private:
  V low_;
  V high_;
  const float* residual_;
  float* output_;
  bool clamps_;
};

/// The rest, over outputs that have just been stored.
HWY_INLINE void run_program(const Epilogue& epilogue, float* output, int64_t stride, Interval rows,
                            Interval columns) {
  if (epilogue.program == nullptr) return;
  elementwise(*epilogue.program, epilogue.operands, epilogue.operand_count, output, stride, rows,
              columns);
}

WHIMBREL_END_KERNELS
