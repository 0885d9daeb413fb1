// The gates of recurrent cells with the usual activations. A step waits for the one before it, so
// what counts is the time from the sums to the state, and no instruction is interpreted in it.

#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/tensor_entry_points.h"

WHIMBREL_BEGIN_KERNELS

HWY_FLATTEN void lstm_cell(const LstmStep& step) {
  const LstmStep job = step;
  for_each_vector(job.width, [&](int64_t i, int64_t count) HWY_ATTR {
    const V kept = load(job.memory + i, count) / logistic_divisor(load(job.forget + i, count));
    const V added =
        tanh(load(job.candidate + i, count)) / logistic_divisor(load(job.input + i, count));
    store(clamp(kept + added, splat(-job.bound), splat(job.bound)), job.memory + i, count);
  });
  for_each_vector(job.width, [&](int64_t i, int64_t count) HWY_ATTR {
    store(tanh(load(job.memory + i, count)) / logistic_divisor(load(job.output + i, count)),
          job.hidden + i, count);
  });
}

HWY_FLATTEN void gru_cell(const GruStep& step) {
  const GruStep job = step;
  for_each_vector(job.width, [&](int64_t i, int64_t count) HWY_ATTR {
    V sum = load(job.candidate + i, count);
    if (job.reset != nullptr)
      sum = sum / logistic_divisor(load(job.reset + i, count)) + load(job.of_input + i, count);
    const V kept = splat(1) / logistic_divisor(load(job.update + i, count));
    store(hn::MulAdd(kept, load(job.state + i, count), (splat(1) - kept) * tanh(sum)),
          job.hidden + i, count);
  });
}

WHIMBREL_END_KERNELS
