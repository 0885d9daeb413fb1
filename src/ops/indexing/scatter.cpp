// ScatterElements and ScatterND. Their indices are data, so the kernels check each one.

#include <cstring>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "ops/shape/indexed_places.h"
#include "whimbrel/ops/indexing.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

template <class T>
T updated(Update update, T old, T given) {
  const auto a = static_cast<Comparable<T>>(old);
  const auto b = static_cast<Comparable<T>>(given);
  const Accumulator<T> product = widen(old) * widen(given);
  switch (update) {
    case Update::add: return static_cast<T>(widen(old) + widen(given));
    case Update::multiply: return static_cast<T>(product);
    case Update::max: return static_cast<T>(larger(a, b));
    default: return static_cast<T>(smaller(a, b));
  }
}

// Starts the output as the data, and calls `body(apply)`, where `apply(number, place)` applies one
// block of the updates to one of the output.
template <class Body>
void update_blocks(Update update, InTensors in, int64_t block_size, Tensor& out, const Body& body) {
  const std::byte* from = in[2].bytes().data();
  std::byte* to = out.bytes().data();
  std::memcpy(to, in[0].bytes().data(), out.byte_size());
  if (update == Update::replace) {
    return with_block_size(block_size * size_of(out.dtype()), [&](auto bytes) {
      body([=](int64_t number, int64_t place) {
        std::memcpy(to + place * bytes, from + number * bytes, bytes);
      });
    });
  }
  visit_number(out.dtype(), [&]<class T>(T) {
    const T* x = in[2].data<T>();
    T* y = out.data<T>();
    if (block_size == 1 && update == Update::add) {
      return body([=](int64_t number, int64_t place) {
        y[place] = updated(Update::add, y[place], x[number]);
      });
    }
    body([=](int64_t number, int64_t place) {
      for (int64_t i = 0; i < block_size; ++i) {
        T& target = y[place * block_size + i];
        target = updated(update, target, x[number * block_size + i]);
      }
    });
  });
}

// The updates must be like what the same indices would gather.
Type scattered(const Inputs& in, const Type& gathered) {
  require(in[1].dtype == DType::i64, "expected i64 indices, but found {}", in[1]);
  require(in[2].dtype == gathered.dtype && may_equal(in[2].shape, gathered.shape),
          "expected updates of {}, but found {}", gathered, in[2]);
  return in[0];
}

}  // namespace

Type ScatterElements::infer(const Inputs& in) const {
  return scattered(in, GatherElements{axis}.infer(in));
}

void ScatterElements::evaluate(InTensors in, OutTensors out) const {
  const size_t along = resolve_axis(axis, in[0].rank());
  update_blocks(update, in, 1, out[0], [&](auto apply) {
    for_each_chosen_element<int64_t>(in[0].shape(), in[1], along, apply);
  });
}

Type ScatterND::infer(const Inputs& in) { return scattered(in, GatherND{}.infer(in)); }

void ScatterND::evaluate(InTensors in, OutTensors out) const {
  const Extents& shape = in[0].shape();
  const auto depth = static_cast<size_t>(in[1].shape().back());
  update_blocks(update, in, shape.product(depth), out[0],
                [&](auto apply) { for_each_chosen_block<int64_t>(shape, in[1], 0, apply); });
}

}  // namespace whimbrel
