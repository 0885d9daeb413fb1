#include "backends/cpu/workloads/gemm_grid.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/strides.h"

namespace whimbrel::cpu {

int64_t packed_size(const Kernels& kernels, int64_t depth, int64_t columns) {
  const ProductForm form = kernels.product_form;
  return ceil_div(depth, form == ProductForm::plain ? 1 : 2) *
         round_up(form == ProductForm::narrow ? 2 * columns : columns, kernels.lanes);
}

std::string product_name(const Kernels& kernels, const std::string& plain) {
  return kernels.product_form == ProductForm::bf16 ? plain + ", bf16" : plain;
}

GemmGrid::GemmGrid(const Machine& machine, int64_t rows, int64_t columns, int64_t depth,
                   int64_t batch) {
  const Kernels& kernels = machine.kernels;
  // In multiply-adds of one lane, for each step of depth. B is prefetched, so it costs only where
  // there are too few rows to hide it. Threads that share rows also read one another's part of A,
  // and leave C in pieces that the next layer must collect.
  const auto cost = [&](int64_t height, int64_t width) {
    const auto h = static_cast<double>(height);
    const auto w = static_cast<double>(width);
    const double exchanged =
        width < columns ? 0.5 * h * (1 + w / static_cast<double>(depth + 1)) : 0;
    return std::max(h, 1.5 * kernels.lanes) * w + 2 * kernels.lanes * exchanged;
  };
  const double operations =
      cost(rows, columns) * static_cast<double>(depth * batch) / kernels.lanes;
  const int64_t all_threads = machine.threads_for(static_cast<int64_t>(std::min(operations, 1e15)));
  const int64_t threads = batch >= 8 * all_threads ? 1 : all_threads / std::gcd(all_threads, batch);

  double least = std::numeric_limits<double>::infinity();
  for (int64_t across = 1; across <= threads; ++across) {
    const Partition by_rows(rows, threads / across);
    const Partition by_columns(columns, across, kernels.panel_width);
    const double time = cost(by_rows.longest(), std::min(by_columns.longest(), columns));
    if (time < least) {
      least = time;
      rows_ = by_rows;
      columns_ = by_columns;
    }
  }
  // Long stretches of rows read B many times anyway, so finer pieces cost nothing.
  constexpr int64_t long_stretch = 480;
  if (threads > 1 && columns_.size() == 1) {
    rows_ = {rows, rows_.size() * std::clamp<int64_t>(rows_.longest() / long_stretch, 1, 8)};
  }
}

}  // namespace whimbrel::cpu
