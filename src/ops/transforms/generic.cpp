#include <algorithm>
#include <cmath>

#include "core/dispatch.h"
#include "core/strides.h"
#include "core/text.h"
#include "ops/checks.h"
#include "ops/transforms/any_type.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/control.h"
#include "whimbrel/ops/indexing.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/transforms.h"

namespace whimbrel::transforms {
namespace {

// An integer type must hold the number exactly.
void check_number(double number, DType dtype) {
  if (is_float(dtype)) return;
  const Tensor held = evaluate(Cast{dtype}, {Tensor::scalar(number)})[0];
  // The largest 64-bit integers round up to these.
  const double beyond = dtype == DType::u64 ? 0x1p64 : 0x1p63;
  require(held.number_at(0) == number && number < beyond, "{} is not a number of the type {}",
          number, dtype);
}

void fill(Tensor& tensor, double number) {
  visit_number(tensor.dtype(),
               [&]<class T>(T) { std::ranges::fill(tensor.values<T>(), static_cast<T>(number)); });
}

// The type that a decomposition gives.
template <class Transform>
Type rehearse(const Transform& transform, const Inputs& in) {
  Graph graph;
  std::vector<Value> values;
  values.reserve(in.size());
  for (size_t i = 0; i < in.size(); ++i)
    values.push_back(graph.add_input(std::to_string(i), in[i]));
  Builder builder(graph, std::string(Transform::op_name));
  return transform.decompose(builder, values).type();
}

size_t axis_count(const Slice& slice) {
  return std::max({slice.starts.size(), slice.stops.size(), slice.steps.size(), slice.axes.size()});
}

}  // namespace

Type OneHot::infer(const Inputs& in) const {
  require_integer(in[0], "classes");
  require(classes > 0, "expected at least one class, but found {}", classes);
  require(smoothing >= 0 && smoothing <= 1, "the smoothing {} is not from 0 to 1", smoothing);
  std::vector<Dim> dims = in[0].shape.dims();
  dims.emplace_back(classes);
  return {DType::f32, dims};
}

void OneHot::evaluate(InTensors in, OutTensors out) const {
  const double share = smoothing / static_cast<double>(classes);
  fill(out[0], share);
  for (int64_t i = 0; i < in[0].size(); ++i) {
    const int64_t index = in[0].integer_at(i);
    require(index >= 0 && index < classes, "class {} is not among {} classes", index, classes);
    out[0].data<float>()[i * classes + index] = static_cast<float>(1 - smoothing + share);
  }
}

std::vector<Type> Slice::takes() const { return {any_floats(axes, axis_count(*this))}; }

Type Slice::infer(const Inputs& in) const {
  const size_t count = axis_count(*this);
  for (const std::vector<int64_t>* list : {&starts, &stops, &steps, &axes}) {
    require(list->empty() || list->size() == count,
            "expected lists of one length, but found {} and {} entries", list->size(), count);
  }
  return rehearse(*this, in);
}

Value Slice::decompose(Builder& builder, std::span<const Value> in) const {
  const auto given_or_end = [&](std::vector<int64_t> list, int64_t forwards, int64_t backwards) {
    for (size_t i = list.size(); i < axis_count(*this); ++i) {
      list.push_back(steps.empty() || steps[i] > 0 ? forwards : backwards);
    }
    return builder.integers(list);
  };
  Value ends = given_or_end(stops, INT64_MAX, INT64_MIN);
  // Going backwards from before the first element, Python gives nothing and the operator that one.
  std::vector<int64_t> backward_starts(starts.size());
  std::vector<int64_t> sliced_axes = axes;
  for (size_t i = 0; i < starts.size(); ++i) {
    if (!steps.empty() && steps[i] < 0) backward_starts[i] = starts[i];
    if (axes.empty()) sliced_axes.push_back(static_cast<int64_t>(i));
  }
  if (std::ranges::any_of(backward_starts, [](int64_t start) { return start < -1; })) {
    const Value shape = builder.add(ShapeOf{}, {in[0]});
    const Value extents = builder.add(Gather{}, {shape, builder.integers(sliced_axes)});
    const Value is_before =
        builder.add(Less{}, {builder.integers(backward_starts), builder.add(Neg{}, {extents})});
    ends = builder.add(Where{}, {is_before, builder.scalar(0, DType::i64), ends});
  }
  return builder.add(whimbrel::Slice{axes, steps}, {in[0], given_or_end(starts, 0, -1), ends});
}

Type Concatenate::infer(const Inputs& in) const { return rehearse(*this, in); }

Value Concatenate::decompose(Builder& builder, std::span<const Value> in) const {
  const auto vector_of = [&](const std::vector<double>& numbers) {
    for (const double number : numbers) check_number(number, in[0].dtype());
    return builder.constant(evaluate(Cast{in[0].dtype()}, {Tensor::of(numbers)})[0]);
  };
  std::vector<Value> parts(in.begin(), in.end());
  if (!before.empty()) parts.insert(parts.begin(), vector_of(before));
  if (!after.empty()) parts.push_back(vector_of(after));
  return builder.add(Concat{axis}, parts);
}

std::vector<Type> PadEnd::takes() const { return {any_floats({}, shape.size())}; }

Type PadEnd::infer(const Inputs& in) const {
  require(in[0].rank() == shape.size(), "the shape [{}] does not have the rank of {}",
          join(shape, ","), in[0]);
  check_number(value, in[0].dtype);
  Type type = in[0];
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1) continue;
    require(shape[axis] >= 0 && !is_negative(shape[axis] - type.shape[axis]),
            "cannot pad {} to [{}]", in[0], join(shape, ","));
    type.shape[axis] = shape[axis];
  }
  return type;
}

void PadEnd::evaluate(InTensors in, OutTensors out) const {
  fill(out[0], value);
  if (in[0].size() == 0) return;
  const Extents& from = in[0].shape();
  const Extents strides = strides_of(out[0].shape());
  const int64_t length = from.empty() ? 1 : from.back();
  const size_t element = size_of(in[0].dtype());
  for (int64_t row = 0; row * length < in[0].size(); ++row) {
    int64_t start = 0;
    for (int64_t axis = std::ssize(from) - 2, rest = row; axis >= 0; rest /= from[axis--]) {
      start += rest % from[axis] * strides[axis];
    }
    std::ranges::copy(in[0].bytes().subspan(row * length * element, length * element),
                      out[0].bytes().subspan(start * element).begin());
  }
}

Type Fill::infer(const Inputs& in) const {
  check_number(value, in[0].dtype);
  return in[0];
}

void Fill::evaluate(InTensors /*in*/, OutTensors out) const { fill(out[0], value); }

Type Mask::infer(const Inputs& in) const {
  require(dtype != DType::string, "a mask cannot be of strings");
  return {dtype, in[0].shape};
}

Value Mask::decompose(Builder& builder, std::span<const Value> in) const {
  // Integers are widened, so that the constant need not be one of theirs.
  const Expression x =
      is_float(in[0].dtype()) ? Expression::input(0) : cast(Expression::input(0), DType::f64);
  const Expression holds = [&] {
    switch (relation) {
      case Relation::less: return x < constant;
      case Relation::less_equal: return x <= constant;
      case Relation::greater: return constant < x;
      case Relation::greater_equal: return constant <= x;
      default: return equal(x, constant);
    }
  }();
  Value mask = builder.add(Formula{holds}, {in[0]});
  if (relation == Relation::not_equal) mask = builder.add(Not{}, {mask});
  return builder.add(Cast{dtype}, {mask});
}

std::vector<Type> Unique::infer(const Inputs& in) {
  require(in[0].rank() == 1, "expected a vector, but found {}", in[0]);
  const Shape distinct{Dim::unknown()};
  return {in[0].with_shape(distinct), {DType::i64, in[0].shape}, {DType::i64, distinct}};
}

std::vector<Value> Unique::decompose(Builder& builder, std::span<const Value> in) {
  const Node groups =
      builder.add_node(UniqueRows{.sorted = false}, {builder.add(Unsqueeze{{1}}, {in[0]})});
  return {builder.add(Gather{}, {in[0], groups.output(0)}), groups.output(1), groups.output(2)};
}

Type Stack::infer(const Inputs& in) { return JoinSequence{}.infer(in); }

std::vector<Datum> Stack::compute(std::span<const Datum> in) {
  const Sequence& items = in[0].sequence();
  for (size_t i = 1; i < items.size(); ++i) {
    require(items[i].shape() == items[0].shape(), "item {} is {}, but item 0 is {}", i,
            Type::of(items[i]), Type::of(items[0]));
  }
  return JoinSequence{}.compute(in);
}

}  // namespace whimbrel::transforms
