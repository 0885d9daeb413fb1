#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "classes.h"

namespace whimbrel::cli {

struct Detection {
  std::array<float, 4> box;  ///< x0, y0, x1, y1
  float score;
  int64_t label;
};

/// The bytes of a PNG file that shows the picture in `file`, with the boxes and their labels.
Tensor draw_boxes(const Tensor& file, std::span<const Detection> detections, const Labels& labels);

}  // namespace whimbrel::cli
