#pragma once

// Constant 8-bit weights, [columns, depth], for the product at each step of a recurrence. Each row
// of the batch needs `room_per_row` bytes of `room`, and all pointers are those of row 0.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/workloads/integer_product.h"

namespace whimbrel::cpu {

/// No tensor unless the input is given, is constant and has elements.
inline Tensor filled_constant(const Inputs& in, size_t input) {
  const Tensor constant = in.has(input) ? in.descriptor(input).constant : Tensor();
  return constant && constant.size() > 0 ? constant : Tensor();
}

class ByteMatrix {
 public:
  /// Without a zero point for the data, each product's epilogue gives one for each row.
  ByteMatrix(Machine& machine, const Tensor& weights, int64_t weights_zero, DType data,
             std::optional<int64_t> data_zero, Tensor bias = {});

  int64_t room_per_row() const { return room_per_row_; }
  int64_t operations_per_row() const;
  void multiply(const uint8_t* a, int64_t a_stride, Interval rows, uint8_t* room, void* c,
                int64_t c_stride, IntegerEpilogue epilogue = {}) const;

 private:
  const Machine& machine_;
  int64_t depth_;
  int64_t columns_;
  PackedLayout layout_;
  ByteForm data_;
  int64_t room_per_row_;
  const int32_t* packed_;
};

/// For floats, which it quantises row by row.
class HybridMatrix {
 public:
  /// Each scale is that of as many columns as any other. A `clip` of 0 is none.
  HybridMatrix(Machine& machine, const Tensor& weights, std::span<const double> scales,
               bool symmetric, double clip = 0);

  int64_t room_per_row() const { return own_room_ + bytes_.room_per_row(); }
  /// c = a * weights + addend. Its data may be null.
  void multiply(const float* a, Interval rows, int64_t batch, TileOperand addend, uint8_t* room,
                float* c) const;

 private:
  const Machine& machine_;
  int64_t depth_;
  int64_t own_room_;
  bool symmetric_;
  ByteMatrix bytes_;
  std::vector<float> scales_;
  TileProgram finish_;
};

}  // namespace whimbrel::cpu
