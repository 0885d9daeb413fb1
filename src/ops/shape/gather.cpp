// Gather, GatherElements and GatherND. Their indices are data, so the kernels check each one.

#include <cstring>
#include <utility>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/shape/indices.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

// Fills the output with blocks of the data, each made of its axes from `first_axis` on.
class BlockWriter {
 public:
  BlockWriter(const Tensor& data, size_t first_axis, Tensor& out)
      : bytes_(data.shape().product(first_axis) * size_of(data.dtype())),
        from_(data.bytes().data()),
        to_(out.bytes().data()) {}

  void append(int64_t block) {
    std::memcpy(to_, from_ + block * bytes_, bytes_);
    to_ += bytes_;
  }

 private:
  size_t bytes_;
  const std::byte* from_;
  std::byte* to_;
};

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
  BlockWriter writer(in[0], along + 1, out[0]);
  visit_integer(in[1].dtype(), [&]<class Index>(Index) {
    const std::span<const Index> indices = in[1].values<Index>();
    for (int64_t outer = 0, count = in[0].shape().product(0, along); outer < count; ++outer) {
      for (const Index index : indices)
        writer.append(outer * extent + resolve_index(index, extent));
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
  const Extents strides = strides_of(in[0].shape());
  BlockWriter writer(in[0], in[0].rank(), out[0]);
  visit_integer(in[1].dtype(), [&]<class Index>(Index) {
    const Index* indices = in[1].data<Index>();
    for_each_index(in[1].shape(), [&](const Extents& index, int64_t position) {
      const int64_t chosen = resolve_index(indices[position], in[0].shape()[along]);
      writer.append(offset_of(index, strides) + (chosen - index[along]) * strides[along]);
    });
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
  const Extents& data = in[0].shape();
  const size_t first_whole_axis = batch_dims + in[1].shape().back();
  const int64_t per_batch = in[1].shape().product(batch_dims, in[1].rank() - 1);
  const int64_t count = data.product(0, batch_dims) * per_batch;
  BlockWriter writer(in[0], first_whole_axis, out[0]);
  visit_integer(in[1].dtype(), [&]<class Index>(Index) {
    const Index* coordinate = in[1].data<Index>();
    for (int64_t i = 0; i < count; ++i) {
      int64_t block = i / per_batch;
      for (size_t axis = batch_dims; axis < first_whole_axis; ++axis) {
        block = block * data[axis] + resolve_index(*coordinate++, data[axis]);
      }
      writer.append(block);
    }
  });
}

}  // namespace whimbrel
