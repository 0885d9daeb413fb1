#include "whimbrel/quantization.h"

#include <limits>

#include "core/check.h"
#include "core/integer_range.h"

namespace whimbrel {

void validate_quantization(const Type& type, const Quantization& quantization,
                           std::string_view what) {
  require(is_integer(type.dtype), "{} is quantised, so it must hold integers, but is {}", what,
          type);
  for (const double scale : quantization.scales) {
    require(scale >= std::numeric_limits<float>::denorm_min() &&
                scale <= std::numeric_limits<float>::max(),
            "{} has the scale {}, which is not positive and finite", what, scale);
  }
  const IntegerRange range = IntegerRange::of(type.dtype);
  for (const int64_t zero_point : quantization.zero_points) {
    require(range.contains(zero_point), "{} has the zero point {}, which {} cannot hold", what,
            zero_point, type.dtype);
  }
  require(!quantization.scales.empty() && !quantization.zero_points.empty(),
          "{} needs a scale and a zero point", what);
  if (quantization.is_per_tensor() || !type.shape.is_ranked()) return;

  const auto rank = static_cast<int64_t>(type.rank());
  require(quantization.axis >= -rank && quantization.axis < rank,
          "{} is quantised along axis {}, but is {}", what, quantization.axis, type);
  const Dim& extent = type.shape[(quantization.axis + rank) % rank];
  for (const size_t count : {quantization.scales.size(), quantization.zero_points.size()}) {
    require(count == 1 || may_equal(extent, static_cast<int64_t>(count)),
            "{} is {}, but has {} scales or zero points along axis {}", what, type, count,
            quantization.axis);
  }
}

}  // namespace whimbrel
