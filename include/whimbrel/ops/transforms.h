#pragma once

// Transforms of any tensor, and those that follow a model. Negative axes count from the end.

#include <cstdint>
#include <vector>

#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"

namespace WHIMBREL_PUBLIC whimbrel {
namespace transforms {

// Any operator can stand in a chain.
using whimbrel::Cast;
using whimbrel::Softmax;

/// From integers to f32[...,classes]. `smoothing` is the share that is spread evenly over all
/// classes. A class out of range is an error.
struct OneHot {
  int64_t classes = 0;
  double smoothing = 0;
  WHIMBREL_OPERATOR(OneHot, classes, smoothing)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {{DType::i64}}; }
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// Python's slicing, with one entry for each of `axes`. Empty lists mean from the first element, to
/// the last, in steps of 1, and on the leading axes.
struct Slice {
  std::vector<int64_t> starts{};
  std::vector<int64_t> stops{};
  std::vector<int64_t> steps{};
  std::vector<int64_t> axes{};
  WHIMBREL_OPERATOR(Slice, starts, stops, steps, axes)

  static constexpr Traits traits{};
  std::vector<Type> takes() const;
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Joins the unnamed values of a row. Vectors can be given numbers `before` and `after` them.
struct Concatenate {
  int64_t axis = 0;
  std::vector<double> before{};
  std::vector<double> after{};
  WHIMBREL_OPERATOR(Concatenate, axis, before, after)

  static constexpr Traits traits{.max_inputs = any_number};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Pads the end of each axis up to `shape`, in which -1 leaves an axis as it is. An axis that is
/// already longer is an error.
struct PadEnd {
  std::vector<int64_t> shape{};
  double value = 0;
  WHIMBREL_OPERATOR(PadEnd, shape, value)

  static constexpr Traits traits{};
  std::vector<Type> takes() const;
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// Sets every element.
struct Fill {
  double value = 0;
  WHIMBREL_OPERATOR(Fill, value)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

enum class Relation : uint8_t { equal, not_equal, less, less_equal, greater, greater_equal };

/// 1 where an element stands in this relation to the constant, and 0 elsewhere.
struct Mask {
  Relation relation = Relation::equal;
  double constant = 0;
  DType dtype = DType::boolean;
  WHIMBREL_OPERATOR(Mask, relation, constant, dtype)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {{DType::f32}}; }
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Adds a copy of the value to the row.
struct Duplicate {
  WHIMBREL_OPERATOR(Duplicate)

  static constexpr Traits traits{.any_rank = true};
  static size_t output_count() { return 2; }
  static std::vector<Type> takes() { return {{DType::f32}}; }
  static std::vector<Type> infer(const Inputs& in) { return {in[0], in[0]}; }
  static std::vector<Datum> compute(std::span<const Datum> in) { return {in[0], in[0]}; }
};

/// The distinct elements of a vector, in the order of their first appearance; the index of each
/// element among them; and how often each occurs.
struct Unique {
  WHIMBREL_OPERATOR(Unique)

  static constexpr Traits traits{.output_names = "values, indices, counts"};
  static size_t output_count() { return 3; }
  static std::vector<Type> takes() { return {{DType::i64, {Dim::unknown()}}}; }
  static std::vector<Type> infer(const Inputs& in);
  static std::vector<Value> decompose(Builder& builder, std::span<const Value> in);
};

/// Joins the items of a batch along a new first axis. The chain then takes a sequence, and the
/// transforms before this one apply to each of its items.
struct Stack {
  WHIMBREL_OPERATOR(Stack)

  static constexpr Traits traits{.any_rank = true};
  static std::vector<Type> takes() { return {{DType::f32, Shape::unranked(), Kind::sequence}}; }
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// The k best scores along the last axis, or all if there are fewer, and their classes.
struct TopK {
  int64_t k = 5;
  WHIMBREL_OPERATOR(TopK, k)

  static constexpr Traits traits{.output_names = "scores, labels"};
  static size_t output_count() { return 2; }
  static std::vector<Type> takes() { return {{DType::f32, {Dim::unknown()}}}; }
  std::vector<Type> infer(const Inputs& in) const;
  static void evaluate(InTensors in, OutTensors out);
};

/// From [...,tokens,width] to [...,width]: the mean of the tokens that the mask, if any, keeps.
struct MeanPool {
  WHIMBREL_OPERATOR(MeanPool)

  static constexpr Traits traits{.max_inputs = 2, .input_names = "tokens, attention_mask"};
  static std::vector<Type> takes() { return {{DType::f32, {Dim::unknown(), Dim::unknown()}}}; }
  static Type infer(const Inputs& in);
  static Value decompose(Builder& builder, std::span<const Value> in);
};

/// Divides by the length along an axis, or by `epsilon` if that is larger.
struct L2Normalize {
  int64_t axis = -1;
  double epsilon = 1e-12;
  WHIMBREL_OPERATOR(L2Normalize, axis, epsilon)

  static constexpr Traits traits{};
  std::vector<Type> takes() const;
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

}  // namespace transforms
}  // namespace WHIMBREL_PUBLIC whimbrel
