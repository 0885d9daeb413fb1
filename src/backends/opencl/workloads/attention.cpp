// Attention whose heads fit local memory. Any other is left to its decomposition.

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <optional>

#include "backends/opencl/print.h"
#include "backends/opencl/workloads/tile.h"
#include "core/strides.h"
#include "passes/packed_attention.h"

namespace whimbrel::opencl {
namespace {

constexpr std::array factor_names{"queries", "keys", "values"};

// Of queries, keys or values, as [heads..., tokens, depth].
struct Factor {
  Extents shape;
  View view;
};

Factor factor_of(const Operation& operation, size_t input) {
  Factor factor{shape_of(operation.in[input]), View::input(operation, input)};
  if (const auto* packed = operation.op.as<PackedAttention>()) {
    const Extents given = factor.shape;
    factor.shape = {given[0], packed->heads, given[1], input == 2 ? packed->width : packed->depth};
    factor.view.strides = {given.product(1), packed->head_strides[input], given.product(2), 1};
    factor.view.first = packed->offsets[input];
  }
  return factor;
}

// `rows` and `items` are the most that the tile should have.
std::optional<Tile> choose_tile(const Device& device, DType dtype, int64_t longest_head,
                                int64_t rows, int64_t items) {
  const auto block =
      static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(longest_head, 32)));
  const int64_t line_bytes = block * size_of(dtype);
  for (; rows >= 16 && block <= 128; rows /= 2) {
    const int64_t team_columns = std::max<int64_t>(block * rows / 64, 32);
    const Tile tile{rows, block, 16, team_columns, 1, line_bytes / chunk_bytes};
    const int64_t statistics = tile.items() * 2 * sizeof(float);
    if (tile.items() <= items &&
        (2 * rows + block) * line_bytes + statistics <= device.limits.local_bytes) {
      return tile;
    }
  }
  return std::nullopt;
}

std::optional<Launch> attend(const Job& job, int64_t most_items) {
  const Operation main = main_of(job.operation);
  const auto* packed = main.op.as<PackedAttention>();
  const Attention& op = *(packed != nullptr ? packed->attention : main.op).as<Attention>();
  const DType dtype = main.in[0].dtype;
  Result result = Result::of(job.operation, dtype);
  const size_t rank = result.shape.size();
  if (packed != nullptr) {  // from [batch, queries, heads, width]
    result.move_axis_last(1);
    result.move_axis_last(2);
  }
  const Extents heads = part_of(result.shape, 0, rank - 2);
  const int64_t rows = result.shape[rank - 2];
  const int64_t columns = result.shape.back();
  const Extents keys = factor_of(main, 1).shape;
  const bool fills_device =
      heads.product() * ceil_div(rows, 64) >= job.device().limits.compute_units;
  const std::optional<Tile> chosen = choose_tile(
      job.device(), dtype, std::max(keys.back(), columns), fills_device ? 64 : 32, most_items);
  if (!chosen) return std::nullopt;
  Tile tile = *chosen;
  const int64_t per_chunk = chunk_bytes / size_of(dtype);
  const Arithmetic arithmetic = choose_arithmetic(job.target, dtype, tile.columns);
  tile.is_joint = job.device().limits.has_wgmma && arithmetic == Arithmetic::f16 &&
                  tile.rows == 64 && tile.columns == 64;

  Kernel kernel = tile.kernel(job.device(), {"attention"}, arithmetic, dtype, per_chunk);
  for (size_t i = 0; i < factor_names.size(); ++i) {
    const auto [shape, view] = factor_of(main, i);
    const int64_t limit = shape.back() > 1 ? std::gcd(per_chunk, shape.back()) : 1;
    kernel.operand(factor_names[i], view, widest_run(shape, view, limit));
    Extents strides = part_of(view.strides, 0, rank - 2);
    for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] *= shape[axis] == 1 ? 0 : 1;
    kernel.define_index(fmt::format("{}_AT", factor_names[i]), heads, strides);
    kernel.number(view.strides[rank - 2], fmt::format("{}_pitch", factor_names[i]));
  }
  if (main.in.has(3)) {
    const View mask = View::input(main, 3, rank);
    kernel.operand("mask", mask);
    kernel.define_index("MASK_ROW_AT", part_of(result.shape, 0, rank - 1),
                        part_of(mask.strides, 0, rank - 1));
    kernel.define_index("MASK_KEY_AT", {keys[rank - 2]}, {mask.strides.back()});
  }
  kernel.define("DEPTH", keys.back());
  kernel.define("COLUMNS", columns);
  kernel.define("SCALE", literal(op.scale, DType::f32));
  kernel.define("ZEROES_NAN", op.zero_nan_weights);
  kernel.number(rows, "rows");
  kernel.number(keys[rank - 2], "key_count");
  kernel.finish(result, result.widest_run(std::gcd(per_chunk, columns)), rank - 1);
  return kernel.launch(heads.product() * ceil_div(rows, tile.rows), tile.items());
}

}  // namespace

bool has_attention_kernel(const Target& target, const Operation& operation) {
  int64_t longest = 0;
  for (const size_t i : {0, 2}) {
    const Shape& shape = operation.in[i].shape;
    if (!shape.is_ranked() || !shape.back().is_constant()) return false;
    longest = std::max(longest, shape.back().value());
  }
  const DType dtype = operation.in[0].dtype;
  return (dtype == DType::f32 || dtype == DType::f16) &&
         choose_tile(*target.device, dtype, longest, 16, usual_items(*target.device));
}

Launches plan_attention(const Job& job) {
  return fit_groups(usual_items(job.device()), [&](int64_t items) { return attend(job, items); });
}

}  // namespace whimbrel::opencl
