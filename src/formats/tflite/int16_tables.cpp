// Functions of one i16. LiteRT interpolates most of them between a few knots; here every result is
// worked out once, when the model is read.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/integer_range.h"
#include "formats/tflite/int16.h"
#include "ops/quantization/fixed_point.h"
#include "whimbrel/ops/activation.h"

namespace whimbrel::tflite {
namespace {

// 65536 * sigmoid(i / 24), at the values that LiteRT and CMSIS-NN share. They are up to 1.2 off.
constexpr std::array<uint16_t, 256> sigmoid_knots{
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794,
    41432, 42064, 42688, 43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443,
    48964, 49475, 49975, 50464, 50942, 51409, 51865, 52311, 52745, 53169, 53581, 53983, 54374,
    54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433, 57724, 58007, 58280, 58544,
    58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110, 61279,
    61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990,
    63090, 63186, 63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030,
    64090, 64148, 64204, 64257, 64308, 64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652,
    64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900, 64926, 64950, 64974, 64997, 65019,
    65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208, 65221, 65234,
    65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360,
    65367, 65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433,
    65438, 65442, 65445, 65449, 65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476,
    65479, 65481, 65483, 65485, 65488, 65489, 65491, 65493, 65495, 65497, 65498, 65500, 65501,
    65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513, 65514, 65515, 65516,
    65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
    65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529,
    65529, 65530, 65530, 65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532,
    65532, 65532, 65532, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65534, 65534,
    65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535};

template <class Real>
int64_t saturated(Real x) {
  return std::isnan(x) ? 0 : static_cast<int64_t>(std::clamp<Real>(x, INT16_MIN, INT16_MAX));
}

// The sigmoid, or tanh as the sigmoid of twice the input.
Tensor s_curve(float scale, bool is_tanh) {
  // The input goes to steps of 1/12288, by a 15-bit multiplier.
  double multiplier = scale * 12288.0;
  const double doublings = std::log2(scale) + 12;
  if (std::abs(doublings) < 1e-3) multiplier = 3;
  if (std::abs(doublings - 1) < 1e-3 && is_tanh) multiplier = 6;
  int shift = 0;
  for (; multiplier <= 32767.0 / 2 && shift <= 30; ++shift) multiplier *= 2;
  const auto factor = static_cast<int64_t>(std::min(multiplier, 0x1p30));

  const int bits = is_tanh ? 8 : 9;
  return int16_table([=](int32_t x) {
    const int64_t place = (x * factor + (int64_t{1} << shift) / 2) >> shift;
    const int64_t knot = std::abs(place) >> bits;
    int64_t upper = is_tanh ? 0xFFFF << 8 : 0x7FFF << 10;
    if (knot < 255) {
      const int64_t rise = sigmoid_knots[knot + 1] - sigmoid_knots[knot];
      upper = (sigmoid_knots[knot] << bits) + (std::abs(place) - (knot << bits)) * rise;
    }
    const int64_t one = 1 << (16 + bits);
    const int64_t sigmoid = place >= 0 ? upper : one - upper - 1;
    return is_tanh ? (sigmoid - one / 2 + (1 << 7)) >> 8 : (sigmoid + (1 << 9)) >> 10;
  });
}

// A function as 512 straight pieces. Each knot is moved by half the error in the middle of the
// piece after it. The precision of `Real` decides some of the roundings.
class Pieces {
 public:
  template <class Real, class Function>
  Pieces(Real input_scale, int32_t zero_point, Real output_scale, const Function& function) {
    const Real first = input_scale * static_cast<Real>(INT16_MIN - zero_point);
    const Real last = input_scale * static_cast<Real>(INT16_MAX - zero_point);
    const Real step = (last - first) / count;
    const Real per_unit = 65536 / (output_scale * INT16_MAX - output_scale * INT16_MIN);
    const auto steps_at = [&](Real x) -> Real { return function(x) * per_unit; };
    for (int i = 0; i < count; ++i) {
      const Real x = first + static_cast<Real>(i) * step;
      const Real start = std::round(steps_at(x));
      const Real chord =
          std::round((steps_at(first + static_cast<Real>(i + 1) * step) + start) / 2);
      knots_[i] = saturated(start - std::round((chord - std::round(steps_at(x + step / 2))) / 2));
      if (std::isinf(start)) knots_[i] = saturated(start);
    }
    knots_[count] = saturated(std::round(steps_at(last)));
  }

  int64_t operator()(int32_t x) const {
    const int64_t* knot = &knots_[count / 2 + (x >> 7)];
    return knot[0] + (((knot[1] - knot[0]) * (x & 127) + 64) >> 7);
  }

 private:
  static constexpr int count = 512;
  std::array<int64_t, count + 1> knots_{};
};

float gelu(float x, bool approximate) {
  constexpr auto root_of_half = static_cast<float>(1 / std::numbers::sqrt2);
  constexpr auto slope = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  if (!approximate) return 0.5F * x * std::erfc(x * -root_of_half);
  return 0.5F * x * (1 + std::tanh(slope * (x + 0.044715F * std::pow(x, 3.0F))));
}

}  // namespace

Tensor int16_table(const std::function<int64_t(int32_t)>& function) {
  const IntegerRange range = IntegerRange::of(DType::i16);
  Tensor table(DType::i16, {range.count()});
  int32_t x = INT16_MIN;
  for (int16_t& y : table.values<int16_t>()) y = static_cast<int16_t>(range.clamp(function(x++)));
  return table;
}

Tensor int16_table(const Op& op, float input_scale, float output_scale) {
  const auto in_pieces = [&](const auto& function) {
    return int16_table(Pieces(input_scale, 0, output_scale, function));
  };
  if (op.is<Exp>()) return in_pieces([](float x) { return std::exp(x); });
  if (op.is<Log>())
    return in_pieces([&](float x) { return x > 0 ? std::log(x) : INT16_MIN * output_scale; });
  if (op.is<Rsqrt>()) {
    return in_pieces([&](float x) { return x > 0 ? 1 / std::sqrt(x) : INT16_MAX * output_scale; });
  }
  if (const auto* smooth = op.as<Gelu>())
    return in_pieces([&](float x) { return gelu(x, smooth->approximate); });
  if (op.is<Sqrt>()) {
    return int16_table([&](int32_t x) {
      return saturated(std::sqrt(static_cast<float>(x) * input_scale) / output_scale);
    });
  }
  if ((op.is<Sigmoid>() || op.is<Tanh>()) && std::abs(std::log2(output_scale) + 15) < 1e-3) {
    return s_curve(input_scale, op.is<Tanh>());
  }

  if (!fits_int16_product(input_scale / output_scale)) return {};
  const FixedPoint same(double{input_scale} / output_scale);
  if (op.is<Abs>()) return int16_table([&](int32_t x) { return same.times(std::abs(x)); });
  if (const auto* leaky = op.as<LeakyRelu>()) {
    const double slope = input_scale * leaky->slope / output_scale;
    if (!fits_int16_product(slope)) return {};
    const FixedPoint below(slope);
    return int16_table([&](int32_t x) { return (x < 0 ? below : same).times(x); });
  }
  if (!op.is<Relu>() && !op.is<Clip>()) return {};
  const IntegerRange range =
      int16_range(op.is<Relu>() ? Clip{.low = 0} : *op.as<Clip>(), output_scale);
  return int16_table([&](int32_t x) { return range.clamp(same.times(x)); });
}

IntegerRange int16_range(const Clip& bounds, float scale) {
  return {saturated(std::round(static_cast<float>(bounds.low) / scale)),
          saturated(std::round(static_cast<float>(bounds.high) / scale))};
}

// Newton's method, from the line 48/17 - 16/17 * x.
Tensor division_reciprocals() {
  Tensor table(DType::i32, {1 << 16});
  int32_t divisor = INT16_MIN;
  for (int32_t& reciprocal : table.values<int32_t>()) {
    const auto size = static_cast<uint32_t>(std::abs(divisor++));
    const int64_t x = int64_t{size} << (std::countl_zero(size) - 1);
    int64_t y = 1515870810 + high_product(x, -1010580540);
    for (int round = 0; round < 3; ++round)
      y += 4 * high_product(y, (1 << 29) - high_product(x, y));
    reciprocal = size == 0 ? 0 : static_cast<int32_t>(std::min<int64_t>(2 * y, INT32_MAX));
  }
  return table;
}

Tensor softmax_exponentials(float scale) {
  const Pieces exponential(10.0 / 65535, INT16_MAX, 2.0 / 65535,
                           [](double x) { return std::exp(x); });
  // From this factor on, one step is as far as the pieces go.
  const FixedPoint factor(std::min(scale / (10.0 / 65535), 65535.0));
  const int32_t furthest = INT32_MAX >> std::max(factor.shift, 0);
  return int16_table([&](int32_t x) {
    const int32_t distance = std::min(x - INT16_MIN, furthest);
    return exponential(std::max<int32_t>(factor.times(-distance) + INT16_MAX, INT16_MIN));
  });
}

Tensor softmax_reciprocals() {
  return int16_table(
      Pieces(1.0 / 65535, INT16_MIN, 2.0 / 65535, [](double x) { return 1 / (1 + x); }));
}

}  // namespace whimbrel::tflite
