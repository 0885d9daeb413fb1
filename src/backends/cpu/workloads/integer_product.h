#pragma once

// What the workloads that multiply 8-bit numbers share.

#include <cstdint>
#include <optional>
#include <span>

#include "backends/backend.h"
#include "backends/cpu/machine.h"

namespace whimbrel::cpu {

/// How bytes of one type become the numbers that the kernels multiply.
class ByteForm {
 public:
  static ByteForm of_data(const IntegerKernels& kernels, DType dtype) {
    return {dtype, kernels.signed_data};
  }
  static ByteForm of_weights(DType dtype) { return {dtype, true}; }
  static ByteForm unsigned_of(DType dtype) { return {dtype, false}; }

  uint8_t flip() const { return shift_ == 0 ? 0 : 0x80; }
  /// What an integer of the type, such as a zero point, becomes.
  int32_t number(int64_t integer) const { return static_cast<int32_t>(integer + shift_); }

 private:
  ByteForm(DType dtype, bool is_signed)
      : shift_((dtype == DType::i8 ? 128 : 0) - (is_signed ? 128 : 0)) {}

  int shift_;
};

inline const uint8_t* bytes_of(const Tensor& tensor) {
  return reinterpret_cast<const uint8_t*>(tensor.bytes().data());
}
inline uint8_t* bytes_of(Tensor& tensor) {
  return reinterpret_cast<uint8_t*>(tensor.bytes().data());
}

/// The kernels on 16-bit numbers that Winograd's method takes, or null where it cannot pay.
const IntegerKernels* winograd_kernels(const Machine& machine);

/// To bytes of this type, from `low` to `high`.
Narrowing narrowing_to(DType dtype, int64_t zero_point, int64_t low, int64_t high);

/// The constants that move the sums of a product. Lists have one entry, or one for each column.
struct Offsets {
  /// Of an IntegerConv or IntegerMatMul. Nothing if its bias or its weights' zero point may change.
  static std::optional<Offsets> of(const IntegerKernels& kernels, const Inputs& in);

  int32_t bias_at(int64_t column) const;
  /// As a number of the kernels'.
  int32_t weights_zero_at(int64_t column) const;

  ByteForm weights_form;
  Tensor bias{};
  Tensor weights_zero{};
  /// As a number of the kernels'. 0 if it is given only at run time, as `row_zero_points`.
  int32_t data_zero = 0;
  bool is_data_zero_late = false;
};

/// The packed form of one B of `runs` times `run_length` rows: panels, then lists for its columns.
class PackedLayout {
 public:
  PackedLayout(const IntegerKernels& kernels, int64_t runs, int64_t run_length, int64_t columns);

  int64_t words() const { return (depth_words_ + 3) * pitch_; }

  /// From a row-major B of one run.
  void pack(const uint8_t* b, const Offsets& offsets, int32_t* packed) const;
  /// From weights [columns, channels, taps], for rows that run over taps, then channels. `first` is
  /// the position of the first column in the offsets' lists.
  void pack_filters(const Kernels& floats, const uint8_t* weights, int64_t taps,
                    const Offsets& offsets, int64_t first, int32_t* packed) const;

  /// Sets all that depends on B. The epilogue must outlive the product.
  void describe(const int32_t* packed, IntegerGemm& gemm, IntegerEpilogue& epilogue) const;

  /// Whether A must first go through `IntegerKernels::convert`, into memory with `slack` to spare.
  bool needs_copy(ByteForm data) const { return data.flip() != 0 || unit() > 1 || is_ragged(); }
  /// The bytes of one number of A.
  int64_t unit() const { return 4 / kernels_.numbers_per_word; }
  int64_t depth_words() const { return depth_words_; }

  static constexpr int64_t slack = 4;

 private:
  bool is_ragged() const { return run_length_ % kernels_.numbers_per_word != 0; }
  void list_columns(const Offsets& offsets, int64_t first, int32_t* packed) const;

  const IntegerKernels& kernels_;
  int64_t runs_;
  int64_t run_length_;
  int64_t run_words_;
  int64_t depth_words_;
  int64_t columns_;
  int64_t pitch_;  // whole vectors of columns
};

}  // namespace whimbrel::cpu
