#include "backends/cpu/workloads/step_matrix.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <utility>

#include "backends/cpu/workloads/cell_programs.h"
#include "core/strides.h"
#include "ops/quantization/dynamic_range.h"

namespace whimbrel::cpu {
namespace {

// Rows may belong to different threads.
constexpr int64_t cache_line = 64;

// What a HybridMatrix keeps of a row, before its bytes.
struct RowRange {
  float scale;
  uint8_t zero_point;
};

}  // namespace

ByteMatrix::ByteMatrix(Machine& machine, const Tensor& weights, int64_t weights_zero, DType data,
                       std::optional<int64_t> data_zero, Tensor bias)
    : machine_(machine),
      depth_(weights.shape()[1]),
      columns_(weights.shape()[0]),
      layout_(machine.integers, 1, depth_, columns_),
      data_(ByteForm::of_data(machine.integers, data)),
      room_per_row_(round_up(depth_ * layout_.unit() + PackedLayout::slack, cache_line)) {
  const Offsets offsets{ByteForm::of_weights(weights.dtype()), std::move(bias),
                        Tensor::scalar(weights_zero), data_zero ? data_.number(*data_zero) : 0};
  packed_ = machine.pack<int32_t>(machine.new_form(), layout_.words(), [&](int32_t* to) {
    layout_.pack_filters(machine.kernels, bytes_of(weights), 1, offsets, 0, to);
  });
}

int64_t ByteMatrix::operations_per_row() const { return layout_.words() / machine_.kernels.lanes; }

void ByteMatrix::multiply(const uint8_t* a, int64_t a_stride, Interval rows, uint8_t* room, void* c,
                          int64_t c_stride, IntegerEpilogue epilogue) const {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    machine_.integers.convert(a + row * a_stride, depth_, data_.flip(), room + row * room_per_row_);
  }
  IntegerGemm gemm{
      .a = room, .row_strides = {0, 0, 0, room_per_row_}, .c = c, .c_stride = c_stride};
  epilogue.row_zero_flip = data_.flip();
  layout_.describe(packed_, gemm, epilogue);
  machine_.integers.gemm(gemm, rows, {0, columns_});
}

HybridMatrix::HybridMatrix(Machine& machine, const Tensor& weights, std::span<const double> scales,
                           bool symmetric, double clip)
    : machine_(machine),
      depth_(weights.shape()[1]),
      own_room_(round_up(depth_ + int64_t{sizeof(RowRange)}, cache_line)),
      symmetric_(symmetric),
      bytes_(machine, weights, 0, DType::u8, std::nullopt),
      finish_(compile_on_floats(
                  clipped(Expression::input(0) * Expression::input(1) + Expression::input(2), clip))
                  .value()) {
  for (const double scale : scales) {
    scales_.insert(scales_.end(), weights.shape()[0] / scales.size(), static_cast<float>(scale));
  }
}

void HybridMatrix::multiply(const float* a, Interval rows, int64_t batch, TileOperand addend,
                            uint8_t* room, float* c) const {
  const Kernels& kernels = machine_.kernels;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    float low = 0;
    float high = 0;
    kernels.reduce({Combine::min, a + row * depth_, &low, depth_, 1, 1});
    kernels.reduce({Combine::max, a + row * depth_, &high, depth_, 1, 1});
    const DynamicRange range(std::min(low, 0.0F), std::max(high, 0.0F), symmetric_);
    const RowRange kept{range.scale, static_cast<uint8_t>(range.zero_point)};
    uint8_t* own = room + row * own_room_;
    std::memcpy(own, &kept, sizeof kept);
    machine_.integers.quantize(a + row * depth_, depth_, kept.scale, kept.zero_point,
                               own + sizeof kept);
  }
  const int64_t columns = std::ssize(scales_);
  bytes_.multiply(room + sizeof(RowRange), own_room_, rows, room + batch * own_room_, c, columns,
                  {.row_zero_points = room + offsetof(RowRange, zero_point),
                   .row_zero_stride = own_room_,
                   .output = IntegerOutput::floats,
                   .scales = scales_.data()});
  constexpr float nothing = 0;
  const std::array operands{TileOperand{c, columns}, TileOperand{room, own_room_ / 4, true},
                            addend.data != nullptr ? addend : TileOperand{&nothing, 0, true}};
  kernels.elementwise(finish_, operands.data(), operands.size(), c, columns, rows, {0, columns});
}

}  // namespace whimbrel::cpu
