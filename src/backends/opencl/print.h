#pragma once

// Types, numbers and formulas as OpenCL C. Nothing else from a model reaches a kernel's source.

#include <span>
#include <string>
#include <string_view>

#include "graph/instructions.h"

namespace whimbrel::opencl {

/// The type in memory, the type in arithmetic, and the functions between them (perhaps empty).
struct TypeNames {
  std::string_view stored;
  std::string_view value;
  std::string_view decode{};
  std::string_view encode{};
};

const TypeNames& names_of(DType dtype);

/// The type in which kernels sum: floats of at least 32 bits, or unsigned integers, which wrap.
std::string_view total_type(DType dtype);

/// An unsigned scalar or vector of this size.
std::string_view bits_type(size_t bytes);

/// The number as a cast to `dtype` leaves it.
std::string literal(double number, DType dtype);

/// A statement for each instruction, which defines t0, t1 and so on. Input n is read from xn[i].
std::string print(std::span<const Instruction> instructions);

/// Whether one wrong bit in a float could change the result by a whole step.
bool needs_exact_arithmetic(std::span<const Instruction> instructions);

}  // namespace whimbrel::opencl
