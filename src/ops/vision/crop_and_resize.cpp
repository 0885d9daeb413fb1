#include <algorithm>
#include <cmath>
#include <utility>

#include "core/check.h"
#include "ops/vision/separable.h"

namespace whimbrel::vision {
namespace {

// Halves round to even, as in Pillow's crop.
std::pair<int64_t, int64_t> start_and_length(float from, float to, int64_t extent) {
  const auto edge = [&](double x) { return std::llrint(std::clamp<double>(x, 0, extent)); };
  const int64_t start = std::min<int64_t>(edge(from), extent - 1);
  return {start, std::max<int64_t>(edge(to) - start, 1)};
}

}  // namespace

Box box_of(const float* corners, Size picture) {
  const auto [left, width] = start_and_length(corners[0], corners[2], picture.width);
  const auto [top, height] = start_and_length(corners[1], corners[3], picture.height);
  return {top, left, height, width};
}

void check_boxes(const Tensor& boxes) {
  for (int64_t i = 0; i < boxes.shape()[0]; ++i) {
    const auto box = boxes.values<float>().subspan(i * boxes.shape()[1], 4);
    require(std::ranges::all_of(box, [](float x) { return std::isfinite(x); }),
            "box {} is not finite: {}, {}, {}, {}", i, box[0], box[1], box[2], box[3]);
  }
}

std::vector<Type> CropAndResize::takes() {
  return {any_picture(), {DType::f32, {Dim::unknown(), Dim::unknown()}}};
}

Type CropAndResize::infer(const Inputs& in) const {
  check_picture(in[0]);
  const Type& boxes = in[1];
  require(boxes.dtype == DType::f32 && boxes.rank() == 2 &&
              (!boxes.shape[1].is_constant() || boxes.shape[1].value() >= 4),
          "expected boxes as f32[n,4], with x0, y0, x1 and y1 in each row, but found {}", boxes);
  const auto [height, width] = size_of(size);
  return in[0].with_shape({boxes.shape[0], height, width, in[0].shape[2]});
}

void CropAndResize::evaluate(InTensors in, OutTensors out) const {
  check_boxes(in[1]);
  const Source picture = source_of(in[0]);
  const Size whole{picture.height, picture.width};
  for (int64_t i = 0; i < in[1].shape()[0]; ++i) {
    const Box box = box_of(in[1].data<float>() + i * in[1].shape()[1], whole);
    StackMemory memory;
    Separable(Framing(whole, box, size_of(size), interpolation, convention), memory.get())
        .apply(picture, target_of(out[0], i));
  }
}

}  // namespace whimbrel::vision
