// Decimation in frequency, in place, so that a frame of 400 samples in 16 lanes stays in L1.

#include "backends/cpu/kernels/fft.h"

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/functions.h"

WHIMBREL_BEGIN_KERNELS
namespace {

constexpr int point_size = 2 * lanes;

struct Point {
  V re, im;
};

HWY_INLINE Point load_point(const float* from) { return {load(from), load(from + lanes)}; }
HWY_INLINE Point plus(Point a, Point b) { return {a.re + b.re, a.im + b.im}; }
HWY_INLINE Point minus(Point a, Point b) { return {a.re - b.re, a.im - b.im}; }
/// a - i b, and a + i b.
HWY_INLINE Point minus_i(Point a, Point b) { return {a.re + b.im, a.im - b.re}; }
HWY_INLINE Point plus_i(Point a, Point b) { return {a.re - b.im, a.im + b.re}; }

HWY_INLINE void store_point(Point point, float* to) {
  store(point.re, to);
  store(point.im, to + lanes);
}

HWY_INLINE Point turned(Point a, const float* root) {
  const V cosine = splat(root[0]), sine = splat(root[1]);
  return {hn::NegMulAdd(a.im, sine, a.re * cosine), hn::MulAdd(a.re, sine, a.im * cosine)};
}

HWY_INLINE Point add_scaled(Point sum, Point a, float factor) {
  return {hn::MulAdd(a.re, splat(factor), sum.re), hn::MulAdd(a.im, splat(factor), sum.im)};
}

// The transform of `radix` points, which lie `stride` apart. `circle` has its roots.
template <int Most, class Put>
HWY_INLINE void butterfly(int radix, const float* x, int64_t stride, const float* circle,
                          const Put& put) {
  const auto at = [&](int i) HWY_ATTR { return load_point(x + i * stride); };
  if constexpr (Most == 2) {
    const Point a = at(0), b = at(1);
    put(0, plus(a, b));
    put(1, minus(a, b));
  } else if constexpr (Most == 4) {
    const Point even_sum = plus(at(0), at(2)), even_gap = minus(at(0), at(2));
    const Point odd_sum = plus(at(1), at(3)), odd_gap = minus(at(1), at(3));
    put(0, plus(even_sum, odd_sum));
    put(1, minus_i(even_gap, odd_gap));
    put(2, minus(even_sum, odd_sum));
    put(3, plus_i(even_gap, odd_gap));
  } else {
    // Points i and radix - i meet equal cosines and opposite sines, which halves the products.
    const Point first = at(0);
    Point total = first, sums[Most / 2 + 1]{}, gaps[Most / 2 + 1]{};
    for (int i = 1; i <= radix / 2; ++i) {
      sums[i] = plus(at(i), at(radix - i));
      gaps[i] = minus(at(i), at(radix - i));
      total = plus(total, sums[i]);
    }
    put(0, total);
    for (int k = 1; k <= radix / 2; ++k) {
      Point even = first, odd{zero(), zero()};
      for (int i = 1, step = k; i <= radix / 2; ++i, step -= step + k >= radix ? radix - k : -k) {
        even = add_scaled(even, sums[i], circle[2 * step]);
        odd = add_scaled(odd, gaps[i], circle[2 * step + 1]);
      }
      put(k, plus_i(even, odd));
      put(radix - k, minus_i(even, odd));
    }
  }
}

// Splits each transform of `span` points into `radix` shorter ones.
template <int Most>
void run_stage(const Fft& fft, int given_radix, int64_t span, float* data) {
  const int radix = Most == Fft::max_radix ? given_radix : Most;
  float circle[2 * Most];
  for (int i = 0; i < 2 * radix; ++i)
    circle[i] = fft.roots[i / 2 * (4 * fft.points / radix) + i % 2];

  const int64_t part = span / radix;
  const int64_t stride = part * point_size;
  const int64_t root_stride = 4 * fft.points / span;
  const float* roots = fft.roots;
  const float* end = data + fft.points * point_size;
  for (float* block = data; block < end; block += span * point_size) {
    butterfly<Most>(radix, block, stride, circle,
                    [&](int k, Point y) HWY_ATTR { store_point(y, block + k * stride); });
    for (int64_t j = 1; j < part; ++j) {
      float* x = block + j * point_size;
      butterfly<Most>(radix, x, stride, circle, [&](int k, Point y) HWY_ATTR {
        store_point(k == 0 ? y : turned(y, roots + j * k * root_stride), x + k * stride);
      });
    }
  }
}

// Transforms `data`, and calls `put(bin, point)` for each bin, in no particular order.
template <class Put>
HWY_INLINE void transform(const Fft& fft, float* data, const Put& put) {
  int64_t span = fft.points;
  for (const int* radix = fft.radices; *radix != 0; span /= *radix++) {
    const auto stage = *radix == 2   ? run_stage<2>
                       : *radix == 3 ? run_stage<3>
                       : *radix == 4 ? run_stage<4>
                       : *radix == 5 ? run_stage<5>
                                     : run_stage<Fft::max_radix>;
    stage(fft, *radix, span, data);
  }

  const int32_t* places = fft.places;
  const auto bin = [&](int64_t k) HWY_ATTR { return load_point(data + places[k] * point_size); };
  if (!fft.is_packed) {
    for (int64_t k = 0; k < fft.bins; ++k) put(k, bin(k));
    return;
  }
  // A bin and its mirror hold the transforms of the even and of the odd samples.
  const int64_t points = fft.points;
  const V half = splat(0.5F);
  for (int64_t k = 0; 2 * k <= points; ++k) {
    const Point a = bin(k), b = bin(k == 0 ? 0 : points - k);
    const Point even{(a.re + b.re) * half, (a.im - b.im) * half};
    const Point odd = turned({(a.im + b.im) * half, (b.re - a.re) * half}, fft.roots + 2 * k);
    put(points - k, Point{even.re - odd.re, odd.im - even.im});
    put(k, plus(even, odd));
  }
}

}  // namespace

void fourier(const Fft& fft, float* points, float* bins) {
  transform(fft, points,
            [&](int64_t k, Point y) HWY_ATTR { store_point(y, bins + k * point_size); });
}

void spectra(const SpectraJob& job, const float* signal, int64_t frames, float* out,
             int64_t out_stride, float* scratch) {
  const Fft& fft = job.fft;
  const float* window = job.window;
  if (fft.is_packed) {
    const int64_t length = 2 * fft.points;
    transpose(signal, job.hop, frames, length, scratch, lanes);
    for (int64_t i = 0; i < length; ++i) {
      store(load(scratch + i * lanes) * splat(window[i]), scratch + i * lanes);
    }
  } else {
    transpose(signal, job.hop, frames, fft.points, scratch, point_size);
    for (int64_t i = 0; i < fft.points; ++i) {
      float* point = scratch + i * point_size;
      store_point({load(point) * splat(window[i]), zero()}, point);
    }
  }

  float* levels = scratch + fft.points * point_size;
  const float power = job.power;
  transform(fft, scratch, [&](int64_t k, Point y) HWY_ATTR {
    V level = hn::MulAdd(y.re, y.re, y.im * y.im);
    if (power != 2) level = power == 1 ? hn::Sqrt(level) : exp(log(level) * splat(power / 2));
    store(level, levels + k * lanes);
  });

  for (int64_t k = 0; job.filters == 0 && k < fft.bins; ++k) {
    store(load(levels + k * lanes), out + k * out_stride, frames);
  }
  const float* weight = job.weights;
  for (int64_t band = 0; band < job.filters; ++band) {
    V sum = zero();
    for (int64_t k = job.first_bins[band]; k < job.end_bins[band]; ++k) {
      sum = hn::MulAdd(load(levels + k * lanes), splat(*weight++), sum);
    }
    store(sum, out + band * out_stride, frames);
  }
}

WHIMBREL_END_KERNELS
