#include "core/check.h"
#include "ops/checks.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

Type Squeeze::infer(const Inputs& in) const {
  const AxisSet listed = resolve_axes(axes, in[0].rank());
  std::vector<Dim> dims;
  for (size_t axis = 0; axis < in[0].rank(); ++axis) {
    const Dim& extent = in[0].shape[axis];
    if (listed[axis]) {
      require(may_equal(extent, 1), "expected extent 1 on axis {}, but found {}", axis, extent);
    } else if (!axes.empty() || !may_equal(extent, 1)) {
      dims.push_back(extent);
    } else if (extent != 1) {
      return in[0].with_shape(Shape::unranked());
    }
  }
  return in[0].with_shape(dims);
}

Type Unsqueeze::infer(const Inputs& in) const {
  std::vector<Dim> dims(in[0].rank() + axes.size(), 1);
  const AxisSet inserted = resolve_axes(axes, dims.size());
  auto next = in[0].shape.begin();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!inserted[axis]) dims[axis] = *next++;
  }
  return in[0].with_shape(dims);
}

}  // namespace whimbrel
