// Moving blocks of pixels into the channels or the batch, and back. Each layer splits its axes,
// reorders the parts, and merges them again.

#include <algorithm>

#include "core/strides.h"
#include "ops/checks.h"
#include "ops/layers/composer.h"
#include "ops/nn/window.h"
#include "whimbrel/ops/layers.h"

namespace whimbrel {
namespace {

// For each axis of a tensor, the parts that it is made of, outermost first.
using Arrangement = std::vector<std::vector<size_t>>;

class Regrouping {
 public:
  Regrouping(Builder& builder, Value x) : c_(builder), x_(x) {}

  // Each of these names a new part.
  size_t fixed(int64_t extent) { return add(c_.list({extent})); }
  size_t rest_of(size_t axis, int64_t others = 1) {
    return add(c_.over(c_.extent(x_, static_cast<int64_t>(axis)), others));
  }

  Value apply(const Arrangement& from, const Arrangement& to) {
    std::vector<size_t> order;
    std::vector<Value> split;
    for (const std::vector<size_t>& axis : from) {
      order.insert(order.end(), axis.begin(), axis.end());
      for (const size_t part : axis) split.push_back(extents_[part]);
    }
    Transpose transpose;
    std::vector<Value> merged;
    for (const std::vector<size_t>& axis : to) {
      Value extent = c_.list({1});
      for (const size_t part : axis) {
        transpose.perm.push_back(std::ranges::find(order, part) - order.begin());
        extent = c_.add(Mul{}, {extent, extents_[part]});
      }
      merged.push_back(extent);
    }
    return c_.view(c_.add(transpose, {c_.view(x_, split)}), merged);
  }

 private:
  size_t add(Value extent) {
    extents_.push_back(extent);
    return extents_.size() - 1;
  }

  Composer c_;
  Value x_;
  std::vector<Value> extents_;
};

Dim divided(const Dim& extent, int64_t divisor, std::string_view what) {
  require(may_equal(extent % divisor, 0), "{} of {} is no multiple of {}", what, extent, divisor);
  return extent / divisor;
}

void validate_square_block(const Type& data, int64_t block) {
  require(data.rank() == 4, "expected data of rank 4, but found {}", data);
  validate_window_list("block", {&block, 1}, 1, 1);
}

template <class Layer>
Value move_depth(Builder& builder, Value x, const Layer& op, bool to_space) {
  const size_t channels = channel_axis(op.layout, 4);
  const size_t rows = first_spatial_axis(op.layout);
  Regrouping parts(builder, x);
  Arrangement wide(4);
  wide[0] = {parts.rest_of(0)};
  wide[channels] = {parts.rest_of(channels, to_space ? op.block * op.block : 1)};
  Arrangement deep = wide;
  for (const size_t axis : {rows, rows + 1}) {
    wide[axis] = {parts.rest_of(axis, to_space ? 1 : op.block), parts.fixed(op.block)};
    deep[axis] = {wide[axis][0]};
    const bool before_channel = op.order == BlockOrder::position_first;
    deep[channels].insert(deep[channels].end() - (before_channel ? 1 : 0), wide[axis][1]);
  }
  return to_space ? parts.apply(deep, wide) : parts.apply(wide, deep);
}

// What SpaceToBatch and BatchToSpace share.
struct BatchBlocks {
  void validate(const Type& data, std::string_view margins_name) const {
    require(!block.empty() && block.size() <= 3 && data.rank() == block.size() + 2,
            "expected a block of 1 to 3 extents, one for each spatial axis of {}, but it has {}",
            data, block.size());
    validate_window_list("block", block, block.size(), 1);
    validate_window_list(margins_name, margins, 2 * block.size(), 0);
    byte_size(DType::u8, Extents(block));
  }

  size_t axis(size_t spatial) const { return first_spatial_axis(layout) + spatial; }
  int64_t positions() const { return Extents(block).product(); }
  int64_t margin(size_t spatial) const {
    return margins.empty() ? 0 : margins[spatial] + margins[block.size() + spatial];
  }

  // Adds the margins or, with a sign of -1, takes them away.
  Value pad(Builder& builder, Value x, int64_t sign, Value filler = {}) const {
    if (std::ranges::all_of(margins, [](int64_t amount) { return amount == 0; })) return x;
    const size_t rank = block.size() + 2;
    std::vector<int64_t> amounts(2 * rank);
    for (size_t i = 0; i < margins.size(); ++i) {
      amounts[i / block.size() * rank + axis(i % block.size())] = sign * margins[i];
    }
    return builder.add(Pad{}, {x, builder.integers(amounts), filler});
  }

  Value move(Builder& builder, Value x, bool to_space) const {
    Regrouping parts(builder, x);
    Arrangement wide(block.size() + 2);
    const size_t channels = channel_axis(layout, wide.size());
    wide[0] = {parts.rest_of(0, to_space ? positions() : 1)};
    wide[channels] = {parts.rest_of(channels)};
    Arrangement batched = wide;
    for (size_t i = 0; i < block.size(); ++i) {
      wide[axis(i)] = {parts.rest_of(axis(i), to_space ? 1 : block[i]), parts.fixed(block[i])};
      batched[axis(i)] = {wide[axis(i)][0]};
      batched[0].insert(batched[0].end() - 1, wide[axis(i)][1]);
    }
    return to_space ? parts.apply(batched, wide) : parts.apply(wide, batched);
  }

  std::span<const int64_t> block;
  std::span<const int64_t> margins;
  Layout layout;
};

}  // namespace

Type DepthToSpace::infer(const Inputs& in) const {
  validate_square_block(in[0], block);
  Shape shape = in[0].shape;
  const size_t rows = first_spatial_axis(layout);
  for (const size_t axis : {rows, rows + 1}) shape[axis] = shape[axis] * block;
  Dim& channels = shape[channel_axis(layout, 4)];
  channels = divided(channels, block * block, "a depth");
  return in[0].with_shape(shape);
}

Value DepthToSpace::decompose(Builder& builder, std::span<const Value> in) const {
  return move_depth(builder, in[0], *this, true);
}

Type SpaceToDepth::infer(const Inputs& in) const {
  validate_square_block(in[0], block);
  Shape shape = in[0].shape;
  const size_t rows = first_spatial_axis(layout);
  for (const size_t axis : {rows, rows + 1}) shape[axis] = divided(shape[axis], block, "an extent");
  Dim& channels = shape[channel_axis(layout, 4)];
  channels = channels * (block * block);
  return in[0].with_shape(shape);
}

Value SpaceToDepth::decompose(Builder& builder, std::span<const Value> in) const {
  return move_depth(builder, in[0], *this, false);
}

Type Reorg::infer(const Inputs& in) const { return SpaceToDepth{stride, layout}.infer(in); }

Value Reorg::decompose(Builder& builder, std::span<const Value> in) const {
  return builder.add(SpaceToDepth{stride, layout}, {in[0]});
}

Type SpaceToBatch::infer(const Inputs& in) const {
  const BatchBlocks blocks{block, pads, layout};
  blocks.validate(in[0], "pads");
  require_one_dtype(in);
  if (in.has(1)) require_one_element(in[1], "a filler");
  Shape shape = in[0].shape;
  shape[0] = shape[0] * blocks.positions();
  for (size_t i = 0; i < block.size(); ++i) {
    Dim& extent = shape[blocks.axis(i)];
    extent = divided(extent + blocks.margin(i), block[i], "a padded extent");
  }
  return in[0].with_shape(shape);
}

Value SpaceToBatch::decompose(Builder& builder, std::span<const Value> in) const {
  const BatchBlocks blocks{block, pads, layout};
  return blocks.move(builder, blocks.pad(builder, in[0], 1, in.size() > 1 ? in[1] : Value()),
                     false);
}

Type BatchToSpace::infer(const Inputs& in) const {
  const BatchBlocks blocks{block, crops, layout};
  blocks.validate(in[0], "crops");
  Shape shape = in[0].shape;
  shape[0] = divided(shape[0], blocks.positions(), "a batch");
  for (size_t i = 0; i < block.size(); ++i) {
    Dim& extent = shape[blocks.axis(i)];
    extent = extent * block[i] - blocks.margin(i);
  }
  return in[0].with_shape(shape);
}

Value BatchToSpace::decompose(Builder& builder, std::span<const Value> in) const {
  const BatchBlocks blocks{block, crops, layout};
  return blocks.pad(builder, blocks.move(builder, in[0], true), -1);
}

Type ChannelShuffle::infer(const Inputs& in) const {
  validate_window_list("groups", {&groups, 1}, 1, 1);
  divided(in[0].shape[resolve_axis(axis, in[0].rank())], groups, "a depth");
  return in[0];
}

Value ChannelShuffle::decompose(Builder& builder, std::span<const Value> in) const {
  Arrangement grouped(static_cast<size_t>(rank_to_compose(in[0])));
  const size_t channels = resolve_axis(axis, grouped.size());
  Regrouping parts(builder, in[0]);
  for (size_t i = 0; i < grouped.size(); ++i) {
    if (i == channels) grouped[i].push_back(parts.fixed(groups));
    grouped[i].push_back(parts.rest_of(i, i == channels ? groups : 1));
  }
  Arrangement interleaved = grouped;
  std::ranges::reverse(interleaved[channels]);
  return parts.apply(grouped, interleaved);
}

}  // namespace whimbrel
