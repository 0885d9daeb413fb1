#pragma once

// From a DType at run time to a C++ type at compile time.

#include <cstdint>

#include "core/check.h"
#include "whimbrel/dtype.h"

namespace whimbrel {

/// Calls `body(T{})` with the type that stores a floating-point `dtype`.
template <class Body>
decltype(auto) visit_float(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::f32: return body(float{});
    case DType::f64: return body(double{});
    case DType::f16: return body(Float16{});
    case DType::bf16: return body(BFloat16{});
    default: fail("expected a floating-point type, but found {}", dtype);
  }
}

/// The same for integers and booleans.
template <class Body>
decltype(auto) visit_integer(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::i8: return body(int8_t{});
    case DType::i16: return body(int16_t{});
    case DType::i32: return body(int32_t{});
    case DType::i64: return body(int64_t{});
    case DType::u8: return body(uint8_t{});
    case DType::u16: return body(uint16_t{});
    case DType::u32: return body(uint32_t{});
    case DType::u64: return body(uint64_t{});
    case DType::boolean: return body(bool{});
    default: fail("expected an integer type, but found {}", dtype);
  }
}

/// The same for every type but string.
template <class Body>
decltype(auto) visit_number(DType dtype, Body&& body) {
  return is_float(dtype) ? visit_float(dtype, body) : visit_integer(dtype, body);
}

}  // namespace whimbrel
