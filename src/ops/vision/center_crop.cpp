#include <algorithm>
#include <cstring>

#include "ops/vision/picture.h"
#include "whimbrel/ops/vision.h"

namespace whimbrel::vision {
namespace {

// The part of one axis that is copied.
struct Overlap {
  int64_t from = 0;
  int64_t to = 0;
  int64_t length = 0;
};

// As in torchvision, half of an odd excess rounds to even, and odd padding is larger at the end.
Overlap centered(int64_t extent, int64_t crop) {
  if (extent < crop) return {.to = (crop - extent) / 2, .length = extent};
  const int64_t excess = extent - crop;
  return {.from = excess / 2 + (excess % 4 == 3 ? 1 : 0), .length = crop};
}

}  // namespace

Type CenterCrop::infer(const Inputs& in) const {
  check_picture(in[0]);
  check_size(height, width);
  return in[0].with_shape({height, width, in[0].shape[2]});
}

void CenterCrop::evaluate(InTensors in, OutTensors out) const {
  const Extents& shape = in[0].shape();
  const Overlap rows = centered(shape[0], height);
  const Overlap columns = centered(shape[1], width);
  if (rows.length < height || columns.length < width)
    std::ranges::fill(out[0].bytes(), std::byte{});
  for (int64_t y = 0; y < rows.length; ++y) {
    std::memcpy(out[0].data<uint8_t>() + ((rows.to + y) * width + columns.to) * shape[2],
                in[0].data<uint8_t>() + ((rows.from + y) * shape[1] + columns.from) * shape[2],
                columns.length * shape[2]);
  }
}

}  // namespace whimbrel::vision
