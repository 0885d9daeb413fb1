#include "whimbrel/ops/sequence.h"

#include "core/strides.h"
#include "ops/checks.h"
#include "whimbrel/ops/control.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

Type element_of(const Type& type) {
  require(type.kind == Kind::sequence && !type.optional, "expected a sequence, but found {}", type);
  return {type.dtype, type.shape};
}

int64_t position_in(const Sequence& sequence, const Tensor& given, bool may_be_end = false) {
  require_one_element(Type::of(given), "a position");
  const int64_t position = given.integer_at(0);
  const int64_t length = std::ssize(sequence);
  require(position >= -length && position < length + (may_be_end ? 1 : 0),
          "position {} is out of range for a sequence of {}", position, length);
  return position < 0 ? position + length : position;
}

}  // namespace

Type MakeSequence::infer(const Inputs& in) {
  require_one_dtype(in);
  Shape shape = in[0].shape;
  for (size_t i = 0; i < in.size(); ++i) {
    require(in[i].is_tensor(), "expected input {} to be a tensor, but found {}", i, in[i]);
    shape = either(shape, in[i].shape);
  }
  return {in[0].dtype, shape, Kind::sequence};
}

std::vector<Datum> MakeSequence::compute(std::span<const Datum> in) {
  Sequence sequence;
  for (const Datum& item : in) sequence.push_back(item.tensor());
  return {sequence};
}

Type SequenceAt::infer(const Inputs& in) {
  require_integer(in[1], "a position");
  require_one_element(in[1], "a position");
  return element_of(in[0]);
}

std::vector<Datum> SequenceAt::compute(std::span<const Datum> in) {
  const Sequence& sequence = in[0].sequence();
  return {sequence[position_in(sequence, in[1].tensor())]};
}

Type Empty::infer(const Inputs& /*in*/) const {
  require(optional || kind == Kind::sequence, "only a sequence or an optional can be empty");
  return {dtype, Shape::unranked(), kind, optional};
}

std::vector<Datum> Empty::compute(std::span<const Datum> /*in*/) const {
  return {optional ? Datum() : Datum(Sequence())};
}

Type SequenceLength::infer(const Inputs& in) {
  element_of(in[0]);
  return {DType::i64};
}

std::vector<Datum> SequenceLength::compute(std::span<const Datum> in) {
  return {Tensor::scalar<int64_t>(std::ssize(in[0].sequence()))};
}

Type SequenceInsert::infer(const Inputs& in) {
  const Type element = element_of(in[0]);
  require(in[1].is_tensor() && in[1].dtype == element.dtype,
          "expected a tensor of {}, but found {}", element.dtype, in[1]);
  if (in.has(2)) require_integer(in[2], "a position");
  return in[0].with_shape(either(element.shape, in[1].shape));
}

std::vector<Datum> SequenceInsert::compute(std::span<const Datum> in) {
  Sequence sequence = in[0].sequence();
  const int64_t position =
      in.size() > 2 ? position_in(sequence, in[2].tensor(), true) : std::ssize(sequence);
  sequence.insert(sequence.begin() + position, in[1].tensor());
  return {std::move(sequence)};
}

Type SequenceErase::infer(const Inputs& in) {
  SequenceAt::infer(in);
  return in[0];
}

std::vector<Datum> SequenceErase::compute(std::span<const Datum> in) {
  Sequence sequence = in[0].sequence();
  sequence.erase(sequence.begin() + position_in(sequence, in[1].tensor()));
  return {std::move(sequence)};
}

Type JoinSequence::infer(const Inputs& in) const {
  Type type = element_of(in[0]);
  require(type.dtype != DType::string, "expected a sequence of numbers, but found {}", in[0]);
  if (!type.shape.is_ranked()) return type;
  std::vector<Dim> dims = type.shape.dims();
  const size_t joined = resolve_axis(axis, dims.size() + (new_axis ? 1 : 0));
  if (new_axis) dims.emplace(dims.begin() + joined);
  dims[joined] = Dim::unknown();
  return type.with_shape(dims);
}

std::vector<Datum> JoinSequence::compute(std::span<const Datum> in) const {
  Sequence parts = in[0].sequence();
  require(!parts.empty(), "cannot join an empty sequence");
  if (new_axis) {
    for (Tensor& part : parts) part = evaluate(Unsqueeze{{axis}}, {part})[0];
  }
  return {evaluate(Concat{axis}, parts)[0]};
}

}  // namespace whimbrel
