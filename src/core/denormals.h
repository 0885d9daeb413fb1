#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace whimbrel {

/// While it lives, this thread rounds to nearest, traps nothing and treats denormals as zero, which
/// some CPUs would take a hundred cycles over. Then the thread's own flags are back.
class FlushDenormals {
 public:
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

#ifdef __x86_64__
  FlushDenormals() : saved_(_mm_getcsr()) {
    constexpr unsigned denormals_are_zero = 0x40;
    _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | denormals_are_zero);
  }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_;
#else
  FlushDenormals() {
    constexpr uint64_t flush_to_zero = 1 << 24;
    asm volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(control_), "=r"(status_) : : "memory");
    asm volatile("msr fpcr, %0" : : "r"(flush_to_zero) : "memory");
  }
  ~FlushDenormals() {
    asm volatile("msr fpcr, %0; msr fpsr, %1" : : "r"(control_), "r"(status_) : "memory");
  }

 private:
  uint64_t control_ = 0;
  uint64_t status_ = 0;
#endif
};

}  // namespace whimbrel
