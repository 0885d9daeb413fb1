#include "backends/opencl/workloads/tile.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/opencl/print.h"
#include "core/strides.h"

namespace whimbrel::opencl {
namespace {

constexpr auto shapes = std::to_array<Tile>({
    {128, 128, 64, 64},  {128, 64, 64, 32},   {64, 128, 32, 64},   {128, 64, 32, 32},
    {64, 64, 32, 32},    {128, 32, 32, 32},   {128, 16, 32, 16},   {64, 32, 16, 32},
    {64, 32, 32, 16},    {64, 32, 32, 32, 2}, {32, 64, 32, 32, 4}, {32, 32, 16, 16},
    {32, 32, 16, 32, 2}, {32, 32, 32, 32, 4}, {32, 32, 16, 32, 4}, {32, 16, 16, 16, 4},
    {16, 32, 16, 32, 4}, {16, 32, 16, 32, 8}, {16, 16, 16, 16, 4}, {16, 16, 16, 16, 8},
    {16, 16, 16, 16},
});

constexpr auto joint_shapes = std::to_array<Tile>({
    {128, 128, 32, 128},
    {128, 128, 16, 128},
    {64, 128, 16, 128},
    {128, 64, 32, 64},
    {128, 64, 16, 64},
    {64, 64, 16, 64},
});

std::vector<Tile> shapes_for(const Device& device, const ProductSize& size) {
  std::vector<Tile> all(shapes.begin(), shapes.end());
  if (!device.limits.has_wgmma || size.arithmetic == Arithmetic::portable || size.prologue_work > 0)
    return all;
  for (Tile tile : joint_shapes) {
    tile.is_joint = true;
    if (size.arithmetic == Arithmetic::f16 || tile.columns == 64) all.push_back(tile);
  }
  return all;
}

// The most sums that an item can keep in registers. Integrated GPUs have few.
int64_t most_sums(const Device& device, const ProductSize& size) {
  if (size.arithmetic != Arithmetic::portable) return 128;
  if (!device.info.is_gpu || size_of(size.element) == 8) return 16;
  return device.limits.has_own_memory ? 64 : 32;
}

// Of each item, roughly.
int64_t joint_registers(const Tile& tile, DType element) {
  const int64_t sums = tile.team_rows * tile.team_columns / team_items;
  return sums >= (element == DType::f32 ? 64 : 128) ? 168 : 128;
}

// In cycles of one compute unit.
struct Costs {
  std::array<double, 4> multiply_adds_in_one;  // by Arithmetic
  double reread_byte;                          // from local memory
  double fetched_byte;
  double step_of_a_team;
  double wait_for_a_stage;
  double slowness_alone;
};

constexpr Costs usual_costs{{100, 1490, 200, 140}, 1.0 / 270, 1.0 / 160, 12.6, 420, 2.75};
constexpr Costs joint_costs{{100, 2900, 390, 253}, 0, 1.0 / 193, 21.4, 173, 4.13};

}  // namespace

// A compute unit is either kept busy by the work-groups that it holds, or waits with them. The
// constants are fitted to timings of some 200 products on a Hopper GPU.
double estimate_cycles(const Device& device, const ProductSize& size, const Tile& tile) {
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  const Costs& costs = tile.is_joint ? joint_costs : usual_costs;
  const double steps = real(size.steps(tile));
  const double teams = real(tile.items() / team_items);
  const double sums = real(tile.rows * tile.columns);
  const double line_bytes = real(tile.chunks * chunk_bytes);
  const double fetched = real(tile.rows + tile.columns) * line_bytes;
  const double reread =
      teams / real(tile.slices) * real(tile.team_rows + tile.team_columns) * line_bytes;
  const double arithmetic = sums * line_bytes / real(size_of(size.element)) /
                            costs.multiply_adds_in_one.at(static_cast<size_t>(size.arithmetic));
  const double prologue =
      real(tile.rows * size.prologue_work) * line_bytes / real(size_of(size.element)) / 128;
  const double wait_for_prologue = size.prologue_work > 0 ? 500 + 3 * prologue / teams : 0;
  const double busy =
      steps * (prologue + arithmetic + reread * costs.reread_byte + fetched * costs.fetched_byte) +
      (steps + 1) * teams * costs.step_of_a_team + sums * real(tile.slices) * 0.06;
  const double alone = 250 + steps * wait_for_prologue +
                       steps * costs.wait_for_a_stage / real(tile.stages - 1) +
                       busy / teams * costs.slowness_alone;

  const double groups = real(ceil_div(size.groups(tile), device.limits.compute_units));
  const double registers = tile.is_joint ? real(tile.items() * joint_registers(tile, size.element))
                                         : sums * real(tile.slices) * 4 / 3 + teams * 90;
  const double by_memory = 4.5 * real(device.limits.local_bytes) / real(size.local_bytes(tile));
  const double held = std::max(std::floor(std::min(65536 / registers, by_memory)), 1.0);
  return std::hypot(groups * busy, std::ceil(groups / held) * alone);
}

// The split forms have an error of their own, which only a sum this long exceeds.
Arithmetic choose_arithmetic(const Target& target, DType element, int64_t depth) {
  if (target.uses_tensor_cores && element == DType::f16) return Arithmetic::f16;
  if (!target.uses_tensor_cores || element != DType::f32 || depth < 64) return Arithmetic::portable;
  return depth < 768 ? Arithmetic::split_in_three : Arithmetic::split_in_two;
}

Kernel Tile::kernel(Device& device, std::vector<std::string_view> files, Arithmetic arithmetic,
                    DType element, int64_t run) const {
  if (arithmetic == Arithmetic::portable) {
    files.insert(files.begin(), {"tile", "tile_portable"});
  } else {
    files.insert(files.begin(), {"tile", "nvidia", is_joint ? "tile_hopper" : "tile_nvidia"});
  }
  Kernel kernel(device, std::move(files));
  kernel.define("TILE_ROWS", rows);
  kernel.define("TILE_COLUMNS", columns);
  kernel.define("TEAM_ROWS", team_rows);
  kernel.define("TEAM_COLUMNS", team_columns);
  kernel.define("SLICES", slices);
  kernel.define("CHUNKS", chunks);
  kernel.define("STAGES", stages);
  kernel.define("RUN", run);
  kernel.define("SPLIT_TERMS", arithmetic == Arithmetic::split_in_two     ? 2
                               : arithmetic == Arithmetic::split_in_three ? 3
                                                                          : 0);
  kernel.define("element_t", names_of(element).stored);
  kernel.define("element_decode", names_of(element).decode);
  kernel.define("element_encode", names_of(element).encode);
  kernel.define("total_t", total_type(element));
  return kernel;
}

std::string to_string(const Tile& tile) {
  return fmt::format("{} {} {} {} {} {} {} {:d}", tile.rows, tile.columns, tile.team_rows,
                     tile.team_columns, tile.slices, tile.chunks, tile.stages, tile.is_joint);
}

int64_t ProductSize::groups(const Tile& tile) const {
  return batch * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns);
}

int64_t ProductSize::steps(const Tile& tile) const {
  return ceil_div(depth * size_of(element), tile.chunks * chunk_bytes);
}

// A joint product of f32 keeps both parts of the right tile.
int64_t ProductSize::stage_chunks(const Tile& tile) const {
  return (tile.rows + (tile.is_joint && element == DType::f32 ? 2 : 1) * tile.columns) *
         tile.chunks;
}

// The slices' sums take the place of the stages in the end.
int64_t ProductSize::local_bytes(const Tile& tile) const {
  const int64_t stage = stage_chunks(tile) * chunk_bytes;
  const int64_t sums = tile.rows * tile.columns * std::max<int64_t>(size_of(element), 4);
  return std::max(std::clamp<int64_t>(steps(tile), 1, tile.stages) * stage,
                  (tile.slices - 1) * sums);
}

std::vector<Tile> rank_tiles(const Device& device, const ProductSize& size) {
  // Only tensor cores come with copies that run in the background.
  const int64_t most_stages = size.arithmetic == Arithmetic::portable ? 2 : 4;
  const int64_t most_bytes = std::min<int64_t>(device.limits.local_bytes, 64 << 10);
  const int64_t depth_chunks = ceil_div(size.depth * size_of(size.element), chunk_bytes);
  std::vector<Tile> tiles;
  for (Tile tile : shapes_for(device, size)) {
    if (tile.items() > device.limits.group_items ||
        tile.team_rows * tile.team_columns > most_sums(device, size) * team_items) {
      continue;
    }
    for (tile.chunks = 2 * tile.slices; tile.chunks <= (tile.is_joint ? 8 : 32); tile.chunks *= 2) {
      if (tile.chunks > 2 && tile.chunks >= 2 * depth_chunks) break;
      if (tile.chunks == 2 && depth_chunks > 6) continue;
      // Each chunk of an item has its own copy of the prologue.
      if (size.prologue_work > 0 && tile.rows * tile.chunks > 4 * tile.items()) break;
      tile.stages = std::clamp<int64_t>(size.steps(tile) + 1, 2, most_stages);
      while (tile.stages > 2 && size.local_bytes(tile) > most_bytes) --tile.stages;
      if (size.local_bytes(tile) <= most_bytes) tiles.push_back(tile);
    }
  }
  std::ranges::stable_sort(tiles, {},
                           [&](const Tile& tile) { return estimate_cycles(device, size, tile); });
  return tiles;
}

}  // namespace whimbrel::opencl
