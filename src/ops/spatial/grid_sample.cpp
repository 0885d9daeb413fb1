#include <algorithm>
#include <array>
#include <cmath>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/spatial/grid_taps.h"
#include "ops/spatial/resampling.h"
#include "whimbrel/ops/regions.h"

namespace whimbrel {
namespace {

// Brings a position onto the map, unless zeros surround it.
double confined(const GridSample& op, double position, double extent) {
  if (op.beyond == Beyond::zeros) return position;
  if (op.beyond == Beyond::reflection) {
    const double low = op.grid == Grid::outer_edges ? -0.5 : 0;
    const double span = extent - 1 - 2 * low;
    if (span == 0 || std::isinf(position)) return 0;
    position = low + span - std::abs(std::fmod(std::abs(position - low), 2 * span) - span);
  }
  return std::clamp(position, 0.0, extent - 1);
}

template <class T>
double blend(std::span<const GridTaps> axes, const T* x) {
  double sum = 0;
  for (size_t i = 0; i < axes[0].count; ++i) {
    const T* next = x + axes[0].offsets[i];
    sum += axes[0].weights[i] *
           (axes.size() == 1 ? static_cast<double>(*next) : blend(axes.subspan(1), next));
  }
  return sum;
}

}  // namespace

GridTaps taps_around(const GridSample& op, double position, int64_t length, int64_t stride) {
  const auto extent = static_cast<double>(length);
  // Ties are judged as a float would see them, since that is how coordinates come.
  if (op.sampling == Sampling::nearest) position = static_cast<float>(position);
  if (op.sampling == Sampling::linear) position = confined(op, position, extent);

  GridTaps taps;
  const auto add = [&](double index, double weight) {
    index = confined(op, index, extent);
    if (index < 0 || index >= extent || length == 0) return;
    taps.offsets[taps.count] = static_cast<int64_t>(index) * stride;
    taps.weights[taps.count++] = weight;
  };
  if (std::isnan(position)) return length > 0 ? GridTaps{{}, {position}, 1} : taps;
  const double below = std::floor(position);
  if (op.sampling == Sampling::nearest) {
    add(std::nearbyint(position), 1);
  } else if (op.sampling == Sampling::linear) {
    add(below, below + 1 - position);
    add(below + 1, position - below);
  } else {
    for (const double step : {-1, 0, 1, 2})
      add(below + step, cubic_weight(below + step - position, -0.75));
  }
  return taps;
}

Type GridSample::infer(const Inputs& in) {
  require_float(in[0], "data");
  require_float(in[1], "points");
  require_min_rank(in[0], 3, "data");
  require_min_rank(in[1], 2, "points");
  const Shape& data = in[0].shape;
  const Shape& points = in[1].shape;
  require(may_equal(points[0], data[0]) && may_equal(points.back(), std::ssize(data.dims()) - 2),
          "expected points of shape [{},...,{}], but found {}", data[0], data.rank() - 2, points);
  std::vector<Dim> dims{more_precise(data[0], points[0]), data[1]};
  dims.insert(dims.end(), points.begin() + 1, points.end() - 1);
  return in[0].with_shape(dims);
}

void GridSample::evaluate(InTensors in, OutTensors out) const {
  const Extents& shape = in[0].shape();
  const Extents strides = strides_of(shape);
  const int64_t rank = in[1].shape().back();
  const int64_t points = out[0].shape().product(2);
  std::array<GridTaps, max_rank> axes;
  visit_float(in[0].dtype(), [&]<class T>(T) {
    for (int64_t point = 0; point < shape[0] * points; ++point) {
      for (int64_t axis = 0; axis < rank; ++axis) {
        const int64_t entry = grid == Grid::indices ? axis : rank - 1 - axis;
        axes[axis] = taps_of(*this, in[1].number_at(point * rank + entry), shape[axis + 2],
                             strides[axis + 2]);
      }
      const T* x = in[0].data<T>() + point / points * strides[0];
      T* y = out[0].data<T>() + point / points * shape[1] * points + point % points;
      for (int64_t channel = 0; channel < shape[1]; ++channel) {
        y[channel * points] =
            static_cast<T>(blend(std::span(axes).first(rank), x + channel * strides[1]));
      }
    }
  });
}

}  // namespace whimbrel
