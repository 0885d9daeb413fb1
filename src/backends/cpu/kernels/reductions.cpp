// Softmax, layer norm and reductions: all that combines the elements of a row.

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/tensor_entry_points.h"

WHIMBREL_BEGIN_KERNELS
namespace {

// Long sums go in blocks, so that their rounding does not grow with their length.
constexpr int64_t block_terms = 256;

template <Combine how>
HWY_INLINE V neutral() {
  return splat(how == Combine::sum ? 0 : how == Combine::max ? -infinity : infinity);
}

template <Combine how>
HWY_INLINE V combine(V a, V b) {
  return how == Combine::sum ? a + b : how == Combine::max ? maximum(a, b) : minimum(a, b);
}

template <Combine how>
HWY_INLINE float combine_lanes(V v) {
  if (how == Combine::sum) return sum_of_lanes(v);
  if (!hn::AllTrue(floats, v == v)) return __builtin_nanf("");
  return hn::GetLane(how == Combine::max ? hn::MaxOfLanes(floats, v) : hn::MinOfLanes(floats, v));
}

// Combines `term(position, count)` over the vectors of a row, in two chains.
template <Combine how, class Term>
HWY_INLINE float fold(int64_t length, const Term& term) {
  V total = neutral<how>();
  int64_t i = 0;
  while (i + 2 * lanes <= length) {
    V even = neutral<how>();
    V odd = even;
    for (const int64_t end = least(length, i + block_terms * lanes); i + 2 * lanes <= end;
         i += 2 * lanes) {
      even = combine<how>(even, term(i, lanes));
      odd = combine<how>(odd, term(i + lanes, lanes));
    }
    total = combine<how>(total, combine<how>(even, odd));
  }
  for (; i < length; i += lanes) {
    const int64_t count = least(lanes, length - i);
    total = combine<how>(total,
                         hn::IfThenElse(hn::FirstN(floats, count), term(i, count), neutral<how>()));
  }
  return combine_lanes<how>(total);
}

template <Combine how, int vectors>
HWY_INLINE void reduce_columns(const Reducing& job, int64_t column, int64_t count) {
  V totals[vectors];
  for (V& total : totals) total = neutral<how>();
  for (int64_t first = 0; first < job.count; first += block_terms) {
    V parts[vectors];
    for (V& part : parts) part = neutral<how>();
    for (int64_t row = first; row < least(job.count, first + block_terms); ++row) {
      WHIMBREL_UNROLL
      for (int v = 0; v < vectors; ++v) {
        parts[v] =
            combine<how>(parts[v], load(job.input + row * job.columns + column + v * lanes, count));
      }
    }
    for (int v = 0; v < vectors; ++v) totals[v] = combine<how>(totals[v], parts[v]);
  }
  for (int v = 0; v < vectors; ++v)
    store(totals[v] * splat(job.scale), job.output + column + v * lanes, count);
}

template <Combine how>
HWY_INLINE void reduce_matrix(const Reducing& job) {
  if (job.columns == 1) {
    *job.output = job.scale * fold<how>(job.count, [&](int64_t i, int64_t count) HWY_ATTR {
                    return load(job.input + i, count);
                  });
    return;
  }
  int64_t c = 0;
  for (; c + 6 * lanes <= job.columns; c += 6 * lanes) reduce_columns<how, 6>(job, c, lanes);
  for (; c + 2 * lanes <= job.columns; c += 2 * lanes) reduce_columns<how, 2>(job, c, lanes);
  for (; c < job.columns; c += lanes) reduce_columns<how, 1>(job, c, least(lanes, job.columns - c));
}

template <Combine how>
HWY_FLATTEN void reduce_as(const Reducing& reducing) {
  Reducing job = reducing;
  for (; job.batch > 0;
       --job.batch, job.input += job.count * job.columns, job.output += job.columns)
    reduce_matrix<how>(job);
}

// A NaN that this maximum misses still spoils the sum that follows it.
template <class Term>
HWY_INLINE float peak(int64_t length, const Term& term) {
  V largest = splat(-infinity);
  for_each_vector(length, [&](int64_t i, int64_t count) HWY_ATTR {
    largest = hn::IfThenElse(hn::FirstN(floats, count), hn::Max(largest, term(i, count)), largest);
  });
  return hn::GetLane(hn::MaxOfLanes(floats, largest));
}

HWY_INLINE V exp_below_peak(V x) { return bounded_exp2(at_least(x * splat(log2_e), splat(-250))); }

// Each pass over a row ends in a long wait for one number. Going through a few rows pass by pass
// lets those waits overlap.
constexpr int64_t rows_at_once = 8;

}  // namespace

HWY_FLATTEN void softmax(const SoftmaxRows& rows) {
  const SoftmaxRows job = rows;
  for (int64_t first = 0; first < job.rows; first += rows_at_once) {
    const int64_t height = least(rows_at_once, job.rows - first);
    float statistic[rows_at_once];
    const auto score = [&](int64_t r, int64_t i, int64_t count) HWY_ATTR {
      const V mask =
          job.mask != nullptr ? load(job.mask + (first + r) * job.mask_stride + i, count) : zero();
      return hn::MulAdd(load(job.input + (first + r) * job.stride + i, count), splat(job.scale),
                        mask);
    };
    for (int64_t r = 0; r < height; ++r) {
      statistic[r] =
          peak(job.length, [&](int64_t i, int64_t count) HWY_ATTR { return score(r, i, count); });
    }
    for (int64_t r = 0; r < height; ++r) {
      float* out = job.output + (first + r) * job.stride;
      const V largest = splat(statistic[r]);
      statistic[r] = 1 / fold<Combine::sum>(job.length, [&](int64_t i, int64_t count) HWY_ATTR {
                       const V weight = exp_below_peak(score(r, i, count) - largest);
                       store(weight, out + i, count);
                       return weight;
                     });
    }
    for (int64_t r = 0; r < height; ++r) {
      float* out = job.output + (first + r) * job.stride;
      const V factor = splat(statistic[r]);
      const bool is_zeroed = job.zero_nan && __builtin_isnan(statistic[r]) != 0;
      for_each_vector(job.length, [&](int64_t i, int64_t count) HWY_ATTR {
        store(is_zeroed ? zero() : load(out + i, count) * factor, out + i, count);
      });
    }
  }
}

HWY_FLATTEN void softmax_columns(const Matrix& matrix, float* out) {
  const Matrix job = matrix;
  const int64_t end = job.rows * job.stride;
  for_each_vector(job.columns, [&](int64_t column, int64_t count) HWY_ATTR {
    V largest = splat(-infinity);
    for (int64_t i = column; i < end; i += job.stride)
      largest = hn::Max(largest, load(job.data + i, count));
    V sum = zero();
    for (int64_t i = column; i < end; i += job.stride) {
      const V weight = exp_below_peak(load(job.data + i, count) - largest);
      store(weight, out + i, count);
      sum += weight;
    }
    const V factor = splat(1) / sum;
    for (int64_t i = column; i < end; i += job.stride)
      store(load(out + i, count) * factor, out + i, count);
  });
}

HWY_FLATTEN void log_softmax(const float* input, float* output, int64_t rows, int64_t length) {
  for (int64_t first = 0; first < rows; first += rows_at_once) {
    const int64_t height = least(rows_at_once, rows - first);
    float largest[rows_at_once] = {};
    float logarithm[rows_at_once];
    const auto shifted = [&](int64_t r, int64_t i, int64_t count) HWY_ATTR {
      return load(input + (first + r) * length + i, count) - splat(largest[r]);
    };
    for (int64_t r = 0; r < height; ++r) {
      largest[r] =
          peak(length, [&](int64_t i, int64_t count) HWY_ATTR { return shifted(r, i, count); });
    }
    for (int64_t r = 0; r < height; ++r) {
      // The peak's own 1 stays out of the sum, where it would swallow the other terms.
      int64_t peaks = 0;
      const float others = fold<Combine::sum>(length, [&](int64_t i, int64_t count) HWY_ATTR {
        const V x = shifted(r, i, count);
        const auto is_peak = hn::And(x == zero(), hn::FirstN(floats, count));
        peaks += static_cast<int64_t>(hn::CountTrue(floats, is_peak));
        return hn::IfThenZeroElse(is_peak, exp_below_peak(x));
      });
      logarithm[r] = __builtin_log1pf(others + static_cast<float>(peaks - 1));
    }
    for (int64_t r = 0; r < height; ++r) {
      for_each_vector(length, [&](int64_t i, int64_t count) HWY_ATTR {
        store(shifted(r, i, count) - splat(logarithm[r]), output + (first + r) * length + i, count);
      });
    }
  }
}

HWY_FLATTEN void layer_norm(const NormRows& rows) {
  const NormRows job = rows;
  const float share = 1 / static_cast<float>(job.length);
  for (int64_t first = 0; first < job.rows; first += rows_at_once) {
    const int64_t height = least(rows_at_once, job.rows - first);
    // Differences from a row's first element keep their precision where the mean dwarfs the spread.
    float origin[rows_at_once];
    float mean[rows_at_once];
    float factor[rows_at_once];
    const auto centred = [&](int64_t r, int64_t i, int64_t count) HWY_ATTR {
      return load(job.input + (first + r) * job.length + i, count) - splat(origin[r]);
    };
    for (int64_t r = 0; r < height; ++r) {
      origin[r] = job.input[(first + r) * job.length];
      mean[r] = share * fold<Combine::sum>(job.length, [&](int64_t i, int64_t count) HWY_ATTR {
                  return centred(r, i, count);
                });
    }
    for (int64_t r = 0; r < height; ++r) {
      const float squares = fold<Combine::sum>(job.length, [&](int64_t i, int64_t count) HWY_ATTR {
        const V deviation = centred(r, i, count) - splat(mean[r]);
        return deviation * deviation;
      });
      factor[r] = 1 / __builtin_sqrtf(squares * share + job.epsilon);
    }
    for (int64_t r = 0; r < height; ++r) {
      for_each_vector(job.length, [&](int64_t i, int64_t count) HWY_ATTR {
        V v = (centred(r, i, count) - splat(mean[r])) * splat(factor[r]);
        if (job.scale != nullptr) v = v * load(job.scale + i, count);
        if (job.bias != nullptr) v = v + load(job.bias + i, count);
        store(v, job.output + (first + r) * job.length + i, count);
      });
    }
  }
}

HWY_FLATTEN void dot_pairs(const Matrix& matrix, const float* other, float* out) {
  const Matrix job = matrix;
  for (int64_t row = 0, at = 0; row < job.rows; ++row, at += job.stride) {
    out[row] = fold<Combine::sum>(job.columns, [&](int64_t i, int64_t count) HWY_ATTR {
      return load(job.data + at + i, count) * load(other + at + i, count);
    });
  }
}

void reduce(const Reducing& reducing) {
  switch (reducing.combine) {
    case Combine::sum: return reduce_as<Combine::sum>(reducing);
    case Combine::max: return reduce_as<Combine::max>(reducing);
    case Combine::min: return reduce_as<Combine::min>(reducing);
  }
}

WHIMBREL_END_KERNELS
