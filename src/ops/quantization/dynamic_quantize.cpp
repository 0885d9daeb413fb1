#include <cmath>

#include "core/check.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "ops/quantization/dynamic_range.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/validate.h"

namespace whimbrel {

std::vector<Type> DynamicQuantize::infer(const Inputs& in) const {
  validate_dtype(in[0], {DType::f32}, "data");
  Shape shape;
  if (by_row) {
    require_min_rank(in[0], 1, "data");
    shape = in[0].shape;
    shape[shape.rank() - 1] = 1;
  }
  return {{DType::u8, in[0].shape}, {DType::f32, shape}, {DType::u8, shape}};
}

void DynamicQuantize::evaluate(InTensors in, OutTensors out) const {
  const int64_t length = by_row ? in[0].shape().back() : in[0].size();
  for (int64_t row = 0; row < out[1].size(); ++row) {
    const std::span<const float> numbers = in[0].values<float>().subspan(row * length, length);
    float low = 0;
    float high = 0;
    for (const float x : numbers) {
      low = smaller(low, x);
      high = larger(high, x);
    }
    const DynamicRange range(low, high, symmetric);
    out[1].data<float>()[row] = range.scale;
    out[2].data<uint8_t>()[row] = static_cast<uint8_t>(range.zero_point);
    uint8_t* next = out[0].data<uint8_t>() + row * length;
    for (const float x : numbers) {
      const float steps = std::nearbyint(x / range.scale);
      const float shifted = (std::isnan(steps) ? 0 : steps) + range.zero_point;
      *next++ = static_cast<uint8_t>(std::clamp(shifted, 0.0F, 255.0F));
    }
  }
}

}  // namespace whimbrel
