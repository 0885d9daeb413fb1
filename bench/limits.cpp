// Measures what one core can do at best: f32 multiply-adds from registers, and reads from memory.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include <sys/mman.h>

namespace {

#if defined(__AVX512F__)
constexpr int lanes = 16;
#elif defined(__AVX__)
constexpr int lanes = 8;
#else
constexpr int lanes = 4;
#endif
using Vector = float __attribute__((vector_size(lanes * sizeof(float))));

volatile float opaque = 0.999F;  // keeps the compiler from knowing, or dropping, the work

template <class Work>
double best_seconds(const Work& work) {
  double best = 1e9;
  for (int round = 0; round < 10; ++round) {
    const auto start = std::chrono::steady_clock::now();
    work();
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

double gflops() {
  constexpr int chains = lanes == 4 ? 14 : 12;  // enough to fill the pipes, and still in registers
  constexpr int steps = 4'000'000;
  const double seconds = best_seconds([] {
    const Vector factor = Vector{} + opaque;
    std::array<Vector, chains> sums{};
    for (Vector& sum : sums) sum += opaque;
    for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 16
      for (Vector& sum : sums) sum = sum * factor + factor;
    }
    for (const Vector& sum : sums) opaque = std::min(sum[0], 0.999F);
  });
  return 2.0 * lanes * chains * steps / seconds / 1e9;
}

double gbytes_per_second() {
  constexpr size_t bytes = size_t{512} << 20;
  const std::unique_ptr<void, void (*)(void*)> memory(std::aligned_alloc(size_t{2} << 20, bytes),
                                                      std::free);
  madvise(memory.get(), bytes, MADV_HUGEPAGE);
  auto* vectors = static_cast<Vector*>(memory.get());
  std::fill_n(vectors, bytes / sizeof(Vector), Vector{} + opaque);
  const double seconds = best_seconds([&] {
    Vector sum{};
    for (const Vector* v = vectors; v != vectors + bytes / sizeof(Vector); v += 4) {
      sum += (v[0] + v[1]) + (v[2] + v[3]);
    }
    opaque = std::min(sum[0], 0.999F);
  });
  return static_cast<double>(bytes) / seconds / 1e9;
}

}  // namespace

int main() {
  std::printf("{\"gflops\": %.1f, \"gbytes_per_second\": %.1f}\n", gflops(), gbytes_per_second());
}
