#pragma once

// LiteRT's reference kernels on quantised i16, bit for bit. Their zero points are all 0.

#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/integer_range.h"
#include "formats/tflite/translation.h"
#include "whimbrel/ops/activation.h"

namespace whimbrel::tflite {

/// What Translation::compute gives. No value where there is no such kernel, here and below.
Value add_int16(Translation& t, const Op& op, const std::vector<QuantizedValue>& operands,
                const QuantizedResult& result);
/// QUANTIZE, to or from i16.
Value quantize_int16(Translation& t, const Quantization& to);
Value resize_int16(Translation& t, const schema::BilinearOptions& options, Value sizes);

/// Whether FixedPoint::times takes every i16 by this factor. LiteRT's results mean nothing if not.
inline bool fits_int16_product(double factor) { return std::abs(factor) < 0x1p15; }

/// The integers that an activation lets through.
IntegerRange int16_range(const Clip& bounds, float scale);

/// A table for Lookup, from a function of each i16. Its results saturate.
Tensor int16_table(const std::function<int64_t(int32_t)>& function);

/// The table of an elementwise operator of one input. No tensor if LiteRT has no such kernel.
Tensor int16_table(const Op& op, float input_scale, float output_scale);

/// A table of i32: 2^31 over each divisor's magnitude, once that is brought to between 1 and 2.
Tensor division_reciprocals();

/// The tables of Softmax, with 15 fractional bits: e^-x for a distance below the peak, in steps of
/// `scale` and less 32768; and 1 / (1 + x) for x from 0 to 1.
Tensor softmax_exponentials(float scale);
Tensor softmax_reciprocals();

}  // namespace whimbrel::tflite
