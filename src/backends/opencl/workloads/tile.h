#pragma once

// The shapes of kernels/tile.cl, and the rule that chooses among them.

#include <cstdint>
#include <string>
#include <vector>

#include "backends/opencl/workloads/workloads.h"

namespace whimbrel::opencl {

inline constexpr int64_t chunk_bytes = 16;
inline constexpr int64_t team_items = 32;

/// How tiles are multiplied. The split forms give f32 accuracy from narrower tensor-core products.
enum class Arithmetic : uint8_t { portable, f16, split_in_two, split_in_three };

Arithmetic choose_arithmetic(const Target& target, DType element, int64_t depth);

struct Tile {
  int64_t rows;
  int64_t columns;
  int64_t team_rows;
  int64_t team_columns;
  int64_t slices = 1;
  int64_t chunks = 0;
  int64_t stages = 2;
  bool is_joint = false;  ///< Four teams multiply together, as in kernels/tile_hopper.cl.

  int64_t items() const {
    return rows / team_rows * (columns / team_columns) * slices * team_items;
  }
  /// The tile product, and then `files`. `run` is the number of neighbouring columns that each item
  /// gets.
  Kernel kernel(Device& device, std::vector<std::string_view> files, Arithmetic arithmetic,
                DType element, int64_t run) const;
};

std::string to_string(const Tile& tile);

/// All that the choice of a tile depends on.
struct ProductSize {
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  DType element;
  Arithmetic arithmetic;
  int64_t prologue_work = 0;  ///< The instructions that compute an element of the left factor.

  int64_t groups(const Tile& tile) const;
  int64_t steps(const Tile& tile) const;
  int64_t stage_chunks(const Tile& tile) const;
  int64_t local_bytes(const Tile& tile) const;
};

double estimate_cycles(const Device& device, const ProductSize& size, const Tile& tile);

/// The tiles that the device has room for, the most promising first.
std::vector<Tile> rank_tiles(const Device& device, const ProductSize& size);

}  // namespace whimbrel::opencl
