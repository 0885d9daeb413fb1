#include "ops/spatial/resampling.h"

#include "core/integer_range.h"
#include "core/strides.h"

namespace whimbrel {

double cubic_weight(double distance, double a) {
  const double d = std::abs(distance);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

size_t resampled_axis(const Interpolate& op, int64_t entry, size_t rank) {
  return resolve_axis(op.axes.empty() ? entry : op.axes[entry], rank);
}

double common_scale(const Interpolate& op, const Extents& input, const Tensor& target) {
  double common = 1;
  for (int64_t entry = 0; entry < target.size(); ++entry) {
    const int64_t extent = input[resampled_axis(op, entry, input.size())];
    require(extent > 0, "an empty axis has no aspect ratio to keep");
    const double scale = target.number_at(entry) / static_cast<double>(extent);
    if (entry == 0 || (op.aspect == Aspect::within) == (scale < common)) common = scale;
  }
  return common;
}

bool has_fixed_weights(const Interpolate& op, DType dtype) {
  return is_byte(dtype) && op.sampling == Sampling::linear && !op.antialias;
}

std::array<Resampling, max_rank> Resampling::of(const Interpolate& op, const Extents& input,
                                                const Extents& output, const Tensor& target,
                                                const Tensor& region, DType dtype) {
  std::array<Resampling, max_rank> axes{};
  for (size_t axis = 0; axis < input.size(); ++axis) axes[axis] = {&op, input[axis], output[axis]};
  for (int64_t entry = 0; entry < target.size(); ++entry) {
    Resampling& along = axes[resampled_axis(op, entry, input.size())];
    along.rounds_weights = has_fixed_weights(op, dtype);
    along.scale_is_ratio = !is_float(target.dtype()) && op.aspect == Aspect::stretch;
    if (along.scale_is_ratio) {
      along.scale = static_cast<double>(along.output) / static_cast<double>(along.input);
    } else {
      along.scale =
          is_float(target.dtype()) ? target.number_at(entry) : common_scale(op, input, target);
    }
    if (op.coordinates != Coordinates::region) continue;
    along.start = region.number_at(entry);
    along.end = region.number_at(target.size() + entry);
  }
  return axes;
}

// The nearest input hangs on exact ties. A ratio keeps them by multiplying first. A scale such as
// 0.6 is a rounded float, and rounding the quotient likewise restores them.
double Resampling::unscaled(double distance) const {
  if (scale_is_ratio) return distance * static_cast<double>(input) / static_cast<double>(output);
  return op->sampling == Sampling::nearest ? static_cast<float>(distance / scale)
                                           : distance / scale;
}

double Resampling::position(int64_t index) const {
  const auto i = static_cast<double>(index);
  const auto m = static_cast<double>(input);
  const auto n = static_cast<double>(output);
  switch (op->coordinates) {
    case Coordinates::half_pixel: return unscaled(i + 0.5) - 0.5;
    case Coordinates::half_pixel_symmetric: return (m - unscaled(n)) / 2 + unscaled(i + 0.5) - 0.5;
    case Coordinates::half_pixel_or_first: return output == 1 ? 0 : unscaled(i + 0.5) - 0.5;
    case Coordinates::half_pixel_unshifted: return unscaled(i + 0.5);
    case Coordinates::align_corners: return output == 1 ? 0 : i * (m - 1) / (n - 1);
    case Coordinates::asymmetric: return unscaled(i);
    case Coordinates::region: break;
  }
  if (output == 1) return (start + end) * (m - 1) / 2;
  return (start * (n - 1 - i) + end * i) * (m - 1) / (n - 1);
}

bool Resampling::is_outside(int64_t index) const {
  if (op->coordinates != Coordinates::region) return false;
  const double at = position(index);
  return std::isnan(at) || at < 0 || at > static_cast<double>(input - 1);
}

int64_t Resampling::nearest(double position) const {
  double whole = std::floor(position);
  switch (op->nearest) {
    case Nearest::ties_down: whole = std::ceil(position - 0.5); break;
    case Nearest::ties_up: whole = std::floor(position + 0.5); break;
    case Nearest::below: break;
    case Nearest::above: whole = std::ceil(position); break;
    case Nearest::above_if_shrinking: whole = scale < 1 ? std::ceil(position) : whole; break;
  }
  return std::clamp<int64_t>(static_cast<int64_t>(whole), 0, input - 1);
}

double Resampling::weight(int64_t tap, double centre) const {
  if (op->exclude_outside && (tap < 0 || tap >= input)) return 0;
  const double distance = std::abs(static_cast<double>(tap) - centre) * sharpness();
  return op->sampling == Sampling::cubic ? cubic_weight(distance, op->cubic_coefficient)
                                         : std::max(1 - distance, 0.0);
}

}  // namespace whimbrel
