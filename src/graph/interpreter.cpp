// The meaning of each primitive. Instructions run over short blocks of elements, which keeps the
// interpreter quick enough to fold weights.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/dispatch.h"
#include "core/halves.h"
#include "core/strides.h"
#include "graph/instructions.h"

namespace whimbrel {
namespace {

// Floats of every width use `real`. Integers and booleans use `whole`, extended to 64 bits.
union Scalar {
  double real;
  int64_t whole;
};

constexpr int64_t block_size = 32;
using Block = std::array<Scalar, block_size>;

template <class T>
Scalar widen(T value) {
  if constexpr (std::is_integral_v<T>)
    return {.whole = static_cast<int64_t>(value)};
  else
    return {.real = static_cast<double>(value)};
}

template <class T>
T from_real(double value) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<double>(Limits::min())) return Limits::min();
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
  }
  return static_cast<T>(value);
}

template <class T>
T convert(Scalar value, DType from) {
  if (is_float(from)) return from_real<T>(value.real);
  if constexpr (std::is_integral_v<T>)
    return static_cast<T>(value.whole);
  else if (from == DType::u64)
    return T(static_cast<double>(static_cast<uint64_t>(value.whole)));
  else
    return T(static_cast<double>(value.whole));
}

Scalar apply_real(Primitive primitive, double a, double b) {
  switch (primitive) {
    case Primitive::add: return widen(a + b);
    case Primitive::subtract: return widen(a - b);
    case Primitive::multiply: return widen(a * b);
    case Primitive::divide: return widen(a / b);
    case Primitive::power: return widen(std::pow(a, b));
    case Primitive::minimum: return widen(std::isnan(b) ? b : std::min(a, b));
    case Primitive::maximum: return widen(std::isnan(b) ? b : std::max(a, b));
    case Primitive::negate: return widen(-a);
    case Primitive::absolute: return widen(std::abs(a));
    case Primitive::square_root: return widen(std::sqrt(a));
    case Primitive::exp: return widen(std::exp(a));
    case Primitive::log: return widen(std::log(a));
    case Primitive::sin: return widen(std::sin(a));
    case Primitive::cos: return widen(std::cos(a));
    case Primitive::tanh: return widen(std::tanh(a));
    case Primitive::erf: return widen(std::erf(a));
    case Primitive::atan: return widen(std::atan(a));
    case Primitive::log1p: return widen(std::log1p(a));
    case Primitive::remainder: return widen(std::fmod(a, b));
    case Primitive::floor: return widen(std::floor(a));
    case Primitive::round: return widen(std::nearbyint(a));
    case Primitive::equal: return widen(a == b);
    case Primitive::less: return widen(a < b);
    default: return widen(a <= b);
  }
}

template <class Whole>
uint64_t integer_power(Whole base, Whole exponent) {
  // The reciprocal truncates to 0, unless the base is 1 or -1.
  if (std::cmp_less(exponent, 0) && base != 1 && !std::cmp_equal(base, -1)) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return result;
}

// Arithmetic is unsigned, where wrapping is defined.
template <class Whole>
Scalar apply_whole(Primitive primitive, Whole a, Whole b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (primitive) {
    case Primitive::add: return widen(x + y);
    case Primitive::subtract: return widen(x - y);
    case Primitive::multiply: return widen(x * y);
    case Primitive::divide:
      if (std::cmp_equal(b, -1)) return widen(0 - x);
      return widen(b == 0 ? 0 : a / b);
    case Primitive::power: return widen(integer_power(a, b));
    case Primitive::minimum: return widen(std::min(a, b));
    case Primitive::maximum: return widen(std::max(a, b));
    case Primitive::negate: return widen(0 - x);
    case Primitive::absolute: return widen(std::cmp_less(a, 0) ? 0 - x : x);
    case Primitive::bit_and: return widen(x & y);
    case Primitive::equal: return widen(a == b);
    case Primitive::less: return widen(a < b);
    default: return widen(a <= b);
  }
}

class Interpreter {
 public:
  Interpreter(std::span<const Instruction> instructions, InTensors in, const Extents& shape)
      : instructions_(instructions), in_(in), shape_(shape) {}

  const Block& run(int64_t first, int64_t count) {
    for (size_t i = 0; i < instructions_.size(); ++i) {
      step(instructions_[i], first, std::span(results_[i]).first(count));
    }
    return results_[instructions_.size() - 1];
  }

 private:
  void step(const Instruction& instruction, int64_t first, std::span<Scalar> out) const {
    const Block& a = results_[instruction.operands[0]];
    const Block& b = results_[instruction.operands[instruction.operand_count > 1 ? 1 : 0]];
    const Block& c = results_[instruction.operands[2]];
    const DType from = instructions_[instruction.operands[0]].dtype;
    const Primitive primitive = instruction.primitive;
    const auto each = [&](auto element) {
      for (size_t i = 0; i < out.size(); ++i) out[i] = element(i);
    };
    const auto each_converted = [&](DType source, auto element) {
      visit_number(instruction.dtype, [&]<class T>(T) {
        each([&](size_t i) { return widen(convert<T>(element(i), source)); });
      });
    };

    if (primitive == Primitive::input) {
      load(in_[instruction.input], first, out);
    } else if (primitive == Primitive::constant) {
      each_converted(DType::f64, [&](size_t) { return widen(instruction.constant); });
    } else if (primitive == Primitive::cast) {
      each_converted(from, [&](size_t i) { return a[i]; });
    } else if (primitive == Primitive::select) {
      each([&](size_t i) { return a[i].whole != 0 ? b[i] : c[i]; });
    } else if (is_float(from)) {
      each([&](size_t i) { return apply_real(primitive, a[i].real, b[i].real); });
    } else {
      each_converted(from, [&](size_t i) {
        return from == DType::u64 ? apply_whole<uint64_t>(primitive, a[i].whole, b[i].whole)
                                  : apply_whole<int64_t>(primitive, a[i].whole, b[i].whole);
      });
    }
  }

  void load(const Tensor& tensor, int64_t first, std::span<Scalar> out) const {
    visit_number(tensor.dtype(), [&]<class T>(T) {
      const T* data = tensor.data<T>();
      if (tensor.size() == shape_.product()) {
        for (Scalar& element : out) element = widen(data[first++]);
        return;
      }
      const Extents strides = broadcast_strides(tensor.shape(), shape_.size());
      Extents index = index_at(first, shape_);
      for (Scalar& element : out) {
        element = widen(data[offset_of(index, strides)]);
        advance(index, shape_);
      }
    });
  }

  std::span<const Instruction> instructions_;
  InTensors in_;
  const Extents& shape_;
  std::array<Block, max_instructions> results_;
};

// Every weight, input and output of a 16-bit model passes through one of these two casts.
template <class Half>
bool cast_half(const Tensor& x, Tensor& y) {
  if (x.dtype() == dtype_of<Half>() && y.dtype() == DType::f32) {
    float* to = y.data<float>();
    for (const Half half : x.values<Half>()) *to++ = to_float(half);
    return true;
  }
  if (x.dtype() != DType::f32 || y.dtype() != dtype_of<Half>()) return false;
  std::ranges::transform(x.values<float>(), y.data<Half>(), [](float f) { return Half(f); });
  return true;
}

}  // namespace

void evaluate(std::span<const Instruction> instructions, InTensors in, Tensor& out) {
  const bool is_lone_cast = in.size() == 1 && instructions.size() == 2 &&
                            instructions[0].primitive == Primitive::input &&
                            instructions[1].primitive == Primitive::cast;
  if (is_lone_cast && (cast_half<Float16>(in[0], out) || cast_half<BFloat16>(in[0], out))) return;

  Interpreter interpreter(instructions, in, out.shape());
  for (int64_t first = 0, size = out.size(); first < size; first += block_size) {
    const int64_t count = std::min(block_size, size - first);
    const Block& result = interpreter.run(first, count);
    visit_number(out.dtype(), [&]<class T>(T) {
      T* data = out.data<T>() + first;
      for (int64_t i = 0; i < count; ++i) data[i] = convert<T>(result[i], out.dtype());
    });
  }
}

}  // namespace whimbrel
