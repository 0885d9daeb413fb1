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
  require_one_element(Type::of(in[1].tensor()), "a position");
  const int64_t position = in[1].tensor().integer_at(0);
  const int64_t length = std::ssize(sequence);
  require(position >= -length && position < length,
          "position {} is out of range for a sequence of {}", position, length);
  return {sequence[position < 0 ? position + length : position]};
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
