#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.h"
#include "ops/vision/separable.h"

namespace whimbrel::vision {
namespace {

constexpr int64_t max_size = 255;

// From the centre outwards, in 256ths, for the sizes 1, 3, 5, 7 and 9.
constexpr std::array<std::array<double, 5>, 5> opencv_kernels{
    {{256}, {128, 64}, {96, 64, 16}, {72, 56, 28, 8}, {60, 51, 30, 13, 4}}};

template <class List>
auto along(const List& list, size_t axis) {
  return axis == 0 ? list.front() : list.back();
}

Taps gaussian_taps(const GaussianBlur& blur, size_t axis, int64_t extent,
                   std::pmr::memory_resource* memory) {
  const int64_t size = along(blur.size, axis);
  const int64_t radius = size / 2;
  const bool is_tabled = blur.sigma.empty() && blur.convention == Convention::opencv &&
                         radius < std::ssize(opencv_kernels);
  const double sigma = blur.sigma.empty() ? 0.15 * size + 0.35 : along(blur.sigma, axis);
  std::array<double, max_size> kernel{};
  for (int64_t i = -radius; i <= radius; ++i) {
    const double x = i / sigma;
    kernel[radius + i] = is_tabled ? opencv_kernels[radius][std::abs(i)] : std::exp(-0.5 * x * x);
  }
  return sliding_taps(std::span(kernel).first(size), extent, memory);
}

}  // namespace

Separable::Separable(const GaussianBlur& blur, Size picture, std::pmr::memory_resource* memory)
    : rows(gaussian_taps(blur, 0, picture.height, memory)),
      columns(gaussian_taps(blur, 1, picture.width, memory)) {}

Type GaussianBlur::infer(const Inputs& in) const {
  check_picture(in[0]);
  size_of(size);
  require(std::ranges::all_of(size, [](int64_t n) { return n % 2 == 1 && n <= max_size; }),
          "the kernel's size {} is not odd and at most {}", join(size, ","), max_size);
  require(sigma.size() <= 2 &&
              std::ranges::all_of(sigma, [](double x) { return std::isnormal(x) && x > 0; }),
          "expected one or two positive numbers for sigma, but found {}", join(sigma, ","));
  return in[0];
}

void GaussianBlur::evaluate(InTensors in, OutTensors out) const {
  const Source picture = source_of(in[0]);
  StackMemory memory;
  Separable(*this, {picture.height, picture.width}, memory.get()).apply(picture, target_of(out[0]));
}

}  // namespace whimbrel::vision
