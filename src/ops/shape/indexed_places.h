#pragma once

// What gathers and scatters share: where their indices lead, and moving the blocks that lie there.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/strides.h"
#include "ops/shape/indices.h"
#include "whimbrel/tensor.h"

namespace whimbrel {

/// Calls `body(bytes)`, as a constant for the sizes of elements, whose copies then take no call.
template <class Body>
void with_block_size(size_t bytes, const Body& body) {
  switch (bytes) {
    case 1: return body(std::integral_constant<size_t, 1>());
    case 4: return body(std::integral_constant<size_t, 4>());
    case 8: return body(std::integral_constant<size_t, 8>());
    default: return body(bytes);
  }
}

/// Calls `visit(number, place)` with the element of the data that each index chooses along an axis.
template <class Index, class Visit>
void for_each_chosen_element(const Extents& data, const Tensor& indices, size_t along,
                             Visit visit) {
  if (indices.size() == 0) return;
  Extents strides = strides_of(data);
  const int64_t extent = data[along];
  const int64_t jump = std::exchange(strides[along], 0);
  const int64_t step = strides.back();
  Extents rows = indices.shape();
  const int64_t length = std::exchange(rows[rows.size() - 1], 1);
  const auto* listed = indices.data<Index>();
  Extents row = Extents::filled(rows.size(), 0);
  for (int64_t number = 0, size = indices.size(); number < size; advance(row, rows)) {
    int64_t place = offset_of(row, strides);
    for (const int64_t end = number + length; number < end; ++number, place += step)
      visit(number, place + resolve_index(listed[number], extent) * jump);
  }
}

/// The same for lists of coordinates, which follow the batch axes and choose a block.
template <class Index, class Visit>
void for_each_chosen_block(const Extents data, const Tensor& indices, size_t batch_axes,
                           Visit visit) {
  const size_t end_axis = batch_axes + indices.shape().back();
  const int64_t per_batch = indices.shape().product(batch_axes, indices.rank() - 1);
  const auto* coordinate = indices.data<Index>();
  for (int64_t batch = 0, number = 0; batch < data.product(0, batch_axes); ++batch) {
    for (const int64_t end = number + per_batch; number < end; ++number) {
      int64_t place = batch;
      for (size_t axis = batch_axes; axis < end_axis; ++axis)
        place = place * data[axis] + resolve_index(*coordinate++, data[axis]);
      visit(number, place);
    }
  }
}

}  // namespace whimbrel
