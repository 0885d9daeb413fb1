// A sparse tensor is a tree, with a level for each axis and then for each axis of a block. A node
// of a dense level has every child. Those of a compressed level list theirs, as rows do in CSR.

#include "formats/tflite/sparse.h"

#include <algorithm>

#include "core/strides.h"

namespace whimbrel::tflite {
namespace {

struct Level {
  int64_t extent = 0;
  int64_t stride = 0;  // in the dense tensor
  bool is_compressed = false;
  std::vector<int64_t> segments{};
  std::vector<int64_t> indices{};
};

std::vector<int64_t> indices_of(schema::Indices type, const void* table) {
  const auto values = [&]<class Table>(const Table* list) { return numbers_of(list->values()); };
  if (table == nullptr) return {};
  switch (type) {
    case schema::Indices::Indices32: return values(static_cast<const schema::Indices32*>(table));
    case schema::Indices::Indices16: return values(static_cast<const schema::Indices16*>(table));
    case schema::Indices::Indices8: return values(static_cast<const schema::Indices8*>(table));
    default: return {};
  }
}

std::vector<Level> levels_of(const schema::Sparsity& sparsity, const Extents& shape) {
  const std::vector<int64_t> order = numbers_of(sparsity.order());
  const std::vector<int64_t> blocked = numbers_of(sparsity.blocked_axes());
  const std::vector<const schema::Level*> stored = tables_of(sparsity.levels());
  const size_t rank = shape.size();
  require(blocked.size() <= rank && order.size() == rank + blocked.size() &&
              stored.size() == order.size(),
          "its sparse form has {} levels for {} axes and {} blocked ones", stored.size(), rank,
          blocked.size());
  const auto level_of = [&](size_t axis) {
    const auto found = std::ranges::find(order, static_cast<int64_t>(axis));
    require(found != order.end(), "its sparse form has no level for axis {}", axis);
    return static_cast<size_t>(found - order.begin());
  };

  const Extents strides = strides_of(shape);
  std::vector<Level> levels(order.size());
  for (size_t axis = 0; axis < rank; ++axis) levels[level_of(axis)] = {shape[axis], strides[axis]};
  for (size_t i = 0; i < blocked.size(); ++i) {
    Level& outer = levels[level_of(resolve_axis(blocked[i], rank))];
    const int64_t side = stored[level_of(rank + i)]->extent();
    require(side > 0 && outer.extent > 0 && outer.extent % side == 0,
            "an extent of {} does not divide into blocks of {}", outer.extent, side);
    levels[level_of(rank + i)] = {side, outer.stride};
    outer = {outer.extent / side, outer.stride * side};
  }
  for (size_t i = 0; i < levels.size(); ++i) {
    levels[i].is_compressed = stored[i]->is_compressed();
    levels[i].segments = indices_of(stored[i]->segments_type(), stored[i]->segments());
    levels[i].indices = indices_of(stored[i]->indices_type(), stored[i]->indices());
    require(std::ranges::is_sorted(levels[i].segments), "its sparse segments are out of order");
  }
  return levels;
}

class Scatter {
 public:
  Scatter(Bytes stored, Tensor& dense)
      : left_(stored), dense_(dense.bytes()), width_(size_of(dense.dtype())) {}

  // `node` counts the nodes of its level.
  void visit(std::span<const Level> levels, int64_t node, int64_t offset) {
    if (levels.empty()) {
      require(left_.size() >= width_, "its sparse form lists more elements than are stored");
      std::ranges::copy(left_.first(width_), dense_.data() + offset * width_);
      left_ = left_.subspan(width_);
      return;
    }
    const Level& level = levels.front();
    if (!level.is_compressed) {
      for (int64_t i = 0; i < level.extent; ++i) {
        visit(levels.subspan(1), node * level.extent + i, offset + i * level.stride);
      }
      return;
    }
    require(node + 1 < std::ssize(level.segments) && level.segments[node] >= 0 &&
                level.segments[node + 1] <= std::ssize(level.indices),
            "its sparse segments do not fit its indices");
    for (int64_t child = level.segments[node]; child < level.segments[node + 1]; ++child) {
      const int64_t i = level.indices[child];
      require(i >= 0 && i < level.extent, "the sparse index {} is not below {}", i, level.extent);
      visit(levels.subspan(1), child, offset + i * level.stride);
    }
  }

  size_t bytes_left() const { return left_.size(); }

 private:
  Bytes left_;
  std::span<std::byte> dense_;
  size_t width_;
};

}  // namespace

void scatter_sparse(const schema::Sparsity& sparsity, Bytes stored, Tensor& dense) {
  if (dense.size() == 0) return;
  Scatter scatter(stored, dense);
  scatter.visit(levels_of(sparsity, dense.shape()), 0, 0);
  require(scatter.bytes_left() == 0, "its sparse form lists fewer elements than are stored");
}

}  // namespace whimbrel::tflite
