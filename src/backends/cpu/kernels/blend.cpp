#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/tensor_entry_points.h"

WHIMBREL_BEGIN_KERNELS
namespace {

// Rows share the loads of each term, and its loop.
template <int rows>
HWY_INLINE void shuffle_band(const Shuffle job, const float* in, float* out) {
  const hn::RebindToSigned<Floats> ints;
  const int64_t window = least(lanes, job.inputs);
  const int64_t* start = job.starts;
  for_each_vector(job.outputs, [&](int64_t first, int64_t count) HWY_ATTR {
    V sums[rows];
    for (V& sum : sums) sum = splat(-0.0F);  // which leaves a copy of either zero as it is
    for (int64_t t = start[0]; t < start[1]; ++t) {
      const auto sources = hn::LoadU(ints, job.terms[t].sources);
      const auto skips = hn::RebindMask(floats, sources < hn::Zero(ints));
      const auto order = hn::IndicesFromVec(floats, hn::Max(sources, hn::Zero(ints)));
      const V weights = load(job.terms[t].weights);
      WHIMBREL_UNROLL
      for (int r = 0; r < rows; ++r) {
        const V x = hn::TableLookupLanes(load(in + r * job.inputs + job.offsets[t], window), order);
        sums[r] = hn::IfThenElse(skips, sums[r], hn::MulAdd(x, weights, sums[r]));
      }
    }
    WHIMBREL_UNROLL
    for (int r = 0; r < rows; ++r) store(sums[r], out + r * job.outputs + first, count);
    ++start;
  });
}

}  // namespace

HWY_FLATTEN void shuffle_rows(const Shuffle& job, const float* in, int64_t rows, float* out) {
  int64_t r = 0;
  for (; r + 4 <= rows; r += 4) shuffle_band<4>(job, in + r * job.inputs, out + r * job.outputs);
  for (; r < rows; ++r) shuffle_band<1>(job, in + r * job.inputs, out + r * job.outputs);
}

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
