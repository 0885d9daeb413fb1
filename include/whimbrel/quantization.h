#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "whimbrel/type.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// What a tensor's integers stand for: (integer - zero point) * scale. Each list has one number for
/// the whole tensor, or one for each position along `axis`.
struct Quantization {
  std::vector<double> scales{1};
  std::vector<int64_t> zero_points{0};
  int64_t axis = 0;

  bool is_per_tensor() const { return scales.size() == 1 && zero_points.size() == 1; }
  bool operator==(const Quantization&) const = default;
};

/// An error unless the type is of integers, the scales are positive and finite in f32, the zero
/// points fit the type, and the lists fit the axis. `what` names the tensor.
void validate_quantization(const Type& type, const Quantization& quantization,
                           std::string_view what);

}  // namespace WHIMBREL_PUBLIC whimbrel
