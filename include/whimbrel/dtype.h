#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include "whimbrel/export.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// The type of a tensor's elements. Strings exist only on the host.
enum class DType : uint8_t {
  f32,
  f64,
  f16,
  bf16,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  boolean,
  string
};

/// Storage for an IEEE binary16 number. Conversion rounds to nearest, ties to even.
struct Float16 {
  Float16() = default;
  explicit Float16(double value);
  explicit operator double() const;

  uint16_t bits = 0;
};

/// Storage for the upper half of a float. Conversion rounds to nearest, ties to even.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(double value);
  explicit operator double() const;

  uint16_t bits = 0;
};

constexpr bool is_float(DType dtype) { return dtype <= DType::bf16; }
constexpr bool is_integer(DType dtype) { return dtype >= DType::i8 && dtype <= DType::u64; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::u8 && dtype <= DType::u64; }

/// Bytes per element.
size_t size_of(DType dtype);

/// "f32", "i64", "bool" and so on.
std::string to_string(DType dtype);

/// The DType that stores the C++ type T.
template <class T>
consteval DType dtype_of() {
  if (std::is_same_v<T, float>) return DType::f32;
  if (std::is_same_v<T, double>) return DType::f64;
  if (std::is_same_v<T, Float16>) return DType::f16;
  if (std::is_same_v<T, BFloat16>) return DType::bf16;
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (std::is_same_v<T, std::string>) return DType::string;
  if (!std::is_integral_v<T>) throw "not an element type";
  if (sizeof(T) == 1) return std::is_signed_v<T> ? DType::i8 : DType::u8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? DType::i16 : DType::u16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? DType::i32 : DType::u32;
  return std::is_signed_v<T> ? DType::i64 : DType::u64;
}

}  // namespace WHIMBREL_PUBLIC whimbrel
