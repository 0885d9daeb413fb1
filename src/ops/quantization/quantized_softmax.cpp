#include "whimbrel/ops/quantized_softmax.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/strides.h"
#include "ops/checks.h"
#include "ops/quantization/integer_forms.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

template <class In, class Out>
void normalize(const QuantizedSoftmax& op, const Tensor& in, const float* table, Tensor& out) {
  const int64_t length = in.shape().back();
  const auto zero_point = static_cast<float>(op.zero_point);
  Out* next = out.data<Out>();
  for (int64_t first = 0; first < in.size(); first += length) {
    const std::span<const In> row = in.values<In>().subspan(first, length);
    const In top = std::ranges::max(row);
    double sum = 0;
    for (const In x : row) sum += table[top - x];
    const float factor = 1 / (static_cast<float>(sum) * static_cast<float>(op.scale));
    for (const In x : row) {
      const float steps = std::rint(table[top - x] * factor) + zero_point;
      *next++ = static_cast<Out>(steps < std::numeric_limits<Out>::max()
                                     ? std::max<float>(steps, std::numeric_limits<Out>::min())
                                     : std::numeric_limits<Out>::max());
    }
  }
}

template <class In>
void normalize(const QuantizedSoftmax& op, InTensors in, Tensor& out) {
  (op.to == DType::u8 ? normalize<In, uint8_t> : normalize<In, int8_t>)(op, in[0],
                                                                        in[1].data<float>(), out);
}

}  // namespace

Type QuantizedSoftmax::infer(const Inputs& in) const {
  validate_dtype(in[0], {DType::i8, DType::u8}, "data");
  if (in[0].shape.is_ranked()) {
    require_min_rank(in[0], 1, "data");
    require(!is_negative(longest - in[0].shape.back()), "expected rows of at most {}, but found {}",
            longest, in[0]);
  }
  validate_dtype(in[1], {DType::f32}, "a table");
  validate_element_count(in[1], 256, "a table");
  require(is_byte(to), "expected a result of i8 or u8, but found {}", to);
  validate_quantization({to}, {{scale}, {zero_point}}, "the result");
  return {to, in[0].shape};
}

void QuantizedSoftmax::evaluate(InTensors in, OutTensors out) const {
  in[0].dtype() == DType::u8 ? normalize<uint8_t>(*this, in, out[0])
                             : normalize<int8_t>(*this, in, out[0]);
}

// Each entry is summed in two parts of 12 bits, which f32 does exactly in any order.
Value QuantizedSoftmax::decompose(Builder& builder, std::span<const Value> in) const {
  const Expression a = Expression::input(0);
  const Expression b = Expression::input(1);
  const Value real = builder.add(Cast{DType::f32}, {in[0]});
  const Value top = builder.add(Reduce{Reduction::max, {-1}}, {real});
  const Value steps = builder.add(Formula{cast(a - b, DType::u8)}, {top, real});
  const Value entries = builder.add(Lookup{}, {steps, in[1]});
  const Expression high = floor(a * (1.0 / longest)) * longest;
  const auto sum = [&](const Expression& part) {
    return builder.add(Reduce{Reduction::sum, {-1}}, {builder.add(Formula{part}, {entries})});
  };
  const auto rounded = [](const Expression& x) { return cast(x, DType::f32); };
  const Value factor =
      builder.add(Formula{1 / rounded(rounded(a + b) * scale)}, {sum(high), sum(a - high)});
  return builder.add(Formula{cast(round(rounded(a * b)) + static_cast<double>(zero_point), to)},
                     {entries, factor});
}

Value integer_softmax(Builder& builder, const Op& op, QuantizedInputs in,
                      const QuantizedResult& result) {
  const auto* softmax = op.as<Softmax>();
  const Shape& shape = in[0].value.shape();
  if (softmax == nullptr || !is_bytes_per_tensor(in[0]) || !has_whole_byte_range(result) ||
      shape.rank() == 0 || resolve_axis(softmax->axis, shape.rank()) + 1 != shape.rank() ||
      !shape.back().is_constant() || shape.back().value() > QuantizedSoftmax::longest) {
    return {};
  }
  std::vector<double> table(256);
  const double step = in[0].quantization.value().scales[0];
  for (int d = 0; d < 256; ++d) table[d] = std::nearbyint(0x1p24 * std::exp(-d * step));
  return builder.add(QuantizedSoftmax{result.dtype, result.quantization.scales[0],
                                      result.quantization.zero_points[0]},
                     {in[0].value, add_list(builder, table, DType::f32)});
}

}  // namespace whimbrel
