#include "ops/vision/taps.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whimbrel::vision {
namespace {

// With the bits that are kept between the two passes, a sum then fits 32 bits.
constexpr int max_bits = 18;

// Keys's kernel.
double cubic(double distance, double a) {
  const double x = std::abs(distance);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

int64_t floor_of(double x) {
  const auto whole = static_cast<int64_t>(x);
  return whole - (x < static_cast<double>(whole) ? 1 : 0);
}

// Collects the weights of one output after another, for the inputs [0, inputs). Those lie at
// `shift` among the `held` pixels.
class TapWriter {
 public:
  TapWriter(Taps& taps, int64_t outputs, int64_t inputs, int64_t shift, int64_t held)
      : taps_(taps),
        outputs_(outputs),
        shift_(shift),
        end_(std::min(inputs, held - shift)),
        inputs_(inputs),
        sums_(taps.first.get_allocator()) {}

  // No output reads more than `length` inputs, and none has a weight much above 1 / `spread`.
  void prepare(double length, double spread = 1) {
    taps_.length = std::min(static_cast<int64_t>(std::ceil(length)), end_ - std::max(-shift_, {}));
    taps_.bits = std::min(taps_.bits + std::ilogb(spread), max_bits);
    taps_.first.reserve(outputs_);
    taps_.weights.resize(outputs_ * taps_.pitch());
    sums_.resize(taps_.length);
  }

  // Starts an output that reads no input before `lowest`.
  void open(int64_t lowest) {
    first_ = std::min(std::max<int64_t>(lowest, 0), end_ - taps_.length);
    std::ranges::fill(sums_, 0);
  }

  // An input beyond an edge stands for the one at the edge.
  void add(int64_t input, double weight) {
    sums_[std::clamp<int64_t>(input - first_, 0, taps_.length - 1)] += weight;
  }

  // Rounding the running total makes the weights sum to exactly one.
  void close() {
    int16_t* weights = &taps_.weights[taps_.count() * taps_.pitch()];
    taps_.first.push_back(first_ + shift_);
    const double unit = (1 << taps_.bits) / std::accumulate(sums_.begin(), sums_.end(), 0.0);
    double total = 0;
    int64_t given = 0;
    for (const double sum : sums_) {
      total += sum;
      const int64_t owed = floor_of(total * unit + 0.5);
      *weights++ = static_cast<int16_t>(owed - given);
      given = owed;
    }
  }

  void pick(int64_t input) {
    open(input);
    add(input, 1);
    close();
  }

  int64_t inputs() const { return inputs_; }

 private:
  Taps& taps_;
  int64_t outputs_, shift_, end_, inputs_;
  int64_t first_ = 0;
  std::pmr::vector<double> sums_;
};

// The outputs [begin, end) of an axis, whose edge i lies at `lead + i * scale` among the inputs.
// The formulas round as those of the libraries do, because a tie decides which pixel is taken.
struct Scaling {
  double center(int64_t i) const { return lead + (static_cast<double>(i) + 0.5) * scale; }

  int64_t begin, end;
  double lead, scale;
  double inverse;  // outputs over inputs
};

void pillow_nearest(const Scaling& s, TapWriter& writer) {
  writer.prepare(1);
  double position = s.center(0);
  for (int64_t i = 0; i < s.end; ++i, position += s.scale) {
    if (i >= s.begin) writer.pick(floor_of(position));
  }
}

template <class Filter>
void pillow_filter(const Scaling& s, double radius, Filter filter, TapWriter& writer) {
  const double stretch = std::max(s.scale, 1.0);
  const double support = radius * stretch;
  const double step = 1 / stretch;
  // Rounding can let one more input in, which only the box gives any weight.
  writer.prepare(2 * support + (radius < 1 ? 1 : 0), stretch);
  for (int64_t i = s.begin; i < s.end; ++i) {
    const double center = s.center(i);
    const int64_t first = std::max<int64_t>(floor_of(center - support + 0.5), 0);
    const int64_t end = std::min(floor_of(center + support + 0.5), writer.inputs());
    writer.open(first);
    double total = 0;
    for (int64_t input = first; input < end; ++input) {
      const double weight = filter((static_cast<double>(input) - center + 0.5) * step);
      writer.add(input, weight);
      total += weight;
    }
    if (total == 0) writer.add(first, 1);  // a box whose edge falls on the only input
    writer.close();
  }
}

void opencv_nearest(const Scaling& s, TapWriter& writer) {
  writer.prepare(1);
  for (int64_t i = s.begin; i < s.end; ++i) {
    writer.pick(floor_of(s.lead + static_cast<double>(i) * (1 / s.inverse)));
  }
}

template <class Filter>
void opencv_filter(const Scaling& s, int64_t radius, Filter filter, TapWriter& writer) {
  writer.prepare(2.0 * radius);
  for (int64_t i = s.begin; i < s.end; ++i) {
    const double position = s.center(i) - 0.5;
    const int64_t first = floor_of(position) - radius + 1;
    writer.open(first);
    for (int64_t input = first; input < first + 2 * radius; ++input) {
      writer.add(std::min(input, writer.inputs() - 1), filter(input - position));
    }
    writer.close();
  }
}

// Each input counts for as much of it as the output covers.
void opencv_area(const Scaling& s, TapWriter& writer) {
  writer.prepare(s.scale + 1, s.scale);
  for (int64_t i = s.begin; i < s.end; ++i) {
    const double from = s.lead + static_cast<double>(i) * s.scale;
    const double to = std::min<double>(from + s.scale, writer.inputs());
    writer.open(floor_of(from));
    for (int64_t input = floor_of(from); input < to; ++input) {
      writer.add(input, std::min(to, input + 1.0) - std::max<double>(from, input));
    }
    writer.close();
  }
}

// Where either axis grows, OpenCV's area reads just two inputs on both.
void opencv_growing_area(const Scaling& s, TapWriter& writer) {
  writer.prepare(2);
  for (int64_t i = s.begin; i < s.end; ++i) {
    const int64_t input = floor_of(static_cast<double>(i) * (1 / s.inverse));
    const double excess = static_cast<float>((i + 1.0) - (input + 1.0) * s.inverse);
    const double share = excess <= 0 ? 0 : excess - std::floor(excess);
    writer.open(input);
    writer.add(input, 1 - share);
    writer.add(input + 1, share);
    writer.close();
  }
}

void write_taps(const Framing& framing, const Scaling& s, TapWriter& writer) {
  const auto triangle = [](double x) { return std::max(1 - std::abs(x), 0.0); };
  const bool pillow = framing.convention != Convention::opencv;
  if (s.scale == 1 && s.lead == 0) return pillow_nearest(s, writer);
  switch (framing.interpolation) {
    case Interpolation::nearest:
      return pillow ? pillow_nearest(s, writer) : opencv_nearest(s, writer);
    case Interpolation::bilinear:
      return pillow ? pillow_filter(s, 1, triangle, writer) : opencv_filter(s, 1, triangle, writer);
    case Interpolation::bicubic:
      if (pillow) return pillow_filter(s, 2, [](double x) { return cubic(x, -0.5); }, writer);
      return opencv_filter(s, 2, [](double x) { return cubic(x, -0.75); }, writer);
    case Interpolation::area:
      if (pillow)
        return pillow_filter(s, 0.5, [](double x) { return x > -0.5 && x <= 0.5; }, writer);
      const bool grows = framing.rows.scale() < 1 || framing.columns.scale() < 1 || s.scale < 1;
      return grows ? opencv_growing_area(s, writer) : opencv_area(s, writer);
  }
}

}  // namespace

Taps resize_taps(const Framing& framing, const Course& course, std::pmr::memory_resource* memory) {
  // The region, in the pixels at hand.
  const double start = static_cast<double>(course.begin - course.origin) / course.reduction;
  const double length = static_cast<double>(course.length) / course.reduction;
  const int64_t shift = floor_of(start);
  const Scaling scaling{course.first_shown(), course.end_shown(), start - shift,
                        length / course.scaled, course.scaled / length};

  Taps taps(memory);
  if (scaling.begin == scaling.end) return taps;
  taps.before = scaling.begin - course.offset;
  TapWriter writer(taps, scaling.end - scaling.begin, -floor_of(-start - length) - shift, shift,
                   course.held);
  write_taps(framing, scaling, writer);
  return taps;
}

Taps sliding_taps(std::span<const double> kernel, int64_t extent,
                  std::pmr::memory_resource* memory) {
  const int64_t radius = std::ssize(kernel) / 2;
  const int64_t period = std::max<int64_t>(2 * extent - 2, 1);
  Taps taps(memory);
  TapWriter writer(taps, extent, extent, 0, extent);
  writer.prepare(kernel.size());
  for (int64_t i = 0; i < extent; ++i) {
    writer.open(i - radius);
    for (int64_t tap = 0; tap < std::ssize(kernel); ++tap) {
      const int64_t input = std::abs(i - radius + tap) % period;
      writer.add(std::min(input, period - input), kernel[tap]);
    }
    writer.close();
  }
  return taps;
}

}  // namespace whimbrel::vision
