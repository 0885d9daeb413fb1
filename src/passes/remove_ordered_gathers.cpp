// Exporters spell some views, such as PyTorch's `as_strided` and the indexing of an attention mask,
// as a gather of every element in order, by indices that are counted out from the shapes. It
// becomes a Reshape, which costs nothing and shows that the rows of a batch stay apart.

#include <algorithm>
#include <optional>
#include <vector>

#include "passes/input_symbols.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

// The element at a position is `first`, plus each coordinate times the step of its axis.
struct Ramp {
  Dim first;
  std::vector<Dim> steps;  // 0 for an axis of extent 1

  bool is_level() const {
    return std::ranges::all_of(steps, [](const Dim& step) { return step == 0; });
  }
  bool operator==(const Ramp&) const = default;
};

// 0, 1, 2 and so on, through a tensor of this shape.
Ramp counting(const Shape& shape) {
  Ramp ramp;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    ramp.steps.push_back(shape[axis] == 1 ? 0 : shape.product(axis + 1));
  }
  return ramp;
}

Ramp plus(Ramp ramp, const Ramp& other, const Dim& factor = 1) {
  ramp.first = ramp.first + other.first * factor;
  for (size_t axis = 0; axis < ramp.steps.size(); ++axis) {
    ramp.steps[axis] = ramp.steps[axis] + other.steps[axis] * factor;
  }
  return ramp;
}

Ramp zeros(const Shape& shape) { return {0, std::vector<Dim>(shape.rank())}; }

std::optional<Ramp> ramp_of_constant(const Tensor& numbers) {
  if (numbers.size() == 0) return std::nullopt;
  const Extents& shape = numbers.shape();
  Ramp ramp{numbers.integer_at(0), std::vector<Dim>(shape.size())};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const int64_t stride = shape.product(axis + 1);
    ramp.steps[axis] = Dim(numbers.integer_at(stride)) - ramp.first;
    for (int64_t i = 0; i < numbers.size(); ++i) {
      if (i / stride % shape[axis] == 0) continue;
      if (Dim(numbers.integer_at(i)) - numbers.integer_at(i - stride) != ramp.steps[axis])
        return {};
    }
  }
  return ramp;
}

// Follows the arithmetic behind one tensor of indices.
class Tracer {
 public:
  std::optional<Ramp> ramp_of(Value value) {
    if (value.dtype() != DType::i64 || !value.shape().is_ranked() || --visits_left_ < 0) return {};
    if (value.constant()) return ramp_of_constant(value.constant());
    if (const auto& elements = value.descriptor().elements; elements && elements->size() == 1) {
      return Ramp{elements->front(), std::vector<Dim>(value.shape().rank())};
    }
    const Node node = value.producer();
    if (!node) return std::nullopt;
    const Op& op = node.op();
    if (op.traits().view) return viewed(node.input(0), value.shape());
    if (op.is<Expand>()) return broadcast(node.input(0), value.shape());
    if (op.is<Range>()) return counted(node);
    if (!op.is<Add>() && !op.is<Mul>()) return std::nullopt;
    const std::optional<Ramp> a = broadcast(node.input(0), value.shape());
    const std::optional<Ramp> b = a ? broadcast(node.input(1), value.shape()) : std::nullopt;
    if (!a || !b) return std::nullopt;
    if (op.is<Add>()) return plus(*a, *b);
    if (a->is_level()) return plus(zeros(value.shape()), *b, a->first);
    if (b->is_level()) return plus(zeros(value.shape()), *a, b->first);
    return std::nullopt;
  }

 private:
  std::optional<Ramp> counted(Node range) {
    const std::optional<Ramp> start = ramp_of(range.input(0));
    const std::optional<Ramp> step = ramp_of(range.input(2));
    if (!start || !step) return std::nullopt;
    return Ramp{start->first, {range.output().shape()[0] == 1 ? 0 : step->first}};
  }

  // Only for a view that adds and removes axes of extent 1.
  std::optional<Ramp> viewed(Value value, const Shape& shape) {
    const std::optional<Ramp> inner = ramp_of(value);
    if (!inner) return std::nullopt;
    Ramp ramp{inner->first, std::vector<Dim>(shape.rank())};
    size_t to = 0;
    for (size_t from = 0; from < inner->steps.size(); ++from) {
      if (value.shape()[from] == 1) continue;
      while (to < shape.rank() && shape[to] == 1) ++to;
      if (to == shape.rank() || shape[to] != value.shape()[from]) return std::nullopt;
      ramp.steps[to++] = inner->steps[from];
    }
    return ramp;
  }

  std::optional<Ramp> broadcast(Value value, const Shape& shape) {
    std::optional<Ramp> ramp = ramp_of(value);
    if (!ramp) return std::nullopt;
    const size_t missing = shape.rank() - ramp->steps.size();
    for (size_t axis = 0; axis < ramp->steps.size(); ++axis) {
      // A symbolic extent may turn out to be 1, and be repeated.
      if (ramp->steps[axis] != 0 && value.shape()[axis] != shape[missing + axis]) return {};
    }
    ramp->steps.insert(ramp->steps.begin(), missing, 0);
    return ramp;
  }

  int visits_left_ = 64;  // keeps the time linear in the size of the graph
};

bool takes_all_in_order(const Gather& gather, Value data, Value indices) {
  return gather.axis == 0 && indices.shape().product() == data.shape()[0] &&
         Tracer().ramp_of(indices) == counting(indices.shape());
}

// Each coordinate must run along an axis of its own, of the data's extent, and these in order.
bool takes_all_in_order(const GatherND& gather, Value data, Value indices) {
  const auto* joined = produced_by<Concat>(indices);
  const size_t rank = indices.shape().rank();
  if (gather.batch_dims != 0 || joined == nullptr || (joined->axis + rank) % rank != rank - 1) {
    return false;
  }
  const std::span<const Value> coordinates = indices.producer().inputs();
  size_t along = 0;
  for (size_t i = 0; i < coordinates.size(); ++i) {
    const Shape& shape = coordinates[i].shape();
    if (shape.rank() != rank || shape.back() != 1 || i == data.shape().rank()) return false;
    Ramp wanted = zeros(shape);
    if (data.shape()[i] != 1) {
      while (along < rank - 1 && shape[along] == 1) ++along;
      if (along == rank - 1 || shape[along] != data.shape()[i]) return false;
      wanted.steps[along++] = 1;
    }
    if (Tracer().ramp_of(coordinates[i]) != wanted) return false;
  }
  return indices.shape().product(0, rank - 1) == data.shape().product(0, coordinates.size());
}

}  // namespace

bool remove_ordered_gathers(Graph& graph) {
  const InputSymbols symbols(graph);
  return rewrite_nodes(graph, [&](Builder& builder, Node node) -> Value {
    const auto* gather = node.op().as<Gather>();
    const auto* gather_nd = node.op().as<GatherND>();
    const Shape& shape = node.output().shape();
    if ((gather == nullptr && gather_nd == nullptr) || !shape.is_ranked()) return {};
    const Value data = node.input(0);
    if (!(gather != nullptr ? takes_all_in_order(*gather, data, node.input(1))
                            : takes_all_in_order(*gather_nd, data, node.input(1)))) {
      return {};
    }
    const Value extents = symbols.list(builder, shape.dims());
    return extents ? builder.add(Reshape{.allow_zero = true}, {data, extents}) : Value();
  });
}

}  // namespace whimbrel
