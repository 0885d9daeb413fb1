// A level has 256 values, so whatever is done to each alone can be worked out beforehand, by
// running the operators on a table of them.

#include "passes/vision/map_levels.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "ops/shape/transpose.h"
#include "ops/vision/picture.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

std::vector<int64_t> counting(size_t count) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<int64_t> to_planes(size_t rank) { return moving_axis(rank, rank - 1, rank - 3); }

// What lies inside a quantised network is left to the passes for those.
bool is_picture(Value value) {
  const Shape& shape = value.shape();
  if (!value.type().is_tensor() || value.dtype() != DType::u8 || shape.rank() < 3) return false;
  if (shape.back().is_constant() && shape.back().value() > vision::max_channels) return false;
  return !value.constant() &&
         (!value.producer() || value.producer().op().name().starts_with("vision."));
}

// A value as a function of a picture, which has been given more axes in front to match its rank.
struct Mapping {
  explicit Mapping(Value picture)
      : value(picture), table(DType::u8, {1, MapLevels::levels}), perm(counting(rank())) {
    std::iota(table.values<uint8_t>().begin(), table.values<uint8_t>().end(), 0);
  }

  size_t rank() const { return value.shape().rank(); }
  bool is_storable() const { return size_of(table.dtype()) == 1 || size_of(table.dtype()) == 4; }

  // Moves on to the output of a node that reads the value, if it can.
  bool follow(Node node) {
    if (const auto* transpose = node.op().as<Transpose>()) {
      const std::vector<int64_t> before = perm;
      std::ranges::transform(transpose->permutation(rank()), perm.begin(),
                             [&](int64_t axis) { return before[axis]; });
      does_work = true;
    } else if (const auto* unsqueeze = node.op().as<Unsqueeze>()) {
      if (unsqueeze->axes != std::vector<int64_t>{0}) return false;
      for (int64_t& axis : perm) ++axis;
      perm.insert(perm.begin(), 0);
    } else if (node.op().is<Lookup>()) {
      if (!node.input(1).constant()) return false;
      look_up(node.input(1).constant());
    } else if (!node.op().is_elementwise() || !apply(node)) {
      return false;
    }
    value = node.output();
    return true;
  }

  bool apply(Node node) {
    const int64_t after_channels = perm.end() - std::ranges::max_element(perm) - 1;
    std::vector<Tensor> operands;
    for (const Value input : node.inputs()) {
      const Tensor& constant = input.constant();
      if (input != value && !(constant && is_per_channel(constant.shape(), after_channels))) {
        return false;
      }
      operands.push_back(input == value ? table : constant.reshaped({constant.size(), 1}));
    }
    table = evaluate(node.op(), operands)[0];
    does_work = true;
    return true;
  }

  // Its entries start with that for the lowest number of the table's type.
  void look_up(const Tensor& entries) {
    const bool is_signed = table.dtype() == DType::i8 || table.dtype() == DType::i16;
    const Tensor start = Tensor::scalar<int64_t>(is_signed ? entries.size() / 2 : 0);
    const Tensor indices = evaluate(Add{}, {evaluate(Cast{DType::i64}, {table})[0], start})[0];
    table = evaluate(Gather{}, {entries, indices})[0];
    does_work = true;
  }

  bool is_per_channel(const Extents& shape, size_t after_channels) const {
    const int64_t size = shape.product();
    const bool varies = shape.size() > after_channels && size > 1 && size <= vision::max_channels &&
                        shape[shape.size() - 1 - after_channels] == size;
    return shape.size() <= rank() && (size == 1 || varies);
  }

  Value value;
  Tensor table;
  std::vector<int64_t> perm;  // from the picture's axes to the value's
  bool does_work = false;
};

std::optional<Mapping> longest_mapping(Node first, Value picture) {
  std::optional<Mapping> longest;
  Mapping mapping(picture);
  for (Node node = first; node && node.backend() == first.backend() && mapping.follow(node);
       node = mapping.value.sole_consumer()) {
    if (mapping.does_work && mapping.is_storable()) longest = mapping;
  }
  return longest;
}

}  // namespace

Type MapLevels::infer(const Inputs& in) const {
  std::vector<Dim> dims = in[0].shape.dims();
  dims.back() = broadcast(dims.back(), in[1].shape[0]);
  if (planar) std::rotate(dims.end() - 3, dims.end() - 1, dims.end());
  return {in[1].dtype, dims};
}

void tabulate_levels(Graph& graph, const std::string& backend) {
  for (const Node node : graph.nodes()) {
    if (node.is_removed() || node.backend() != backend) continue;
    Value picture = node.input(0);
    if (!picture || !is_picture(picture)) continue;
    const std::optional<Mapping> mapping = longest_mapping(node, picture);
    if (!mapping) continue;

    Builder builder(graph, mapping->value.producer());
    if (const size_t added = mapping->rank() - picture.shape().rank(); added > 0) {
      picture = builder.add(Unsqueeze{counting(added)}, {picture});
    }
    Value result = builder.add(MapLevels{}, {picture, builder.constant(mapping->table)});
    if (!std::ranges::is_sorted(mapping->perm)) {
      result = builder.add(Transpose{mapping->perm}, {result});
    }
    graph.replace(mapping->value, result);
  }
}

void fuse_planes(Graph& graph, const std::string& backend) {
  rewrite_nodes(graph, [&](Builder& builder, Node node) -> Value {
    const auto* transpose = node.op().as<Transpose>();
    if (transpose == nullptr || node.backend() != backend) return {};
    const Value mapped = node.input(0);
    const auto* map = produced_by<MapLevels>(mapped);
    if (map == nullptr || map->planar || transpose->perm != to_planes(mapped.shape().rank())) {
      return {};
    }
    return builder.add(MapLevels{.planar = true},
                       {mapped.producer().input(0), mapped.producer().input(1)});
  });
}

}  // namespace whimbrel
