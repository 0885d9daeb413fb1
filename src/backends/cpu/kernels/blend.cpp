#include "backends/cpu/kernels/entry_points.h"

WHIMBREL_BEGIN_KERNELS

void blend(const Blend& job, const float* input, Interval rows, float* output) {
  const int64_t length = job.length;
  for (int64_t row = rows.begin; row < rows.end; ++row, output += length) {
    const Blend::Tap* first = job.taps + job.starts[row];
    const Blend::Tap* last = job.taps + job.starts[row + 1];
    if (last - first == 2) {
      const float* a = input + first[0].offset;
      const float* b = input + first[1].offset;
      const V of_a = splat(first[0].weight);
      const V of_b = splat(first[1].weight);
      for_each_vector(length, [&](int64_t i, int64_t count) HWY_ATTR {
        store(hn::MulAdd(of_a, load(a + i, count), of_b * load(b + i, count)), output + i, count);
      });
      continue;
    }
    for_each_vector(length, [&](int64_t i, int64_t count) HWY_ATTR {
      V sum = first == last ? splat(job.outside) : load(input + first->offset + i, count);
      if (last - first > 1) {
        sum *= splat(first->weight);
        for (const Blend::Tap* tap = first + 1; tap != last; ++tap) {
          sum = hn::MulAdd(splat(tap->weight), load(input + tap->offset + i, count), sum);
        }
      }
      store(sum, output + i, count);
    });
  }
}

WHIMBREL_END_KERNELS
