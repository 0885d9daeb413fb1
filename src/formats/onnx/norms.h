#pragma once

// Normalisations that the com.microsoft domain has too. Each works on the axes from `axis` on.

#include <cstdint>
#include <vector>

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

/// The mean, and the reciprocal of the standard deviation, as f32 with the axes kept.
std::vector<Value> layer_statistics(Translation& t, Value x, int64_t axis, double epsilon);

/// `x` over its root mean square, times `scale`, in the type of that.
Value rms_normalized(Translation& t, Value x, Value scale, int64_t axis, double epsilon);

}  // namespace whimbrel::onnx
