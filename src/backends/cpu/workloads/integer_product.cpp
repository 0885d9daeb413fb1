#include "backends/cpu/workloads/integer_product.h"

#include <algorithm>
#include <vector>

#include "core/integer_range.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

int64_t entry(const Tensor& list, int64_t position) {
  return list ? list.integer_at(list.size() == 1 ? 0 : position) : 0;
}

}  // namespace

Narrowing narrowing_to(DType dtype, int64_t zero_point, int64_t low, int64_t high) {
  const ByteForm form = ByteForm::unsigned_of(dtype);
  const IntegerRange range = IntegerRange::of(dtype).narrowed(low, high);
  return {static_cast<int16_t>(form.number(zero_point)),
          static_cast<uint8_t>(form.number(range.min)),
          static_cast<uint8_t>(form.number(range.max)), form.flip()};
}

std::optional<Offsets> Offsets::of(const IntegerKernels& kernels, const Inputs& in) {
  const auto constant = [&](size_t i) { return in.has(i) ? in.descriptor(i).constant : Tensor(); };
  for (const size_t i : {2, 4}) {
    const Tensor list = constant(i);
    const bool is_by_column = list && (list.size() == 1 || list.size() == list.shape().back());
    if (in.has(i) && !is_by_column) return std::nullopt;
  }
  Offsets offsets{ByteForm::of_weights(in[1].dtype), constant(2), constant(4)};
  const Tensor zero = constant(3);
  offsets.is_data_zero_late = in.has(3) && (!zero || zero.size() != 1);
  if (!offsets.is_data_zero_late)
    offsets.data_zero = ByteForm::of_data(kernels, in[0].dtype).number(entry(zero, 0));
  return offsets;
}

int32_t Offsets::bias_at(int64_t column) const { return static_cast<int32_t>(entry(bias, column)); }

int32_t Offsets::weights_zero_at(int64_t column) const {
  return weights_form.number(entry(weights_zero, column));
}

PackedLayout::PackedLayout(const IntegerKernels& kernels, int64_t runs, int64_t run_length,
                           int64_t columns)
    : kernels_(kernels),
      runs_(runs),
      run_length_(run_length),
      run_words_(ceil_div(run_length, kernels.numbers_per_word)),
      depth_words_(runs * run_words_),
      columns_(columns),
      pitch_(round_up(columns + 1, max_lanes)) {}

void PackedLayout::pack(const uint8_t* b, const Offsets& offsets, int32_t* packed) const {
  kernels_.pack(b, run_length_, columns_, offsets.weights_form.flip(), packed);
  list_columns(offsets, 0, packed);
}

void PackedLayout::pack_filters(const Kernels& floats, const uint8_t* weights, int64_t taps,
                                const Offsets& offsets, int64_t first, int32_t* packed) const {
  const int64_t depth = runs_ * run_length_;
  const int64_t channels = depth / taps;
  std::vector<uint8_t> by_tap(depth);
  // Transposing floats moves any 32 bits.
  std::vector<float> filters(floats.panel_width * depth_words_);
  for (int64_t column = 0; column < columns_; column += floats.panel_width) {
    const int64_t width = std::min<int64_t>(floats.panel_width, columns_ - column);
    for (int64_t i = 0; i < width; ++i) {
      const uint8_t* filter = weights + (column + i) * depth;
      for (int64_t tap = 0; tap < taps && taps > 1; ++tap) {
        uint8_t* to = by_tap.data() + tap * channels;
        for (int64_t c = 0; c < channels; ++c) to[c] = filter[c * taps + tap];
      }
      for (int64_t run = 0; run < runs_; ++run) {
        kernels_.convert((taps > 1 ? by_tap.data() : filter) + run * run_length_, run_length_,
                         offsets.weights_form.flip(),
                         &filters[i * depth_words_ + run * run_words_]);
      }
    }
    floats.transpose(filters.data(), depth_words_, round_up(width, floats.lanes), depth_words_,
                     reinterpret_cast<float*>(packed + column * depth_words_),
                     round_up(width, floats.lanes));
  }
  list_columns(offsets, first, packed);
}

// The sum over (a - za) * (b - zb) is that over a * b, less za * sum(b - zb), less zb * sum(a).
void PackedLayout::list_columns(const Offsets& offsets, int64_t first, int32_t* packed) const {
  int32_t* bias = packed + depth_words_ * round_up(columns_, kernels_.lanes);
  int32_t* sums = bias + pitch_;
  int32_t* zero_points = sums + pitch_;
  kernels_.sum_columns(packed, depth_words_, columns_, sums);
  bool any = false;
  for (int64_t i = 0; i < columns_; ++i) {
    zero_points[i] = offsets.weights_zero_at(first + i);
    any = any || zero_points[i] != 0;
    sums[i] = static_cast<int32_t>(sums[i] - runs_ * run_length_ * zero_points[i]);
    bias[i] =
        static_cast<int32_t>(offsets.bias_at(first + i) - int64_t{offsets.data_zero} * sums[i]);
  }
  zero_points[columns_] = any ? 1 : 0;
}

void PackedLayout::describe(const int32_t* packed, IntegerGemm& gemm,
                            IntegerEpilogue& epilogue) const {
  const int32_t* bias = packed + depth_words_ * round_up(columns_, kernels_.lanes);
  const int32_t* zero_points = bias + 2 * pitch_;
  epilogue.columns = {bias, bias + pitch_, zero_points[columns_] != 0 ? zero_points : nullptr};
  epilogue.run_bytes = run_length_ * unit();
  gemm.run_length = 4 * run_words_;
  gemm.depth = 4 * depth_words_;
  gemm.b = packed;
  gemm.columns = columns_;
  gemm.epilogue = &epilogue;
}

}  // namespace whimbrel::cpu
