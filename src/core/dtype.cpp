#include "whimbrel/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "core/halves.h"

namespace whimbrel {
namespace {

struct Properties {
  std::string_view name;
  size_t size;
};

constexpr std::array<Properties, 14> properties{{
    {"f32", 4},
    {"f64", 8},
    {"f16", 2},
    {"bf16", 2},
    {"i8", 1},
    {"i16", 2},
    {"i32", 4},
    {"i64", 8},
    {"u8", 1},
    {"u16", 2},
    {"u32", 4},
    {"u64", 8},
    {"bool", 1},
    {"string", sizeof(std::string)},
}};

// A 16-bit binary floating-point format.
template <int fraction_bits>
struct Format {
  static constexpr int one = 1 << fraction_bits;
  static constexpr int bias = (1 << (14 - fraction_bits)) - 1;
  static constexpr int infinity = 0x8000 - one;

  static uint16_t encode(double value) {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return static_cast<uint16_t>(sign | infinity | one / 2);
    if (std::isinf(value)) return static_cast<uint16_t>(sign | infinity);
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    const double significand =
        std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent));
    // The leading one, or a carry out of the rounding, lands in the exponent field.
    const int magnitude = (exponent + bias - 1) * one + static_cast<int>(significand);
    return static_cast<uint16_t>(sign | std::min(magnitude, infinity));
  }
};

}  // namespace

Float16::Float16(double value) : bits(Format<10>::encode(value)) {}
Float16::operator double() const { return to_float(*this); }
BFloat16::BFloat16(double value) : bits(Format<7>::encode(value)) {}
BFloat16::operator double() const { return to_float(*this); }

size_t size_of(DType dtype) { return properties[static_cast<size_t>(dtype)].size; }

std::string to_string(DType dtype) {
  return std::string(properties[static_cast<size_t>(dtype)].name);
}

}  // namespace whimbrel
