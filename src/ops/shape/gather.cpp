// Gather, GatherElements and GatherND. Their indices are data, so the kernels check each one.

#include <cstring>
#include <utility>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/shape/indexed_places.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

// Calls `body(Index{}, copy)`, where `copy(number, place)` makes a block of the output from one of
// the data. A block has the axes from `first_axis` on.
template <class Body>
void copy_blocks(InTensors in, size_t first_axis, Tensor& out, const Body& body) {
  const std::byte* from = in[0].bytes().data();
  std::byte* to = out.bytes().data();
  const size_t block_bytes = in[0].shape().product(first_axis) * size_of(out.dtype());
  visit_integer(in[1].dtype(), [&]<class Index>(Index index) {
    const auto copy_all = [&](auto bytes) {
      body(index, [=](int64_t number, int64_t place) {
        std::memcpy(to + number * bytes, from + place * bytes, bytes);
      });
    };
    // Other indices are too rare to be worth the code.
    if constexpr (std::is_same_v<Index, int32_t> || std::is_same_v<Index, int64_t>) {
      with_block_size(block_bytes, copy_all);
    } else {
      copy_all(block_bytes);
    }
  });
}

}  // namespace

Type Gather::infer(const Inputs& in) const {
  require_integer(in[1], "indices");
  std::vector<Dim> dims = in[0].shape.dims();
  const auto place = dims.erase(dims.begin() + resolve_axis(axis, in[0].rank()));
  dims.insert(place, in[1].shape.begin(), in[1].shape.end());
  return in[0].with_shape(dims);
}

void Gather::evaluate(InTensors in, OutTensors out) const {
  const size_t along = resolve_axis(axis, in[0].rank());
  const int64_t extent = in[0].shape()[along];
  copy_blocks(in, along + 1, out[0], [&]<class Index>(Index, auto copy) {
    int64_t number = 0;
    for (int64_t outer = 0, count = in[0].shape().product(0, along); outer < count; ++outer) {
      for (const Index index : in[1].values<Index>())
        copy(number++, outer * extent + resolve_index(index, extent));
    }
  });
}

Type GatherElements::infer(const Inputs& in) const {
  require_integer(in[1], "indices");
  const size_t along = resolve_axis(axis, in[0].rank());
  require(in[1].rank() == in[0].rank(), "expected indices of rank {}, but found {}", in[0].rank(),
          in[1]);
  for (size_t k = 0; k < in[0].rank(); ++k) {
    require(k == along || !is_negative(in[0].shape[k] - in[1].shape[k]),
            "expected at most {} indices on axis {}, but found {}", in[0].shape[k], k,
            in[1].shape[k]);
  }
  return in[0].with_shape(in[1].shape);
}

void GatherElements::evaluate(InTensors in, OutTensors out) const {
  const size_t along = resolve_axis(axis, in[0].rank());
  copy_blocks(in, in[0].rank(), out[0], [&]<class Index>(Index, auto copy) {
    for_each_chosen_element<Index>(in[0].shape(), in[1], along, copy);
  });
}

Type GatherND::infer(const Inputs& in) const {
  require_integer(in[1], "indices");
  const Shape& data = in[0].shape;
  const Shape& indices = in[1].shape;
  require(batch_dims >= 0 && std::cmp_less(batch_dims, std::min(data.rank(), indices.rank())),
          "expected batch_dims from 0 to below the rank of both inputs, but found {}", batch_dims);
  std::vector<Dim> dims(indices.begin(), indices.end() - 1);
  for (int64_t k = 0; k < batch_dims; ++k) {
    require(may_equal(data[k], indices[k]), "expected {} indices on batch axis {}, but found {}",
            data[k], k, indices[k]);
    dims[k] = more_precise(dims[k], data[k]);
  }
  if (!indices.back().is_constant()) return in[0].with_shape(Shape::unranked());
  const int64_t depth = indices.back().value();
  const int64_t most = static_cast<int64_t>(data.rank()) - batch_dims;
  require(depth <= most, "expected at most {} coordinates, but found {}", most, depth);
  dims.insert(dims.end(), data.begin() + batch_dims + depth, data.end());
  return in[0].with_shape(dims);
}

void GatherND::evaluate(InTensors in, OutTensors out) const {
  copy_blocks(in, batch_dims + in[1].shape().back(), out[0], [&]<class Index>(Index, auto copy) {
    for_each_chosen_block<Index>(in[0].shape(), in[1], batch_dims, copy);
  });
}

}  // namespace whimbrel
