#include "backends/cpu/workloads/conv_windows.h"

#include "backends/cpu/workloads/loop_nest.h"

namespace whimbrel::cpu {

ConvWindows::ConvWindows(const Geometry& geometry, const Filters& filters, int64_t unit)
    : geometry_(geometry), padded_{geometry.batch}, row_extents_{geometry.batch} {
  for (const WindowAxis& axis : geometry.axes) {
    padded_.push_back(axis.pad_begin + axis.input + axis.pad_end);
    is_padded_ = is_padded_ || axis.pad_begin + axis.pad_end > 0;
  }
  padded_.push_back(geometry.channels);

  const Extents strides = strides_of(padded_);
  Extents kernel;
  Extents tap_strides;
  row_strides_.push_back(strides[0] * unit);
  for (size_t i = 0; i < 3; ++i) {
    const WindowAxis& axis = geometry.axes[i];
    row_extents_.push_back(axis.output);
    row_strides_.push_back(std::min(axis.stride, padded_[i + 1]) * strides[i + 1] * unit);
    kernel.push_back(axis.kernel);
    tap_strides.push_back(std::min(axis.dilation, padded_[i + 1]) * strides[i + 1] * unit);
  }
  // Rows that follow one another evenly need no division to be found.
  const LoopNest merged(row_extents_, {row_strides_}, row_extents_.size());
  row_extents_ = merged.shape;
  row_strides_ = merged.strides[0];
  kernel[2] /= taps_per_run(filters.groups, kernel[2], geometry.axes[2].dilation);
  for_each_index(kernel, [&](const Extents& tap, int64_t /*position*/) {
    run_offsets_.push_back(offset_of(tap, tap_strides));
  });
}

FloatPadding::FloatPadding(const Machine& machine, const ConvWindows& windows) : windows_(windows) {
  if (!windows.is_padded()) return;
  const auto count = static_cast<int64_t>(byte_size(DType::f32, windows.padded()) / sizeof(float));
  floats_ = round_up(count, max_lanes);
  lines_ = share_out(machine, windows.line_count(), 4 * count / machine.kernels.lanes);
}

const float* FloatPadding::run(const Call& call, float* scratch) const {
  const auto* input = call.in[0].data<float>();
  if (!windows_.is_padded()) return input;
  call.threads.for_each(lines_.size(), [&](int64_t piece, int /*thread*/) {
    windows_.pad(
        lines_[piece],
        [&](int64_t from, int64_t to, int64_t count) {
          std::copy_n(input + from, count, scratch + to);
        },
        [&](int64_t to, int64_t count) { std::fill_n(scratch + to, count, 0.0F); });
  });
  return scratch;
}

}  // namespace whimbrel::cpu
