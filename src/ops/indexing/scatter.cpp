// ScatterElements and ScatterND. Their indices are data, so the kernels check each one.

#include <cstring>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "ops/shape/indices.h"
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

// Starts the output as the data, and applies the updates to it, one block after another.
class Updater {
 public:
  Updater(Update update, InTensors in, int64_t block_size, Tensor& out)
      : update_(update),
        dtype_(out.dtype()),
        bytes_(block_size * size_of(dtype_)),
        from_(in[2].bytes().data()),
        to_(out.bytes().data()) {
    std::memcpy(to_, in[0].bytes().data(), out.byte_size());
  }

  void apply_next(int64_t block) {
    std::byte* target = to_ + block * bytes_;
    if (update_ == Update::replace) {
      std::memcpy(target, from_, bytes_);
    } else {
      visit_number(dtype_, [&]<class T>(T) {
        T* y = reinterpret_cast<T*>(target);
        const T* x = reinterpret_cast<const T*>(from_);
        for (size_t i = 0; i < bytes_ / sizeof(T); ++i) y[i] = updated(update_, y[i], x[i]);
      });
    }
    from_ += bytes_;
  }

 private:
  Update update_;
  DType dtype_;
  size_t bytes_;
  const std::byte* from_;
  std::byte* to_;
};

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
  const Extents strides = strides_of(in[0].shape());
  const auto* indices = in[1].data<int64_t>();
  Updater updater(update, in, 1, out[0]);
  for_each_index(in[1].shape(), [&](const Extents& index, int64_t position) {
    const int64_t chosen = resolve_index(indices[position], in[0].shape()[along]);
    updater.apply_next(offset_of(index, strides) + (chosen - index[along]) * strides[along]);
  });
}

Type ScatterND::infer(const Inputs& in) { return scattered(in, GatherND{}.infer(in)); }

void ScatterND::evaluate(InTensors in, OutTensors out) const {
  const Extents& shape = in[0].shape();
  const auto depth = static_cast<size_t>(in[1].shape().back());
  const auto* coordinate = in[1].data<int64_t>();
  Updater updater(update, in, shape.product(depth), out[0]);
  for (int64_t left = in[1].shape().product(0, in[1].rank() - 1); left > 0; --left) {
    int64_t block = 0;
    for (size_t axis = 0; axis < depth; ++axis) {
      block = block * shape[axis] + resolve_index(*coordinate++, shape[axis]);
    }
    updater.apply_next(block);
  }
}

}  // namespace whimbrel
